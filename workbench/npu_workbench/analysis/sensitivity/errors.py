"""Where a program's error comes from, as a plain record. None of it needs onnx.

An error is the power of the noise over that of the signal, so that errors add up.
"""

from enum import StrEnum
from math import log10

import numpy as np
from msgspec import Struct

from npu_workbench.analysis.accuracy.score import Split
from npu_workbench.base.arrays import Array


class Cause(StrEnum):
    WEIGHTS = "weights"
    ROUNDING = "rounding"
    CLIPPING = "clipping"


class Spread(Struct, frozen=True):
    """The values of a tensor or of a layer's weights, against what its integers can hold."""

    counts: Array
    """Equal bins from the lowest value to the highest."""
    ranges: Array
    """For each channel, its lowest and highest value."""
    limits: Array
    """The same, of what can be held: a row for each channel, or one for all."""
    bits: int
    is_equalised: bool
    """The values are those after Refine has rescaled the channels."""

    @property
    def edges(self) -> Array:
        return bin_edges(self.ranges, len(self.counts))

    @property
    def imbalance(self) -> float:
        """The widest channel's reach over that of the median one."""
        reach = np.abs(self.ranges).max(axis=1)
        return float(reach.max() / np.median(reach[reach > 0])) if reach.any() else 1.0


class Share(Struct, frozen=True):
    """What rounding one thing does while all else stays in float."""

    local: float
    """At the layer's own output."""
    at_output: float
    """At the model's outputs."""


class LayerError(Struct, frozen=True):
    name: str
    """The tensor that the layer writes, or an input of the model."""
    label: str
    """What the user's file calls its first node."""
    operator: str
    """Empty for an input."""
    origins: tuple[int, ...]
    """For an input, the nodes that read it first."""
    accumulated: float
    """At this tensor, with every layer before it quantized too."""
    local: float | None
    """Of its own weights and output together. None if the layer rounds nothing."""
    weights: Share | None
    activations: Share | None
    clipping: float
    """The part of the activations' error that comes from clipping, from 0 to 1."""
    saturation: float | None
    """The share of the float values that lie beyond the integers' range."""
    weight_spread: Spread | None
    output_spread: Spread | None

    @property
    def causes(self) -> dict[Cause, float]:
        """The error that reaches the model's outputs."""
        of_activations = self.activations.at_output if self.activations else 0.0
        return {
            Cause.WEIGHTS: self.weights.at_output if self.weights else 0.0,
            Cause.ROUNDING: of_activations * (1 - self.clipping),
            Cause.CLIPPING: of_activations * self.clipping,
        }

    @property
    def at_output(self) -> float:
        return sum(self.causes.values())

    @property
    def cause(self) -> Cause:
        return max(Cause, key=self.causes.__getitem__)


class LayerErrors(Struct, frozen=True):
    """Emulated, never measured."""

    layers: tuple[LayerError, ...]
    """In running order."""
    samples: int
    split: Split
    tail_cut: tuple[str, ...] = ()
    """The outputs before a decode tail, if that causes much of the error."""

    @property
    def basis(self) -> str:
        return self.split.text(self.samples)

    @property
    def total(self) -> float:
        return sum(layer.at_output for layer in self.layers)

    def blame(self) -> dict[str, float]:
        """Each layer's share of the error at the outputs, from 0 to 1."""
        total = self.total or 1.0
        return {layer.name: layer.at_output / total for layer in self.layers}

    def ranked(self) -> list[LayerError]:
        """The layers that add any error, the worst first."""
        guilty = [layer for layer in self.layers if layer.at_output]
        return sorted(guilty, key=lambda layer: -layer.at_output)

    def by_node(self) -> dict[int, LayerError]:
        """A node that became several layers answers for the worst of them."""
        mildest_first = sorted(self.layers, key=lambda layer: layer.at_output)
        return {node: layer for layer in mildest_first if layer.operator for node in layer.origins}


def bin_edges(ranges: Array, bins: int) -> Array:
    low, high = float(ranges.min()), float(ranges.max())
    return np.linspace(low, high if high > low else low + max(abs(low), 1.0) / bins, bins + 1)


def saturation_text(share: float | None) -> str:
    """A single clipped value can matter, so a small share is never rounded to nothing."""
    if share is None:
        return "–"
    return "< 0.01 %" if 0 < share < 1e-4 else f"{100 * share:.2f} %"


def sqnr_of(error: float | None) -> float | None:
    return -10 * log10(error) if error else None


def sqnr_text(error: float | None) -> str:
    return "–" if error is None else f"{sqnr_of(error):.1f} dB" if error else "exact"
