"""Quantization ranges, and Qualcomm's formula for the encoding of one."""

from collections.abc import Sequence

import numpy as np

from npu_workbench.errors import InputError
from npu_workbench.predictor.layers import PortLayer
from npu_workbench.program.ops import Encoding
from npu_workbench.wording import counted

Ranges = tuple[tuple[float, float], ...]

_NARROWEST_RANGE = 1e-4


def parse_ranges(name: str, value: object) -> Ranges | None:
    if value is None:
        return None
    try:
        rows = np.atleast_2d(np.asarray(value, np.float64))
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.shape[1:] != (2,):
        raise InputError(f"{name} cannot be {value!r}: it takes rows of [min, max].")
    for low, high in rows:
        if not -np.inf < low < high < np.inf:
            raise InputError(
                f"{name} has the row [{low:g}, {high:g}]: both must be finite, and min below max."
            )
    return tuple((low, high) for low, high in rows.tolist())


def encodings_of(
    name: str, ranges: Ranges | None, layers: Sequence[PortLayer]
) -> list[Encoding | None]:
    """For each layer, the encoding of its range. A layer that is not quantized has none."""
    if ranges is None:
        return [None] * len(layers)
    if len(ranges) != len(layers):
        names = ", ".join(f"'{layer.name}'" for layer in layers)
        raise InputError(
            f"{name} has {counted(len(ranges), 'row')}, but needs one for each of: {names}."
        )
    return [
        _encoding(low, high, layer.encoding) if layer.encoding else None
        for (low, high), layer in zip(ranges, layers, strict=True)
    ]


def _encoding(low: float, high: float, like: Encoding) -> Encoding:
    if low == -high:
        middle = 1 << like.bits - 1
        scale, steps_below_zero = high / (middle - 1), middle
    else:
        low, high = min(low, 0.0), max(high, low + _NARROWEST_RANGE, 0.0)
        scale = (high - low) / (like.highest - like.lowest)
        steps_below_zero = round(-low / scale)
    return Encoding(scale, like.lowest + steps_below_zero, like.bits, like.signed)
