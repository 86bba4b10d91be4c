"""Groups of nodes that TIDL accepts as one layer, before it looks at any of them alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.operators import axis_of, reduced_axes
from npu_workbench.targets.tidl.importer.site import C, W

Block = tuple[Node, ...]
"""Nodes that are placed together, in running order. Only the last one's result leaves it."""

_MOST_PRODUCERS = 4
"""Of any node in a pattern. A wider Concat would have too many orders to try."""


@dataclass(frozen=True)
class PatternStep:
    """An operator, and the steps that must be among the producers of its inputs."""

    op: str
    before: tuple["PatternStep", ...] = ()


@dataclass(frozen=True)
class Pattern:
    name: str
    last: PatternStep
    operators: tuple[str, ...]
    """One for each node: a step that two branches share is counted once."""
    condition: str = ""
    holds: Callable[[Block], bool] = lambda _: True

    @cached_property
    def _census(self) -> Counter[str]:
        return Counter(self.operators)

    def match(self, last: Node, graph: Graph) -> Block | None:
        for nodes in _walks(self.last, last, graph):
            block = tuple(dict.fromkeys(nodes))
            is_complete = Counter(node.op for node in block) == self._census
            if is_complete and _is_closed(block, graph) and self.holds(block):
                return block
        return None


def find_blocks(graph: Graph) -> list[Block]:
    blocks = []
    taken: set[Node] = set()
    for node in graph.nodes:
        for pattern in _ENDING_IN.get(node.op, ()):
            if (block := pattern.match(node, graph)) and taken.isdisjoint(block):
                blocks.append(block)
                taken.update(block)
    return blocks


def _walks(step: PatternStep, node: Node, graph: Graph) -> Iterator[Block]:
    """Each way to find the step at this node, producers first."""
    if node.op == step.op and node.is_static:
        names = dict.fromkeys(tensor.name for tensor in node.variables)
        producers = [graph.producers[name] for name in names if name in graph.producers]
        if len(producers) <= _MOST_PRODUCERS:
            yield from ((*found, node) for found in _assignments(step.before, producers, graph))


def _assignments(
    steps: Sequence[PatternStep], nodes: Sequence[Node], graph: Graph
) -> Iterator[Block]:
    if not steps:
        yield ()
        return
    for node in nodes:
        for found in _walks(steps[0], node, graph):
            others = [other for other in nodes if other is not node]
            yield from (found + rest for rest in _assignments(steps[1:], others, graph))


def _is_closed(block: Block, graph: Graph) -> bool:
    inner = {tensor.name for node in block[:-1] for tensor in node.writes}
    readers = (reader for name in inner for reader in graph.consumers.get(name, ()))
    is_output = any(output.name in inner for output in graph.outputs)
    return not is_output and all(reader in block for reader in readers)


def _chain(*operators: str, after: tuple[PatternStep, ...] = ()) -> PatternStep:
    for op in operators:
        after = (PatternStep(op, after),)
    return after[0]


def _all(block: Block, op: str) -> list[Node]:
    return [node for node in block if node.op == op]


def _normalizes_width(block: Block) -> bool:
    exponent = _all(block, "Pow")[0].inputs[1]
    is_square = exponent.is_constant and bool((exponent.contents == 2).all())
    return is_square and all(reduced_axes(node) == (W,) for node in _all(block, "ReduceMean"))


def _shuffles_channels(block: Block) -> bool:
    split, swap, join = block
    keeps_shape = split.inputs[0].shape == join.output.shape and join.output.rank == 4
    keeps_plane = split.output.shape[3:] == join.output.shape[2:]
    return keeps_shape and keeps_plane and swap.argument("perm") == (0, 2, 1, 3, 4)


def _merges_patches(block: Block) -> bool:
    halves = all(node.argument("steps") == (2,) for node in _all(block, "Slice"))
    return halves and len(block[-1].inputs) == 4 and axis_of(block[-1]) == W


def _sums_weighted_rows(block: Block) -> bool:
    product, total = block
    ones = total.inputs[1]
    is_sum = ones.is_constant and ones.shape[-1] == 1 and bool((ones.contents == 1).all())
    left, right = (tensor.shape for tensor in product.inputs)
    is_planar = min(len(left), len(right)) >= 3 and left[-2:] == right[-2:]
    return is_sum and is_planar and 1 in (left[C], right[C])


_GELU = ("Div", "Erf", "Add", "Mul", "Mul")
_DEVIATION = ("ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt")
_OFFSET = ("Slice", "Add", "Div", "Unsqueeze")
_SAMPLING = ("Concat", "Mul", "Sub", "Reshape", "GridSample", "Mul")

PATTERNS = (
    Pattern("GELU", _chain(*_GELU), _GELU),
    Pattern(
        "LayerNorm",
        _chain("Div", after=(_chain("ReduceMean", "Sub"), _chain(*_DEVIATION))),
        (*_DEVIATION, "Div"),
        "Along the last axis. Gamma and beta stay separate nodes.",
        _normalizes_width,
    ),
    Pattern(
        "channel shuffle",
        _chain("Reshape", "Transpose", "Reshape"),
        ("Reshape", "Transpose", "Reshape"),
        "The channels are split in two axes, which are swapped and joined again.",
        _shuffles_channels,
    ),
    Pattern(
        "patch merging",
        _chain("Concat", after=(_chain("Reshape", "Slice", "Slice"),) * 4),
        ("Reshape", *["Slice"] * 8, "Concat"),
        "Four pairs of slices with step 2, channels last.",
        _merges_patches,
    ),
    Pattern(
        "logit",
        _chain("Div", "Log", after=(_chain("Clip", "Clip"), _chain("Clip", "Sub", "Clip"))),
        ("Clip", "Sub", "Clip", "Clip", "Div", "Log"),
    ),
    Pattern("pillar scatter", _chain("ScatterElements", "Reshape"), ("ScatterElements", "Reshape")),
    Pattern(
        "deformable attention",
        _chain("Mul", "MatMul"),
        ("Mul", "MatMul"),
        "The product broadcasts over channels, and the MatMul only sums the last axis.",
        _sums_weighted_rows,
    ),
    Pattern(
        "deformable convolution",
        _chain(*_SAMPLING, after=(_chain(*_OFFSET),) * 2),
        (*_OFFSET, *_OFFSET, *_SAMPLING),
        "DCNv2, written with GridSample.",
    ),
)
_ENDING_IN = {
    op: [pattern for pattern in PATTERNS if pattern.last.op == op]
    for op in {pattern.last.op for pattern in PATTERNS}
}
