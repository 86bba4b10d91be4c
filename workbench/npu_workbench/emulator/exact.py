"""Exact integer sums of products on float32 kernels.

float32 holds every integer below 2^24, so a convolution of integers is exact while the sum of the
products' magnitudes stays below that. onnxruntime has no wider convolution. Larger sums are
therefore split, like long multiplication, into digits whose partial sums do fit.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.emulator.draft import GraphDraft

FLOAT32_EXACT = 2**24


def weighted_sum(
    draft: GraphDraft, x: str, reach: int, weights: Array, apply: Callable[[str, Array], str]
) -> tuple[str, type[np.floating]]:
    """`apply(x, weights)` for |x| <= reach, and its type. Weights are output channel first."""
    if _gain(weights) * reach < FLOAT32_EXACT:
        return apply(x, weights), np.float32

    # Digits of x need at least one bit.
    weight_bits = next(
        bits
        for bits in (16, 8, 4, 2, 1)
        if max(_gain(digit) for _, digit in _weight_digits(weights, bits)) * 2 < FLOAT32_EXACT
    )
    terms = []
    for weight_place, weight_digit in _weight_digits(weights, weight_bits):
        room = (FLOAT32_EXACT - 1) // max(_gain(weight_digit), 1)
        for place, digit in _input_digits(draft, x, reach, base=1 << room.bit_length() - 1):
            partial = draft.cast(apply(digit, weight_digit), np.float64)
            factor = draft.constant(place * weight_place, np.float64)
            terms.append(draft.node("Mul", partial, factor))
    return reduce(lambda a, b: draft.node("Add", a, b), terms), np.float64


def _gain(weights: Array) -> int:
    return int(np.abs(weights.reshape(len(weights), -1), dtype=np.int32).sum(1, np.int64).max())


def _weight_digits(weights: Array, bits: int) -> list[tuple[int, Array]]:
    signs, magnitudes = np.sign(weights), np.abs(weights, dtype=np.int32)
    shifts = range(0, int(magnitudes.max()).bit_length(), bits)
    return [(1 << shift, signs * (magnitudes >> shift & (1 << bits) - 1)) for shift in shifts]


def _input_digits(draft: GraphDraft, x: str, reach: int, base: int) -> list[tuple[int, str]]:
    digits, place = [], 1
    while reach > base:
        upper = draft.node("Floor", draft.node("Mul", x, draft.constant(1 / base, np.float32)))
        taken = draft.node("Mul", upper, draft.constant(base, np.float32))
        digits.append((place, draft.node("Sub", x, taken)))
        x, place, reach = upper, place * base, -(-reach // base)
    return [*digits, (place, x)]
