"""Which part of a file is left when chosen tensors become its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass

import onnx

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.protos import captured_names


@dataclass(frozen=True)
class Cut:
    outputs: tuple[str, ...] = ()
    removed: frozenset[int] = frozenset()
    """The indices of the nodes that the new outputs do not need."""
    idle_inputs: tuple[str, ...] = ()

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(f"The cut model no longer reads input '{name}'." for name in self.idle_inputs)


UNCUT = Cut()


def plan_cut(graph: onnx.GraphProto, outputs: Sequence[str]) -> Cut:
    """Works from names alone, so that a tail can be cut even if it cannot be understood."""
    if not outputs:
        return UNCUT
    producers = {name: at for at, node in enumerate(graph.node) for name in node.output if name}
    for name in outputs:
        if name not in producers:
            raise _not_computed(name, graph, list(producers))
    removed = set(range(len(graph.node)))
    needed, waiting = set(outputs), list(outputs)
    while waiting:
        if (index := producers.get(waiting.pop())) in removed:
            removed.remove(index)
            read = [*graph.node[index].input, *captured_names(graph.node[index])]
            needed.update(read)
            waiting += read
    needed.update(tensor.name for tensor in graph.initializer)
    idle_inputs = tuple(port.name for port in graph.input if port.name not in needed)
    return Cut(tuple(outputs), frozenset(removed), idle_inputs)


def _not_computed(name: str, graph: onnx.GraphProto, computed: list[str]) -> InputError:
    if name in {port.name for port in graph.input} | {each.name for each in graph.initializer}:
        return InputError(f"Cannot cut at '{name}': it is an input or a weight, not a result.")
    for node in graph.node:
        if node.name == name and node.output:
            return InputError(f"'{name}' is a node. To cut after it, name '{node.output[0]}'.")
    return unknown_name("tensor", name, computed)


def require_numeric_outputs(graph: Graph) -> None:
    for output in graph.outputs:
        if output.container_type or output.dtype == "object":
            kind = "holds text" if output.dtype else "is a sequence, a map or an optional"
            node = graph.producers.get(output.name)
            before = [t.name for t in node.variables if t.name in graph.producers] if node else []
            way_out = f" To end before it, set cut_outputs={','.join(before)}" if before else ""
            raise InputError(
                f"Output '{output.name}' {kind}, but a program gives only numbers.{way_out}"
            )
