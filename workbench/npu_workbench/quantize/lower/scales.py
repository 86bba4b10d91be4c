"""The numbers of quantization: encodings, integer weights, multipliers and shifts."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Array, along
from npu_workbench.model.affine import Affine
from npu_workbench.program.ops import Encoding, Requantize
from npu_workbench.quantize.scheme import WIDE_BITS, Scheme
from npu_workbench.quantize.statistics import Range

_NARROWEST_RANGE = 1e-9
# Keeps an exact power of two from being rounded to the next one by float noise.
_SLACK = 1e-9
# Products stay below 2^53, where float64 is exact, with one bit spare for rounding.
_PRODUCT_BITS = 52
# With more, the bias of one dead channel would leave the multipliers of all too few of those bits.
_WIDE_OFFSET_EXTRA_BITS = 6


def encoding_for(span: Range, bits: int, symmetric: bool) -> Encoding:
    """The finest encoding that covers a range. One that is never negative is unsigned."""
    low, high = min(float(span[0]), 0.0), max(float(span[1]), _NARROWEST_RANGE)
    if symmetric and low < 0:
        return Encoding(max(high, -low) / ((1 << bits - 1) - 1), 0, bits, signed=True)
    scale = (high - low) / ((1 << bits) - 1)
    return Encoding(scale, round(-low / scale), bits, signed=False)


def as_signed(encoding: Encoding) -> Encoding:
    """The same real values, stored as signed integers."""
    if encoding.signed:
        return encoding
    return replace(encoding, zero_point=encoding.zero_point - (1 << encoding.bits - 1), signed=True)


def power_of_two_above(values: Array | float) -> Array:
    return np.asarray(np.exp2(np.ceil(np.log2(values) - _SLACK)))


def reachable(wanted: Encoding, accumulator_scales: Array, scheme: Scheme) -> Encoding:
    """The finest encoding, no finer than the wanted one, that the scheme can requantize into."""
    coarsest = float(accumulator_scales.max())
    scale = max(wanted.scale, coarsest * 2**scheme.least_shift / scheme.largest_multiplier)
    if scheme.multiplier_bits == 1:
        scale = coarsest * float(power_of_two_above(scale / coarsest))
    return replace(wanted, scale=scale)


@dataclass(frozen=True, eq=False)
class Weights:
    integers: Array
    scales: Array
    """One per output channel, equal when the scheme is per tensor."""
    bits: int

    @classmethod
    def of(cls, whole_numbers: Array, scales: Array, bits: int) -> "Weights":
        return cls(whole_numbers.astype(np.int8 if bits <= 8 else np.int16), scales, bits)

    @property
    def gains(self) -> Array:
        """For each channel, the most that it can amplify its input."""
        rows = self.integers.reshape(len(self.integers), -1)
        return np.asarray(np.abs(rows, dtype=np.int32).sum(axis=1, dtype=np.int64))


def quantize_weights(
    affine: Affine, bits: int, source: Encoding, wanted: Encoding, scheme: Scheme
) -> Weights:
    weights = affine.weights
    if scheme.weight_limit:
        limit = scheme.weight_limit(weights, bits)
        weights = weights.clip(-limit, limit)
    lowest, highest = weight_range(bits, scheme)
    scales = np.abs(weights.reshape(len(weights), -1)).max(axis=1).astype(np.float64) / -lowest
    scales = allowed_scales(scales, affine.bias, bits, source, wanted, scheme)
    integers = np.rint(weights / along(scales, 0, weights.ndim)).clip(lowest, highest)
    return Weights.of(integers, scales, bits)


def weight_range(bits: int, scheme: Scheme) -> tuple[int, int]:
    highest = (1 << bits - 1) - 1
    return -highest - scheme.full_weight_range, highest


def allowed_scales(
    scales: Array, bias: Array, bits: int, source: Encoding, wanted: Encoding, scheme: Scheme
) -> Array:
    """The finest weight scales that the scheme allows, none finer than the given ones."""
    # A nearly dead channel gets a coarser scale, or its bias would overflow the offset.
    output_scale = reachable(wanted, source.scale * scales + 1e-30, scheme).scale
    room = largest_offset(max(bits, source.bits), scheme)
    scales = np.maximum(scales, (np.abs(bias) + 2 * output_scale) / (source.scale * room))
    if not scheme.per_channel:
        scales = np.full_like(scales, scales.max())
    if scheme.power_of_two_scales:
        return power_of_two_above(scales)
    if scheme.multiplier_bits == 1:
        # Channels that are only shifted into one output scale must lie powers of two apart.
        return np.asarray(scales.max() * power_of_two_above(scales / scales.max()))
    return scales


def largest_offset(operand_bits: int, scheme: Scheme) -> int:
    bits = scheme.offset_bits + (_WIDE_OFFSET_EXTRA_BITS if operand_bits == WIDE_BITS else 0)
    return (1 << bits - 1) - 1


@dataclass(frozen=True, eq=False)
class Accumulator:
    """What an op sums up, per channel or for all of them."""

    scales: Array
    bounds: Array
    """The largest magnitude that any input can give."""
    bias: Array | float = 0.0
    axis: int = 0


def requantize_into(
    output: Encoding, accumulator: Accumulator, clamp: Range, scheme: Scheme
) -> Requantize:
    ratios = accumulator.scales / output.scale
    offsets = np.rint(accumulator.bias / accumulator.scales)
    if scheme.rounds_in_offset:
        offsets += np.rint(0.5 / ratios)
    bound = int((accumulator.bounds + np.abs(offsets)).max())
    bits = min(scheme.multiplier_bits, _PRODUCT_BITS - bound.bit_length())
    multipliers, shifts = as_fraction(ratios, bits, scheme.greatest_shift)
    return Requantize(
        offset=offsets.astype(np.int64),
        multiplier=multipliers,
        shift=shifts,
        rounds=not scheme.rounds_in_offset,
        axis=accumulator.axis,
        low=int(output.nearest(clamp[0])),
        high=int(output.nearest(clamp[1])),
        accumulator_bound=bound,
    )


def as_fraction(ratios: Array, bits: int, greatest_shift: int) -> tuple[Array, Array]:
    """Positive ratios as multiplier / 2^shift, with the largest multipliers that fit."""
    largest = (1 << bits) - 1
    shifts = np.floor(np.log2(largest / ratios) + _SLACK).clip(0, greatest_shift).astype(np.int64)
    return np.rint(np.ldexp(ratios, shifts)).clip(0, largest).astype(np.int64), shifts
