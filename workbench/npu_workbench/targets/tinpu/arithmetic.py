"""How a program's numbers fit TI's spelling, in which every integer is a float32."""

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.program import ops
from npu_workbench.targets.tinpu.patterns import LARGEST_SCALE, LONGEST_SHIFT

_FLOAT32_EXACT = 2**24


def scale_and_shift(gain: Array) -> tuple[Array, Array]:
    """gain = scale / 2^shift, exactly. The shift is never 0, and the scale whole if it can be."""
    shift = np.floor(np.log2(LARGEST_SCALE / np.abs(gain))).clip(1, LONGEST_SHIFT).astype(np.int64)
    while (pending := (np.ldexp(gain, shift) % 1 != 0) & (shift < LONGEST_SHIFT)).any():
        shift += pending
    return np.ldexp(gain, shift), shift


def only_adds(op: ops.Sum) -> bool:
    """Whether the operands are added as they are, so that requantizing does no more than clip."""
    step = op.requantize
    unit = 1 << step.shift
    remainder = step.offset * step.multiplier + step.rounding
    is_unscaled = all((each * step.multiplier == unit).all() for each in op.multipliers)
    return is_unscaled and bool(((remainder >= 0) & (remainder < unit)).all())


def is_exact_in_float32(step: ops.Requantize) -> bool:
    """Whether no input makes float32 round. A product that will be clipped may."""
    unclipped = (max(-step.low, step.high) + 1) << step.shift
    products = np.minimum(unclipped, step.accumulator_bound * step.multiplier)
    is_power_of_two = step.multiplier & (step.multiplier - 1) == 0
    fits = is_power_of_two | (products <= _FLOAT32_EXACT)
    return step.accumulator_bound < _FLOAT32_EXACT and bool(fits.all())
