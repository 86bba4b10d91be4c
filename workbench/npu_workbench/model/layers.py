"""Group nodes into the layers that an accelerator runs: a head, and what folds into it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.operators import (
    NO_OPS,
    RESHAPES,
    clip_bounds,
    is_depthwise,
    reduced_axes,
    window_of,
)

Side = Callable[[Node], Hashable]

_TABLE_OPS = frozenset(
    {"Sigmoid", "HardSigmoid", "HardSwish", "Swish", "Tanh", "LeakyRelu", "Elu", "Selu", "Celu"}
    | {"Gelu", "Erf", "Mish", "Softplus", "Softsign", "Abs", "Sqrt", "Exp", "Log"}
    | {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh"}
)
_MOVE_OPS = RESHAPES | {"Identity", "Transpose", "Slice", "Split", "Gather", "Tile"}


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
    OTHER = "other"


WEIGHTED = frozenset({Kind.CONV, Kind.DECONV, Kind.DENSE, Kind.SCALE})
VALUE_PRESERVING = frozenset({Kind.MOVE, Kind.MAX_POOL})
_CLAMPING = WEIGHTED | {Kind.SUM, Kind.PRODUCT, Kind.AVERAGE, Kind.CLAMP}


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
        return 1


def fuse(graph: Graph, side: Side = lambda _: None) -> tuple[Layer, ...]:
    """The graph's layers in running order. Nodes on different sides never share a layer."""
    layers = []
    absorbed: set[Node] = set()
    for head in graph.nodes:
        if head.is_constant or head in absorbed:
            continue
        layers.append(layer_from(graph, head, side))
        absorbed.update(layers[-1].nodes)
    return tuple(layers)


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
    flowing = node.variables + node.writes
    if not node.variables or not node.is_static:
        return Kind.OTHER
    if not all(tensor.is_float and tensor.size and tensor.rank for tensor in flowing):
        return Kind.OTHER
    if len(node.variables) == len(node.reads):
        if node.op in ("Add", "Sub", "Sum"):
            return Kind.SUM
        if node.op in ("Mul", "Concat"):
            return Kind.PRODUCT if node.op == "Mul" else Kind.CONCAT
    if len(node.variables) > 1:
        return Kind.OTHER
    if _is_scale(node):
        return Kind.SCALE
    return Kind.OTHER if node.inputs[0].is_constant else _unary_kind(node)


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
        case "Relu" | "Clip":
            return Kind.CLAMP
        case op if op in _TABLE_OPS:
            return Kind.TABLE
    return Kind.MOVE if _only_moves(node) else Kind.OTHER


def _averages(node: Node) -> bool:
    """Whether each output is the sum of a spatial window over one fixed count."""
    if node.op == "ReduceMean":
        return reduced_axes(node) == tuple(range(2 - node.inputs[0].rank, 0))
    pads = window_of(node).pads
    counts_pads = node.argument("count_include_pad") and not node.argument("ceil_mode")
    return not any(pads) or bool(counts_pads)


def _only_moves(node: Node) -> bool:
    match node.op:
        case "Pad" if node.argument("mode", "constant") == "constant":
            pads = node.argument("pads", (0,))
            return not node.argument("value") and min(pads) >= 0 and not node.argument("axes")
        case "Pad":
            return True
        case "Resize" | "Upsample":
            is_cropping = node.argument("coordinate_transformation_mode") == "tf_crop_and_resize"
            return node.argument("mode", "nearest") == "nearest" and not is_cropping
    return node.op in _MOVE_OPS | NO_OPS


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
