"""The layers that differ between two runs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum

from npu_workbench.analysis.sensitivity.errors import sqnr_of, sqnr_text
from npu_workbench.compare.outcome import Outcome
from npu_workbench.compiler.results import Inspection
from npu_workbench.model.outline import NodeOutline
from npu_workbench.placement.verdicts import Placement

LEAST_DECIBELS = 1.0
"""A layer's error counts as changed from here on."""
_NEGLIGIBLE = 1e-10
"""Errors that are 100 dB down differ only by float's own rounding."""


class Aspect(StrEnum):
    """From the slightest to the weightiest."""

    ERROR = "error"
    PRECISION = "precision"
    SHAPE = "shape"
    PLACEMENT = "placement"
    PRESENCE = "presence"


@dataclass(frozen=True)
class Difference:
    aspect: Aspect
    before: str
    after: str

    @property
    def title(self) -> str:
        return "own SQNR" if self.aspect is Aspect.ERROR else self.aspect.value

    def __str__(self) -> str:
        return f"{self.before} → {self.after}"


@dataclass(frozen=True)
class NodeChange:
    name: str
    op_type: str
    before: int | None
    """The node's index in the first run's file, if that has it."""
    after: int | None
    differences: tuple[Difference, ...]
    """The weightiest first."""


def changes_between(first: Outcome, second: Outcome) -> list[NodeChange]:
    """In the first file's order, followed by the nodes that only the second has."""
    if first.inspection is None or second.inspection is None:
        return []
    old, new = first.inspection.nodes, second.inspection.nodes
    was, now = _facts(first.inspection), _facts(second.inspection)
    partners, changes = pair_nodes(old, new), []
    for index, node in enumerate(old):
        if (other := partners.get(index)) is None:
            found = [Difference(Aspect.PRESENCE, "present", "absent")]
        else:
            found = [
                Difference(aspect, text, now[other][aspect])
                for aspect, text in was[index].items()
                if text != now[other].get(aspect, text)
            ]
            found += _error_difference(first, index, second, other)
        if found:
            changes.append(NodeChange(node.label, node.op_type, index, other, tuple(found)))
    added = (Difference(Aspect.PRESENCE, "absent", "present"),)
    for index in sorted(set(range(len(new))) - set(partners.values())):
        changes.append(NodeChange(new[index].label, new[index].op_type, None, index, added))
    return changes


def pair_nodes(old: Sequence[NodeOutline], new: Sequence[NodeOutline]) -> dict[int, int]:
    """Nodes of one operator are paired by name, else by their output's name, else by order."""
    pairs: dict[int, int] = {}
    left, right = dict(enumerate(old)), dict(enumerate(new))

    def join(index: int, other: int) -> None:
        pairs[index] = other
        del left[index], right[other]

    for naming in (_own_name, _output_name):
        mine, theirs = _by_unique_name(left, naming), _by_unique_name(right, naming)
        for key in mine.keys() & theirs.keys():
            join(mine[key], theirs[key])
    indices, others = list(left), list(right)
    was, now = ([node.op_type for node in side.values()] for side in (left, right))
    # Past a few thousand nodes, aligning on the commonest operators as well takes minutes.
    matcher = SequenceMatcher(None, was, now, autojunk=len(others) > 2000)
    for start, other_start, size in matcher.get_matching_blocks():
        for step in range(size):
            join(indices[start + step], others[other_start + step])
    return pairs


def _own_name(node: NodeOutline) -> str:
    return node.name


def _output_name(node: NodeOutline) -> str:
    return node.outputs[0].name if node.outputs else ""


def _by_unique_name(
    nodes: dict[int, NodeOutline], naming: Callable[[NodeOutline], str]
) -> dict[tuple[str, str], int]:
    keys = {index: (naming(node), node.op_type) for index, node in nodes.items()}
    counts = Counter(keys.values())
    return {key: index for index, key in keys.items() if key[0] and counts[key] == 1}


def _facts(inspection: Inspection) -> list[dict[Aspect, str]]:
    facts = [
        {Aspect.PLACEMENT: verdict.placement.value, Aspect.SHAPE: _shape(node)}
        for node, verdict in zip(inspection.nodes, inspection.verdicts, strict=True)
    ]
    for layer in inspection.layers:
        for origin in layer.origins[:1]:
            if inspection.verdicts[origin].placement not in (Placement.FOLDED, Placement.CUT):
                weights = f"W{layer.weight_bits}" if layer.weight_bits else ""
                bits = f"{weights}A{layer.output_bits}" if layer.output_bits else "float"
                facts[origin][Aspect.PRECISION] = bits
    return facts


def _shape(node: NodeOutline) -> str:
    """With the weights, which can change while the output stays as it is."""
    outputs = ", ".join(tensor.shape_text for tensor in node.outputs)
    weights = [t for t in node.inputs if t.is_constant and len(t.shape or ()) > 1]
    return f"{outputs} (weights {weights[0].shape_text})" if weights and node.macs else outputs


def _error_difference(
    first: Outcome, index: int, second: Outcome, other: int
) -> Iterator[Difference]:
    if first.layer_errors is None or second.layer_errors is None:
        return
    before, after = first.layer_errors.get(index), second.layer_errors.get(other)
    if before is None or after is None:
        return
    gap = sqnr_of(max(before, _NEGLIGIBLE) / max(after, _NEGLIGIBLE)) or 0.0
    if abs(gap) >= LEAST_DECIBELS:
        yield Difference(Aspect.ERROR, sqnr_text(before), sqnr_text(after))
