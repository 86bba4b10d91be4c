"""Choose a layer's integer weights and bias for the least error in its output.

Weights are rounded a column at a time, and each column makes up for the errors of those before
it as far as their inputs are correlated (GPTQ, arXiv:2210.17323).
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.affine import Affine
from npu_workbench.program.ops import Encoding
from npu_workbench.quantize.lower.scales import (
    Weights,
    allowed_scales,
    as_fraction,
    largest_offset,
    reachable,
    weight_range,
)
from npu_workbench.quantize.refine.patches import Moments, in_blocks
from npu_workbench.quantize.scheme import Scheme

_DAMPING = 0.001
_DAMPING_PER_UNKNOWN = 6
_NARROWING = 2 ** (-1 / 8)
_MOST_TRIALS = 64
_PATIENCE, _LEAST_GAIN = 4, 0.02
_PANEL = 32


@dataclass(frozen=True)
class Limits:
    """What a layer's weights have to fit in with."""

    bits: int
    source: Encoding
    wanted: Encoding
    scheme: Scheme

    def scales(self, largest: Array, bias: Array) -> Array:
        """Scales that cover the given magnitudes, and that requantizing follows exactly."""
        scales = largest / weight_range(self.bits, self.scheme)[1]
        scales = allowed_scales(scales, bias, self.bits, self.source, self.wanted, self.scheme)
        if self.scheme.multiplier_bits != 8:
            return scales
        unit = self.output_scale(scales) / self.source.scale
        multipliers, shifts = as_fraction(scales / unit, 8, self.scheme.greatest_shift)
        return np.asarray(unit * np.ldexp(np.maximum(multipliers, 1), -shifts))

    def output_scale(self, scales: Array) -> float:
        return reachable(self.wanted, self.source.scale * scales, self.scheme).scale

    def largest_bias(self, scales: Array) -> Array:
        room = largest_offset(max(self.bits, self.source.bits), self.scheme) - 1
        return room * self.source.scale * scales - self.output_scale(scales) / 2


@dataclass(frozen=True, eq=False)
class Rounded:
    weights: Weights
    bias: Array
    noise: Array
    """The variance that rounding leaves in each output channel."""


def round_layer(affine: Affine, moments: Moments, limits: Limits) -> Rounded:
    groups, channels = len(moments.mean), len(affine.weights)
    original = in_blocks(affine.weights.reshape(groups, channels // groups, -1).swapaxes(1, 2))
    covariance = _damped(moments, limits.source)
    # Least squares moves the weights so that they undo what they can of the earlier layers' error.
    ideal = original + np.linalg.solve(covariance, moments.drift_covariance @ original)
    rounder = _Rounder(ideal, covariance, weight_range(limits.bits, limits.scheme))
    scales, integers, noise = _best_rounding(rounder, affine.bias, limits)

    float_mean = affine.bias + _per_channel(original * (moments.mean + moments.drift))
    bias = float_mean - scales * _per_channel(integers * moments.mean)
    largest = limits.largest_bias(scales)
    rows = integers.transpose(0, 3, 1, 2).reshape(channels, -1)[:, : affine.weights[0].size]
    weights = Weights.of(rows.reshape(affine.weights.shape), scales, limits.bits)
    return Rounded(weights, bias.clip(-largest, largest), noise)


def _damped(moments: Moments, source: Encoding) -> Array:
    """Add variance that the samples did not show, the more the fewer they are."""
    width = moments.covariance.shape[-1]
    variance = moments.covariance.trace(axis1=-2, axis2=-1)[..., None, None] / width
    own = moments.covariance.diagonal(axis1=-2, axis2=-1)[..., None]
    # The mean variance alone would swamp a narrow channel, and its own alone a dead one's weights.
    share = _DAMPING + _DAMPING_PER_UNKNOWN * width / moments.count
    damping = (own + variance) / 2 * share + source.scale**2 / 1000
    return np.asarray(moments.covariance + damping * np.eye(width))


def _per_channel(values: Array) -> Array:
    return np.asarray(values.sum(axis=(1, 2), dtype=np.float64).reshape(-1))


class _Rounder:
    """Weights are [groups, blocks, width, channels of a group]."""

    def __init__(self, weights: Array, covariance: Array, span: tuple[int, int]) -> None:
        self._span = span
        self.largest = np.abs(weights).max(axis=(1, 2)).reshape(-1)
        # The inputs that vary most are rounded first, while many others can still make up for them.
        rising = np.argsort(covariance.diagonal(axis1=-2, axis2=-1), axis=-1)[..., None]
        covariance = np.take_along_axis(covariance, rising, -2)
        covariance = np.take_along_axis(covariance, rising.swapaxes(-1, -2), -1)
        factor = np.linalg.cholesky(covariance).swapaxes(-1, -2)[..., ::-1, ::-1]
        pivots = factor.diagonal(axis1=-2, axis2=-1)[..., None]
        self._order = rising[..., ::-1, :]
        self._weights = np.take_along_axis(weights, self._order, -2).astype(np.float32)
        self._feedback = np.ascontiguousarray(factor / pivots, np.float32)
        self._costs = np.square(pivots)

    def round(self, scales: Array) -> tuple[Array, Array]:
        """Whole numbers, and the variance of the error that they leave in each output channel."""
        groups, _, width, _ = self._weights.shape
        steps = self._weights / scales.reshape(groups, 1, 1, -1).astype(np.float32)
        aims, integers, errors = steps.copy(), np.empty_like(steps), np.empty_like(steps)
        for start in range(0, width, _PANEL):
            panel = np.s_[..., start : start + _PANEL, :]
            aims[panel] += self._feedback[panel][..., :start] @ errors[..., :start, :]
            for column in range(start, min(start + _PANEL, width)):
                here = np.s_[..., column : column + 1, :]
                aims[here] += self._feedback[here][..., start:column] @ errors[..., start:column, :]
                integers[here] = np.rint(aims[here]).clip(*self._span)
                errors[here] = steps[here] - integers[here]
        variances = _per_channel(self._costs * np.square(aims - integers)) * np.square(scales)
        np.put_along_axis(integers, self._order, integers.copy(), -2)
        return integers, variances


def _best_rounding(rounder: _Rounder, bias: Array, limits: Limits) -> tuple[Array, Array, Array]:
    """Narrow the weight range until clipping costs more than the finer steps gain."""
    trials = _trials(rounder.largest, bias, limits)
    best = next(trials)
    integers, noise = rounder.round(best)
    # With few bits or few weights, one trial may be unlucky and the next good.
    is_erratic = limits.bits < 8 or integers[0, ..., 0].size <= _PANEL
    idle = 0
    for scales in trials:
        found, left = rounder.round(scales)
        cost, least = _cost(left, scales, limits), _cost(noise, best, limits)
        is_better = cost < least
        gain = np.sum(1 - cost[is_better] / least[is_better]) / len(least)
        best, noise = np.where(is_better, scales, best), np.where(is_better, left, noise)
        np.copyto(integers, found, where=is_better.reshape(len(found), 1, 1, -1))
        idle = 0 if gain > _LEAST_GAIN else idle + 1
        if idle == (_PATIENCE if is_erratic else 1):
            break
    return best, integers, noise


def _cost(noise: Array, scales: Array, limits: Limits) -> Array:
    if limits.scheme.per_channel:
        return noise
    # Where requantizing is a shift, the weight scale also decides the output's.
    return np.full_like(noise, noise.mean() + limits.output_scale(scales) ** 2 / 12)


def _trials(largest: Array, bias: Array, limits: Limits) -> Iterator[Array]:
    narrowing = 0.5 if limits.scheme.power_of_two_scales else _NARROWING
    for trial in range(_MOST_TRIALS):
        yield limits.scales(largest * narrowing**trial, bias)
