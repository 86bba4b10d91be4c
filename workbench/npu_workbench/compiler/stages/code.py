"""A program as C and firmware, or the reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from npu_workbench.base.wording import count_text
from npu_workbench.codegen.coverage import NotCovered, check_coverage
from npu_workbench.codegen.sources import GeneratedC, GoldenVector, generate_c
from npu_workbench.compiler.stages.datasets import Datasets
from npu_workbench.data.features.plan import SignalPlan, plan_signal
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.graph import Graph
from npu_workbench.model.outline import NodeOutline
from npu_workbench.program.program import Program
from npu_workbench.project.project import Project
from npu_workbench.targets.settings import GENERATE_C

# Beyond these, C is written only on request. Values are bytes of weights, inputs and outputs.
LARGEST_FOR_MICROCONTROLLERS = 4_000_000
LARGEST_FOR_OTHERS = 250_000
MOST_MACS = 500_000_000

# Golden vectors take flash on the board, and time on this computer.
_GOLDEN_VALUES = 4096
_GOLDEN_MACS = 50_000_000
_MOST_GOLDEN_VECTORS = 32


@dataclass(frozen=True)
class NoC:
    reason: str
    is_refusal: bool = False
    """The C was wanted, but does not cover the model."""
    origins: tuple[int, ...] = ()


def generate(
    project: Project,
    program: Program,
    nodes: Sequence[NodeOutline],
    signal: SignalPlan | None,
    self_test: Samples | None,
) -> GeneratedC | NoC:
    labels, macs = [node.label for node in nodes], sum(node.macs for node in nodes)
    if reason := _why_unwanted(project, program, macs):
        return NoC(reason)
    try:
        # Asked first, so that a model which the C refuses is not run for nothing.
        check_coverage(program, labels)
        return generate_c(
            program,
            project.chip.device.c_options(project.settings),
            labels=labels,
            golden=_golden_vectors(program, macs, self_test) if self_test else (),
            signal=signal,
        )
    except NotCovered as refusal:
        return NoC(str(refusal), is_refusal=True, origins=refusal.origins)


def _why_unwanted(project: Project, program: Program, macs: int) -> str:
    key, choice = GENERATE_C.key, GENERATE_C.of(project.settings)
    if choice == "never":
        return f"No C was written, because {key} is never."
    size = program.weight_bytes + _port_values(program)
    largest = LARGEST_FOR_MICROCONTROLLERS if project.chip.device.memory else LARGEST_FOR_OTHERS
    if choice == "always" or (size <= largest and macs <= MOST_MACS):
        return ""
    return (
        f"No C was written for a model this large ({count_text(size)} weights, inputs and "
        f"outputs; {count_text(macs)} MACs). To have it, set {key} to always."
    )


def _port_values(program: Program) -> int:
    return sum(abs(prod(program.buffers[name].shape)) for name in program.inputs + program.outputs)


def _golden_vectors(program: Program, macs: int, samples: Samples) -> list[GoldenVector]:
    affordable = min(_GOLDEN_VALUES // max(_port_values(program), 1), _GOLDEN_MACS // max(macs, 1))
    samples = samples.spread(min(max(affordable, 2), _MOST_GOLDEN_VECTORS))
    emulator = Emulator(program)
    return [GoldenVector(feed, emulator(feed)) for feed in samples.feeds(program.input_buffers)]


def signal_plan(project: Project, network: Graph, data: Datasets) -> SignalPlan | None:
    """How recordings become the model's only input, if that is what the data is.

    Where the calibration data is arrays, the evaluation data may still tell.
    """
    sets = [data.calibration] if project.calibration else []
    for samples in [*sets, data.evaluation] if project.evaluation else sets:
        (name, reading), *others = samples.readings.items()
        if reading.channels and not others:
            port, rate = network.tensors[name], reading.profile.sample_rate
            return plan_signal(port, len(reading.channels), rate, data.preprocessing)
    return None
