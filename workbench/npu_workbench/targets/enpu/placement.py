"""Predict whether a model compiles for the eNPU, and which cut would let it."""

from collections.abc import Collection
from dataclasses import replace

from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.operators import NO_OPS
from npu_workbench.placement.rules import judge
from npu_workbench.placement.verdicts import (
    Placement,
    Verdict,
    Verdicts,
    consecutive_runs,
    numbered,
)
from npu_workbench.settings.common import CUT_OUTPUTS
from npu_workbench.targets.enpu import rules
from npu_workbench.targets.enpu.operators import operations
from npu_workbench.targets.enpu.rules import MOST_AXES, is_one_sample
from npu_workbench.targets.target import Candidate


def place(device: str, candidate: Candidate) -> Verdicts:
    graph = candidate.graph
    ports = {tensor.name for tensor in graph.inputs + graph.outputs}
    verdicts: dict[Node, Verdict] = {}
    for node, operation in operations(graph).items():
        own_ports = tuple(tensor for tensor in node.reads + node.writes if tensor.name in ports)
        site = rules.EnpuSite(node, operation, own_ports, _activation_bits(node, candidate))
        verdicts[node] = _verdict(site, device)

    if blocked := [node for node, v in verdicts.items() if v.placement is Placement.BLOCKED]:
        advice = _cut_advice(unblocking_cut(graph, blocked))
        verdicts |= {node: _advised(verdicts[node], advice) for node in blocked}
    running = (node for node in graph.nodes if node in verdicts)
    return numbered(verdicts, consecutive_runs(running, verdicts))


def _verdict(site: rules.EnpuSite, device: str) -> Verdict:
    node = site.node
    if node.op in NO_OPS:
        verdict = judge(site, device, [rules.batch])
    else:
        limits = rules.BOOK.about(node.op) if node.is_static else []
        verdict = judge(site, device, [*rules.GENERAL, *limits])
    is_folded = node.op in NO_OPS | QUANTIZERS and not verdict.reasons
    return Verdict(Placement.FOLDED) if is_folded else verdict


def _activation_bits(node: Node, candidate: Candidate) -> int:
    """A quantized model brings its own width."""
    source = candidate.graph.producers.get(node.input(0).name)
    if source and source.op == "DequantizeLinear":
        return 16 if source.inputs[0].dtype.endswith("16") else 8
    return candidate.precision.tensor_bits(node.input(0))


def _cut_advice(outputs: list[str]) -> str:
    if not outputs:
        return "No cut helps, since nothing that compiles would be left."
    return f"Or set {CUT_OUTPUTS.key}={','.join(outputs)} and run the rest on the CPU."


def _advised(verdict: Verdict, advice: str) -> Verdict:
    reasons = (replace(reason, remedy=f"{reason.remedy} {advice}") for reason in verdict.reasons)
    return replace(verdict, reasons=tuple(reasons))


def unblocking_cut(graph: Graph, blocked: Collection[Node]) -> list[str]:
    """The outputs of the largest head of the graph that compiles. Empty if nothing is left."""
    running = [node for node in graph.nodes if not node.is_constant]
    dropped = set(blocked)
    while True:
        ends = _ends_before(dropped, running, graph)
        # What becomes an output must be fit to be one, or its producer goes too.
        unfit = {graph.producers[tensor.name] for tensor in ends if not _can_be_output(tensor)}
        if not unfit:
            return [tensor.name for tensor in ends]
        dropped |= unfit


def _ends_before(dropped: Collection[Node], running: list[Node], graph: Graph) -> list[Tensor]:
    kept: list[Tensor] = []
    lost: set[str] = set()
    wanted = {tensor.name for tensor in graph.outputs}
    for node in running:
        reads = {tensor.name for tensor in node.variables}
        if node in dropped or not reads.isdisjoint(lost):
            lost.update(tensor.name for tensor in node.writes)
            wanted |= reads
        else:
            kept += node.writes
    return [tensor for tensor in kept if tensor.name in wanted]


def _can_be_output(tensor: Tensor) -> bool:
    return tensor.rank <= MOST_AXES and is_one_sample(tensor)
