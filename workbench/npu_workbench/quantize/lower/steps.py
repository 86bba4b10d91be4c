"""The steps that many kinds of layer share on the way from their operands to their result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Array, Shape, resized
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import Layer
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.scales import Accumulator, as_fraction, reachable, requantize_into
from npu_workbench.quantize.scheme import WIDE_BITS

UNBOUNDED = (-np.inf, np.inf)
_ROUNDED_TWICE = (ops.Conv, ops.ConvTranspose, ops.Scale, ops.Product)
"""By LiteRT's reference kernels. Its dense layers, sums and pools round once."""


def operand(builder: Builder, layer: Layer, tensor: Tensor) -> Buffer:
    if not tensor.is_constant:
        is_wide = builder.precision.tensor_bits(layer.output) == WIDE_BITS
        return builder.finest(tensor) if is_wide else builder.integer(tensor)
    is_free = builder.scheme.widens_itself and not builder.scheme.narrow_kinds
    bits = WIDE_BITS if is_free else builder.precision.widest(layer)
    return builder.constant(tensor, bits, layer.origins)


def operands(builder: Builder, layer: Layer) -> list[Buffer]:
    return [operand(builder, layer, tensor) for tensor in layer.head.reads]


def operand_bits(builder: Builder, layer: Layer) -> int:
    """The width of the multipliers that bring a sum's operands to one scale."""
    if builder.scheme.follows_litert and builder.wanted(layer.output).bits < WIDE_BITS:
        return 21
    is_fine = builder.scheme.multiplier_bits > 8 or builder.precision.widest(layer) == WIDE_BITS
    return 15 if is_fine else 8


def accumulate(
    builder: Builder,
    layer: Layer,
    form: type[ops.AccumulatingOp],
    sources: Sequence[Buffer],
    accumulator: Accumulator,
    shape: Shape | None = None,
    **fields: Any,
) -> None:
    """End a layer with an op. If that writes another `shape`, a Reshape follows it."""
    shape = shape or layer.output.shape
    finish(builder, layer, accumulated(builder, layer, form, sources, accumulator, shape, **fields))


def accumulated(
    builder: Builder,
    layer: Layer,
    form: type[ops.AccumulatingOp],
    sources: Sequence[Buffer],
    accumulator: Accumulator,
    shape: Shape,
    **fields: Any,
) -> Buffer:
    """What an op writes on the grid of the layer's result."""
    if issubclass(form, ops.LinearOp):
        scheme = builder.scheme
        encoding = reachable(builder.wanted(layer.output), accumulator.scales, scheme)
    else:
        scheme, encoding = builder.scheme.unrestricted, builder.chosen(layer.output)
    step = requantize_into(encoding, accumulator, layer.bounds, scheme)
    if scheme.follows_litert and form in _ROUNDED_TWICE:
        step = replace(step, rounds_twice=step.may_round_twice)
    result = builder.scratch(layer.output, encoding, shape)
    builder.emit(form(names(sources), (result.name,), layer.origins, step, **fields))
    return result


def finish(builder: Builder, layer: Layer, buffer: Buffer, tensor: Tensor | None = None) -> None:
    """Let a buffer hold one of the layer's results, by default the first."""
    tensor = tensor or layer.output
    if buffer.shape != tensor.shape or buffer.tensor != tensor.name:
        result = builder.scratch(tensor, buffer.grid, tensor.shape)
        builder.emit(ops.Reshape((buffer.name,), (result.name,), layer.origins))
        buffer = result
    builder.bind(tensor, buffer)


def names(buffers: Sequence[Buffer]) -> tuple[str, ...]:
    return tuple(buffer.name for buffer in buffers)


def reshaped(builder: Builder, layer: Layer, source: Buffer, shape: Shape) -> Buffer:
    if source.shape == shape:
        return source
    result = builder.scratch(layer.output, source.grid, shape)
    builder.emit(ops.Reshape((source.name,), (result.name,), layer.origins))
    return result


def transposed(builder: Builder, layer: Layer, source: Buffer, order: Shape) -> Buffer:
    if order == tuple(range(len(order))):
        return source
    result = builder.scratch(layer.output, source.grid, tuple(source.shape[axis] for axis in order))
    builder.emit(ops.Transpose((source.name,), (result.name,), layer.origins, order))
    return result


def taken(
    builder: Builder,
    layer: Layer,
    source: Buffer,
    axis: int,
    indices: Array,
    tensor: Tensor | None = None,
) -> Buffer:
    if np.array_equal(indices, np.arange(source.shape[axis])):
        return source
    shape = resized(source.shape, axis, len(indices))
    result = builder.scratch(tensor or layer.output, source.grid, shape)
    builder.emit(ops.Take((source.name,), (result.name,), layer.origins, axis, indices))
    return result


def recoded(
    builder: Builder, layer: Layer, source: Buffer, encoding: ops.Encoding, sign: int = 1
) -> Buffer:
    """The same values, or their negatives, on another grid."""
    if source.grid == encoding and sign > 0:
        return source
    ratio = np.array([source.grid.scale / encoding.scale])
    # Widening from 8 to 16 bits multiplies by about 256, on top of the operand's precision.
    bits = operand_bits(builder, layer) + max(int(np.log2(ratio[0])), 0)
    multiplier, shift = as_fraction(ratio, bits, builder.scheme.greatest_shift)
    accumulator = Accumulator(np.ldexp(encoding.scale, -shift), source.grid.reach * multiplier)
    step = requantize_into(encoding, accumulator, UNBOUNDED, builder.scheme)
    result = builder.scratch(layer.output, encoding, source.shape)
    multipliers = (sign * multiplier.item(),)
    builder.emit(ops.Sum((source.name,), (result.name,), layer.origins, step, multipliers))
    return result


def single(scale: float, bound: int) -> Accumulator:
    """With one scale for all channels, and no bias."""
    return Accumulator(np.array([scale]), np.array([bound]))
