"""Layers that only move values, as integer ops. The encoding passes through unchanged."""

from collections.abc import Iterable

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import Layer
from npu_workbench.model.operators import NO_OPS, RESHAPES
from npu_workbench.program import ops
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.probes import picked_positions


def lower_move(builder: Builder, layer: Layer) -> None:
    node, source = layer.head, builder.integer(layer.inputs[0])
    rank = len(source.shape)

    def ends() -> tuple[tuple[str], tuple[str], tuple[int, ...]]:
        return (source.name,), (builder.result(layer.output, source.grid).name,), layer.origins

    match node.op:
        case op if op in RESHAPES | NO_OPS:
            builder.emit(ops.Reshape(*ends()))
        case "Transpose":
            builder.emit(ops.Transpose(*ends(), node.argument("perm", tuple(range(rank))[::-1])))
        case "Pad" if node.argument("mode", "constant") == "constant":
            pads = node.argument("pads", (0,) * 2 * rank)
            builder.emit(ops.Pad(*ends(), pads[:rank], pads[rank:]))
        case "Gather":
            axis = node.argument("axis", 0) % rank
            indices = node.inputs[1].contents.reshape(-1).astype(np.int64) % source.shape[axis]
            _take(builder, layer, layer.output, [(axis, indices)])
        case _:
            picks = picked_positions(node, builder.graph)
            for tensor, positions in zip(layer.outputs, picks, strict=True):
                _take(builder, layer, tensor, enumerate(positions))


def _take(
    builder: Builder, layer: Layer, tensor: Tensor, picks: Iterable[tuple[int, Array]]
) -> None:
    current = source = builder.integer(layer.inputs[0])
    for axis, indices in picks:
        if not np.array_equal(indices, np.arange(current.shape[axis])):
            shape = (*current.shape[:axis], len(indices), *current.shape[axis + 1 :])
            taken = builder.scratch(tensor, source.grid, shape)
            builder.emit(ops.Take((current.name,), (taken.name,), layer.origins, axis, indices))
            current = builder.bind(tensor, taken)
    if current is source or current.shape != tensor.shape:
        result = builder.result(tensor, source.grid)
        builder.emit(ops.Reshape((current.name,), (result.name,), layer.origins))
