"""A pipeline's memory and latency on its target."""

from npu_workbench.analysis.cost.latency import Latency, PlacedNode, estimate_latency, work_of
from npu_workbench.analysis.cost.memory import Capacity, Memory, planned_memory, tensor_memory
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Budgets
from npu_workbench.compiler.stages.code import NoC
from npu_workbench.targets.settings import allowed


def budgets_of(pipeline: Pipeline, code: GeneratedC | NoC | None = None) -> Budgets:
    """`code` saves generating it again."""
    return Budgets(_memory(pipeline, code), _latency(pipeline))


def _memory(pipeline: Pipeline, code: GeneratedC | NoC | None) -> Memory:
    project, nodes = pipeline.project, pipeline.inspection.nodes
    if project.chip.device.memory is None:
        return tensor_memory(pipeline.program, Capacity(), nodes)
    capacity = allowed(project.chip.device.memory, project.settings)
    code = code or pipeline.code(has_self_test=False)
    if isinstance(code, NoC):
        return tensor_memory(pipeline.program, capacity, nodes)
    return planned_memory(code.memory, capacity, nodes)


def _latency(pipeline: Pipeline) -> Latency | None:
    timing, inspection = pipeline.project.chip.device.timing, pipeline.inspection
    if timing is None:
        return None
    pairs = zip(inspection.nodes, inspection.verdicts, strict=True)
    nodes = [PlacedNode(node.label, node.macs, verdict.placement) for node, verdict in pairs]
    return estimate_latency(work_of(pipeline.program, nodes), timing)
