"""The parts of a model's outputs that must each survive quantizing.

One scale serves a whole tensor, so the boxes of a detector can drown the scores beside them while
the output as a whole looks fine.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.operators import NO_OPS, RESHAPES
from npu_workbench.tasks.tail import find_tail

_MOVES = frozenset({*RESHAPES, *NO_OPS, *QUANTIZERS, "Cast", "Transpose"})
_MAPS = _MOVES | {"Relu", "Clip", "Sigmoid", "Tanh", "Exp", "Add", "Sub", "Mul", "Div"}
"""With one variable input, these make each value from one other."""
_SELECTIONS = frozenset({"NonMaxSuppression", "TopK", "NonZero", "Compress", "Unique"})
"""One step of difference can reorder what these give, so values cannot be compared in place."""
_LONGEST_ROW = 16
"""Up to this length, each value of an output may be a quantity of its own."""


class Join(Struct, frozen=True):
    """A Concat on the way to an output."""

    label: str
    origins: tuple[int, ...]
    cut: tuple[str, ...]
    """The outputs that the model would have without it, and without a decode tail around it."""


@dataclass(frozen=True, eq=False)
class Part:
    output: str
    name: str
    places: Array | slice
    """In the flat output."""
    peak: float = 0.0
    """Its largest size on the calibration data, if that is known."""
    join: Join | None = None
    is_element: bool = False
    are_answers: bool = False
    """Its values are the numbers of classes, which are equal or not, and never near."""

    def of(self, output: Array) -> Array:
        """Works on a flat row, or on a stack of them."""
        return output[..., self.places]


def parts_of(
    graph: Graph, peaks: Mapping[str, float] | None = None, state: Collection[str] = ()
) -> list[Part]:
    """State matters only through the other outputs, so it has no parts unless it comes first."""
    selected = _selected(graph)
    return [
        part
        for tensor in graph.outputs
        if tensor.name not in selected and (tensor.name not in state or tensor is graph.outputs[0])
        for part in _parts_in(tensor, graph, peaks or {})
    ]


def _parts_in(output: Tensor, graph: Graph, peaks: Mapping[str, float]) -> Iterator[Part]:
    name, source = output.name, _maker(output, graph, _MAPS)
    if not (source and _is_join(source)):
        are_answers = output.dtype == "bool" or bool(source and source.op in ("ArgMax", "ArgMin"))
        yield Part(name, name, slice(None), peaks.get(name, 0.0), are_answers=are_answers)
        if output.is_static and output.is_float and 1 < output.size <= _LONGEST_ROW:
            for place in range(output.size):
                yield Part(name, f"{name}[{place}]", slice(place, place + 1), is_element=True)
        return
    pieces = _pieces(output, np.arange(output.size), graph, _MAPS)
    variable = [(tensor, places) for tensor, places in pieces if not tensor.is_constant]
    names = [tensor.name for tensor, _ in variable]
    cut = (each for t in graph.outputs for each in (names if t is output else [t.name]))
    join = Join(source.label, source.origins, tuple(dict.fromkeys(cut)))
    if source in (tail := find_tail(graph)).nodes:
        join = Join(source.label, source.origins, tail.cut)
    keeps_units = _maker(output, graph, _MOVES) is source
    for tensor, places in variable:
        yield Part(name, tensor.name, places, peaks.get(tensor.name, 0.0) * keeps_units, join)


def _pieces(
    tensor: Tensor, places: Array, graph: Graph, through: Collection[str]
) -> Iterator[tuple[Tensor, Array]]:
    """The tensors that were joined into this one, each with where its values end up."""
    if not ((source := _maker(tensor, graph, through)) and _is_join(source)):
        yield tensor, places.ravel()
        return
    node, places = graph.producers[tensor.name], places.reshape(tensor.shape)
    if node is source:
        axis = node.argument("axis")
        ends = np.cumsum([each.shape[axis] for each in node.inputs])
        for operand, own in zip(node.inputs, np.split(places, ends[:-1], axis), strict=True):
            yield from _pieces(operand, own, graph, _MOVES)
        return
    if node.op == "Transpose":
        places = places.transpose(np.argsort(node.argument("perm") or range(tensor.rank)[::-1]))
    yield from _pieces(node.variables[0], places, graph, through)


def _maker(tensor: Tensor, graph: Graph, through: Collection[str]) -> Node | None:
    """The first node before a tensor that is not one of these."""
    node = graph.producers.get(tensor.name)
    while node and node.op in through and node.is_static and len(node.variables) == 1:
        if node.variables[0].size != node.output.size:
            break
        node = graph.producers.get(node.variables[0].name)
    return node


def _is_join(node: Node) -> bool:
    return node.op == "Concat" and node.is_static and not node.is_constant


def _selected(graph: Graph) -> set[str]:
    names: set[str] = set()
    for node in graph.nodes:
        if node.op in _SELECTIONS or any(tensor.name in names for tensor in node.variables):
            names.update(tensor.name for tensor in node.writes)
    return names
