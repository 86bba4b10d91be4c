"""Predict whether a model compiles for the eNPU."""

from dataclasses import replace

from npu_workbench.model.graph import QUANTIZERS, Node
from npu_workbench.model.operators import NO_OPS
from npu_workbench.placement.rules import judge
from npu_workbench.placement.subgraphs import consecutive_runs, numbered
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts
from npu_workbench.targets.common import CUT_OUTPUTS
from npu_workbench.targets.enpu import rules
from npu_workbench.targets.enpu.cutting import unblocking_cut
from npu_workbench.targets.enpu.operators import operations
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
