"""Do without tensors of over four axes.

Each node that has one works on a view of fewer axes instead, between Reshapes. The Reshapes from
one such node to the next then merge, and the tensor is gone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from math import prod

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.operators import RESHAPES, axis_of, reduced_axes
from npu_workbench.model.rewrites import movement
from npu_workbench.model.rewrites.edit import Edit, Results
from npu_workbench.model.rewrites.movement import MOST_AXES, around
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.model.rewrites.slices import picks_of

_VIEWS = RESHAPES | {"Identity"}
_ELEMENT_WISE = frozenset(
    {"Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Sum", "PRelu", "Clip", "Neg", "Abs"}
    | {"Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Gelu"}
    | {"Exp", "Log", "Sqrt", "Reciprocal"}
)
_REDUCTIONS = ("ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum")


class InFourAxes(Rewrite):
    def matches(self, node: Node) -> bool:
        return any(tensor.rank > MOST_AXES for tensor in node.reads + node.writes)

    def allows(self, node: Node) -> bool:
        return _way_for(node) is not None

    def scope(self, node: Node, graph: Graph) -> list[Node]:
        """With every node that such tensors tie it to."""
        tied, waiting = {node}, [node]
        while waiting:
            each = waiting.pop()
            for name in (t.name for t in each.variables + each.writes if t.rank > MOST_AXES):
                near = {graph.producers.get(name, each), *graph.consumers.get(name, ())} - tied
                tied |= near
                waiting += near
        return [each for each in graph.nodes if each in tied and self.applies(each, graph)]

    def replace(self, node: Node, edit: Edit) -> Results:
        way = _way_for(node)
        assert way
        return way(node, edit)

    def tidied(self, graph: Graph) -> Graph:
        """A Reshape reads what the Reshape before it read, if that spares a tensor of many axes."""
        sources: dict[str, Tensor] = {}
        nodes = []
        for node in graph.nodes:
            data = sources.get(node.input(0).name)
            if data and node.op == "Reshape" and _has_plain_shape(node):
                node = replace(node, inputs=(data, node.inputs[1]))
            if node.op in _VIEWS and node.output.rank > MOST_AXES:
                sources[node.output.name] = data or node.inputs[0]
            nodes.append(node)
        return replace(graph, nodes=tuple(nodes)).pruned()


def _has_plain_shape(reshape: Node) -> bool:
    """A size of 0 would be copied from the input."""
    return reshape.input(1).is_constant and bool(reshape.inputs[1].contents.all())


def _way_for(node: Node) -> Callable[[Node, Edit], Results] | None:
    is_unary = node.variables == node.inputs[:1]
    match node.op:
        case op if op in _VIEWS and is_unary:
            return lambda node, edit: edit.reshape(node.inputs[0], node.output.shape)
        case op if op in _ELEMENT_WISE and len(_merged_operands(node)[0]) <= MOST_AXES:
            return _element_wise
        case "Transpose":
            return _transposed
        case "Concat":
            return lambda node, edit: movement.join(
                edit, node.inputs, axis_of(node) + node.output.rank
            )
        case "Slice" if is_unary and all(picks_of(node)):
            return _sliced
        case "Split" if is_unary and node.writes == node.outputs:
            return movement.split_parts
        case "Gather" if is_unary:
            return movement.gathered
        case "Expand" | "Tile" if is_unary and node.output.dtype == "float32":
            return movement.picked
        case "ScatterND" if movement.written_block(node):
            return movement.scattered
        case "Softmax" | "LogSoftmax":
            return _normalised
        case op if op in _REDUCTIONS and reduced_axes(node):
            return _reduced
        case "MatMul" if node.inputs[1].rank == 2 or _have_one_batch(*node.inputs):
            return _multiplied
    return None


def _merged_operands(node: Node) -> list[Shape]:
    """The shapes of the operands, with neighbouring axes merged where all broadcast alike."""
    result = node.output.shape
    shapes = [(1,) * (len(result) - t.rank) + t.shape for t in node.reads]
    axes = (axis for axis, size in enumerate(result) if size > 1)
    runs = [list(run) for _, run in groupby(axes, lambda axis: [s[axis] > 1 for s in shapes])]
    front = (1,) * (len(runs) < MOST_AXES)
    return [(*front, *(prod(shape[axis] for axis in run) for run in runs)) for shape in shapes]


def _element_wise(node: Node, edit: Edit) -> Tensor:
    shapes = dict(zip(node.reads, _merged_operands(node), strict=True))
    operands = [edit.reshape(t, shapes[t]) if t.rank else t for t in node.inputs]
    return edit.reshape(edit.add(node.op, *operands, **node.attributes), node.output.shape)


def _transposed(node: Node, edit: Edit) -> Tensor:
    """Axes that stay together are one block. Each step brings the next block to its place."""
    data = node.inputs[0]
    shape = data.shape
    wanted = [axis for axis in node.argument("perm", range(data.rank)[::-1]) if shape[axis] > 1]
    order = sorted(wanted)
    for place in range(len(wanted)):
        start = stop = order.index(wanted[place])
        if start == place:
            continue
        while stop < len(order) and order[stop] == wanted[place + stop - start]:
            stop += 1
        blocks = order[:place], order[place:start], order[start:stop], order[stop:]
        view = edit.reshape(data, tuple(prod(shape[axis] for axis in each) for each in blocks))
        data = edit.add("Transpose", view, perm=(0, 2, 1, 3))
        order = blocks[0] + blocks[2] + blocks[1] + blocks[3]
    return edit.reshape(data, node.output.shape)


def _sliced(node: Node, edit: Edit) -> Tensor:
    data = node.inputs[0]
    for axis, kept in enumerate(picks_of(node)):
        data = movement.take(edit, data, axis, np.array(kept))
    return data


def _normalised(node: Node, edit: Edit) -> Tensor:
    data = node.inputs[0]
    first = axis_of(node) + data.rank
    view = around(data.shape, range(first, first + 1 if node.opset >= 13 else data.rank))
    return edit.reshape(edit.add(node.op, edit.reshape(data, view), axis=2), data.shape)


def _reduced(node: Node, edit: Edit) -> Tensor:
    data, shape = node.inputs[0], list(node.inputs[0].shape)
    for axis in (axis + len(shape) for axis in reduced_axes(node) or ()):
        view = edit.reshape(data, around(tuple(shape), range(axis, axis + 1)))
        data, shape[axis] = edit.reduce(node.op, view, (2,)), 1
    return edit.reshape(data, node.output.shape)


def _have_one_batch(*operands: Tensor) -> bool:
    return len({tensor.shape[:-2] for tensor in operands}) == 1


def _multiplied(node: Node, edit: Edit) -> Tensor:
    operands: Sequence[Tensor] = [
        edit.reshape(t, (1, prod(t.shape[:-2]), *t.shape[-2:])) if t.rank > 2 else t
        for t in node.inputs
    ]
    return edit.reshape(edit.add("MatMul", *operands), node.output.shape)
