"""Running sums about one tensor of a program, from which its LayerError is made."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from npu_workbench.analysis.sensitivity.errors import Cause, LayerError, Share, Spread, bin_edges
from npu_workbench.base.arrays import Array, along
from npu_workbench.engines.unrounded import WeightedOp
from npu_workbench.model.affine import affine_of
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import VALUE_PRESERVING, Kind, Layer
from npu_workbench.program.program import Buffer

_BINS = 96
_WORST_ERROR = 1e6
"""Stands for an error that is not finite, or that has no signal to be compared with."""


class Watch:
    def __init__(
        self,
        tensor: Tensor,
        layer: Layer | None,
        op: WeightedOp | None,
        holders: Mapping[str, Buffer],
        axis: int | None,
    ) -> None:
        """An input has no layer. `axis` is that of the channels, if it is known."""
        self.tensor, self.layer, self.op, self.buffer = tensor, layer, op, holders[tensor.name]
        self.sources = [holders.get(each.name) for each in layer.inputs] if layer else []
        self.at_output: dict[Cause, Array] = defaultdict(lambda: np.zeros(1))
        """The noise power in each part of the model's outputs. Rounding includes clipping here."""
        self._axis = axis
        self._powers: dict[str, float] = defaultdict(float)
        self._ranges: Array = np.array([[np.inf, -np.inf]])
        self._counts = np.zeros(_BINS, np.int64)
        self._saturated = 0

    @property
    def rounds(self) -> bool:
        """A layer that only passes integers on adds no error of its own."""
        if self.buffer.encoding is None:
            return False
        if self.layer is None or self.layer.kind not in {*VALUE_PRESERVING, Kind.CONCAT}:
            return True
        return any(not each or each.encoding != self.buffer.encoding for each in self.sources)

    def widen(self, exact: Array) -> None:
        """The first pass, which finds the ranges that the histogram needs."""
        if self.buffer.encoding:
            found = _channel_ranges(exact * stretch_of(self.buffer), self._axis)
            low, high = self._ranges.T
            self._ranges = np.stack([np.fmin(low, found[:, 0]), np.fmax(high, found[:, 1])], 1)

    def add(self, exact: Array, stored: Array, unrounded: Array | None) -> dict[Cause, Array]:
        """The second pass. Gives the errors that this layer alone makes."""
        self._add(signal=exact, accumulated=self.buffer.real(stored) - exact)
        if (grid := self.buffer.encoding) is None:
            return {}
        step = np.float32(grid.scale) / stretch_of(self.buffer)
        low, high = grid.lowest - grid.zero_point, grid.highest - grid.zero_point
        steps = exact / step
        ends = bin_edges(self._ranges, _BINS)[[0, -1]] / grid.scale
        bins = ((steps - ends[0]) * (_BINS / (ends[1] - ends[0]))).clip(0, _BINS - 1)
        self._counts += np.bincount(bins.astype(np.intp).ravel(), minlength=_BINS)
        is_clipped = (steps < low - 0.5) | (steps > high + 0.5)
        self._saturated += int(np.count_nonzero(is_clipped))
        if not self.rounds:
            return {}
        error = local = (np.rint(steps).clip(low, high) - steps) * step
        errors = {Cause.ROUNDING: error}
        if self.layer and unrounded is not None:
            computed = (unrounded * step).clip(*self.layer.bounds)
            if (noise := self.buffer.weight_noise) is not None:
                # Refine moves weights to undo earlier layers' error. Only their rounding counts.
                moved = computed - exact
                power = np.square(moved).sum() / max(np.count_nonzero(moved), 1)
                share = min(np.sqrt(noise / power), 1) if power else 0
                computed = exact + moved * np.float32(share)
            errors[Cause.WEIGHTS] = computed - exact
            local = np.rint(computed / step).clip(low, high) * step - exact
        self._add(local=local, clipping=error[is_clipped], **errors)
        return errors

    def result(self, origins: tuple[int, ...], output_powers: Array) -> LayerError:
        powers = self._powers

        def share(cause: Cause) -> Share:
            noises = np.broadcast_to(self.at_output[cause], output_powers.shape)
            errors = [_error(*pair) for pair in zip(noises, output_powers, strict=True)]
            return Share(_error(powers[cause], powers["signal"]), float(np.mean(errors)))

        return LayerError(
            self.tensor.name,
            self.layer.head.label if self.layer else self.tensor.name,
            self.layer.head.op_type if self.layer else "",
            origins,
            accumulated=_error(powers["accumulated"], powers["signal"]),
            local=_error(powers["local"], powers["signal"]) if self.rounds else None,
            weights=share(Cause.WEIGHTS) if self.op else None,
            activations=share(Cause.ROUNDING) if self.rounds else None,
            clipping=min(_error(powers[Cause.CLIPPING], powers[Cause.ROUNDING]), 1.0),
            saturation=self._saturated / int(self._counts.sum()) if self._counts.any() else None,
            weight_spread=self._weight_spread(),
            output_spread=self._output_spread(),
        )

    def _add(self, **terms: Array) -> None:
        for name, values in terms.items():
            self._powers[name] += float(np.square(values, dtype=np.float64).sum())

    def _output_spread(self) -> Spread | None:
        if (grid := self.buffer.encoding) is None:
            return None
        limits = (np.array([[grid.lowest, grid.highest]]) - grid.zero_point) * grid.scale
        return Spread(self._counts, self._ranges, limits, grid.bits, bool(self.buffer.factors))

    def _weight_spread(self) -> Spread | None:
        if not (self.op and self.layer):
            return None
        op, scales = self.op, self.op.weight_scales
        is_equalised = any(each and each.factors for each in (self.buffer, *self.sources))
        if is_equalised:
            weights = op.weights * along(scales, 0, op.weights.ndim)
        else:
            weights = affine_of(self.layer).weights
        ranges, highest = _channel_ranges(weights, 0), (1 << op.weight_bits - 1) - 1
        lowest = min(int(op.weights.min()), -highest)
        limits = np.outer(scales if np.ptp(scales) else scales[:1], (lowest, highest))
        counts, _ = np.histogram(weights, bin_edges(ranges, _BINS))
        return Spread(counts, ranges, limits, op.weight_bits, is_equalised)


def stretch_of(buffer: Buffer) -> Array:
    """What equalising has multiplied the buffer's tensor by."""
    if buffer.factors is None:
        return np.ones((), np.float32)
    factors = np.array(buffer.factors.values, np.float32)
    return along(factors, buffer.factors.axis, len(buffer.shape))


def _channel_ranges(values: Array, axis: int | None) -> Array:
    others = tuple(other for other in range(values.ndim) if other != axis)
    return np.stack([values.min(others), values.max(others)], -1).reshape(-1, 2).astype(np.float64)


def _error(noise: float, signal: float) -> float:
    if not noise:
        return 0.0
    return float(noise / signal) if noise < signal * _WORST_ERROR else _WORST_ERROR
