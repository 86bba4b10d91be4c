"""Build the nodes that take one node's place, in the model's own opset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import layer_from

Resolve = Callable[[Node], Node]
"""Fills in a node's outputs. It needs onnx, which rewrites must not import."""
Operand = Tensor | Array
Results = Tensor | Sequence[Tensor]

_PLUMBING = frozenset({"Reshape", "Transpose", "Pad", "Slice"})


@dataclass(frozen=True)
class Replacement:
    graph: Graph
    before: Graph
    """The replaced nodes alone, which may run even if the model does not."""
    after: Graph


class Edit:
    def __init__(self, graph: Graph, node: Node, resolve: Resolve) -> None:
        self._graph = graph
        self._resolve = resolve
        self._old = [node]
        self._new: list[Node] = []
        self._names = set(graph.tensors)

    def add(self, op: str, *operands: Operand, **attributes: Any) -> Tensor:
        """A node that descends from the replaced one. With constant operands it is folded."""
        return self._emit(self._old[0], op, operands, attributes)

    def reshape(self, data: Tensor, shape: Shape) -> Tensor:
        """A Reshape that has just made `data` is merged into this one."""
        if self._new and self._new[-1].op == "Reshape" and self._new[-1].output is data:
            data = self._new.pop().inputs[0]
        return data if data.shape == shape else self.add("Reshape", data, _integers(shape))

    def transpose(self, data: Tensor, order: Shape) -> Tensor:
        moved = [axis for axis in order if data.shape[axis] > 1]
        if moved == sorted(moved):
            return self.reshape(data, tuple(data.shape[axis] for axis in order))
        return self.add("Transpose", data, perm=order)

    def slice(self, data: Tensor, axis: int, kept: range) -> Tensor:
        assert kept.step == 1
        if kept == range(data.shape[axis]):
            return data
        if self._old[0].opset < 10:
            return self.add("Slice", data, starts=(kept.start,), ends=(kept.stop,), axes=(axis,))
        return self.add("Slice", data, *(_integers([n]) for n in (kept.start, kept.stop, axis)))

    def pad(self, data: Tensor, pads: Shape) -> Tensor:
        if not any(pads):
            return data
        if self._old[0].opset < 11:
            return self.add("Pad", data, pads=pads)
        return self.add("Pad", data, _integers(pads))

    def reduce(self, op: str, data: Tensor, axes: Shape) -> Tensor:
        if self._old[0].opset < (13 if op == "ReduceSum" else 18):
            return self.add(op, data, axes=axes, keepdims=1)
        return self.add(op, data, _integers(axes), keepdims=1)

    def adapted(self, data: Tensor, result: Tensor) -> Tensor:
        """Mark the node that has just made `result` from `data`, if any, as an adapter."""
        if result is not data:
            self._new[-1] = replace(self._new[-1], is_adapter=True)
        return result

    def finish_layer(self, data: Tensor) -> Tensor:
        """Repeat the scaling and activation that follow the node, so that they still fuse.

        `data` has its channels on axis 1, and may have more of them than before.
        """
        for follower in layer_from(self._graph, self._old[0]).nodes[1:]:
            operands = [_operand_for(follower, tensor, data) for tensor in follower.inputs]
            data = self._emit(follower, follower.op, operands, dict(follower.attributes))
            self._old.append(follower)
        return data

    @property
    def old_result(self) -> Tensor:
        return self._old[-1].output

    def commit(self, results: Results) -> Replacement:
        """Put the new nodes in the graph, writing the old tensors."""
        results = [results] if isinstance(results, Tensor) else results
        for result, old in zip(results, self._old[-1].writes, strict=True):
            self._write_as(result, old)
        nodes: list[Node] = []
        for node in self._graph.nodes:
            if node is self._old[-1]:
                nodes += self._new
            elif node not in self._old:
                nodes.append(node)
        before, after = (
            replace(self._graph.excerpt(part), outputs=self._old[-1].writes)
            for part in (self._old, self._new)
        )
        return Replacement(replace(self._graph, nodes=tuple(nodes)), before, after)

    def _write_as(self, result: Tensor, old: Tensor) -> None:
        if (result.shape, result.dtype) != (old.shape, old.dtype):
            raise InputError(f"The fix would change the shape or the type of '{old.name}'.")
        if not any(node.output is result for node in self._new):
            result = self.add("Identity", result)
        self._new = [replace(n, outputs=(old,)) if n.output is result else n for n in self._new]

    def _emit(
        self, parent: Node, op: str, operands: Sequence[Operand], attributes: dict[str, Any]
    ) -> Tensor:
        stem = f"{parent.output.name}/{op}"
        inputs = tuple(
            each if isinstance(each, Tensor) else Tensor.constant(self._fresh(f"{stem}_in"), each)
            for each in operands
        )
        output = Tensor(self._fresh(stem))
        # The first node that does the parent's work has its name, which deny lists may use.
        is_heir = op == parent.op or op not in _PLUMBING
        is_taken = any(node.name == parent.label for node in self._new)
        name = parent.label if is_heir and not is_taken else output.name
        node = self._resolve(
            Node(op, inputs, (output,), attributes, parent.opset, parent.origins, name)
        )
        if not node.is_constant:
            self._new.append(node)
        return node.output

    def _fresh(self, stem: str) -> str:
        names = (f"{stem}_{number}" if number else stem for number in count())
        name = next(name for name in names if name not in self._names)
        self._names.add(name)
        return name


def _operand_for(follower: Node, operand: Tensor, data: Tensor) -> Operand:
    """An operand of a per-channel node, fitted to the channels and rank of its new data."""
    if operand.value is None:
        return data if operand.name else operand
    if follower.op == "Clip":
        return operand
    values = operand.value.reshape(-1)
    if follower.op == "BatchNormalization" or values.size > 1:
        # Repeating a channel, unlike zeros, is safe as a divisor and as a variance.
        values = np.pad(values, (0, data.shape[1] - values.size), mode="edge")
    if follower.op == "BatchNormalization":
        return values
    return values.reshape(1, -1, *(1,) * (data.rank - 2))


def _integers(values: Sequence[int]) -> Array:
    return np.array(values, np.int64)
