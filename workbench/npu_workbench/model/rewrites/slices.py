"""Rewrites of Slice and Gather. Each axis is picked from independently."""

from dataclasses import dataclass
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.operators import axis_of
from npu_workbench.model.rewrites.cascade import Pool, factor, subsample
from npu_workbench.model.rewrites.edit import Edit
from npu_workbench.model.rewrites.rewrite import Rewrite


class _SliceRewrite(Rewrite):
    def matches(self, node: Node) -> bool:
        return node.op == "Slice" and node.variables == node.inputs[:1]

    def allows(self, node: Node) -> bool:
        # Python and ONNX differ on a backward slice that starts before the data.
        return all(picks_of(node))


class SliceEachAxis(_SliceRewrite):
    """One Slice for each axis, or a Gather of the positions where there is a step."""

    def allows(self, node: Node) -> bool:
        has_one_axis = len(node.argument("axes", ())) == 1
        is_plain = has_one_axis and node.argument("steps", (1,)) == (1,)
        return super().allows(node) and not is_plain

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data = node.inputs[0]
        for axis, kept in enumerate(picks_of(node)):
            if kept.step == 1:
                data = edit.slice(data, axis, kept)
            else:
                data = _gather(edit, data, axis, np.array(kept, np.int64))
        return data


class GatherRows(Rewrite):
    """A Gather along any axis, by indices of any shape, picks rows once that axis is in front."""

    def matches(self, node: Node) -> bool:
        return node.op == "Gather" and node.variables == node.inputs[:1]

    def allows(self, node: Node) -> bool:
        data, indices = node.inputs
        return data.rank < 2 or indices.rank > 1 or prod(data.shape[: axis_of(node)]) > 1

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data, indices = node.inputs
        rows = _gather(edit, data, axis_of(node) + data.rank, indices.contents.reshape(-1))
        return edit.reshape(rows, node.output.shape)


@dataclass(frozen=True)
class StepsAsPool(_SliceRewrite):
    """Every s-th pixel is what a 1×1 max pool at stride s gives."""

    pools: tuple[Pool, ...]

    def allows(self, node: Node) -> bool:
        return super().allows(node) and node.output.is_float and bool(self._subsampling(node))

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data = node.inputs[0]
        for axis, kept in enumerate(picks_of(node)):
            data = edit.slice(data, axis, range(kept.start, kept.stop))
        return subsample(edit, data, self._subsampling(node))

    def _subsampling(self, node: Node) -> list[Pool]:
        steps = tuple(kept.step for kept in picks_of(node))
        if len(steps) != 4 or steps[:2] != (1, 1) or min(steps) < 1:
            return []
        return factor(Pool((1, 1), steps[2:]), self.pools) or []


def picks_of(node: Node) -> list[range]:
    """The positions that are kept along each axis of the input."""
    picks = [range(size) for size in node.inputs[0].shape]
    starts, ends = node.argument("starts", ()), node.argument("ends", ())
    axes, steps = (
        node.argument("axes", range(len(starts))),
        node.argument("steps", (1,) * len(ends)),
    )
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        kept = picks[axis][start:end:step]
        picks[axis] = range(kept.start, kept.start + 1) if len(kept) == 1 else kept
    return picks


def _gather(edit: Edit, data: Tensor, axis: int, kept: Array) -> Tensor:
    """Gather whole rows, with the axis in front: the one form that accelerators agree on."""
    outer, inner = data.shape[:axis], data.shape[axis + 1 :]
    view = edit.reshape(data, (prod(outer), data.shape[axis], prod(inner)))
    rows = edit.add("Gather", edit.transpose(view, (1, 0, 2)), kept, axis=0)
    return edit.reshape(edit.transpose(rows, (1, 0, 2)), (*outer, len(kept), *inner))
