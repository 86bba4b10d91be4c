"""What the stages hand to a front end. None of it needs onnx."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from npu_workbench.analysis.accuracy import Accuracy
from npu_workbench.compiler.fix_results import FixOutline, ToolsOffer
from npu_workbench.model.layers import Kind
from npu_workbench.model.outline import NodeOutline, TensorOutline
from npu_workbench.placement.verdicts import Placement, Verdict, count_subgraphs
from npu_workbench.quantize.training.records import Tuning
from npu_workbench.targets.toolchain import ModelFacts


class Stage(StrEnum):
    OPEN = "Open the model"
    PLACE = "Place the nodes"
    CALIBRATE = "Collect float statistics"
    QUANTIZE = "Quantize"
    EVALUATE = "Compare with float"
    GENERATE = "Generate C"
    HAND_OFF = "Prepare the hand-off"
    CHECK = "Run the checks"
    BUNDLE = "Write the bundle"


class Aside(StrEnum):
    """Work that reports as a stage does, but is no part of compiling."""

    ANALYSE = "Find each layer's error"
    SEARCH = "Try 16-bit layers"
    TRAIN = "Fine-tune"
    DRAW = "Lay out the graph"
    FIRMWARE = "Build the firmware"


@dataclass(frozen=True)
class Step:
    stage: Stage | Aside
    share: float
    """How much of the stage is done, from 0 to 1."""
    was_cached: bool = False


class LayerOutline(Struct, frozen=True, gc=False):
    name: str
    kind: Kind
    op_types: tuple[str, ...]
    origins: tuple[int, ...]
    weight_bits: int | None
    """None without weights, or where the layer runs in float."""
    output_bits: int | None
    is_pulled_in: bool = False
    """The output is wide only because a neighbour cannot change width."""


@dataclass(frozen=True)
class Inspection:
    """A model and its placement. Nodes and verdicts are in the file's order."""

    inputs: tuple[TensorOutline, ...]
    outputs: tuple[TensorOutline, ...]
    nodes: tuple[NodeOutline, ...]
    verdicts: tuple[Verdict, ...]
    layers: tuple[LayerOutline, ...]
    notices: tuple[str, ...]
    opset: int
    """Of ONNX's own operators; 0 if the model uses none."""
    ir_version: int
    is_prequantized: bool
    fixes: tuple[FixOutline, ...]
    basis: str
    """Of the verdicts: predicted, or measured by the vendor's compiler."""
    digest: str
    """A hash of the model's file and its external weights."""
    better_tools: ToolsOffer | None = None

    @cached_property
    def subgraphs(self) -> int:
        return count_subgraphs(self.verdicts)

    @cached_property
    def offloaded_share(self) -> float | None:
        """The share of MACs on the accelerator; None for a model without any."""
        total = self._macs(
            *(placement for placement in Placement if placement is not Placement.CUT)
        )
        return self._macs(Placement.ACCELERATOR) / total if total else None

    @property
    def facts(self) -> ModelFacts:
        """What a toolchain needs to know of the model."""
        is_refused = any(placement.is_refusal for placement in self._counts)
        return ModelFacts(self.opset, self.ir_version, is_fully_offloaded=not is_refused)

    def count(self, placement: Placement) -> int:
        return self._counts[placement]

    @cached_property
    def _counts(self) -> Counter[Placement]:
        return Counter(verdict.placement for verdict in self.verdicts)

    def _macs(self, *placements: Placement) -> int:
        pairs = zip(self.nodes, self.verdicts, strict=True)
        return sum(node.macs for node, verdict in pairs if verdict.placement in placements)


@dataclass(frozen=True)
class Quantization:
    accuracy: Accuracy | None
    """None for a model that was quantized already, and has no data to be scored on."""
    weight_bytes: int
    """Integer weights at their stated widths, with no vendor's padding or packing."""
    notices: tuple[str, ...]
    is_random: bool
    """Calibrated on random data, so that the ranges mean nothing."""
    tuning: Tuning | None
    frames_wanted: int | None = None
    """The number of calibration samples, if the method takes fewer."""
