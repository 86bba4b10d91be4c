"""Build the nodes that take one node's place, in the model's own opset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.layers import layer_from

Resolve = Callable[[Node], Node]
"""Fills in a node's outputs. It needs onnx, which rewrites must not import."""
Operand = Tensor | Array
Results = Tensor | Sequence[Tensor]

_PLUMBING = QUANTIZERS | {"Reshape", "Transpose", "Pad", "Slice"}


class Fragment:
    """The nodes that take one node's place."""

    def __init__(self, node: Node, resolve: Resolve, names: set[str]) -> None:
        """`names` are those of the tensors in use. New ones are added to it."""
        self.nodes: list[Node] = []
        self._node, self._resolve, self._names = node, resolve, names

    def add(self, op: str, *operands: Operand, **attributes: Any) -> Tensor:
        """A node that descends from the replaced one. With constant operands it is folded."""
        return self._emit(self._node, op, operands, attributes)

    def constant(self, op: str, *operands: Operand, **attributes: Any) -> Array:
        """What an operator makes of constants."""
        if (value := self.add(op, *operands, **attributes).value) is None:
            raise InputError(f"onnxruntime cannot compute this {op}.")
        return value

    def with_number(self, op: str, data: Tensor, number: float) -> Tensor:
        return self.add(op, data, np.array(number, data.dtype))

    def reshape(self, data: Tensor, shape: Shape) -> Tensor:
        """A Reshape of this fragment that made `data` is merged into this one."""
        for node in self.nodes:
            if node.op == "Reshape" and node.output is data:
                data = node.inputs[0]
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
        if self._node.opset < 10:
            return self.add("Slice", data, starts=(kept.start,), ends=(kept.stop,), axes=(axis,))
        return self.add("Slice", data, *(_integers([n]) for n in (kept.start, kept.stop, axis)))

    def pad(self, data: Tensor, pads: Shape) -> Tensor:
        if not any(pads):
            return data
        if self._node.opset < 11:
            return self.add("Pad", data, pads=pads)
        return self.add("Pad", data, _integers(pads))

    def reduce(self, op: str, data: Tensor, axes: Shape) -> Tensor:
        if self._node.opset < (13 if op == "ReduceSum" else 18):
            return self.add(op, data, axes=axes, keepdims=1)
        return self.add(op, data, _integers(axes), keepdims=1)

    def write_as(self, results: Sequence[Tensor], names: Sequence[str]) -> list[Tensor]:
        """Give these names to the results that new nodes write. Other results stay as they are.

        The nodes that no result needs are dropped.
        """
        written = {node.output.name for node in self.nodes}
        pairs = zip(results, names, strict=True)
        renamed = {t.name: replace(t, name=name) for t, name in pairs if t.name in written}
        needed, kept = {tensor.name for tensor in results}, []
        for node in reversed(self.nodes):
            if node.output.name in needed:
                needed.update(tensor.name for tensor in node.reads)
                kept.append(node.rewired(renamed))
        self.nodes = kept[::-1]
        return [renamed.get(tensor.name, tensor) for tensor in results]

    def _emit(
        self, parent: Node, op: str, operands: Sequence[Operand], attributes: dict[str, Any]
    ) -> Tensor:
        stem = f"{parent.output.name}/{op}"
        inputs = tuple(
            each
            if isinstance(each, Tensor)
            else Tensor.constant(fresh_name(f"{stem}_in", self._names), each)
            for each in operands
        )
        output = Tensor(fresh_name(stem, self._names))
        # The first node that does the parent's work has its name, which deny lists may use.
        is_heir = op == parent.op or op not in _PLUMBING
        is_taken = any(node.name == parent.label for node in self.nodes)
        name = parent.label if is_heir and not is_taken else output.name
        node = self._resolve(
            Node(op, inputs, (output,), attributes, parent.opset, parent.origins, name)
        )
        if not node.is_folded:
            self.nodes.append(node)
        return node.output


@dataclass(frozen=True)
class Replacement:
    graph: Graph
    before: Graph
    """The replaced nodes alone, which may run even if the model does not."""
    after: Graph


class Edit(Fragment):
    """A fragment that is put into a graph."""

    def __init__(self, graph: Graph, node: Node, resolve: Resolve) -> None:
        super().__init__(node, resolve, set(graph.tensors))
        self.graph = graph
        self._old = [node]

    def adapted(self, data: Tensor, result: Tensor) -> Tensor:
        """Mark the node that has just made `result` from `data`, if any, as an adapter."""
        if result is not data:
            self.nodes[-1] = replace(self.nodes[-1], is_adapter=True)
        return result

    def finish_layer(self, data: Tensor) -> Tensor:
        """Repeat the scaling and activation that follow the node, so that they still fuse.

        `data` has its channels on axis 1, and may have more of them than before.
        """
        for follower in layer_from(self.graph, self._old[0]).nodes[1:]:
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
        pairs = zip(results, self._old[-1].writes, strict=True)
        self.write_as([self._own(*pair) for pair in pairs], [t.name for t in self._old[-1].writes])
        nodes: list[Node] = []
        for node in self.graph.nodes:
            if node is self._old[-1]:
                nodes += self.nodes
            elif node not in self._old:
                nodes.append(node)
        before, after = (
            replace(self.graph.excerpt(part), outputs=self._old[-1].writes)
            for part in (self._old, self.nodes)
        )
        return Replacement(replace(self.graph, nodes=tuple(nodes)), before, after)

    def _own(self, result: Tensor, old: Tensor) -> Tensor:
        """The result as one that a new node writes."""
        if (result.shape, result.dtype) != (old.shape, old.dtype):
            raise InputError(f"The fix would change the shape or the type of '{old.name}'.")
        is_new = any(node.output is result for node in self.nodes)
        return result if is_new else self.add("Identity", result)


def fresh_name(stem: str, taken: set[str]) -> str:
    names = (f"{stem}_{number}" if number else stem for number in count())
    name = next(name for name in names if name not in taken)
    taken.add(name)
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
