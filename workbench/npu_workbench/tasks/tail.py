"""A detector's decode tail: the nodes that turn its last convolutions into boxes and scores.

The tail puts pixels, which run to hundreds, beside scores, which run to 1. One 8-bit step is then
larger than any score.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.layers import fuse
from npu_workbench.model.operators import CONVOLUTIONS, NO_OPS, RESHAPES
from npu_workbench.settings.options import Flag, Settings

QUANTIZE_TAIL = Flag(
    key="quantize_tail",
    label="Quantize the decode tail",
    help="Treat the nodes that decode a detector's boxes like any others. They then run faster, "
    "but 8 bits usually ruin the result.",
    default=False,
    affects_placement=True,
    is_advanced=True,
)

_WEIGHTED = CONVOLUTIONS | {"Gemm", "MatMul", "LSTM", "GRU", "RNN"}
SELECTIONS = frozenset({"NonMaxSuppression", "TopK"})
_MOVES = RESHAPES | NO_OPS | {"Transpose", "Slice", "Split"}
_FEWEST_CELLS, _MOST_BINS = 16, 64


@dataclass(frozen=True)
class Tail:
    nodes: tuple[Node, ...] = ()
    heads: tuple[Tensor, ...] = ()
    """What the convolutions hand to it, in running order."""
    cut: tuple[str, ...] = ()
    """The outputs that the model would have without it."""


def precise_tail(graph: Graph, settings: Settings) -> tuple[Node, ...]:
    """The nodes that a target is to keep out of 8 bits."""
    return () if QUANTIZE_TAIL.of(settings) else find_tail(graph).nodes


@lru_cache(maxsize=2)
def find_tail(graph: Graph) -> Tail:
    """Empty for any other model, and for one that is quantized already."""
    takes_picture = any(tensor.rank == 4 for tensor in graph.inputs)
    if not takes_picture or any(node.op in QUANTIZERS for node in graph.nodes):
        return Tail()
    unweighted = {node for node in graph.nodes if not _has_weights(node)}
    if not any(
        _joins(node) for end in graph.outputs for node in _leading_to(end, unweighted, graph)
    ):
        return Tail()  # This spares most models the fusing of their layers.
    trailing = _after_last_weights(graph)
    branches = [_leading_to(output, trailing, graph) for output in graph.outputs]
    joining = {node for each in branches if any(map(_joins, each)) for node in each}
    nodes = tuple(node for node in graph.nodes if node in joining)
    read = {tensor.name for node in nodes for tensor in node.variables}
    heads = tuple(t for n in graph.nodes if n not in joining for t in n.writes if t.name in read)
    are_maps = bool(heads) and all(tensor.rank == 4 for tensor in heads)
    if not (are_maps and any(_decodes(node, graph) for node in nodes)):
        return Tail()
    others = (t.name for t in graph.outputs if graph.producers.get(t.name) not in joining)
    return Tail(nodes, heads, tuple(dict.fromkeys([*(head.name for head in heads), *others])))


def _after_last_weights(graph: Graph) -> set[Node]:
    trailing: set[Node] = set()
    for layer in reversed(fuse(graph)):
        readers = (each for t in layer.outputs for each in graph.consumers.get(t.name, ()))
        if not _has_weights(layer.head) and trailing.issuperset(readers):
            trailing.update(layer.nodes)
    return trailing


def _has_weights(node: Node) -> bool:
    """Weights of 0, 1, 2 and so on take a mean over bins, and 4 × 4 turn centres into corners."""
    if node.op not in _WEIGHTED:
        return False
    weights = node.input(1)
    may_count = weights.is_constant and weights.size <= _MOST_BINS and len(node.reads) == 2
    counts_bins = may_count and np.array_equal(weights.contents.ravel(), np.arange(weights.size))
    return not (counts_bins or (node.op == "MatMul" and weights.shape == (4, 4)))


def _leading_to(tensor: Tensor, among: set[Node], graph: Graph) -> set[Node]:
    found: set[Node] = set()
    waiting = [tensor]
    while waiting:
        node = graph.producers.get(waiting.pop().name)
        if node and node in among and node not in found:
            found.add(node)
            waiting += node.variables
    return found


def _joins(node: Node) -> bool:
    return node.op == "Concat" or node.op in SELECTIONS


def _decodes(node: Node, graph: Graph) -> bool:
    """It selects boxes, places them on a grid of cells, or joins scores with other values."""
    if node.op in ("Add", "Sub", "Mul"):
        return any(_is_grid(tensor) for tensor in node.reads if tensor.is_constant)
    if node.op == "Concat":
        return len(set(_are_scores(node.variables, graph))) == 2
    return node.op == "NonMaxSuppression"


def _is_grid(constant: Tensor) -> bool:
    """It has an x and a y for each cell, unlike a bias."""
    return constant.size >= 2 * _FEWEST_CELLS and not {2, 4}.isdisjoint(constant.shape)


def _are_scores(tensors: Sequence[Tensor], graph: Graph) -> Iterable[bool]:
    for tensor in tensors:
        node = graph.producers.get(tensor.name)
        while node and node.op in _MOVES:
            node = graph.producers.get(node.inputs[0].name)
        yield node is not None and node.op in ("Sigmoid", "Softmax")


def cut_off_tail(whole: Graph, outputs: Sequence[Tensor]) -> Graph | None:
    """What leads from a cut model's outputs to the whole one's, if that is only decoding."""
    given = {tensor.name for tensor in outputs}
    beyond = {node for node in find_tail(whole).nodes if not given >= {t.name for t in node.writes}}
    nodes = set[Node]().union(*(_leading_to(output, beyond, whole) for output in whole.outputs))
    known = given | {tensor.name for node in nodes for tensor in node.writes}
    needed = (*whole.outputs, *(tensor for node in nodes for tensor in node.variables))
    if not nodes or any(tensor.name not in known for tensor in needed):
        return None
    in_order = tuple(node for node in whole.nodes if node in nodes)
    return replace(whole, nodes=in_order, inputs=tuple(outputs))


def dequantizing_tail(graph: Graph) -> Graph | None:
    """What leads from a quantized model's integer outputs to the values that they stand for."""
    nodes = {}
    for output in graph.outputs:
        maker = graph.producers.get(output.name)
        if maker and maker.op == "QuantizeLinear" and len(maker.variables) == 1:
            real = replace(output, name=f"{output.name}/real", dtype=maker.inputs[1].dtype)
            axis = {key: value for key, value in maker.attributes.items() if key == "axis"}
            inputs = (output, *maker.inputs[1:])
            nodes[output] = Node("DequantizeLinear", inputs, (real,), axis, maker.opset, ())
    outputs = tuple(nodes[each].output if each in nodes else each for each in graph.outputs)
    tail = Graph(tuple(nodes.values()), graph.outputs, outputs, graph.opsets, graph.ir_version)
    return tail if nodes else None
