"""What placement has to say about a node, and the subgraphs that accelerated nodes form."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby

from npu_workbench.model.graph import Graph, Node


class Placement(StrEnum):
    """From best to worst."""

    CUT = "cut"
    FOLDED = "folded"
    ACCELERATOR = "accelerator"
    SOFTWARE = "software"
    FALLBACK = "fallback"
    BLOCKED = "blocked"

    @property
    def severity(self) -> int:
        return _SEVERITIES[self]

    @property
    def is_refusal(self) -> bool:
        return self in (Placement.FALLBACK, Placement.BLOCKED)


_SEVERITIES = {placement: severity for severity, placement in enumerate(Placement)}


@dataclass(frozen=True)
class Citation:
    """A public document or repository."""

    title: str
    url: str

    def __str__(self) -> str:
        return f"{self.title} ({self.url})"


@dataclass(frozen=True)
class Reason:
    rule: str
    message: str
    source: Citation
    remedy: str
    full_limit: str = ""
    """Where it is too long for the message."""
    foretells_failure: bool = False
    """The node is accelerated, yet such nodes are reported not to run on this chip."""
    part: str = ""
    """What such nodes are together, if they fall back on purpose. They are shown as one."""


@dataclass(frozen=True)
class Verdict:
    placement: Placement
    reasons: tuple[Reason, ...] = ()
    warnings: tuple[Reason, ...] = ()
    uncertain: bool = False
    """No source settles it for these tools. The stricter reading stands; the reason gives both."""
    subgraph: int | None = None
    """Which of the accelerator's subgraphs holds the node, counted from 0."""
    is_replaced: bool = False
    """The vendor's own layer does its work, so it gets no scales."""

    @property
    def is_unquantized(self) -> bool:
        """On a target whose fallback nodes run in float."""
        return self.placement.is_refusal or self.is_replaced

    @property
    def intent(self) -> Reason | None:
        return next((reason for reason in self.reasons if reason.part), None)

    @property
    def deciding_reasons(self) -> tuple[Reason, ...]:
        """Of a node that is refused on purpose, no other reason matters."""
        return (self.intent,) if self.intent else self.reasons

    @property
    def foretells_failure(self) -> bool:
        return any(warning.foretells_failure for warning in self.warnings)


Verdicts = Mapping[Node, Verdict]
"""A verdict for each node of a network. A node without one is folded."""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """One verdict for several: the worst placement, with everything that any of them says."""
    verdicts = list(verdicts) or [Verdict(Placement.FOLDED)]
    if len(verdicts) == 1:
        return verdicts[0]
    lowest = max(verdicts, key=lambda verdict: verdict.placement.severity)
    # A doubt about one limit changes nothing for a node that surely breaks another.
    is_settled = lowest.placement.is_refusal and any(
        verdict.placement is lowest.placement and not verdict.uncertain for verdict in verdicts
    )
    return replace(
        lowest,
        reasons=tuple(dict.fromkeys(reason for v in verdicts for reason in v.reasons)),
        warnings=tuple(dict.fromkeys(warning for v in verdicts for warning in v.warnings)),
        uncertain=not is_settled and any(verdict.uncertain for verdict in verdicts),
    )


def by_origin(opened: Graph, verdicts: Verdicts) -> tuple[Verdict, ...]:
    """A verdict for each node of the user's file, in the file's order."""
    descendants: list[list[Verdict]] = [[] for _ in opened.nodes]
    for node, verdict in verdicts.items():
        for origin in node.origins:
            descendants[origin].append(verdict)
    return tuple(map(worst, descendants))


def count_subgraphs(verdicts: Iterable[Verdict]) -> int:
    return len({verdict.subgraph for verdict in verdicts} - {None})


def consecutive_runs(order: Iterable[Node], verdicts: Verdicts) -> list[list[Node]]:
    """Runs of accelerated nodes. In a running order these can never form a cycle."""
    running = (node for node in order if verdicts[node].placement is not Placement.FOLDED)
    runs = groupby(running, lambda node: verdicts[node].placement is Placement.ACCELERATOR)
    return [list(run) for is_accelerated, run in runs if is_accelerated]


def numbered(verdicts: Verdicts, subgraphs: Sequence[Sequence[Node]]) -> dict[Node, Verdict]:
    numbers = {node: number for number, nodes in enumerate(subgraphs) for node in nodes}
    return {
        node: replace(verdict, subgraph=numbers.get(node)) for node, verdict in verdicts.items()
    }
