"""Group nodes into the layers that an accelerator runs: a head, and what folds into it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import takewhile
from math import prod

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.model.formulas import (
    NORMS,
    is_pointwise,
    norm_of,
    spelled_curve,
    spelled_magnitude,
    spelled_norm,
)
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.operators import (
    NO_OPS,
    RECURRENT,
    RESHAPES,
    clip_bounds,
    einsum_letters,
    is_depthwise,
    reduced_axes,
    softmax_axes,
    window_of,
)

Side = Callable[[Node], Hashable]

_MOVE_OPS = (
    RESHAPES
    | {"Identity", "Transpose", "Slice", "Split", "Gather", "Tile", "Expand"}
    | {"DepthToSpace", "SpaceToDepth"}
)
_LONGEST_ROW = 2**18
"""Of a norm or a Softmax, whose sums must stay exact."""
_USUAL_ACTIVATIONS = {
    "RNN": ("Tanh",),
    "GRU": ("Sigmoid", "Tanh"),
    "LSTM": ("Sigmoid", "Tanh", "Tanh"),
}


class Kind(StrEnum):
    """The integer form of a layer. OTHER has none."""

    CONV = "convolution"
    DECONV = "transposed convolution"
    DENSE = "dense"
    SCALE = "scale and shift"
    SUM = "sum"
    PRODUCT = "product"
    AVERAGE = "average pool"
    MAX_POOL = "max pool"
    CLAMP = "clamp"
    TABLE = "activation table"
    CONCAT = "concatenation"
    MOVE = "data movement"
    MATMUL = "matrix product"
    QUOTIENT = "quotient"
    EXTREMUM = "minimum or maximum"
    PRELU = "parametric ReLU"
    MAGNITUDE = "magnitude"
    REDUCE = "reduction"
    RESAMPLE = "interpolation"
    PAD = "padding with a value"
    EMBEDDING = "embedding"
    SOFTMAX = "softmax"
    NORM = "normalisation"
    RECURRENT = "recurrent"
    OTHER = "other"


WEIGHTED = frozenset({Kind.CONV, Kind.DECONV, Kind.DENSE, Kind.SCALE})
VALUE_PRESERVING = frozenset({Kind.MOVE, Kind.MAX_POOL})
_CLAMPING = WEIGHTED | {Kind.SUM, Kind.PRODUCT, Kind.AVERAGE, Kind.CLAMP, Kind.NORM}
_OPERAND_KINDS = {
    **dict.fromkeys(("Add", "Sub", "Sum"), Kind.SUM),
    **dict.fromkeys(("Min", "Max"), Kind.EXTREMUM),
    "Mul": Kind.PRODUCT,
    "Div": Kind.QUOTIENT,
    **dict.fromkeys(("MatMul", "Einsum"), Kind.MATMUL),
    "Concat": Kind.CONCAT,
    "PRelu": Kind.PRELU,
}


@dataclass(frozen=True, eq=False)
class Layer:
    kind: Kind
    nodes: tuple[Node, ...]

    @property
    def head(self) -> Node:
        return self.nodes[0]

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return self.head.variables

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        return self.nodes[-1].writes

    @property
    def output(self) -> Tensor:
        return self.nodes[-1].output

    @property
    def name(self) -> str:
        """Vendors and settings know a layer by the tensor that it writes."""
        return self.output.name

    @property
    def origins(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(origin for node in self.nodes for origin in node.origins))

    @property
    def bounds(self) -> tuple[float, float]:
        """The range that the layer's Relu and Clip nodes leave."""
        low, high = -np.inf, np.inf
        for node in self.nodes:
            if node.op in ("Relu", "Clip") and (bounds := clip_bounds(node)):
                low, high = (min(max(end, bounds[0]), bounds[1]) for end in (low, high))
        return low, high

    @property
    def is_clamped(self) -> bool:
        return any(node.op in ("Relu", "Clip") for node in self.nodes)

    @property
    def channel_axis(self) -> int:
        """The output axis along which a weighted layer's constants vary."""
        if self.kind is Kind.DENSE:
            return self.output.rank - 1
        if self.kind is Kind.SCALE:
            return max(axis for node in self.nodes for axis in (0, *_varying_axes(node)))
        if self.kind is Kind.NORM and self.head.op != "InstanceNormalization":
            scaled = (axis for node in self.scaling for axis in _varying_axes(node))
            return next(scaled, norm_of(self.nodes).axes[-1])
        return 1

    @property
    def scaling(self) -> tuple[Node, ...]:
        """The nodes that only scale and shift the result of a norm."""
        return tuple(takewhile(lambda node: kind_of(node) is Kind.SCALE, self.nodes[::-1]))[::-1]


@dataclass(frozen=True, eq=False)
class Formula(Layer):
    """Nodes that spell out one function. No tensor between them is rounded."""

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        inner = {node.output.name for node in self.nodes}
        read = {t.name: t for node in self.nodes for t in node.variables if t.name not in inner}
        return tuple(read.values())

    @property
    def bounds(self) -> tuple[float, float]:
        return -np.inf, np.inf


def fuse(
    graph: Graph, side: Side = lambda _: None, fuses: Callable[[Layer], bool] | None = None
) -> tuple[Layer, ...]:
    """The graph's layers in running order. Nodes on different sides never share a layer.

    `fuses` tells which formulas become one layer each.
    """
    formulas: dict[Node, Layer] = {}
    absorbed: set[Node] = set()
    for formula in filter(fuses, _formulas(graph)) if fuses else ():
        if absorbed.isdisjoint(formula.nodes) and len(set(map(side, formula.nodes))) == 1:
            formulas[formula.nodes[-1]] = formula
            absorbed.update(formula.nodes)
    layers = []
    for node in graph.nodes:
        if node in formulas:
            layers.append(formulas[node])
        elif not node.is_constant and node not in absorbed:
            layers.append(layer_from(graph, node, side))
            absorbed.update(layers[-1].nodes)
    return tuple(layers)


def _formulas(graph: Graph) -> Iterator[Formula]:
    """Where two overlap, the earlier one is the better."""
    for end in (node for node in graph.nodes if node.variables):
        if (nodes := spelled_norm(end, graph)) and _has_short_rows(end, norm_of(nodes).axes):
            yield Formula(Kind.NORM, (*nodes, *_scaling_after(nodes, graph)))
        elif nodes := spelled_magnitude(end, graph):
            yield Formula(Kind.MAGNITUDE, nodes)
    for name, readers in graph.consumers.items():
        source = graph.tensors[name]
        if len(readers) > 1 and not source.is_constant and (nodes := spelled_curve(source, graph)):
            yield Formula(Kind.TABLE, nodes)


def _scaling_after(norm: Sequence[Node], graph: Graph) -> Iterator[Node]:
    last, axes = norm[-1], set()
    while (follower := graph.sole_consumer(last.output)) and kind_of(follower) is Kind.SCALE:
        axes |= _varying_axes(follower)
        if len(axes) > 1:
            return
        yield (last := follower)


def layer_from(graph: Graph, head: Node, side: Side = lambda _: None) -> Layer:
    start = Layer(kind_of(head), (head,))
    return Layer(start.kind, (head, *_followers(graph, start, side)))


def _followers(graph: Graph, start: Layer, side: Side) -> Iterator[Node]:
    """What folds into a head: scaling along one axis, and after that, clamps."""
    if start.kind not in _CLAMPING:
        return
    last, may_scale = start.head, start.kind in WEIGHTED
    axes = _varying_axes(last) if start.kind is Kind.SCALE else {start.channel_axis}
    while (follower := graph.sole_consumer(last.output)) and side(follower) == side(start.head):
        kind = kind_of(follower)
        if kind is Kind.CLAMP:
            may_scale = False
        else:
            axes |= _varying_axes(follower)
            if kind is not Kind.SCALE or not may_scale or len(axes) > 1:
                return
        yield follower
        last = follower


def kind_of(node: Node) -> Kind:
    if not node.variables or not node.is_static:
        return Kind.OTHER
    is_embedding = node.op == "Gather" and node.inputs[0].is_constant and not node.argument("axis")
    flowing = (node.inputs[0], node.output) if is_embedding else node.variables + node.writes
    if not all(tensor.is_float and tensor.size and tensor.rank for tensor in flowing):
        return Kind.OTHER
    if is_embedding:
        return Kind.EMBEDDING if node.inputs[1].rank and _is_finite(node) else Kind.OTHER
    if node.op in RECURRENT:
        return Kind.RECURRENT if _is_usual_cell(node) else Kind.OTHER
    if len(node.variables) == 1:
        if _is_scale(node):
            return Kind.SCALE
        if not node.inputs[0].is_constant and (kind := _unary_kind(node)) is not Kind.OTHER:
            return kind
        if is_pointwise(node) and _is_finite(node):
            return Kind.TABLE
    return _operand_kind(node)


def _operand_kind(node: Node) -> Kind:
    """Of a node whose inputs are all alike, so that any of them may be a constant."""
    broadcasts_the_old_way = node.op != "Concat" and "axis" in node.attributes
    if node.op not in _OPERAND_KINDS or broadcasts_the_old_way:
        return Kind.OTHER
    if node.op == "Einsum" and not einsum_letters(node):
        return Kind.OTHER
    is_usable = _is_finite(node) and all(tensor.size for tensor in node.reads)
    return _OPERAND_KINDS[node.op] if is_usable else Kind.OTHER


def _unary_kind(node: Node) -> Kind:
    is_planar = node.inputs[0].rank in (3, 4)
    match node.op:
        case "Conv" if is_planar:
            return Kind.CONV
        case "ConvTranspose" if is_planar:
            return Kind.DECONV
        case "MatMul" if node.inputs[1].rank == 2:
            return Kind.DENSE
        case "Gemm" if not node.argument("transA") and node.input(2).shape[:-1] in ((), (1,)):
            return Kind.DENSE
        case "MaxPool" | "GlobalMaxPool" if is_planar and len(node.writes) == 1:
            return Kind.MAX_POOL
        case "GlobalAveragePool" | "AveragePool" | "ReduceMean" if is_planar and _averages(node):
            return Kind.AVERAGE
        case "ReduceMean" | "ReduceSum" | "ReduceMax" | "ReduceMin" if reduced_axes(node):
            return Kind.REDUCE
        case "Relu" | "Clip":
            return Kind.CLAMP
        case "Softmax" if _has_short_rows(node, softmax_axes(node)):
            return Kind.SOFTMAX
        case op if op in NORMS and _is_usual_norm(node):
            return Kind.NORM
        case _ if _only_moves(node):
            return Kind.MOVE
        case "Pad" if np.isfinite(node.argument("value", 0)):
            return Kind.PAD
        case "AveragePool":
            return Kind.RESAMPLE
        case "Resize" | "Upsample" if not _crops(node):
            return Kind.RESAMPLE
    return Kind.OTHER


def _is_finite(node: Node) -> bool:
    return all(np.isfinite(t.contents).all() for t in node.reads if t.is_constant and t.is_float)


def _has_short_rows(node: Node, axes: Shape) -> bool:
    return prod(node.output.shape[axis] for axis in axes) <= _LONGEST_ROW


def _is_usual_norm(node: Node) -> bool:
    if len(node.writes) > 1 or node.argument("p", 2) != 2 or not _is_finite(node):
        return False
    norm = norm_of([node])
    is_by_channel = node.op == "InstanceNormalization"
    is_by_row = max(norm.gain.ndim, norm.bias.ndim) <= len(norm.axes)
    return bool(norm.axes) and (is_by_channel or is_by_row) and _has_short_rows(node, norm.axes)


def _is_usual_cell(node: Node) -> bool:
    """With constant weights, the default activations, and every sequence of full length."""
    x, lengths, peepholes = node.inputs[0], node.input(4), node.input(7)
    usual = _USUAL_ACTIVATIONS[node.op] * node.inputs[1].shape[0]
    given = (t for t in (*node.inputs[1:5], peepholes) if t.name)
    return (
        all(tensor.is_constant for tensor in given)
        and not x.is_constant
        and _is_finite(node)
        and not (lengths.name and (lengths.contents != x.shape[0]).any())
        and not (peepholes.name and peepholes.contents.any())
        and tuple(node.argument("activations", usual))[: len(usual)] == usual
        and not any(map(node.argument, ("clip", "input_forget", "layout")))
    )


def _averages(node: Node) -> bool:
    """Whether each output is the sum of a spatial window over one fixed count."""
    if node.op == "ReduceMean":
        return reduced_axes(node) == tuple(range(2 - node.inputs[0].rank, 0))
    pads = window_of(node).pads
    counts_pads = node.argument("count_include_pad") and not node.argument("ceil_mode")
    return not any(pads) or bool(counts_pads)


def _only_moves(node: Node) -> bool:
    match node.op:
        case "Pad":
            return node.argument("mode", "constant") != "constant" or not node.argument("value")
        case "Resize" | "Upsample":
            return node.argument("mode", "nearest") == "nearest" and not _crops(node)
    return node.op in _MOVE_OPS | NO_OPS


def _crops(resize: Node) -> bool:
    return bool(resize.argument("coordinate_transformation_mode") == "tf_crop_and_resize")


def _is_scale(node: Node) -> bool:
    """Whether the node computes a·x + b, with a and b varying along one axis at most."""
    if node.variables[0].shape != node.output.shape or len(node.writes) > 1:
        return False
    match node.op:
        case "BatchNormalization":
            return not node.inputs[0].is_constant and node.inputs[1].rank == 1
        case "Div" if node.inputs[0].is_constant or not node.inputs[1].contents.all():
            return False
        case "Add" | "Sub" | "Mul" | "Div" | "Neg" if "axis" not in node.attributes:
            constants = (tensor.contents for tensor in node.reads if tensor.is_constant)
            return len(_varying_axes(node)) <= 1 and all(np.isfinite(c).all() for c in constants)
    return False


def _varying_axes(node: Node) -> set[int]:
    if node.op == "BatchNormalization":
        return {1}
    return {
        node.output.rank - tensor.rank + axis
        for tensor in node.reads
        if tensor.is_constant
        for axis, size in enumerate(tensor.shape)
        if size > 1
    }


@dataclass(frozen=True)
class Residual:
    branch: Layer
    skip: Tensor
    total: Layer


def residual_of(branch: Layer, total: Layer, graph: Graph) -> Residual | None:
    """By the structure alone, whatever the branch clips to."""
    if branch.kind is not Kind.CONV or total.kind is not Kind.SUM or total.head.op == "Sub":
        return None
    is_pointwise = max(branch.head.inputs[1].shape[2:]) == 1 and not is_depthwise(branch.head)
    others = [tensor for tensor in total.inputs if tensor.name != branch.name]
    fits = len(total.inputs) == 2 and [each.shape for each in others] == [branch.output.shape]
    if is_pointwise and fits and graph.sole_consumer(branch.output) is total.head:
        return Residual(branch, others[0], total)
    return None


def find_residuals(layers: Sequence[Layer], graph: Graph) -> list[Residual]:
    """In a float network. Of two convolutions that would do, the first operand is the branch."""
    unclamped = {layer.name: layer for layer in layers if not layer.is_clamped}
    residuals = []
    for total in layers:
        branches = (unclamped[tensor.name] for tensor in total.inputs if tensor.name in unclamped)
        found = (residual_of(branch, total, graph) for branch in branches)
        if residual := next(filter(None, found), None):
            residuals.append(residual)
    return residuals
