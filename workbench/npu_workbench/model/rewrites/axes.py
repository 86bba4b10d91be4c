"""Rewrites of operators that work along an axis."""

from dataclasses import dataclass
from itertools import groupby
from math import prod

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.operators import axis_of, reduced_axes
from npu_workbench.model.rewrites.edit import Edit
from npu_workbench.model.rewrites.rewrite import Rewrite

_ORDER_FOR_AXIS = {-3: (0, 2, 1, 3), -2: (0, 1, 2, 3), -1: (0, 1, 3, 2)}
"""What takes n of [1, outer, n, inner] to an axis. Each order is its own inverse."""


@dataclass(frozen=True)
class MoveAxis(Rewrite):
    """Only the values along the axis matter, not where it lies: see the data as
    [1, outer, n, inner], turn n to the wanted axis, and turn the result back.

    Neighbouring axes merge into one n. A reduction over axes that lie apart takes them in turn.
    """

    ops: frozenset[str]
    axis: int
    """Counted from the end: -1, -2 or -3."""

    def matches(self, node: Node) -> bool:
        if node.op not in self.ops:
            return False
        return _axes(node) != (self.axis,) or not node.argument("keepdims", 1)

    def allows(self, node: Node) -> bool:
        return node.inputs[0].rank > 0 and bool(_axes(node))

    def replace(self, node: Node, edit: Edit) -> Tensor:
        order = _ORDER_FOR_AXIS[self.axis]
        operands = node.inputs if node.op == "Concat" else node.inputs[:1]
        shape = node.inputs[0].shape
        for run in _runs(_axes(node), len(shape)):
            outer, inner = prod(shape[: run.start]), prod(shape[run.stop :])
            turned = [
                edit.transpose(edit.reshape(t, (1, outer, t.size // (outer * inner), inner)), order)
                for t in operands
            ]
            operands = (edit.transpose(self._on_axis(node, turned, edit), order),)
            shape = (*shape[: run.start], *(1,) * len(run), *shape[run.stop :])
        return edit.reshape(operands[0], node.output.shape)

    def _on_axis(self, node: Node, operands: list[Tensor], edit: Edit) -> Tensor:
        axis = self.axis + 4  # Old opsets have no negative axes.
        if node.op.startswith("Reduce") or node.op == "GlobalMaxPool":
            op = "ReduceMax" if node.op == "GlobalMaxPool" else node.op
            return edit.reduce(op, operands[0], (axis,))
        attributes = {**node.attributes, "axis": axis}
        attributes |= {"keepdims": 1} if node.op in ("ArgMax", "ArgMin") else {}
        return edit.add(node.op, *operands, **attributes)


class ExpandNorm(Rewrite):
    """‖x‖₂ = √Σ x·x"""

    def matches(self, node: Node) -> bool:
        return node.op == "ReduceL2"

    def allows(self, node: Node) -> bool:
        # The squares of float16 values overflow early.
        return node.output.dtype == "float32" and node.inputs[0].rank > 0 and bool(_axes(node))

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data = node.inputs[0]
        axes = tuple(axis + data.rank for axis in _axes(node))
        total = edit.reduce("ReduceSum", edit.add("Mul", data, data), axes)
        return edit.reshape(edit.add("Sqrt", total), node.output.shape)


class ExpandLayerNorm(Rewrite):
    """y = d / √(mean(d·d) + ε) · scale + bias, with d = x − mean(x)"""

    def matches(self, node: Node) -> bool:
        return node.op == "LayerNormalization"

    def allows(self, node: Node) -> bool:
        return node.output.dtype == "float32"

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data = node.inputs[0]
        axes = tuple(range(axis_of(node) + data.rank, data.rank))
        centred = edit.add("Sub", data, edit.reduce("ReduceMean", data, axes))
        variance = edit.reduce("ReduceMean", edit.add("Mul", centred, centred), axes)
        spread = edit.add("Sqrt", edit.with_number("Add", variance, node.argument("epsilon", 1e-5)))
        scaled = edit.add("Mul", edit.add("Div", centred, spread), node.inputs[1])
        return edit.add("Add", scaled, node.inputs[2]) if node.input(2).name else scaled


def _axes(node: Node) -> Shape:
    """The axes that the node works along, counted from the end."""
    if node.op.startswith("Reduce"):
        return reduced_axes(node) or ()
    if node.op == "GlobalMaxPool":
        return tuple(range(2 - node.inputs[0].rank, 0))
    flattens = node.op == "Softmax" and node.opset < 13
    return tuple(range(axis_of(node), 0)) if flattens else (axis_of(node),)


def _runs(axes: Shape, rank: int) -> list[range]:
    """Each stretch of neighbouring axes, counted from the front."""
    groups = groupby(range(rank), lambda axis: axis - rank in axes)
    stretches = (list(group) for is_chosen, group in groups if is_chosen)
    return [range(stretch[0], stretch[-1] + 1) for stretch in stretches]
