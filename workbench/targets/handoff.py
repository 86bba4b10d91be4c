"""What a target is given for its vendor's compiler, and the folder that it makes of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import Layer
from npu_workbench.program.program import Program
from npu_workbench.quantize.precision import Precision
from npu_workbench.targets.options import Settings

MODEL = "model.onnx"
README = "README.md"


@dataclass(frozen=True)
class Handover:
    network: Graph
    program: Program
    layers: Sequence[Layer]
    precision: Precision
    settings: Settings
    calibration: Samples | None
    """All of the calibration data. A model that is quantized already may have none."""
    model_name: str
    """The stem of the user's file, which may hold any character."""
    is_tuned: bool
    """Refine or training chose the weights, so the vendor's tool must not choose them again."""


class Baseline(StrEnum):
    EMULATOR = "the emulator"
    FLOAT = "the float model"


@dataclass(frozen=True)
class Expectation:
    """How the handed-over model compares in onnxruntime. Its ports are the program's, in order."""

    baseline: Baseline
    least_sqnr: float | None = None
    """In decibels, for each output over all samples. None asks for equal values."""
    margin: float | None = None
    """If set, a lower SQNR will do that is within this many decibels of the emulator's own."""
    output_scales: Mapping[str, float] = field(default_factory=dict)
    """For the outputs that are left as integers: what one step stands for."""


UNCHANGED = Expectation(Baseline.FLOAT, least_sqnr=40)
"""For the user's own network, which may have gone from float16 to float32 or to another opset."""
AS_GOOD_AS_EMULATED = Expectation(Baseline.FLOAT, least_sqnr=30, margin=3)
"""For a model with the program's weights, whose activations are rounded differently or never."""


@dataclass(frozen=True)
class Build:
    """How the vendor's tools compile the folder. They write into it, so give them a copy."""

    commands: tuple[tuple[str, ...], ...]
    """The arguments of each, in order, for no shell. `${NAME}` stands for one of the variables."""
    variables: Mapping[str, str]
    """The environment variables that must be set, each with what it points to."""
    results: str
    """The folder that the tools write to, relative to where they run. Create it first."""


@dataclass(frozen=True)
class HandOff:
    files: Mapping[str, bytes]
    """By their paths inside the vendor folder, with forward slashes."""
    warnings: tuple[str, ...]
    expectation: Expectation
    build: Build | None
    """None where the files are compiled already."""
