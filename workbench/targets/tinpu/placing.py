"""Predict what TI's compiler puts on the NPU."""

from npu_workbench.model.graph import Node
from npu_workbench.model.layers import Layer
from npu_workbench.model.operators import NO_OPS, RESHAPES
from npu_workbench.placement.rules import judge
from npu_workbench.placement.subgraphs import consecutive_runs, numbered
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tinpu import rules


def place(device: str, candidate: Candidate) -> Verdicts:
    verdicts: dict[Node, Verdict] = {}
    for layer in candidate.layers:
        verdicts |= dict.fromkeys(layer.nodes, _verdict(layer, device))
    return numbered(verdicts, consecutive_runs(verdicts, verdicts))


def _verdict(layer: Layer, device: str) -> Verdict:
    if layer.head.op in RESHAPES | NO_OPS:
        return Verdict(Placement.FOLDED)
    return judge(layer, device, [rules.layer_kind, *rules.BOOK.about(rules.npu_kind(layer) or "")])
