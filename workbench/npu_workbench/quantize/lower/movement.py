"""Layers that only move or pick values, as integer ops. Mostly the encoding passes through."""

from collections.abc import Iterable

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import NO_OPS, RESHAPES, pads_of
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.probes import picked_positions
from npu_workbench.quantize.lower.steps import (
    finish,
    names,
    operands,
    recoded,
    reshaped,
    taken,
    transposed,
)


def lower_move(builder: Builder, layer: Layer) -> None:
    node, source = layer.head, builder.finest(layer.inputs[0])
    rank = len(source.shape)
    match node.op:
        case op if op in RESHAPES | NO_OPS:
            finish(builder, layer, source)
        case "Transpose":
            order = node.argument("perm", tuple(range(rank))[::-1])
            finish(builder, layer, transposed(builder, layer, source, order))
        case "Pad" if node.argument("mode", "constant") == "constant":
            _pad(builder, layer, source)
        case "DepthToSpace" | "SpaceToDepth":
            _shuffle(builder, layer, source)
        case "Gather":
            axis = node.argument("axis", 0) % rank
            indices = node.inputs[1].contents.reshape(-1).astype(np.int64) % source.shape[axis]
            _take(builder, layer, source, layer.output, [(axis, indices)])
        case "Expand":
            shape = (1,) * (layer.output.rank - rank) + source.shape
            repeats = (
                np.arange(n) % size for n, size in zip(layer.output.shape, shape, strict=True)
            )
            source = reshaped(builder, layer, source, shape)
            _take(builder, layer, source, layer.output, enumerate(repeats))
        case _:
            picks = picked_positions(node, builder.graph)
            for tensor, positions in zip(layer.outputs, picks, strict=True):
                _take(builder, layer, source, tensor, enumerate(positions))


def _take(
    builder: Builder,
    layer: Layer,
    source: Buffer,
    tensor: Tensor,
    picks: Iterable[tuple[int, Array]],
) -> None:
    for axis, indices in picks:
        source = taken(builder, layer, source, axis, indices, tensor)
    finish(builder, layer, source, tensor)


def _pad(builder: Builder, layer: Layer, source: Buffer) -> None:
    before, after = pads_of(layer.head)
    for axis, size in enumerate(source.shape):
        kept = np.arange(max(-before[axis], 0), size + min(after[axis], 0))
        source = taken(builder, layer, source, axis, kept)
    if layer.kind is Kind.PAD:
        source = recoded(builder, layer, source, builder.chosen(layer.output))
    grid = source.grid
    fill = int(grid.nearest(layer.head.argument("value", 0.0))) - grid.zero_point
    before, after = (tuple(max(size, 0) for size in sizes) for sizes in (before, after))
    result = builder.result(layer.output, grid)
    builder.emit(ops.Pad((source.name,), (result.name,), layer.origins, before, after, fill))


def _shuffle(builder: Builder, layer: Layer, source: Buffer) -> None:
    node, (batch, channels, height, width) = layer.head, source.shape
    block = node.argument("blocksize")
    if node.op == "SpaceToDepth":
        shape = (batch, channels, height // block, block, width // block, block)
        order = (0, 1, 3, 5, 2, 4) if node.argument("mode") == "CRD" else (0, 3, 5, 1, 2, 4)
    elif node.argument("mode", "DCR") == "DCR":
        shape = (batch, block, block, channels // block**2, height, width)
        order = (0, 3, 4, 1, 5, 2)
    else:
        shape = (batch, channels // block**2, block, block, height, width)
        order = (0, 1, 4, 2, 5, 3)
    blocks = reshaped(builder, layer, source, shape)
    finish(builder, layer, transposed(builder, layer, blocks, order))


def lower_merge(builder: Builder, layer: Layer) -> None:
    """Concat, Min and Max: on one grid, the result is made of the inputs' integers."""
    sources, encoding = operands(builder, layer), builder.chosen(layer.output)
    # The coarsest input's encoding, where it will do, spares that input a second rounding.
    coarsest = max((source.grid for source in sources), key=lambda grid: grid.scale)
    forms = {(grid.dtype, grid.zero_point) for grid in (encoding, *(s.grid for s in sources))}
    if len(forms) == 1 and layer.kind is Kind.CONCAT:
        encoding = coarsest
    inputs = names([recoded(builder, layer, source, encoding) for source in sources])
    ends = inputs, (builder.result(layer.output, encoding).name,), layer.origins
    if layer.kind is Kind.CONCAT:
        builder.emit(ops.Concat(*ends, layer.head.argument("axis") % layer.output.rank))
    else:
        builder.emit(ops.Extremum(*ends, is_largest=layer.head.op == "Max"))


def lower_embedding(builder: Builder, layer: Layer) -> None:
    rows, indices = layer.head.inputs
    table = builder.constant(rows, builder.precision.tensor_bits(layer.output), layer.origins)
    inputs = (table.name, builder.real(indices).name)
    result = builder.result(layer.output, table.grid)
    builder.emit(ops.Gather(inputs, (result.name,), layer.origins))
