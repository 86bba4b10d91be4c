"""Recognise what exporters spell out in several nodes, but is best rounded only once.

Each function gives the nodes in running order, or none. Only the last one's result leaves them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod, sqrt

import numpy as np

from npu_workbench.base.arrays import Array, Shape, along
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.operators import CURVES, axis_of, reduced_axes

Nodes = tuple[Node, ...]

NORMS = frozenset(
    {"LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"}
    | {"InstanceNormalization", "LpNormalization"}
)
_POINTWISE = CURVES | {"Add", "Sub", "Mul", "Div", "Pow", "Neg", "Relu", "Clip", "Min", "Max"}
_LONGEST_CURVE = 16


@dataclass(frozen=True, eq=False)
class Norm:
    """y = (x - mean) / sqrt(the mean of its square + epsilon) * gain + bias"""

    axes: Shape
    """They adjoin, and are counted from the start."""
    centres: bool
    """Otherwise the mean counts as 0."""
    epsilon: float
    gain: Array
    bias: Array
    """Both broadcast against x."""


def norm_of(nodes: Sequence[Node]) -> Norm:
    """Of one of the NORMS, or of a spelled-out one without the scaling that follows it."""
    head, one, zero = nodes[0], np.ones(1), np.zeros(1)
    rank = head.variables[0].rank
    if head.op not in NORMS:
        mean = next(node for node in nodes if node.op == "ReduceMean")
        axes = tuple(axis % rank for axis in reduced_axes(mean) or ())
        return Norm(axes, any(node.op == "Sub" for node in nodes), added_number(nodes), one, zero)
    if head.op == "LpNormalization":
        axis = axis_of(head) % rank
        return Norm((axis,), False, 0.0, one / sqrt(head.output.shape[axis]), zero)
    epsilon = head.argument("epsilon", 1e-5)
    gain, bias = (t.contents if t.name else zero for t in (head.input(1), head.input(2)))
    if head.op == "InstanceNormalization":
        return Norm(
            tuple(range(2, rank)), True, epsilon, *(along(v, 1, rank) for v in (gain, bias))
        )
    axes = tuple(range(head.argument("axis", -1) % rank, rank))
    return Norm(axes, head.op == "LayerNormalization", epsilon, gain, bias)


def spelled_norm(end: Node, graph: Graph) -> Nodes:
    """LayerNorm or RMSNorm, from the node that divides by the deviation."""
    for values, factor in _both_ways(end):
        deviation = _deviation(end, factor, graph)
        squares = _plus_number(deviation[-1].variables[0], graph) if deviation else ()
        if not squares or not (square := _square(squares[-1].variables[0], graph)):
            continue
        mean, squared = squares[-1], square.variables[0]
        axes = _mean_axes(mean)
        centring = [_centring(tensor, axes, graph) for tensor in (values, squared)]
        sources = {
            nodes[0].variables[0].name if nodes else tensor.name
            for nodes, tensor in zip(centring, (values, squared), strict=True)
        }
        if axes and len(sources) == 1 and bool(centring[0]) == bool(centring[1]):
            nodes = (*centring[0], *centring[1], square, *squares[::-1], *deviation[::-1], end)
            return _if_closed(nodes, graph)
    return ()


def spelled_magnitude(end: Node, graph: Graph) -> Nodes:
    """sqrt(a² + b²), perhaps with a small number added, from the node that takes the root."""
    sums = _plus_number(end.variables[0], graph) if _power_of(end) == 0.5 else ()
    if not sums or sums[-1].op != "Add" or len(sums[-1].variables) != 2:
        return ()
    first, second = (_square(tensor, graph) for tensor in sums[-1].variables)
    if not (first and second) or first.variables[0].name == second.variables[0].name:
        return ()
    return _if_closed((first, second, *sums[::-1], end), graph)


def added_number(nodes: Iterable[Node]) -> float:
    """The epsilon of a spelled-out norm or magnitude."""
    return sum(_number_in(node) or 0.0 for node in nodes if node.op == "Add")


def spelled_curve(source: Tensor, graph: Graph) -> Nodes:
    """The longest function of each value that reads it more than once, as SiLU and GELU do."""
    region: list[Node] = []
    known = [source.name]
    for name in known:  # grows on the way
        for node in graph.consumers.get(name, ()):
            is_ready = node not in region and all(t.name in known for t in node.variables)
            if is_ready and is_pointwise(node) and len(region) < _LONGEST_CURVE:
                region.append(node)
                known.append(node.output.name)
    while region:
        needed, nodes = {region[-1].output.name}, []
        for node in reversed(region):
            if node.output.name in needed:
                needed.update(tensor.name for tensor in node.variables)
                nodes.append(node)
        readers = sum(node in graph.consumers[source.name] for node in nodes)
        if readers > 1 and (closed := _if_closed(nodes[::-1], graph)):
            return closed
        region.pop()
    return ()


def is_pointwise(node: Node) -> bool:
    """Whether it applies one function to the values at each position of its inputs."""
    return node.op in _POINTWISE and all(
        tensor.size == 1 if tensor.is_constant else tensor.shape == node.output.shape
        for tensor in node.reads
    )


def _if_closed(nodes: Sequence[Node], graph: Graph) -> Nodes:
    nodes = tuple(dict.fromkeys(nodes))
    outputs = {tensor.name for tensor in graph.outputs}
    is_closed = all(
        node.output.name not in outputs and set(graph.consumers[node.output.name]) <= set(nodes)
        for node in nodes[:-1]
    )
    tensors = [tensor for node in nodes for tensor in node.variables + node.writes]
    return nodes if is_closed and all(t.is_float and t.size and t.rank for t in tensors) else ()


def _both_ways(node: Node) -> list[tuple[Tensor, Tensor]]:
    if node.op not in ("Mul", "Div") or len(node.variables) != 2:
        return []
    first, second = node.variables
    return [(first, second), (second, first)] if node.op == "Mul" else [(first, second)]


def _deviation(end: Node, factor: Tensor, graph: Graph) -> Nodes:
    """The nodes, last first, by which `end` comes to divide by a square root."""
    nodes: list[Node] = []
    power = -1.0 if end.op == "Div" else 1.0
    while power != -0.5:
        node = graph.producers.get(factor.name)
        if node is None or (exponent := _power_of(node)) not in (-1, -0.5, 0.5):
            return ()
        nodes.append(node)
        power, factor = power * (exponent or 1), node.variables[0]
    return tuple(nodes)


def _plus_number(tensor: Tensor, graph: Graph) -> Nodes:
    """The tensor's producer and, if that only adds a number above 0, the one before."""
    if (node := graph.producers.get(tensor.name)) is None or not node.variables:
        return ()
    before = graph.producers.get(node.variables[0].name)
    adds = node.op == "Add" and (_number_in(node) or 0) > 0
    return (node, before) if adds and before and before.variables else (node,)


def _square(tensor: Tensor, graph: Graph) -> Node | None:
    node = graph.producers.get(tensor.name)
    return node if node and _power_of(node) == 2 else None


def _centring(tensor: Tensor, axes: Shape, graph: Graph) -> Nodes:
    """The mean and the Sub, if the tensor is another one less its mean."""
    node = graph.producers.get(tensor.name)
    if node is None or node.op != "Sub" or len(node.variables) != 2:
        return ()
    mean = graph.producers.get(node.inputs[1].name)
    is_own = mean and _mean_axes(mean) == axes and mean.inputs[0].name == node.inputs[0].name
    return (mean, node) if mean and axes and is_own else ()


def _mean_axes(node: Node) -> Shape:
    """Those of a mean that keeps its axes, if they adjoin."""
    axes = reduced_axes(node) if node.op == "ReduceMean" and node.argument("keepdims", 1) else None
    return axes if axes and axes[-1] - axes[0] == len(axes) - 1 else ()


def _power_of(node: Node) -> float | None:
    """The exponent, if the node raises one tensor to a constant power."""
    if len({tensor.name for tensor in node.variables}) != 1:
        return None
    match node.op:
        case "Pow" if node.inputs[1].is_constant:
            return _number_in(node)
        case "Mul" if len(node.variables) == 2:
            return 2
        case "Div" if node.inputs[0].is_constant and _number_in(node) == 1:
            return -1
    return {"Sqrt": 0.5, "Reciprocal": -1}.get(node.op)


def _number_in(node: Node) -> float | None:
    """The node's only constant, if that is a single number."""
    constants = [tensor.contents for tensor in node.reads if tensor.is_constant]
    return float(constants[0].item()) if [prod(c.shape) for c in constants] == [1] else None
