"""A program as C and firmware, or the reason why there is none."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from npu_workbench.base.arrays import Arrays
from npu_workbench.base.wording import count_text
from npu_workbench.codegen.coverage import NotCovered, check_coverage
from npu_workbench.codegen.firmware import firmware_files
from npu_workbench.codegen.sources import GeneratedC, GoldenVector, generate_c
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.features import SignalPlan, plan_signal
from npu_workbench.data.kinds import RANDOM
from npu_workbench.data.readers.files import read_samples
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.program.program import Program
from npu_workbench.targets.settings import GENERATE_C

# Beyond these, C is written only on request. Values are bytes of weights, inputs and outputs.
LARGEST_FOR_MICROCONTROLLERS = 4_000_000
LARGEST_FOR_OTHERS = 250_000
MOST_MACS = 500_000_000

# Golden vectors take flash on the board, and time on this computer.
_GOLDEN_VALUES = 4096
_GOLDEN_MACS = 50_000_000
_MOST_GOLDEN_VECTORS = 32

_STORED_VALUES = 1024
"""In a bundle, whose stimulus may have to fit a microcontroller's flash."""


@dataclass(frozen=True)
class NoC:
    reason: str
    is_refusal: bool = False
    """The C was wanted, but does not cover the model."""
    origins: tuple[int, ...] = ()


def generate(pipeline: Pipeline, has_self_test: bool = True) -> GeneratedC | NoC:
    project, program = pipeline.project, pipeline.program
    if reason := _why_unwanted(pipeline):
        return NoC(reason)
    try:
        return generate_c(
            program,
            project.chip.device.c_options(project.settings),
            labels=labels_of(pipeline),
            golden=_golden_vectors(pipeline) if has_self_test else (),
            signal=_signal_plan(pipeline),
        )
    except NotCovered as refusal:
        return NoC(str(refusal), is_refusal=True, origins=refusal.origins)


def labels_of(pipeline: Pipeline) -> list[str]:
    return [node.label for node in pipeline.inspection.nodes]


def trial_samples(pipeline: Pipeline) -> Samples:
    """What to compare engines on. A quantized model may have come without data."""
    if pipeline.has_data:
        return pipeline.evaluation
    return read_samples(RANDOM, pipeline.network.inputs, pipeline.data.preprocessing)


def macs_of(pipeline: Pipeline) -> int:
    return sum(node.macs for node in pipeline.inspection.nodes)


def _why_unwanted(pipeline: Pipeline) -> str:
    project, program, key = pipeline.project, pipeline.program, GENERATE_C.key
    choice = GENERATE_C.of(project.settings)
    if choice == "never":
        return f"No C was written, because {key} is never."
    size, macs = program.weight_bytes + _port_values(program), macs_of(pipeline)
    largest = LARGEST_FOR_MICROCONTROLLERS if project.chip.device.memory else LARGEST_FOR_OTHERS
    if choice == "always" or (size <= largest and macs <= MOST_MACS):
        return ""
    return (
        f"No C was written for a model this large ({count_text(size)} weights, inputs and "
        f"outputs; {count_text(macs)} MACs). To have it, set {key} to always."
    )


def _port_values(program: Program) -> int:
    return sum(abs(prod(program.buffers[name].shape)) for name in program.inputs + program.outputs)


def _golden_vectors(pipeline: Pipeline) -> list[GoldenVector]:
    program = pipeline.program
    # Asked first, so that a model which the C refuses is not run for nothing.
    check_coverage(program, labels_of(pipeline))
    affordable = min(
        _GOLDEN_VALUES // max(_port_values(program), 1), _GOLDEN_MACS // max(macs_of(pipeline), 1)
    )
    samples = trial_samples(pipeline).spread(min(max(affordable, 2), _MOST_GOLDEN_VECTORS))
    emulator = Emulator(program)
    return [GoldenVector(feed, emulator(feed)) for feed in samples.feeds(program.input_buffers)]


def _signal_plan(pipeline: Pipeline) -> SignalPlan | None:
    """How recordings become the model's only input, if that is what the data is.

    Where the calibration data is arrays, the evaluation data may still tell.
    """
    project, data = pipeline.project, pipeline.data
    sets = [data.calibration] if project.calibration else []
    for samples in [*sets, data.evaluation] if project.evaluation else sets:
        (name, reading), *others = samples.readings.items()
        if reading.channels and not others:
            port, rate = pipeline.network.tensors[name], reading.profile.sample_rate
            return plan_signal(port, len(reading.channels), rate, data.preprocessing)
    return None


def firmware_of(
    pipeline: Pipeline,
    code: GeneratedC,
    stimulus: Iterable[Arrays] | None = None,
    rate: float | None = None,
) -> dict[str, str]:
    """Without a stimulus, it stores the first samples of the data."""
    project, program = pipeline.project, pipeline.program
    if stimulus is None:
        samples = trial_samples(pipeline).first(inferences_in(_STORED_VALUES, program))
        stimulus = samples.feeds(program.input_buffers)
    return firmware_files(program, code, stimulus, rate or project.stimulus.rate)


def inferences_in(values: int, program: Program) -> int:
    """How many fit into this many stored values, and one at least."""
    return max(values // sum(prod(buffer.shape) for buffer in program.input_buffers), 1)
