"""Replace groups of boxes by one box each."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from npu_workbench.diagram.diagram import (
    Box,
    BoxRole,
    Chosen,
    Content,
    Edge,
    Group,
    NameScope,
    Stretch,
    Subgraph,
)
from npu_workbench.placement.verdicts import Placement


def scopes_of(name: str) -> list[NameScope]:
    """The scopes around a name, innermost first. Dots separate only where no slash does."""
    first = name.partition(";")[0]  # TensorFlow Lite joins the names of what it fused.
    separators = re.finditer("(?<=[^/])/" if "/" in first else r"(?<=[^.])\.", first)
    return [NameScope(first[: match.end()]) for match in separators][::-1]


def outer_scopes(boxes: Sequence[Box]) -> list[NameScope]:
    """The widest scopes that hold several nodes, short of one that holds most of the graph."""
    nested = [scopes_of(box.name)[::-1] for box in boxes if box.role is BoxRole.NODE]
    sizes = Counter(scope for scopes in nested for scope in scopes)
    widest = (next((s for s in scopes if sizes[s] <= len(nested) / 2), None) for scopes in nested)
    return [scope for scope in dict.fromkeys(widest) if scope and sizes[scope] > 1]


def collapsed(content: Content, groups: Sequence[Group]) -> Content:
    """A later group swallows any earlier one that it shares a box with."""
    if not groups:
        return content
    graph = _Contraction(content)
    for group in groups:
        if members := [index for index, box in enumerate(content.boxes) if _holds(group, box)]:
            graph.merge(members, group)
    return graph.result()


def _holds(group: Group, box: Box) -> bool:
    match group:
        case Subgraph(number):
            return box.subgraph == number
        case NameScope(prefix):
            return bool(box.nodes) and box.name.startswith(prefix)
        case Chosen(nodes):
            return not nodes.isdisjoint(box.nodes)


class _Contraction:
    """Each set of merged boxes is known by one of them, its leader."""

    def __init__(self, content: Content) -> None:
        self._content = content
        self._leaders = list(range(len(content.boxes)))
        self._members = {index: [index] for index in self._leaders}
        self._groups: dict[int, Group] = {}
        self._before: list[list[int]] = [[] for _ in content.boxes]
        self._after: list[list[int]] = [[] for _ in content.boxes]
        for edge in content.edges:
            self._before[edge.target].append(edge.source)
            self._after[edge.source].append(edge.target)

    def merge(self, boxes: Iterable[int], group: Group) -> None:
        chosen = {self._leaders[box] for box in boxes}
        # Whatever lies on a path between two members must join them, or there would be a cycle.
        below = self._reach(chosen, self._after, self._members.keys())
        chosen = self._reach(chosen, self._before, below)
        self._add_private_constants(chosen)
        leader = min(chosen)
        members = sorted(box for each in chosen for box in self._members.pop(each))
        for box in members:
            self._leaders[box] = leader
        self._members[leader], self._groups[leader] = members, group

    def result(self) -> Content:
        leaders = sorted(self._members)
        positions = {leader: position for position, leader in enumerate(leaders)}
        edges: dict[tuple[int, int, str], Edge] = {}
        for edge in self._content.edges:
            source, target = (positions[self._leaders[end]] for end in (edge.source, edge.target))
            key = (source, target, edge.tensor)
            if source != target and (edge.moved or key not in edges):
                edges[key] = replace(edge, source=source, target=target)
        return Content([self._box(leader) for leader in leaders], list(edges.values()))

    def _box(self, leader: int) -> Box:
        boxes = [self._content.boxes[member] for member in self._members[leader]]
        group = self._groups.get(leader)
        return summary(group, group.title, boxes) if group else boxes[0]

    def _next_to(self, leader: int, links: list[list[int]]) -> set[int]:
        return {self._leaders[other] for box in self._members[leader] for other in links[box]}

    def _reach(self, start: set[int], links: list[list[int]], within: Iterable[int]) -> set[int]:
        unseen, reached, pending = set(within) - start, set(start), list(start)
        while pending:
            fresh = self._next_to(pending.pop(), links) & unseen
            unseen -= fresh
            reached |= fresh
            pending += fresh
        return reached

    def _add_private_constants(self, chosen: set[int]) -> None:
        pending = list(chosen)
        while pending:
            for feeder in self._next_to(pending.pop(), self._before) - chosen:
                is_constant = self._content.boxes[feeder].role is BoxRole.CONSTANT
                if is_constant and self._next_to(feeder, self._after) <= chosen:
                    chosen.add(feeder)
                    pending.append(feeder)


def summary(group: Group | Stretch, title: str, boxes: Sequence[Box]) -> Box:
    """It takes the worst placement inside, and counts the refusals, so that none is hidden."""
    counts = Counter(box.placement for box in boxes if box.placement)
    refusals = (f"{count} {each}" for each, count in counts.items() if each.is_refusal)
    placement = max(counts, key=lambda each: each.severity)
    subgraphs = {box.subgraph for box in boxes if box.placement is Placement.ACCELERATOR}
    is_one_subgraph = placement is Placement.ACCELERATOR and len(subgraphs) == 1
    operators = Counter(box.title.partition(" + ")[0] for box in boxes if box.role is BoxRole.NODE)
    commonest = [f"{count} {title}" for title, count in operators.most_common(2)]
    nodes = tuple(dict.fromkeys(node for box in boxes for node in box.nodes))
    return Box(
        BoxRole.GROUP,
        title,
        ", ".join(commonest + ["…"] * (len(operators) > len(commonest))),
        ", ".join((f"{max(len(nodes), len(boxes))} nodes", *refusals)),
        nodes,
        (),
        placement,
        subgraphs.pop() if is_one_subgraph else None,
        sum(box.macs for box in boxes),
        max((box.weight_bits for box in boxes if box.weight_bits), default=None),
        max((box.output_bits for box in boxes if box.output_bits), default=None),
        any(box.is_uncertain for box in boxes),
        any(box.has_warning for box in boxes),
        group=group,
        inside=tuple(boxes),
    )
