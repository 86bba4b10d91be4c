"""Operators that only move values, as Slices, Gathers and Concats of at most four axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.operators import axis_of
from npu_workbench.model.rewrites.edit import Edit, Results
from npu_workbench.model.rewrites.rewrite import Rewrite

MOST_AXES = 4


class SplitAsSlices(Rewrite):
    def matches(self, node: Node) -> bool:
        return node.op == "Split" and node.variables == node.inputs[:1]

    def allows(self, node: Node) -> bool:
        return node.writes == node.outputs

    def keeps_scales(self, node: Node) -> bool:
        return node.output.rank <= MOST_AXES

    def replace(self, node: Node, edit: Edit) -> Results:
        return split_parts(node, edit)


class GatherInLine(Rewrite):
    """Indices of any shape pick what the same indices in a row do. Neighbours are a Slice."""

    def matches(self, node: Node) -> bool:
        is_fixed = node.op == "Gather" and node.variables == node.inputs[:1]
        return is_fixed and node.inputs[1].rank != 1

    def replace(self, node: Node, edit: Edit) -> Tensor:
        return gathered(node, edit)


@dataclass(frozen=True)
class PicksAsGathers(Rewrite):
    """What picks along each axis independently is a Gather for each.

    The indices are the operator's own answer to a ramp along that axis.
    """

    ops: frozenset[str]

    def matches(self, node: Node) -> bool:
        return node.op in self.ops and node.variables == node.inputs[:1]

    def allows(self, node: Node) -> bool:
        mode = node.argument("mode", "constant" if node.op == "Pad" else "nearest")
        crops = node.argument("coordinate_transformation_mode") == "tf_crop_and_resize"
        is_picking = mode in ("nearest", "reflect", "edge", "wrap") and not crops
        return is_picking and node.output.dtype == "float32"

    def keeps_scales(self, node: Node) -> bool:
        return node.inputs[0].shape == node.output.shape

    def replace(self, node: Node, edit: Edit) -> Tensor:
        return picked(node, edit)


class ScatterAsConcat(Rewrite):
    """To overwrite a block is to join it with what lies around it, an axis at a time."""

    def matches(self, node: Node) -> bool:
        return node.op == "ScatterND"

    def allows(self, node: Node) -> bool:
        return written_block(node) is not None

    def replace(self, node: Node, edit: Edit) -> Tensor:
        return scattered(node, edit)


def split_parts(node: Node, edit: Edit) -> list[Tensor]:
    data = node.inputs[0]
    axis = axis_of(node) + data.rank
    ends = accumulate((part.shape[axis] for part in node.outputs), initial=0)
    return [take(edit, data, axis, np.arange(*span)) for span in pairwise(ends)]


def gathered(node: Node, edit: Edit) -> Tensor:
    data, indices = node.inputs
    axis = axis_of(node) + data.rank
    rows = take(edit, data, axis, indices.contents.reshape(-1) % data.shape[axis])
    return edit.reshape(rows, node.output.shape)


def picked(node: Node, edit: Edit) -> Tensor:
    source, rank = node.inputs[0], node.output.rank
    shape = (1,) * (rank - source.rank) + source.shape
    data = edit.reshape(source, shape)
    for axis, ramp in enumerate(np.indices(shape, np.float32, sparse=True)):
        probe = np.broadcast_to(ramp, shape).reshape(source.shape)
        answer = edit.constant(node.op, probe, *node.inputs[1:], **node.attributes)
        line = np.moveaxis(answer, axis, 0).reshape(answer.shape[axis], -1)[:, 0]
        data = take(edit, data, axis, line)
    return data


def written_block(node: Node) -> list[range] | None:
    """For a ScatterND that overwrites a block in order: its extent along each axis."""
    data, indices, updates = node.inputs
    is_plain = node.argument("reduction", "none") == "none" and not updates.is_constant
    if not is_plain or not indices.is_constant or not indices.size:
        return None
    depth = indices.shape[-1]
    places = indices.contents.reshape(-1, depth) % data.shape[:depth]
    first, sizes = places[0], places[-1] - places[0] + 1
    if sizes.min() < 1 or sizes.prod() != len(places):
        return None
    if not np.array_equal(places, np.indices(sizes).reshape(depth, -1).T + first):
        return None
    block = [range(start, start + size) for start, size in zip(first, sizes, strict=True)]
    return block + [range(size) for size in data.shape[depth:]]


def scattered(node: Node, edit: Edit) -> Tensor:
    block = written_block(node)
    assert block
    # Each axis narrows what is left of the data to the block, and then widens the result again.
    narrowed = [node.inputs[0]]
    partial = [axis for axis, kept in enumerate(block) if len(kept) < node.output.shape[axis]]
    for axis in partial[:-1]:
        narrowed.append(take(edit, narrowed[-1], axis, np.array(block[axis])))
    result = edit.reshape(node.inputs[2], tuple(map(len, block)))
    for axis, data in reversed(list(zip(partial, narrowed, strict=False))):
        ends = np.arange(block[axis].start), np.arange(block[axis].stop, data.shape[axis])
        before, after = ([take(edit, data, axis, end)] if end.size else [] for end in ends)
        result = join(edit, [*before, result, *after], axis)
    return result


def take(edit: Edit, data: Tensor, axis: int, indices: Array) -> Tensor:
    shape = (*data.shape[:axis], len(indices), *data.shape[axis + 1 :])
    if np.array_equal(indices, range(data.shape[axis])):
        return data
    view, along = _along(edit, data, axis)
    if (np.diff(indices) == 1).all():
        rows = edit.slice(view, along, range(int(indices[0]), int(indices[-1]) + 1))
    else:
        rows = edit.add("Gather", view, indices.astype(np.int64), axis=along)
    return edit.reshape(rows, shape)


def join(edit: Edit, parts: Sequence[Tensor], axis: int) -> Tensor:
    first, size = parts[0].shape, sum(part.shape[axis] for part in parts)
    views, along = zip(*(_along(edit, part, axis) for part in parts), strict=True)
    whole = edit.add("Concat", *views, axis=along[0])
    return edit.reshape(whole, (*first[:axis], size, *first[axis + 1 :]))


def around(shape: Shape, axes: range) -> Shape:
    """[1, outer, n, inner], where n merges these axes."""
    parts = shape[: axes.start], shape[axes.start : axes.stop], shape[axes.stop :]
    return (1, *map(prod, parts))


def _along(edit: Edit, data: Tensor, axis: int) -> tuple[Tensor, int]:
    """The data in few enough axes, and where the axis has gone."""
    if data.rank <= MOST_AXES:
        return data, axis
    return edit.reshape(data, around(data.shape, range(axis, axis + 1))), 2
