"""Recognise float graphs that spell out integer arithmetic, as TI's training wrapper exports.

Every tensor of such a graph is float32 and holds whole numbers. A layer is a sum of products and

    y = clip(((acc + offset) * scale) >> shift, low, high)

which is written Add, Mul, Mul or Div, Floor, Clip. Simplifiers merge or drop some of those nodes.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.affine import affine_of
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import VALUE_PRESERVING, Kind, Layer, fuse, kind_of
from npu_workbench.model.operators import clip_bounds, reduced_axes, window_of

Span = tuple[int, int]

WITH_WEIGHTS = frozenset({Kind.CONV, Kind.DECONV, Kind.DENSE})
_POOLING = frozenset({Kind.AVERAGE, Kind.MAX_POOL})
_ELEMENT_WISE = frozenset({"Add", "Mul", "Div", "Round", "Floor", "Relu", "Clip"})
_RESCALE = re.compile(r"(Add )?(Mul )?(Mul |Div )?Floor (Relu |Clip )+")
_CLAMPS = re.compile(r"(Relu |Clip )*")
_VALUE_LIMIT = 2**15
_OFFSET_LIMIT = 2**31
_LONGEST_SHIFT = 48


@dataclass(frozen=True, eq=False)
class Rescale:
    """Each array has an entry per channel along `axis`, or a single one for all."""

    offset: Array
    """Whole numbers, except in a Normalisation."""
    scale: Array
    shift: Array
    axis: int
    """Counted from the end, since constants of a higher rank add axes in front."""
    is_merged: bool = False
    """One node multiplies by both the scale and 2^-shift."""

    @property
    def gain(self) -> Array:
        return np.asarray(np.ldexp(self.scale, -self.shift))


@dataclass(frozen=True, eq=False)
class IntegerLayer(Layer):
    """Whole numbers in and out."""

    span: Span
    """The least and greatest value that it can give."""
    rescale: Rescale | None = None
    weights: Array | None = None
    """Output channel first."""


@dataclass(frozen=True, eq=False)
class Normalisation(Layer):
    """Real numbers in and whole numbers out, computed in float32."""

    span: Span
    rescale: Rescale


@dataclass(frozen=True, eq=False)
class OutputScaling(Layer):
    """Whole numbers in, and a real output of the model out."""

    factor: float


def integer_form(graph: Graph) -> tuple[Layer, ...] | None:
    """The layers in running order, with plain ones for what is float. None for other graphs."""
    if not any(node.op == "Floor" for node in graph.nodes):
        return None
    found: list[Layer] = []
    claimed: set[Node] = set()
    spans: dict[str, Span] = {}
    for node in graph.nodes:
        if node not in claimed and (layer := _layer_at(node, graph, spans)):
            found.append(layer)
            claimed.update(layer.nodes)
            if isinstance(layer, IntegerLayer | Normalisation):
                spans.update((tensor.name, layer.span) for tensor in layer.outputs)
    if not any(layer.kind in WITH_WEIGHTS | _POOLING for layer in found):
        return None
    rest = [layer for layer in fuse(graph, side=claimed.__contains__) if layer.head not in claimed]
    position = {node: index for index, node in enumerate(graph.nodes)}
    return tuple(sorted(found + rest, key=lambda layer: position[layer.nodes[-1]]))


def narrowest_width(weights: Array) -> int:
    """The fewest bits, of 2, 4, 8, 16 and 32, that hold these signed integers."""
    reach = max(int(weights.max()), -int(weights.min()) - 1)
    return next(bits for bits in (2, 4, 8, 16, 32) if reach < 1 << bits - 1)


def _layer_at(head: Node, graph: Graph, spans: Mapping[str, Span]) -> Layer | None:
    if not head.variables or not head.is_static or head.output.dtype != "float32":
        return None
    line = _line_from(head, graph)
    if all(tensor.name in spans for tensor in head.variables):
        operands = [spans[tensor.name] for tensor in head.variables]
        if layer := _integer_layer(line, operands) or _output_scaling(head, graph):
            return layer
    return _normalisation(line)


def _line_from(head: Node, graph: Graph) -> list[Node]:
    """A node, and the element-wise nodes that follow it without a branch."""
    line = [head]
    while (follower := graph.sole_consumer(line[-1].output)) and _is_element_wise(follower):
        line.append(follower)
    return line


def _is_element_wise(node: Node) -> bool:
    if node.op not in _ELEMENT_WISE or len(node.variables) != 1 or not node.is_static:
        return False
    keeps_order = node.op in ("Add", "Mul") or not node.inputs[0].is_constant
    source = node.variables[0]
    return keeps_order and source.rank > 0 and node.output.size == source.size > 0


def _leading(pattern: re.Pattern[str], nodes: Sequence[Node]) -> tuple[Node, ...]:
    match = pattern.match("".join(f"{node.op} " for node in nodes))
    return tuple(nodes[: len(match.group().split())]) if match else ()


def _integer_layer(line: Sequence[Node], operands: Sequence[Span]) -> IntegerLayer | None:
    head, kind = line[0], kind_of(line[0])
    lows, highs = zip(*operands, strict=True)
    if kind in VALUE_PRESERVING or kind is Kind.CONCAT:
        return IntegerLayer(kind, (head,), (min(0, *lows), max(0, *highs)))
    if kind in WITH_WEIGHTS:
        return _rescaled(kind, [head], line[1:])
    if summing := _window_sum(line):
        return _rescaled(Kind.AVERAGE, summing, line[len(summing) :])
    if kind is Kind.CLAMP or (kind is Kind.SUM and head.op != "Sub"):
        nodes = (head, *_leading(_CLAMPS, line[1:]))
        span = _clamped((sum(lows), sum(highs)), nodes)
        plain = IntegerLayer(kind, nodes, span) if span else None
        return (_rescaled(kind, [head], line[1:]) if kind is Kind.SUM else None) or plain
    return _rescaled(Kind.SCALE, [], line) if _is_element_wise(head) else None


def _window_sum(line: Sequence[Node]) -> Sequence[Node]:
    """ONNX has no pool that sums, so an average is multiplied by its area and rounded."""
    head, ops = line[0], [node.op for node in line[:3]]
    if head.op == "ReduceSum" and head.inputs[0].rank in (3, 4):
        is_spatial = reduced_axes(head) == tuple(range(2 - head.inputs[0].rank, 0))
        return line[: 2 if ops[1:2] == ["Round"] else 1] if is_spatial else ()
    if kind_of(head) is Kind.AVERAGE and ops[1:] == ["Mul", "Round"]:
        return (
            line[:3] if (_constant(line[1]).contents == prod(window_of(head).kernel)).all() else ()
        )
    return ()


def _rescaled(kind: Kind, summing: Sequence[Node], rest: Sequence[Node]) -> IntegerLayer | None:
    steps = _leading(_RESCALE, rest)
    span = _clamped((-np.inf, np.inf), steps)
    if not span or not (rescale := _rescale_of(steps)):
        return None
    weights, offset, axis = None, rescale.offset, rescale.axis
    if kind in WITH_WEIGHTS:
        affine = affine_of(Layer(kind, tuple(summing)))
        axis = -1 if kind is Kind.DENSE else 1 - summing[0].output.rank
        is_per_channel = max(offset.size, rescale.scale.size) > 1
        if (is_per_channel and rescale.axis != axis) or not _whole(affine.weights, _VALUE_LIMIT):
            return None
        weights, offset = affine.weights.astype(np.int16), offset + affine.bias
    if not (_whole(offset, _OFFSET_LIMIT) and _whole(rescale.scale, _VALUE_LIMIT)):
        return None
    if rescale.scale.min() < 0:
        return None
    whole = Rescale(offset.astype(np.int64), rescale.scale, rescale.shift, axis, rescale.is_merged)
    return IntegerLayer(kind, (*summing, *steps), span, whole, weights)


def _normalisation(line: Sequence[Node]) -> Normalisation | None:
    steps = _leading(_RESCALE, line) if _is_element_wise(line[0]) else ()
    span = _clamped((-np.inf, np.inf), steps)
    if span and steps[0].op != "Floor" and (rescale := _rescale_of(steps)):
        return Normalisation(Kind.SCALE, steps, span, rescale)
    return None


def _output_scaling(node: Node, graph: Graph) -> OutputScaling | None:
    is_output = any(tensor.name == node.output.name for tensor in graph.outputs)
    if node.op != "Mul" or not is_output or not _is_element_wise(node):
        return None
    factors = np.unique(_constant(node).contents)
    is_uniform = len(factors) == 1 and 0 < factors[0] < np.inf
    return OutputScaling(Kind.SCALE, (node,), factors.item()) if is_uniform else None


def _rescale_of(steps: Sequence[Node]) -> Rescale | None:
    nodes = [node for node in steps if node.op in ("Add", "Mul", "Div")]
    constants = [_constant(node) for node in nodes]
    axes = {a - t.rank for t in constants for a, size in enumerate(t.shape) if size > 1}
    if len(axes) > 1 or not all(np.isfinite(tensor.contents).all() for tensor in constants):
        return None
    offset, gain, stated_shift = np.zeros(1), np.ones(1), np.zeros(1, np.int64)
    factors = [node for node in nodes if node.op != "Add"]
    for node, tensor in zip(nodes, constants, strict=True):
        values = tensor.contents.reshape(-1).astype(np.float64)
        if node.op == "Add":
            offset = values
        elif node.op == "Mul" and node is factors[0]:
            gain = values
        else:
            mantissas, exponents = np.frexp(values)
            if (mantissas != 0.5).any():
                return None
            stated_shift = (exponents - 1) * (1 if node.op == "Div" else -1)
    scale, shift = _as_scale_and_shift(*np.broadcast_arrays(gain, stated_shift))
    if shift.max() > _LONGEST_SHIFT or not _whole(scale, _OFFSET_LIMIT):
        return None
    is_merged = [node.op for node in factors] == ["Mul"]
    return Rescale(offset, scale.astype(np.int64), shift, min(axes, default=-1), is_merged)


def _as_scale_and_shift(gain: Array, shift: Array) -> tuple[Array, Array]:
    """gain / 2^shift again, doubled above and below until both are natural numbers."""
    shift = shift.astype(np.int64)
    while (pending := (gain != np.floor(gain)) | (shift < 0)).any():
        gain, shift = np.where(pending, gain * 2, gain), shift + pending
    return gain, shift


def _clamped(span: tuple[float, float], nodes: Sequence[Node]) -> Span | None:
    """What the Relu and Clip nodes leave of a range, if those are integers of 16 bits."""
    ends = np.array(span)
    for node in nodes:
        if node.op in ("Relu", "Clip") and (bounds := clip_bounds(node)):
            ends = ends.clip(*bounds)
    return (int(ends[0]), int(ends[1])) if _whole(ends, _VALUE_LIMIT) else None


def _constant(node: Node) -> Tensor:
    return next(tensor for tensor in node.inputs if tensor.is_constant)


def _whole(values: Array, limit: int) -> bool:
    return bool(((values == np.floor(values)) & (values >= -limit) & (values < limit)).all())
