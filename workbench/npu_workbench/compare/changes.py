"""The layers that differ between two runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from typing import Any

import numpy as np

from npu_workbench.analysis.sensitivity.errors import sqnr_of, sqnr_text
from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import counted
from npu_workbench.compare.outcome import Outcome
from npu_workbench.compare.weights import Sketches, relative_change
from npu_workbench.compiler.results import Inspection
from npu_workbench.model.outline import NodeOutline
from npu_workbench.placement.verdicts import Placement

LEAST_DECIBELS = 1.0
"""A layer's error counts as changed from here on."""
_FEWEST_TELLING, _LEAST_COSINE = 16, 0.8
_NEGLIGIBLE = 1e-10
"""Errors that are 100 dB down differ only by float's own rounding."""


class Aspect(StrEnum):
    """From the slightest to the weightiest."""

    ERROR = "error"
    PRECISION = "precision"
    WEIGHTS = "weights"
    SHAPE = "shape"
    PLACEMENT = "placement"
    PRESENCE = "presence"


@dataclass(frozen=True)
class Difference:
    aspect: Aspect
    before: str
    after: str
    share: float | None = None
    """Of changed weights: their distance from the first run's, over the length of those."""

    @property
    def title(self) -> str:
        return "own SQNR" if self.aspect is Aspect.ERROR else self.aspect.value

    def __str__(self) -> str:
        return f"{self.before} → {self.after}" if self.before else self.after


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
    partners, changes = pair_nodes(old, new, first.weights, second.weights), []
    for index, node in enumerate(old):
        if (other := partners.get(index)) is None:
            found = [Difference(Aspect.PRESENCE, "present", "absent")]
        else:
            found = [
                Difference(aspect, text, now[other][aspect])
                for aspect, text in was[index].items()
                if text != now[other].get(aspect, text)
            ]
            if was[index][Aspect.SHAPE] == now[other][Aspect.SHAPE]:
                found += _weights_difference(first.weights.get(index), second.weights.get(other))
            found += _error_difference(first, index, second, other)
        if found:
            found.sort(key=lambda each: -list(Aspect).index(each.aspect))
            changes.append(NodeChange(node.label, node.op_type, index, other, tuple(found)))
    added = (Difference(Aspect.PRESENCE, "absent", "present"),)
    for index in sorted(set(range(len(new))) - set(partners.values())):
        changes.append(NodeChange(new[index].label, new[index].op_type, None, index, added))
    return changes


def changes_text(changes: Sequence[NodeChange]) -> str:
    def count(aspect: Aspect) -> int:
        return sum(any(each.aspect is aspect for each in c.differences) for c in changes)

    counts = {
        "added": sum(change.before is None for change in changes),
        "removed": sum(change.after is None for change in changes),
        "reshaped": count(Aspect.SHAPE),
        "with other weights": count(Aspect.WEIGHTS),
        "placed otherwise": count(Aspect.PLACEMENT),
    }
    found = [f"{counted(number, 'node')} {what}" for what, number in counts.items() if number]
    return ", ".join(found) or "no node has changed"


def pair_nodes(
    old: Sequence[NodeOutline], new: Sequence[NodeOutline], was: Sketches, now: Sketches
) -> dict[int, int]:
    """Nodes of one operator are paired by their weights, else by a name, else by their order.

    Exporters number their names, so an inserted layer shifts them. Where the weights or the count
    of nodes show that, numbered names count only after order and shapes.
    """
    pairs = dict(_by_weights(old, new, was, now))
    is_shifted = len(old) != len(new) or any(old[a].label != new[b].label for a, b in pairs.items())

    def unpaired(key: Callable[[NodeOutline], Hashable]) -> Iterator[dict[int, Hashable]]:
        for nodes, taken in ((old, set(pairs)), (new, set(pairs.values()))):
            yield {at: key(node) for at, node in enumerate(nodes) if at not in taken}

    def by_names(trusts_numbers: bool) -> None:
        for naming in (_own_name, _output_name):
            mine, theirs = (
                _unique(side, lambda name: trusts_numbers or not re.search(r"\d", name))
                for side in unpaired(lambda node: (node.op_type, naming(node)))  # noqa: B023
            )
            pairs.update((mine[key], theirs[key]) for key in mine.keys() & theirs.keys())

    def by_order(key: Callable[[NodeOutline], Hashable]) -> None:
        mine, theirs = unpaired(key)
        partners = {other: index for index, other in pairs.items()}
        left = [mine.get(index, index) for index in range(len(old))]
        right = [theirs.get(other, partners.get(other)) for other in range(len(new))]
        # Past a few thousand nodes, aligning on the commonest operators as well takes minutes.
        matcher = SequenceMatcher(None, left, right, autojunk=len(theirs) > 2000)
        for start, other_start, size in matcher.get_matching_blocks():
            pairs.update((start + step, other_start + step) for step in range(size))

    by_names(trusts_numbers=not is_shifted)
    by_order(lambda node: (node.op_type, _shape(node)))
    by_names(trusts_numbers=True)
    by_order(lambda node: node.op_type)
    return pairs


def _by_weights(
    old: Sequence[NodeOutline], new: Sequence[NodeOutline], was: Sketches, now: Sketches
) -> Iterator[tuple[int, int]]:
    """Those that resemble each other and nothing else. Further training leaves that so."""
    kinds: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, (nodes, sketches) in enumerate(((old, was), (new, now))):
        for index, sketch in sketches.items():
            if sketch.size >= _FEWEST_TELLING and sketch.any():
                kinds[nodes[index].op_type, sketch.size][side].append(index)
    for mine, theirs in kinds.values():
        if mine and theirs:
            left, right = np.array([was[i] for i in mine]), np.array([now[i] for i in theirs])
            lengths = np.outer(*(np.linalg.norm(each, axis=1) for each in (left, right)))
            is_alike = left @ right.T > _LEAST_COSINE * lengths
            is_alone = np.outer(is_alike.sum(axis=1) == 1, is_alike.sum(axis=0) == 1)
            yield from ((mine[a], theirs[b]) for a, b in np.argwhere(is_alike & is_alone))


def _own_name(node: NodeOutline) -> str:
    return node.name


def _output_name(node: NodeOutline) -> str:
    return node.outputs[0].name if node.outputs else ""


def _unique(keys: dict[int, Any], is_trusted: Callable[[str], bool]) -> dict[Hashable, int]:
    """The nodes by their operator and name, where no other has both."""
    counts = Counter(keys.values())
    return {
        key: at for at, key in keys.items() if key[1] and is_trusted(key[1]) and counts[key] == 1
    }


def _weights_difference(before: Array | None, after: Array | None) -> Iterator[Difference]:
    if before is None or after is None or before.size != after.size:
        return
    if share := relative_change(before, after):
        amount = f"by about {float(f'{100 * share:.2g}'):g} %" if share < np.inf else "from zero"
        yield Difference(Aspect.WEIGHTS, "", f"changed {amount}", share if share < np.inf else None)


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
