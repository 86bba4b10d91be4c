"""Choose a tensor's range by what rounding and clipping will cost at the model's outputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import Layer
from npu_workbench.quantize.plan import Plan
from npu_workbench.quantize.refine.curves import Curve
from npu_workbench.quantize.refine.histograms import Histogram
from npu_workbench.quantize.statistics import Range

_NARROWING = 2 ** (-np.arange(24) / 4)
_DISTORTION = 2
"""What clipping costs beside noise of the same power, since its errors lie together."""
_GAINS = np.exp2(np.array([0, *range(-6, 0), *range(1, 13)]) / 2)
"""Tried on each channel before a table. The first leaves the channel as it is."""
_LEAST_GAIN = 1.2
_FLAT = 1 / 8
"""Of a step: an end of a curve that moves by less is not worth any range."""


class Grid(NamedTuple):
    step: float
    low: float
    high: float

    @classmethod
    def of(cls, plan: Plan, tensor: Tensor, span: Range) -> "Grid":
        """What a tensor gets if it is given this range."""
        grid = replace(plan, ranges={tensor.name: span}).builder().alone(tensor)
        return cls(grid.scale, *grid.span)


def best_range(
    plan: Plan, tensor: Tensor, histogram: Histogram, factors: Array, costs: Array
) -> Range:
    """For a tensor whose channels have been stretched by the factors."""
    channels, bins = np.nonzero(histogram.counts)
    values = histogram.points[bins] * factors[channels, None]
    weights = histogram.counts[channels, bins] * (costs / np.square(factors))[channels]
    rounded = weights[values[:, 0] != 0].sum()

    best, least = histogram.span(factors), np.inf
    for span in _narrowed(best):
        step, low, high = Grid.of(plan, tensor, span)
        clipping = _DISTORTION * weights @ np.square(values - values.clip(low, high)).mean(axis=1)
        if clipping >= least:
            break
        if (cost := clipping + rounded * step**2 / 12) < least:
            best, least = span, cost
    return best


@dataclass(frozen=True, eq=False)
class TableFit:
    """Ranges for a table's input and output, and what each of their channels is multiplied by."""

    ranges: tuple[Range, Range]
    factors: tuple[Array, Array]
    cost: float


class TableFitter:
    """No factor passes through HardSwish or SiLU exactly, but some nearly do.

    A wide channel sees such a curve as a Relu, and a narrow one sees a line. Each channel gets the
    gain whose finer steps are worth more than its distortion, and least squares finds the factor
    that undoes the gain after the table.
    """

    def __init__(
        self, plan: Plan, layer: Layer, curve: Curve, histogram: Histogram, may_stretch: bool
    ) -> None:
        self._plan, self._layer, self._curve, self._histogram = plan, layer, curve, histogram
        self._gains = _GAINS if may_stretch else _GAINS[:1]
        self._exact = curve(histogram.points)
        self._inputs = self._gains[:, None, None] * histogram.points
        self._outputs, self._slopes = curve(self._inputs), curve.slopes(self._inputs)

    def best(self, costs: Array, may_clip: bool) -> TableFit:
        """`costs` are those of noise in the table's output."""
        spans = _narrowed(self._histogram.span(), stride=2)
        best = self._fit(next(spans), costs)
        for span in spans if may_clip else ():
            if (fit := self._fit(span, costs)).cost > 2 * best.cost:
                break
            best = min(best, fit, key=lambda each: each.cost)
        return best

    def _fit(self, whole: Range, costs: Array) -> TableFit:
        curve, gains = self._curve, self._gains
        sloping = curve.without_flats(_FLAT * self._output_step(whole))
        span = max(whole[0], sloping[0]), min(whole[1], sloping[1])
        grid = Grid.of(self._plan, self._layer.inputs[0], span)
        errors, undoing = self._errors(grid, self._output_step(span))

        # A channel may pass an end beyond which the curve is flat, and no other.
        ends = grid.low * (span[0] == whole[0]), grid.high * (span[1] == whole[1])
        fits = (gains < 1) | (self._histogram.filled(*ends)[:, None] * gains <= 1)
        is_alike = (undoing * gains > 1 / 4) & (undoing * gains < 4)
        errors[:, 1:] = np.where(fits & is_alike, errors * _LEAST_GAIN, np.inf)[:, 1:]
        chosen = np.arange(len(errors)), errors.argmin(axis=1)
        factors = gains[chosen[1]], 1 / undoing[chosen]
        return TableFit((span, curve.image(span)), factors, float((errors[chosen] * costs).sum()))

    def _errors(self, grid: Grid, output_step: float) -> tuple[Array, Array]:
        """[channel, gain]: the mean square error, and the factor that undoes the gain."""
        mean, curve = self._histogram.mean_of, self._curve
        is_below, is_above = self._inputs < grid.low, self._inputs > grid.high
        outputs = np.select([is_below, is_above], curve(np.array(grid[1:])), self._outputs)
        noise = np.square(self._slopes * grid.step * ~(is_below | is_above)) / 12
        noise += np.square(outputs).clip(0, output_step**2 / 12)

        overlap, power = mean(outputs * self._exact), mean(np.square(outputs))
        undoing = np.divide(overlap, power, out=np.zeros_like(power), where=power > 0)
        undoing[:, 0] = 1
        exact_power = mean(np.square(self._exact))[:, None]
        distortion = (exact_power - 2 * undoing * overlap + undoing**2 * power).clip(0)
        return _DISTORTION * distortion + undoing**2 * mean(noise), undoing

    def _output_step(self, span: Range) -> float:
        return Grid.of(self._plan, self._layer.output, self._curve.image(span)).step


def _narrowed(span: Range, stride: int = 1) -> Iterator[Range]:
    for limit in max(-span[0], span[1]) * _NARROWING[::stride]:
        yield max(span[0], -limit), min(span[1], limit)
