"""What sends an accepted node back to the Arm cores while subgraphs are formed."""

from npu_workbench.model.graph import QUANTIZERS
from npu_workbench.model.operators import RESHAPES
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.groups import Member
from npu_workbench.targets.tidl.placement_options import MOST_NODES, MOST_SUBGRAPHS
from npu_workbench.targets.tidl.releases import LINE_11_02, SOURCE_TAG
from npu_workbench.targets.tidl.sources import IMPORTER, LATER_IMPORTER

CAPACITY = {"inputs": 32, "outputs": 128, "layers": 1536}
_EARLIER_KEEPS_IT = f"That is a later state of the importer; {SOURCE_TAG} keeps the node."

RULES = Rulebook[Member]("tidl")


@RULES.rule(
    limit="A subgraph needs a node that computes.",
    source=IMPORTER,
    remedy="Little is lost: reshaping costs no time. It joins a neighbour that is offloaded.",
)
def compute_node(member: Member) -> str | None:
    return None if member.group.computes else "It would be in a subgraph that only reshapes."


@RULES.rule(
    limit="A node that only reshapes needs a neighbour in its subgraph.",
    source=LATER_IMPORTER,
    remedy="Little is lost: reshaping costs no time.",
    other_reading=_EARLIER_KEEPS_IT,
    tools=[LINE_11_02],
)
def lone_reshape(member: Member) -> str | None:
    node, group = member.node, member.group
    if not group.run.is_past_source or node.op not in RESHAPES or group.feeds_a_member(node):
        return None
    is_alone = all(tensor.name in group.inputs for tensor in node.variables)
    return "None of its neighbours is in its subgraph." if is_alone else None


@RULES.rule(
    limit="No scalar leaves a subgraph.",
    source=LATER_IMPORTER,
    remedy="Keep an axis of size 1, as keepdims does.",
    other_reading=_EARLIER_KEEPS_IT,
    tools=[LINE_11_02],
)
def scalar_output(member: Member) -> str | None:
    node, group = member.node, member.group
    # Taking out a node that the subgraph itself still needs would make a cycle.
    if not group.run.is_past_source or node.output.rank or group.feeds_a_member(node):
        return None
    return f"Its result '{node.output.name}' has no axes."


@RULES.rule(
    limit=f"Only the {MOST_SUBGRAPHS.key} subgraphs with the most nodes stay, whatever their MACs.",
    source=IMPORTER,
    remedy=f"Fix the fallback nodes around it, or raise {MOST_SUBGRAPHS.key} "
    f"(up to {MOST_SUBGRAPHS.most}).",
)
def subgraph_count(member: Member) -> str | None:
    place, most = member.group.place, MOST_SUBGRAPHS.of(member.group.run.settings)
    return f"Its subgraph is number {place} by size, and {most} may stay." if place > most else None


@RULES.rule(
    limit="A subgraph holds at most "
    f"{', '.join(f'{most} {what}' for what, most in CAPACITY.items())}.",
    source=IMPORTER,
    remedy=f"Lower {MOST_NODES.key}, so that it is split.",
    outcome=None,
)
def subgraph_size(member: Member) -> str | None:
    group = member.group
    if member.node is not group.blocks[0][-1]:
        return None
    layers = sum(block[0].op not in QUANTIZERS for block in group.blocks)
    found = {"inputs": len(group.inputs), "outputs": len(group.outputs), "layers": layers}
    excess = [f"{found[what]} {what}" for what, most in CAPACITY.items() if found[what] > most]
    return f"The subgraph that starts here has {' and '.join(excess)}." if excess else None
