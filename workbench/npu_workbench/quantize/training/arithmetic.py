"""The program's arithmetic in PyTorch: exact values forwards, a smooth stand-in backwards.

Every tensor has one more axis than its buffer, in front, for the samples of a batch. Integers are
centred, and ride on floats that are wide enough to hold them exactly.
"""

from collections.abc import Sequence
from typing import assert_never

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from npu_workbench.base.arrays import Array, Shape, along
from npu_workbench.base.geometry import Window
from npu_workbench.engines.draft import FLOAT32_EXACT
from npu_workbench.program import ops

_SLOPE_SPAN = 32
"""A table's slope is taken across this fraction of it, as single steps are often flat."""


def exact_type(bound: int) -> torch.dtype:
    return torch.float32 if bound < FLOAT32_EXACT else torch.float64


def with_gradient_of(smooth: Tensor, exact: Tensor) -> Tensor:
    return exact.detach().float() + (smooth - smooth.detach()).float()


def per_channel(values: Tensor | Array, axis: int, batch: Tensor) -> Tensor:
    sizes = along(np.empty(len(values)), axis, batch.ndim - 1).shape
    return (values if isinstance(values, Tensor) else torch.tensor(values)).reshape(sizes)


def quantize(x: Tensor, op: ops.Quantize, zero_point: int) -> Tensor:
    offset, gain = (per_channel(values, op.axis, x) for values in (op.offset, op.gain))
    steps = ((x + offset) * gain).clamp(op.low - zero_point, op.high - zero_point)
    return with_gradient_of(steps, steps.floor())


def requantize(
    total: Tensor, step: ops.Requantize, zero_point: int, smooth: Tensor | None = None
) -> Tensor:
    """`smooth` is the result before rounding and clamping, where it has parameters of its own."""
    unit = np.ldexp(1.0, -step.shift)
    # Both terms are whole multiples of a power of two, and stay below 2^53 of it.
    gain = per_channel(step.multiplier * unit, step.axis, total)
    bias = per_channel((step.offset * step.multiplier + step.rounding) * unit, step.axis, total)
    exact = torch.addcmul(bias, total.detach().double().round_(), gain).floor_()
    low, high = step.low - zero_point, step.high - zero_point
    if smooth is None:
        smooth = total * gain.to(total.dtype) + bias.to(total.dtype)
    return with_gradient_of(smooth.clamp(low, high), exact.clamp_(low, high))


def weigh(x: Tensor, weights: Tensor, op: ops.WeightedOp, shape: Shape) -> Tensor:
    match op:
        case ops.Conv():
            window = op.window
            convolve = getattr(functional, f"conv{len(window.kernel)}d")
            padded = pad(x.flatten(0, 1), window.pads_before, window.pads_after)
            total: Tensor = convolve(
                padded, weights, None, window.strides, 0, window.dilations, op.groups
            )
            return total.reshape(-1, *shape)
        case ops.ConvTranspose():
            window = op.window
            convolve = getattr(functional, f"conv_transpose{len(window.kernel)}d")
            by_input = weights.unflatten(0, (op.groups, -1)).transpose(1, 2).flatten(0, 1)  # type: ignore[no-untyped-call]
            whole = convolve(
                x.flatten(0, 1), by_input, None, window.strides, 0, 0, op.groups, window.dilations
            )
            before, after = ([-n for n in pads] for pads in (window.pads_before, window.pads_after))
            return pad(whole, before, after).reshape(-1, *shape)
        case ops.Dense():
            return x @ weights.T
        case ops.Scale():
            return x * per_channel(weights, op.requantize.axis, x)
    assert_never(op)


def windows(x: Tensor, window: Window, shape: Shape, fill: float = 0) -> Tensor:
    """What the window sees at each position of the output, along a new last axis."""
    seen = pad(x, window.pads_before, window.pads_after, fill)
    axes = zip(window.reach, window.strides, window.dilations, shape[2:], strict=True)
    for axis, (reach, stride, dilation, count) in enumerate(axes, start=3):
        seen = seen.unfold(axis, reach, stride).narrow(axis, 0, count)[..., ::dilation]
    return seen.flatten(x.ndim)


def look_up(x: Tensor, table: Array, source: ops.Encoding, zero_point: int) -> Tensor:
    values = torch.tensor(table.astype(np.float32) - zero_point)
    index = x.detach().long() + (source.zero_point - source.lowest)
    span = max(len(table) // _SLOPE_SPAN // 2, 1)
    below, above = (index - span).clamp(min=0), (index + span).clamp(max=len(table) - 1)
    slope = (values[above] - values[below]) / (above - below)
    return with_gradient_of(x * slope, values[index])


def aligned(operands: Sequence[Tensor], rank: int) -> list[Tensor]:
    """Ready to broadcast as ONNX does, which the axis of the samples would otherwise upset."""
    return [x.reshape(len(x), *(1,) * (rank + 1 - x.ndim), *x.shape[1:]) for x in operands]


def pad(x: Tensor, before: Sequence[int], after: Sequence[int], fill: float = 0) -> Tensor:
    """Along the last axes. A negative size crops."""
    sizes = [size for pair in reversed(list(zip(before, after, strict=True))) for size in pair]
    return functional.pad(x, sizes, value=fill) if any(sizes) else x
