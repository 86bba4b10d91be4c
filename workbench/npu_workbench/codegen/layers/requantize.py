"""The requantize step in C, in the cheapest arithmetic that its proved bounds allow."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.codegen.steps import CStep
from npu_workbench.codegen.syntax import C_TYPES, CType
from npu_workbench.program.ops import Requantize

_INT32_LIMIT = 2**31
_LONGEST_INT32_SHIFT = 30
_WIDEST_ZERO_POINT = 2**16
_CHANNEL_32 = CType("channel_s32_t", "s32", 12, 6)
_CHANNEL_64 = CType("channel_s64_t", "s64", 24, 10)


@dataclass(frozen=True)
class Arithmetic:
    tag: str
    total: CType
    """The accumulator."""
    channel: CType


NARROW = Arithmetic("narrow", C_TYPES["int32"], _CHANNEL_32)
"""The product fits in 32 bits."""
UPPER = Arithmetic("upper", C_TYPES["int32"], _CHANNEL_32)
"""The shift drops the product's lower word, so only the upper one is computed."""
WIDE = Arithmetic("wide", C_TYPES["int32"], _CHANNEL_32)
"""Only the product takes 64 bits."""
TWICE = Arithmetic("twice", C_TYPES["int32"], _CHANNEL_32)
"""The multiplier is a fraction of 31 bits, and the table has the second shift."""
LONG = Arithmetic("long", C_TYPES["int64"], _CHANNEL_64)
"""The accumulator takes 64 bits too."""


@dataclass(frozen=True)
class Requantizer:
    arithmetic: Arithmetic
    function: str
    channels: str
    """The name of the table. The rest of the constants are in the local `output`."""


def add_requantizer(
    step: CStep, numbers: Requantize, zero_point: int, channels: int
) -> Requantizer:
    arithmetic, multiplier, shift = _cheapest(numbers)
    columns = (np.broadcast_to(c, channels).tolist() for c in (numbers.offset, multiplier, shift))
    table = step.records("channels", arithmetic.channel, list(zip(*columns, strict=True)))
    step.body.append(
        f"static const output_t output = {{.rounds = {int(numbers.rounds)}, "
        f".zero_point = {zero_point}, .low = {numbers.low}, .high = {numbers.high}}};"
    )
    step.kernel("output")
    step.kernel("channel", total=arithmetic.total)
    return Requantizer(arithmetic, step.kernel("requantize", arithmetic=arithmetic), table)


def needs_long_sums(numbers: Requantize) -> bool:
    return max(numbers.accumulator_bound, int(np.abs(numbers.multiplier).max())) >= _INT32_LIMIT


def _cheapest(numbers: Requantize) -> tuple[Arithmetic, Array, Array]:
    multiplier, shift = numbers.multiplier, numbers.shift
    if numbers.rounds_twice:
        rest = numbers.second_shift
        # A longer shift leaves nothing of any product.
        fraction = np.where(rest < 32, multiplier << 31 - (shift - rest), 0)
        return TWICE, fraction, np.minimum(rest, 31)
    if needs_long_sums(numbers):
        return LONG, multiplier, shift
    largest = int(np.abs(multiplier).max())
    product = numbers.accumulator_bound * largest + int(numbers.rounding.max())
    if product + _WIDEST_ZERO_POINT < _INT32_LIMIT and shift.max() <= _LONGEST_INT32_SHIFT:
        return NARROW, multiplier, shift

    # Doubling a multiplier and shifting once more changes nothing. Do that until both the
    # shift and the rounding term lie in the upper word.
    doublings = np.maximum(32 + numbers.rounds - shift, 0)
    fits = np.ldexp(np.abs(multiplier), doublings).max() < _INT32_LIMIT
    if fits and shift.max() - 32 <= _LONGEST_INT32_SHIFT:
        return UPPER, multiplier << doublings, shift + doublings - 32
    return WIDE, multiplier, shift
