"""Layers that work along axes, as integer ops: pools, reductions, norms and Softmax."""

from math import prod, sqrt

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Shape, resized
from npu_workbench.base.geometry import Window
from npu_workbench.model.affine import Affine
from npu_workbench.model.formulas import norm_of
from npu_workbench.model.graph import Node
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import reduced_axes, softmax_axes, window_of
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.probes import mixed_positions
from npu_workbench.quantize.lower.scales import Accumulator, requantize_into
from npu_workbench.quantize.lower.softmax import integer_decays
from npu_workbench.quantize.lower.steps import (
    UNBOUNDED,
    accumulate,
    finish,
    recoded,
    reshaped,
    single,
    transposed,
)
from npu_workbench.quantize.scheme import WIDE_BITS

_MOST_FRACTION_BITS = 12
_TAP_UNIT = 2**14
_CUBIC_REACH = 4


def lower_pool(builder: Builder, layer: Layer) -> None:
    source, window = builder.integer(layer.inputs[0]), window_of(layer.head)
    if layer.kind is Kind.MAX_POOL:
        result = builder.result(layer.output, source.grid)
        builder.emit(ops.MaxPool((source.name,), (result.name,), layer.origins, window))
        return
    area = prod(window.kernel)
    accumulator = single(source.grid.scale / area, source.grid.reach * area)
    drops_axes = layer.output.rank < len(source.shape)
    shape = (*source.shape[:2], *(1 for _ in window.kernel)) if drops_axes else None
    accumulate(builder, layer, ops.SumPool, [source], accumulator, shape, window=window)


def lower_reduction(builder: Builder, layer: Layer) -> None:
    """As a pool over one image for each position before the axes."""
    source, op = builder.integer(layer.inputs[0]), layer.head.op
    rank = len(source.shape)
    axes = [axis % rank for axis in reduced_axes(layer.head) or ()]
    later = [axis for axis in range(axes[0], rank) if axis not in axes]
    source = transposed(builder, layer, source, (*range(axes[0]), *axes, *later))
    before, count = prod(source.shape[: axes[0]]), prod(source.shape[axes[0] :][: len(axes)])
    shape = (before, 1, 1, layer.output.size // before)
    source = reshaped(builder, layer, source, resized(shape, 2, count))
    window = Window.covering((count, 1))
    if op in ("ReduceSum", "ReduceMean"):
        scale = source.grid.scale / (count if op == "ReduceMean" else 1)
        accumulator = single(scale, source.grid.reach * count)
        accumulate(builder, layer, ops.SumPool, [source], accumulator, shape, window=window)
        return
    sign = 1 if op == "ReduceMax" else -1
    if sign < 0:
        grid = source.grid
        mirrored = replace(grid, zero_point=grid.lowest + grid.highest - grid.zero_point)
        source = recoded(builder, layer, source, mirrored, sign)
    largest = builder.scratch(layer.output, source.grid, shape)
    builder.emit(ops.MaxPool((source.name,), (largest.name,), layer.origins, window))
    finish(builder, layer, recoded(builder, layer, largest, builder.chosen(layer.output), sign))


def lower_resampling(builder: Builder, layer: Layer) -> None:
    """One axis after another, with 16 bits between them."""
    source, node = builder.integer(layer.inputs[0]), layer.head
    axes = _resampled_axes(node) or [0]
    for axis in axes:
        indices, shares = mixed_positions(node, builder.graph, axis, _reach(node, axis))
        if axis != axes[0]:  # Every probe shows the share of the first window that is padding.
            shares = shares / shares[0].sum()
        weights = np.rint(shares * _TAP_UNIT).astype(np.int16)
        gain = int(np.abs(weights, dtype=np.int64).sum(axis=1).max())
        accumulator = single(source.grid.scale / _TAP_UNIT, source.grid.reach * gain)
        if axis == axes[-1]:
            taps = {"axis": axis, "indices": indices, "weights": weights}
            accumulate(builder, layer, ops.Resample, [source], accumulator, None, **taps)
            return
        peak = source.grid.reach * source.grid.scale * gain / _TAP_UNIT
        grid = ops.Encoding(peak / (2 ** (WIDE_BITS - 1) - 1), 0, WIDE_BITS, signed=True)
        step = requantize_into(grid, accumulator, UNBOUNDED, builder.scheme.unrestricted)
        result = builder.scratch(layer.output, grid, resized(source.shape, axis, len(indices)))
        ends = (source.name,), (result.name,), layer.origins
        builder.emit(ops.Resample(*ends, step, axis, indices, weights))
        source = result


def _resampled_axes(node: Node) -> list[int]:
    if node.op == "AveragePool":
        return list(range(2, node.output.rank))
    sizes = zip(node.inputs[0].shape, node.output.shape, strict=True)
    resized_axes = {axis for axis, (before, after) in enumerate(sizes) if before != after}
    rank = node.output.rank
    scales = zip(node.argument("axes", range(rank)), node.argument("scales", ()), strict=False)
    return sorted(resized_axes | {axis % rank for axis, scale in scales if scale != 1})


def _reach(node: Node, axis: int) -> int:
    if node.op == "AveragePool":
        return window_of(node).reach[axis - 2]
    shrinking = -(-node.inputs[0].shape[axis] // node.output.shape[axis])
    return _CUBIC_REACH * (shrinking if node.argument("antialias") else 1)


def lower_norm(builder: Builder, layer: Layer, affine: Affine) -> None:
    norm = norm_of(layer.nodes)
    source, axis = _in_rows(builder, layer, norm.axes), norm.axes[0]
    grid, count = source.grid, source.shape[axis]

    def epsilon(bits: int) -> float:
        return norm.epsilon * count * ((1 << bits) / grid.scale) ** 2

    def is_exact(bits: int) -> bool:
        return count * 4.0 ** (grid.bits + bits) + epsilon(bits) < 2**51

    fraction_bits = next(filter(is_exact, range(_MOST_FRACTION_BITS, 0, -1)), 0)
    largest = max(float(np.abs(affine.weights).max()), 1e-30)
    gains = np.rint(affine.weights / largest * (2**ops.GAIN_BITS - 1)).astype(np.int16)
    scale = sqrt(count) * largest / (1 - 2**-ops.GAIN_BITS) / 2**ops.UNIT_BITS
    # A bias that dwarfs the gains would overflow the offset, so the gains give way.
    if (excess := np.abs(affine.bias).max() / scale / 2**30) > 1:
        gains, scale = np.rint(gains / excess).astype(np.int16), scale * excess
    accumulator = Accumulator(
        scales=np.array([scale]),
        bounds=np.array([2**ops.UNIT_BITS]),
        bias=affine.bias,
        axis=layer.channel_axis - sum(each <= layer.channel_axis for each in norm.axes[1:]),
    )
    accumulate(
        builder,
        layer,
        ops.Normalise,
        [source],
        accumulator,
        source.shape,
        axis=axis,
        centres=norm.centres,
        fraction_bits=fraction_bits,
        epsilon=min(max(round(epsilon(fraction_bits)), 1), 2**51),
        gains=gains,
    )


def lower_softmax(builder: Builder, layer: Layer) -> None:
    """One that the user sees answers in float, so that small probabilities keep their digits."""
    if any(tensor.name == layer.name for tensor in builder.graph.outputs):
        builder.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=True)
        return
    axes = softmax_axes(layer.head)
    source = _in_rows(builder, layer, axes)
    coarse, fine = integer_decays(source.grid)
    accumulator = single(2.0**-ops.SHARE_BITS, 2**ops.SHARE_BITS)
    tables = {"axis": axes[0], "coarse": coarse, "fine": fine}
    accumulate(builder, layer, ops.IntegerSoftmax, [source], accumulator, source.shape, **tables)


def _in_rows(builder: Builder, layer: Layer, axes: Shape) -> Buffer:
    """The layer's input, with adjoining axes made one."""
    source = builder.integer(layer.inputs[0])
    shape, first, end = source.shape, axes[0], axes[-1] + 1
    return reshaped(builder, layer, source, (*shape[:first], prod(shape[first:end]), *shape[end:]))
