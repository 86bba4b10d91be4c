"""Attention masks, which exporters fill with the lowest float, −inf or −10⁹.

Such a value would take the whole range of the scores that it is added to.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.operators import RESHAPES
from npu_workbench.model.rewrites.edit import fresh_name

MASK = -100.0
WIDEST_SCORES = 80.0
"""A masked score counts for nothing, unless it exceeds the best of its row by more."""

_SURELY_A_MASK = -1e8
_USUAL_MASKS = (-1e4, -5e4, -65504.0, -1e5, -1e6, -1e7)
"""Between these, a constant may as well be a large bias."""
_MOVES = RESHAPES | {"Identity", "Cast", "Expand", "Slice", "Tile", "Transpose"}


def moderated(graph: Graph) -> tuple[Graph, list[Node]]:
    """The graph with moderate masks, and the nodes that hold them."""
    if not any(node.op == "Softmax" for node in graph.nodes):
        return graph, []
    # What each reader multiplies a tensor by on its way to a Softmax; None if it goes elsewhere.
    gains: dict[str, set[float | None]] = {tensor.name: {None} for tensor in graph.outputs}
    names, changed = set(graph.tensors), {}
    for node in reversed(graph.nodes):
        found = gains.get(node.output.name, set())
        gain = next(iter(found)) if len(found) == 1 else None
        passed = dict(_gains_of_inputs(node, gain))
        for position, tensor in enumerate(node.inputs + node.captures):
            gains.setdefault(tensor.name, set()).add(passed.get(position))
        if gain and (moderate := _moderate(node, gain, names)) is not node:
            changed[node] = moderate
    nodes = tuple(changed.get(node, node) for node in graph.nodes)
    return replace(graph, nodes=nodes), list(changed.values())


def _gains_of_inputs(node: Node, gain: float | None) -> Iterator[tuple[int, float]]:
    if node.op == "Softmax":
        yield 0, 1.0
    if gain is None:
        return
    factors = [tensor.contents.item() for tensor in node.reads if _is_number(tensor)]
    match node.op:
        case "Add" | "Max" | "Concat":
            yield from ((position, gain) for position in range(len(node.inputs)))
        case "Sub":
            yield from ((0, gain), (1, -gain))
        case "Where":
            yield from ((1, gain), (2, gain))
        case "Mul" if len(factors) == 1:
            yield int(node.inputs[0].is_constant), gain * factors[0]
        case "Div" if _is_number(node.inputs[1]) and factors[-1]:
            yield 0, gain / factors[-1]
        case op if op in _MOVES:
            yield 0, gain


def _moderate(node: Node, gain: float, names: set[str]) -> Node:
    """A product is a mask where a number turns zeros and ones into one."""
    gains = dict(_gains_of_inputs(node, gain))
    if node.op == "Mul":
        gains = {at: gain for at, tensor in enumerate(node.inputs) if _is_number(tensor)}
    inputs = list(node.inputs)
    for at, tensor in enumerate(node.inputs):
        if gains.get(at) and tensor.is_constant and tensor.is_float:
            values = tensor.contents
            if (masked := _is_mask(values * np.sign(gains[at]).astype(values.dtype))).any():
                values = np.where(masked, MASK / gains[at], values).astype(values.dtype)
                inputs[at] = Tensor.constant(fresh_name(f"{tensor.name}/moderate", names), values)
    if tuple(inputs) == node.inputs:
        return node
    return _as_sum(replace(node, inputs=tuple(inputs)), names)


def _as_sum(node: Node, names: set[str]) -> Node:
    """masked_fill with a fixed mask is an Add, which accelerators have."""
    if node.op != "Where" or not node.inputs[0].is_constant or len(node.variables) != 1:
        return node
    (scores,) = node.variables
    if scores.shape != node.output.shape:
        return node
    condition, *choices = (tensor.contents if tensor.is_constant else 0 for tensor in node.inputs)
    values = np.where(condition, *choices).astype(scores.dtype)
    mask = Tensor.constant(fresh_name(f"{node.output.name}/mask", names), values)
    return replace(node, op_type="Add", inputs=(scores, mask))


def _is_mask(values: Array) -> Array:
    wide = values.astype(np.float64)
    return np.asarray((wide <= _SURELY_A_MASK) | np.isin(wide, _USUAL_MASKS))


def _is_number(tensor: Tensor) -> bool:
    return tensor.is_constant and tensor.is_float and tensor.size == 1
