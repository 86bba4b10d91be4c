"""What TIDL asks of every node, whatever its operator."""

from npu_workbench.model.graph import Node
from npu_workbench.model.operators import CONVOLUTIONS, GLOBAL_POOLS, NO_OPS, POOLS
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.layer_table import (
    ARG_OPS,
    COMPARISONS,
    LATER_OPERATORS,
    LAYERS,
    NOT_IN_11_00,
    RESIZES,
    SCATTERS,
)
from npu_workbench.targets.tidl.importer.site import MOST_AXES, TidlSite, varying_axes
from npu_workbench.targets.tidl.placement_options import ALLOWED_NODES, DENIED_NODES, DENIED_TYPES
from npu_workbench.targets.tidl.releases import LINE_11_00, LINE_11_02
from npu_workbench.targets.tidl.sources import (
    COMPILATION,
    DETECTION_LAYER,
    IMPORTER,
    LATER_IMPORTER,
    OPERATORS,
    OPERATORS_11_00,
    OPTIMIZER,
)
from npu_workbench.tasks.tail import QUANTIZE_TAIL

MOST_LONG_AXES = 4
_LISTED_ONLY = "Only the operators in TI's table are offloaded."
_REEXPRESS = "Express it with supported operators, or cut the model here."

RULES = Rulebook[TidlSite]("tidl")


def has_sizes(node: Node) -> bool:
    return all(tensor.size for tensor in node.variables + node.writes)


@RULES.rule(
    limit="With an allow list, only the nodes on it are offloaded.",
    source=COMPILATION,
    remedy=f"Add it to {ALLOWED_NODES.key}, or clear that list.",
)
def allow_list(site: TidlSite) -> str | None:
    return "It is not on the allow list." if site.run.lists.omits(site.node) else None


@RULES.rule(
    limit="Denied nodes stay on the Arm cores.",
    source=COMPILATION,
    remedy=f"Take it off {DENIED_NODES.key}, or its operator off {DENIED_TYPES.key}.",
)
def deny_list(site: TidlSite) -> str | None:
    return "It is on a deny list." if site.run.lists.denies(site.node) else None


@RULES.rule(
    limit="That stays in float, as one 8-bit step of a box's pixels is larger than any score.",
    source=COMPILATION,
    remedy=f"None is needed. {QUANTIZE_TAIL.key}=true offloads it all the same.",
    part="Decode tail",
)
def decode_tail(site: TidlSite) -> str | None:
    return "It decodes boxes." if site.node.label in site.run.lists.tail else None


@RULES.rule(
    limit="TIDL's detection layer replaces all that follows the head tensors. The emulator runs "
    "those nodes in float.",
    source=DETECTION_LAYER,
    remedy="None is needed. Without object_detection:meta_arch_type, the model keeps its outputs.",
    outcome=None,
)
def detection_layer(_: TidlSite) -> str | None:
    return "It is replaced."


@RULES.rule(
    limit="Nodes are fused and merged before the deny lists are read.",
    source=IMPORTER,
    remedy="Deny the node that it is merged into. To keep a fused pattern off the accelerator, "
    "cut the model before it.",
    outcome=None,
)
def denied_in_vain(site: TidlSite) -> str | None:
    return "It is on a deny list, to no effect." if site.run.lists.denies(site.node) else None


@RULES.rule(
    limit="onnxruntime merges a Pad into the Conv or pool after it, and a BatchNormalization or a "
    "constant Mul or Add into the Conv before it. They then run where that node runs.",
    source=OPTIMIZER,
    remedy="Bring that node onto the accelerator.",
)
def merged(site: TidlSite) -> str | None:
    return f"It is part of {site.node.op_type} '{site.node.label}', which falls back."


@RULES.rule(
    limit="TIDL needs every size at compile time, and none may be 0.",
    source=IMPORTER,
    remedy="Cut the model before this node, or export it with static shapes.",
)
def static_shapes(site: TidlSite) -> str | None:
    if has_sizes(site.node):
        return None
    return "A tensor here is empty." if site.node.is_static else "A shape here is not known."


@RULES.rule(
    limit=f"Tensors have at most {MOST_AXES} axes.",
    source=OPERATORS,
    remedy="Merge neighbouring axes before this node.",
)
def rank(site: TidlSite) -> str | None:
    found = max(tensor.rank for tensor in (site.source, *site.node.inputs, *site.node.outputs))
    return f"A tensor has {found} axes." if found > MOST_AXES else None


@RULES.rule(limit=_LISTED_ONLY, source=OPERATORS, remedy=_REEXPRESS)
def operator(site: TidlSite) -> str | None:
    node = site.node
    is_known = node.op in LAYERS or node.op in NO_OPS or _may_be_taken(site)
    return None if is_known else f"TIDL has no layer for {node.op}."


@RULES.rule(
    limit=_LISTED_ONLY,
    source=LATER_IMPORTER,
    remedy=f"Compile with the newest tools to find out. Otherwise: {_REEXPRESS.lower()}",
    other_reading="A later state of the importer has a layer for it; "
    "which release ships that is not known.",
    tools=[LINE_11_02],
)
def later_operator(site: TidlSite) -> str | None:
    return f"{site.node.op} is not in TI's table." if _may_be_taken(site) else None


FOR_EVERY_NODE = (
    allow_list,
    deny_list,
    decode_tail,
    rank,
    static_shapes,
    operator,
    later_operator,
)


@RULES.rule(
    *NOT_IN_11_00,
    limit="These came with later tools. 11_00 takes Erf only inside GELU, and ReduceMean only "
    "inside LayerNorm.",
    source=OPERATORS_11_00,
    remedy="Use tools of the 11_02 line.",
    tools=[LINE_11_00],
)
def newer_operator(site: TidlSite) -> str | None:
    return f"Tools 11_00 have no layer for {site.node.op}."


@RULES.rule(
    *NO_OPS,
    limit="Identity and Dropout are never offloaded, but onnxruntime's optimizer removes most.",
    source=OPERATORS,
    remedy="Export the model without it.",
)
def idle_node(site: TidlSite) -> str | None:
    return f"This {site.node.op} stays in the graph."


@RULES.rule(
    *CONVOLUTIONS,
    *POOLS,
    *GLOBAL_POOLS & LAYERS.keys(),
    *RESIZES,
    *SCATTERS,
    *ARG_OPS,
    *("Gemm", "MatMul", "ReduceMax", "ReduceMin"),
    limit=f"At most {MOST_LONG_AXES} axes of the input are longer than 1.",
    source=OPERATORS,
    remedy="Merge the leading axes before this node.",
)
def long_axes(site: TidlSite) -> str | None:
    found = len(varying_axes(site.source))
    return f"The input has {found} axes longer than 1." if found > MOST_LONG_AXES else None


def _may_be_taken(site: TidlSite) -> bool:
    return site.run.is_past_source and _later_importer_takes(site.node)


def _later_importer_takes(node: Node) -> bool:
    if node.op_type not in LATER_OPERATORS or node.domain not in ("", "com.microsoft"):
        return False
    match node.op:
        case "Where":
            return not node.input(0).is_constant
        case "LSTM":
            return _is_plain_lstm(node)
    return node.op not in COMPARISONS or node.input(0).dtype != "int64"


def _is_plain_lstm(node: Node) -> bool:
    weights, lengths, peepholes = node.inputs[1:4], node.input(4), node.input(7)
    if peepholes.name or not all(each.is_constant for each in (*weights, lengths) if each.name):
        return False
    if lengths.name and any(node.inputs[0].shape[:1] != (n,) for n in lengths.contents.flat):
        return False
    has_usual_gates = node.argument("activations", ()) in (
        ("Sigmoid", "Tanh", "Tanh") * directions for directions in range(3)
    )
    return has_usual_gates and not any(map(node.argument, ("clip", "input_forget", "layout")))
