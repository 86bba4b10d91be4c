"""A pipeline's firmware."""

from collections.abc import Iterable
from math import prod

from npu_workbench.arrays import Arrays
from npu_workbench.codegen.firmware import firmware_files
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.compiler.generating import trial_samples
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.preprocessing import assignments
from npu_workbench.program.program import Program

_STORED_VALUES = 1024
"""In a bundle, whose stimulus may have to fit a microcontroller's flash."""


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
    state = assignments(project.preprocessing.feedback)
    return firmware_files(program, code, stimulus, rate or project.stimulus.rate, state)


def inferences_in(values: int, program: Program) -> int:
    """How many fit into this many stored values, and one at least."""
    return max(values // sum(prod(buffer.shape) for buffer in program.input_buffers), 1)
