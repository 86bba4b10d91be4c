"""Predict what TIDL's importer offloads."""

from npu_workbench.model.graph import Node
from npu_workbench.model.operators import NO_OPS, RESHAPES
from npu_workbench.placement.rules import judge
from npu_workbench.placement.subgraphs import consecutive_runs, numbered
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tidl import rules


def place(device: str, candidate: Candidate) -> Verdicts:
    nodes = [node for node in candidate.graph.nodes if not node.is_constant]
    verdicts = {node: _verdict(node, device) for node in nodes}
    subgraphs = []
    for run in consecutive_runs(nodes, verdicts):
        if all(node.op in RESHAPES for node in run):
            verdicts |= {n: judge(rules.Site(n), device, [rules.compute_node]) for n in run}
        else:
            subgraphs.append(run)
    return numbered(verdicts, subgraphs)


def _verdict(node: Node, device: str) -> Verdict:
    if node.op in NO_OPS:
        return Verdict(Placement.FOLDED)
    limits = rules.BOOK.about(node.op) if node.is_static else []
    return judge(rules.Site(node), device, [rules.operator, rules.static_shapes, *limits])
