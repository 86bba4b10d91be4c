"""Read a QDQ graph: float operators between QuantizeLinear and DequantizeLinear nodes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from npu_workbench.base.arrays import Array, along
from npu_workbench.model.affine import affine_of
from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.layers import VALUE_PRESERVING, WEIGHTED, Kind, Layer, fuse, kind_of
from npu_workbench.model.quantized.integer_form import WITH_WEIGHTS

_STORAGE_TYPES = frozenset({"int8", "uint8", "int16", "uint16"})


@dataclass(frozen=True)
class Grid:
    """real = (integer - zero_point) * scale"""

    scale: float
    zero_point: int
    dtype: str


@dataclass(frozen=True, eq=False)
class Conversion(Layer):
    """A QuantizeLinear or DequantizeLinear node that only says which grid a tensor is on."""

    grid: Grid


@dataclass(frozen=True, eq=False)
class QdqForm:
    layers: tuple[Layer, ...]
    """In running order. What the model leaves in float has the kind OTHER."""
    grids: Mapping[str, Grid]
    """For the integer tensors, and the real ones that are quantized straight away."""


def is_qdq(graph: Graph) -> bool:
    """Quantized weights alone are only a way to store a float model."""
    return any(node.op in QUANTIZERS and not node.is_constant for node in graph.nodes)


def qdq_form(graph: Graph) -> QdqForm:
    stored = _stored_grids(graph)
    grids, on_grid = dict(stored), set(stored)
    layers = []
    for layer in fuse(graph):
        head = layer.head
        integer_side = head.output if head.op == "QuantizeLinear" else head.input(0)
        if integer_side.name in stored and head.op in QUANTIZERS:
            layer = Conversion(Kind.MOVE, layer.nodes, stored[integer_side.name])
        elif integer_side.name in stored:
            layer = Layer(_kind_in_float(head), layer.nodes)
        elif not all(tensor.name in on_grid for tensor in layer.inputs):
            layer = Layer(Kind.OTHER, layer.nodes)
        elif layer.kind not in VALUE_PRESERVING:
            found = {t.name: _next_grid(t, graph, stored) for t in layer.outputs}
            if all(found.values()) and _has_usable_constants(layer, graph):
                grids |= {name: grid for name, grid in found.items() if grid}
            else:
                layer = Layer(Kind.OTHER, layer.nodes)
        if layer.kind is not Kind.OTHER:
            on_grid.update(tensor.name for tensor in layer.outputs)
        layers.append(layer)
    return QdqForm(tuple(layers), grids)


def stored_weights(layer: Layer, graph: Graph) -> tuple[Array, Array]:
    """The integers of a layer that has usable weights, and each output channel's step."""
    weights, scales = affine_of(layer).weights, weight_scales(layer, graph)
    assert scales is not None
    return np.rint(weights / along(scales, 0, weights.ndim)), scales


def weight_scales(layer: Layer, graph: Graph) -> Array | None:
    """The step of each output channel's weights, with what the layer absorbed folded in."""
    head, weights = layer.head, layer.head.inputs[1]
    source = graph.producers.get(weights.name)
    if not source or source.op != "DequantizeLinear" or source.argument("block_size"):
        return None
    if source.inputs[0].dtype not in _STORAGE_TYPES | {"int4", "uint4"}:
        return None
    steps = along(source.inputs[1].contents, source.argument("axis", 1), weights.rank)
    # Weights of one step each go through the same transposing and folding as the real ones.
    ones = Tensor.constant(weights.name, np.broadcast_to(steps, weights.shape))
    probe = replace(head, inputs=(head.inputs[0], ones, *head.inputs[2:]))
    folded = np.abs(affine_of(Layer(layer.kind, (probe, *layer.nodes[1:]))).weights)
    rows = folded.reshape(len(folded), -1).astype(np.float64)
    is_usable = (rows == rows[:, :1]).all() and rows.all()
    return rows[:, 0] if is_usable else None


def _has_usable_constants(layer: Layer, graph: Graph) -> bool:
    if layer.kind not in WEIGHTED:
        return True
    with np.errstate(all="ignore"):
        affine = affine_of(layer)
    if not all(np.isfinite(values).all() for values in (affine.weights, affine.bias)):
        return False
    return layer.kind not in WITH_WEIGHTS or weight_scales(layer, graph) is not None


def _stored_grids(graph: Graph) -> dict[str, Grid]:
    """The integer tensors that are only ever moved, and dequantized as they were quantized."""
    quantizers = [n for n in graph.nodes if n.op == "QuantizeLinear" and not n.is_constant]
    grids: dict[str, Grid] = {}
    for start in (*graph.inputs, *(node.output for node in quantizers)):
        if start.dtype not in _STORAGE_TYPES or not start.is_static or not start.rank:
            continue
        tensors, readers = _moved_from(start, graph)
        writers = [graph.producers[start.name]] if start.name in graph.producers else []
        found = {_grid_of(node, start.dtype) for node in writers + readers}
        only_dequantized = all(node.op == "DequantizeLinear" for node in readers)
        if only_dequantized and len(found) == 1 and (grid := found.pop()):
            grids.update((tensor.name, grid) for tensor in tensors)
    return grids


def _moved_from(start: Tensor, graph: Graph) -> tuple[list[Tensor], list[Node]]:
    """The tensors that hold the same integers, and the other nodes that read any of them."""
    tensors, readers = [start], []
    for tensor in tensors:
        for node in graph.consumers.get(tensor.name, []):
            # A Pad fills integers with 0, which is not the zero point.
            if node.op != "Pad" and _kind_in_float(node) in VALUE_PRESERVING:
                tensors += node.writes
            else:
                readers.append(node)
    return tensors, readers


def _kind_in_float(node: Node) -> Kind:
    def real(tensor: Tensor) -> Tensor:
        return replace(tensor, dtype="float32")

    inputs = (real(node.input(0)), *node.inputs[1:])
    return kind_of(replace(node, inputs=inputs, outputs=tuple(map(real, node.outputs))))


def _grid_of(node: Node, dtype: str) -> Grid | None:
    scale, zero_point = node.input(1), node.input(2)
    if node.op not in QUANTIZERS or len(node.variables) > 1 or not scale.is_constant:
        return None
    if scale.size != 1 or not 0 < scale.contents.item() < np.inf:
        return None
    return Grid(scale.contents.item(), zero_point.contents.item() if zero_point.name else 0, dtype)


def _next_grid(tensor: Tensor, graph: Graph, stored: Mapping[str, Grid]) -> Grid | None:
    """The grid that a tensor is quantized to, if nothing sees it before that."""
    if any(output.name == tensor.name for output in graph.outputs):
        return None
    found = {
        stored.get(node.output.name) if node.op == "QuantizeLinear" else None
        for node in graph.consumers.get(tensor.name, [])
    }
    return found.pop() if len(found) == 1 else None
