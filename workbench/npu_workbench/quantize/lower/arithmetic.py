"""Layers that combine their operands value by value, or as matrices, as integer ops."""

from collections.abc import Sequence
from math import ceil, log2, prod

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Array
from npu_workbench.model.formulas import added_number
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import einsum_letters
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.probes import curve
from npu_workbench.quantize.lower.steps import (
    accumulate,
    accumulated,
    finish,
    names,
    operand,
    operand_bits,
    operands,
    reshaped,
    single,
    transposed,
)
from npu_workbench.quantize.scheme import WIDE_BITS

_MIXING_BITS = 20
"""For a sum with a 16-bit operand, whose step may be 256 times finer than the other's."""
_LONGEST_TABLE_SHIFT = 8
_TABLE_ERROR = 2**-14
"""The share of its range by which interpolating may miss a function, or else one step."""


def lower_sum(builder: Builder, layer: Layer) -> None:
    tensors = layer.inputs if layer.kind is Kind.CLAMP else _without_excess(builder, layer)
    sources = [operand(builder, layer, tensor) for tensor in tensors]
    scales = np.array([source.grid.scale for source in sources])
    widths = {source.grid.bits for source in sources}
    if builder.scheme.residual_bits in widths and np.allclose(scales, scales[0], rtol=1e-9, atol=0):
        _residual_sum(builder, layer, sources)
        return
    is_mixed = WIDE_BITS in widths and builder.scheme.widens_itself
    unit = scales.max() / (1 << (_MIXING_BITS if is_mixed else operand_bits(builder, layer)) - 1)
    multipliers = np.rint(scales / unit).astype(int).tolist()
    if layer.head.op == "Sub":
        multipliers[1] *= -1
    bound = sum(abs(m) * source.grid.reach for m, source in zip(multipliers, sources, strict=True))
    accumulate(
        builder, layer, ops.Sum, sources, single(unit, bound), multipliers=tuple(multipliers)
    )


def _without_excess(builder: Builder, layer: Layer) -> Sequence[Tensor]:
    """A mask need be no larger than it takes to saturate the sum, and then costs no precision."""
    head = layer.head
    if head.op != "Add" or len(head.variables) == len(head.reads):
        return head.reads
    low, high = builder.finest(head.variables[0]).grid.span
    lowest, highest = builder.chosen(layer.output).span
    return [
        Tensor.constant(t.name, t.contents.astype(np.float64).clip(lowest - high, highest - low))
        if t.is_constant
        else t
        for t in head.reads
    ]


def _residual_sum(builder: Builder, layer: Layer, sources: Sequence[Buffer]) -> None:
    """The operands share a grid, so they are only added and clipped."""
    encoding = replace(builder.wanted(layer.output), scale=sources[0].grid.scale)
    low, high = (int(encoding.nearest(end)) for end in layer.bounds)
    zero, bound = np.zeros(1, np.int64), sum(source.grid.reach for source in sources)
    step = ops.Requantize(zero, zero + 1, zero, False, 0, low, high, bound)
    result = builder.result(layer.output, encoding)
    builder.emit(ops.Sum(names(sources), (result.name,), layer.origins, step, (1, 1)))


def lower_product(builder: Builder, layer: Layer) -> None:
    a, b = sources = operands(builder, layer)
    accumulator = single(a.grid.scale * b.grid.scale, a.grid.reach * b.grid.reach)
    accumulate(builder, layer, ops.Product, sources, accumulator)


def lower_matrix_product(builder: Builder, layer: Layer) -> None:
    if layer.head.op == "Einsum":
        _einsum(builder, layer)
        return
    a, b = operands(builder, layer)
    a = reshaped(builder, layer, a, (1, *a.shape) if len(a.shape) == 1 else a.shape)
    b = reshaped(builder, layer, b, (*b.shape, 1) if len(b.shape) == 1 else b.shape)
    finish(builder, layer, _multiplied(builder, layer, a, b))


def _multiplied(builder: Builder, layer: Layer, a: Buffer, b: Buffer) -> Buffer:
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    accumulator = single(a.grid.scale * b.grid.scale, a.grid.reach * b.grid.reach * a.shape[-1])
    return accumulated(builder, layer, ops.MatMul, [a, b], accumulator, shape)


def _einsum(builder: Builder, layer: Layer) -> None:
    """As [batch, rows, summed] @ [batch, summed, columns]."""
    first, second, result = einsum_letters(layer.head) or ("", "", "")
    a, b = operands(builder, layer)
    sizes = dict(zip(first + second, a.shape + b.shape, strict=True))
    batch, rows, columns = (
        [each for each in result if (each in first, each in second) == sides]
        for sides in ((True, True), (True, False), (False, True))
    )
    summed = [each for each in first if each not in result]

    def grouped(source: Buffer, letters: str, *groups: list[str]) -> Buffer:
        order = tuple(letters.index(each) for group in groups for each in group)
        shape = tuple(prod(sizes[each] for each in group) for group in groups)
        return reshaped(builder, layer, transposed(builder, layer, source, order), shape)

    a, b = grouped(a, first, batch, rows, summed), grouped(b, second, batch, summed, columns)
    found = batch + rows + columns
    product = reshaped(
        builder, layer, _multiplied(builder, layer, a, b), tuple(map(sizes.__getitem__, found))
    )
    finish(builder, layer, transposed(builder, layer, product, tuple(map(found.index, result))))


def lower_quotient(builder: Builder, layer: Layer) -> None:
    a, b = sources = operands(builder, layer)
    ratio, result = 2 * a.grid.scale / b.grid.scale, builder.chosen(layer.output)
    shift = min(max(ceil(log2(ratio / result.scale)) + 8, 0), 35)
    unit = ratio / 2**shift
    limit = min(ceil((result.reach + 1) * result.scale / unit), 2**30)
    accumulate(builder, layer, ops.Quotient, sources, single(unit, limit), shift=shift, limit=limit)


def lower_prelu(builder: Builder, layer: Layer) -> None:
    x, slope = sources = operands(builder, layer)
    unit = min(max(round(1 / slope.grid.scale), 1), 2**22)
    accumulator = single(x.grid.scale / unit, x.grid.reach * max(unit, slope.grid.reach))
    accumulate(builder, layer, ops.PRelu, sources, accumulator, unit=unit)


def lower_magnitude(builder: Builder, layer: Layer) -> None:
    sources = [builder.finest(tensor) for tensor in layer.inputs]
    epsilon = added_number(layer.nodes)
    peak = max(epsilon**0.5, *(each.grid.reach * each.grid.scale for each in sources))
    unit = peak / 2**25  # Three such squares stay exact.
    accumulate(
        builder,
        layer,
        ops.Magnitude,
        sources,
        single(unit, 2**26),
        multipliers=tuple(round(each.grid.scale / unit) for each in sources),
        epsilon=round(epsilon / unit**2),
    )


def lower_table(builder: Builder, layer: Layer) -> None:
    source = builder.integer(layer.inputs[0])
    grid, encoding = source.grid, builder.chosen(layer.output)
    points = (np.arange(grid.lowest, grid.highest + 2) - grid.zero_point) * grid.scale
    levels = encoding.nearest(np.nan_to_num(curve(layer, builder.graph, points)))
    shift = _table_shift(levels, encoding) if grid.bits == WIDE_BITS else 0
    table = levels[:: 1 << shift].copy() if shift else levels[:-1]
    result = builder.result(layer.output, encoding)
    builder.emit(ops.Lookup((source.name,), (result.name,), layer.origins, table, shift))


def _table_shift(levels: Array, encoding: ops.Encoding) -> int:
    """The most that a table can be thinned out by. A whole one of 16 bits takes 128 kB."""
    positions, allowed = np.arange(len(levels) - 1), max(_TABLE_ERROR * 2**encoding.bits, 1)
    for shift in range(_LONGEST_TABLE_SHIFT, 0, -1):
        found = ops.interpolated(levels[:: 1 << shift], positions, shift)
        if np.abs(found - levels[:-1]).max() <= allowed:
            return shift
    return 0
