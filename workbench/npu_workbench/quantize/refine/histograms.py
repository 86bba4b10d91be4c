"""How the values of each channel are spread in the float model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.progress import Tick
from npu_workbench.data.samples import Samples
from npu_workbench.quantize.plan import Plan
from npu_workbench.quantize.refine.channels import Channels
from npu_workbench.quantize.statistics import Range, probed

_MOST_VALUES = 2**20
_FOLDS = 4
# The leading bits of a float32 number its bin: eight bins an octave, down from the tensor's peak.
_SHIFT, _LEVELS = 20, 8 * 14
_FIRST = (int(np.float32(1).view(np.int32)) >> _SHIFT) - _LEVELS
_EDGES = ((_FIRST + np.arange(_LEVELS + 1, dtype=np.int32)) << _SHIFT).view(np.float32)
_MAGNITUDES = _EDGES[:-1, None] + np.diff(_EDGES)[:, None] * np.array([0.21, 0.79])
_MAGNITUDES[0] = 0
_POINTS = np.concatenate([_MAGNITUDES, -_MAGNITUDES])


@dataclass(frozen=True, eq=False)
class Histogram:
    peak: float
    counts: Array
    """[channel, bin]"""
    ends: Array
    """[fold of the samples, minimum or maximum, channel], zero included."""

    @classmethod
    def empty(cls, channels: int, span: Range) -> "Histogram":
        counts = np.zeros((channels, len(_POINTS)), np.float32)
        return cls(max(-span[0], span[1], 1e-30), counts, np.zeros((_FOLDS, 2, channels)))

    @cached_property
    def points(self) -> Array:
        """[bin, 2]: two values that have the bin's mean and variance."""
        return np.asarray(_POINTS * self.peak).clip(*self.span())

    def span(self, factors: Array | float = 1.0) -> Range:
        ends = self.ends * factors
        return float(ends.min()), float(ends.max())

    def mean_of(self, values: Array) -> Array:
        """[channel, ...], of values [..., bin, 2] that belong to the points."""
        return np.asarray(self.counts @ values.mean(axis=-1).T / self.counts[0].sum())

    def filled(self, low: float, high: float) -> Array:
        """The share of a range that each channel needs."""
        below, above = (
            self.ends[:, side] / end if end else 0 for side, end in enumerate((low, high))
        )
        peaks = np.maximum(below, above) + np.zeros_like(self.ends[:, 0])
        # As far as a channel's peak differs between folds of the data, new data may exceed it.
        return np.asarray(peaks.max(axis=0) + np.ptp(peaks, axis=0))


def collect_histograms(
    plan: Plan, channels: Channels, samples: Samples, tick: Tick
) -> dict[str, Histogram]:
    """Of each tensor that has a range. The ends are exact, and the counts those of a sample."""
    written = [*plan.graph.inputs, *(tensor for layer in plan.layers for tensor in layer.outputs)]
    tensors = [tensor for tensor in written if tensor.name in plan.ranges]
    found = {t.name: Histogram.empty(channels.count(t), plan.ranges[t.name]) for t in tensors}
    random = np.random.default_rng(0)
    for index, frame in enumerate(probed(plan.graph, tensors, samples, tick)):
        for tensor in tensors:
            histogram, rows = found[tensor.name], channels.rows(tensor, frame[tensor.name])
            lows, highs = histogram.ends[index % _FOLDS]
            np.minimum(lows, rows.min(axis=1), out=lows)
            np.maximum(highs, rows.max(axis=1), out=highs)
            share = -(-_MOST_VALUES // (len(samples) * len(rows)))
            if rows.shape[1] > share:
                rows = rows.take(random.integers(rows.shape[1], size=share), axis=1)
            np.add.at(histogram.counts.reshape(-1), _bins(rows, histogram.peak), np.float32(1))
    return found


def _bins(rows: Array, peak: float) -> Array:
    magnitudes = np.abs(rows, dtype=np.float32) / np.float32(peak)
    levels = ((magnitudes.view(np.int32) >> _SHIFT) - _FIRST).clip(0, _LEVELS - 1)
    starts = len(_POINTS) * np.arange(len(rows), dtype=np.int32)[:, None]
    return np.asarray(levels + np.int32(_LEVELS) * (rows < 0) + starts).reshape(-1)
