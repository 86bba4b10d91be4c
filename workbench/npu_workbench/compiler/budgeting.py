"""A pipeline's memory and latency on its target."""

from contextlib import suppress

from msgspec.structs import replace

from npu_workbench.analysis.cost.latency import (
    Latency,
    LayerLatency,
    Timing,
    estimate_latency,
)
from npu_workbench.analysis.cost.memory import Capacity, Memory, planned_memory, tensor_memory
from npu_workbench.base.errors import InputError
from npu_workbench.codegen.signal.features import work_of_features
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Budgets
from npu_workbench.compiler.stages.code import NoC
from npu_workbench.data.features.plan import SignalPlan
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.settings import allowed


def budgets_of(pipeline: Pipeline, code: GeneratedC | NoC | None = None) -> Budgets:
    """`code` saves generating it again."""
    if costs := pipeline.project.chip.vendor.costs:
        handover = pipeline.handover
        with suppress(InputError):  # The hand-off's check says why.
            return Budgets(*costs(handover))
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
    timing = pipeline.project.chip.device.timing
    if timing is None or (latency := estimate_latency(pipeline.work, timing)) is None:
        return None
    if pipeline.project.results:
        with suppress(InputError):  # Read-back itself tells why results do not fit.
            latency = pipeline.read_back.refitted(latency)
    return _with_features(latency, pipeline.signal_plan, timing)


def _with_features(latency: Latency, plan: SignalPlan | None, timing: Timing) -> Latency:
    if not (plan and plan.steps and timing.features):
        return latency
    work, rates = work_of_features(plan), timing.features
    seconds = (rates.mac * work.products + rates.output * work.calls) / timing.clock
    layer = LayerLatency("Features", (), Placement.SOFTWARE, seconds, seconds)
    note = (
        "The features' time is a rough figure, from instructions of the generated C that were "
        "counted on an emulated Cortex-M."
    )
    return replace(latency, layers=(layer, *latency.layers), notes=(*latency.notes, note))
