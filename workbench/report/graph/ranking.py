"""Put boxes in rows, and break the edges that would span too many of them."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from npu_workbench.report.graph.diagram import Box, Content, Edge, Role

LONGEST_EDGE = 32
"""In rows. One mask that feeds every block would otherwise leave no place to cut the graph."""


def ranks_of(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """A row for each box, below those of its producers."""
    after: list[list[int]] = [[] for _ in range(count)]
    producers = [0] * count
    for source, target in edges:
        after[source].append(target)
        producers[target] += 1
    ranks, waiting = [0] * count, list(producers)
    order = [box for box in range(count) if not waiting[box]]
    for box in order:  # It grows as boxes become ready.
        for target in after[box]:
            ranks[target] = max(ranks[target], ranks[box] + 1)
            waiting[target] -= 1
            if not waiting[target]:
                order.append(target)
    for box in reversed(order):
        # Sinking a box towards its consumers shortens at least as many edges as it stretches.
        if after[box] and len(after[box]) >= producers[box]:
            ranks[box] = min(ranks[target] for target in after[box]) - 1
    return ranks


def with_links(content: Content) -> Content:
    """Each long edge as two stubs that name its tensor."""
    ranks = _ranks(content)
    boxes, edges = list(content.boxes), []
    long: dict[tuple[int, str], list[Edge]] = defaultdict(list)
    for edge in content.edges:
        if ranks[edge.target] - ranks[edge.source] > LONGEST_EDGE:
            long[edge.source, edge.tensor].append(edge)
        else:
            edges.append(edge)
    for (source, tensor), uses in long.items():
        edges.append(replace(uses[0], target=len(boxes), crossing=""))
        boxes.append(Box(Role.LINK, f"↓ {tensor}", far_ends=tuple(use.target for use in uses)))
        for use in uses:
            edges.append(replace(use, source=len(boxes)))
            boxes.append(Box(Role.LINK, f"↑ {tensor}", far_ends=(source,)))
    return Content(boxes, edges)


def in_reading_order(content: Content) -> Content:
    """From top to bottom, with constants and links just before what they feed."""
    ranks = _ranks(content)
    needed_at: dict[int, int] = {}
    for edge in sorted(content.edges, key=lambda edge: -ranks[edge.source]):
        if content.boxes[edge.source].role in (Role.CONSTANT, Role.LINK):
            rank = needed_at.get(edge.target, ranks[edge.target])
            needed_at[edge.source] = min(rank, needed_at.get(edge.source, rank))
    for edge in sorted(content.edges, key=lambda edge: ranks[edge.source]):
        if edge.target in needed_at:  # A Shape node is a constant, yet follows what it measures.
            earliest = needed_at.get(edge.source, ranks[edge.source])
            needed_at[edge.target] = max(needed_at[edge.target], earliest)
    order = sorted(range(len(ranks)), key=lambda box: (needed_at.get(box, ranks[box]), ranks[box]))
    moved = {old: new for new, old in enumerate(order)}
    boxes = [content.boxes[old] for old in order]
    for index, box in enumerate(boxes):
        if box.far_ends:
            boxes[index] = replace(box, far_ends=tuple(moved[end] for end in box.far_ends))
    edges = [replace(e, source=moved[e.source], target=moved[e.target]) for e in content.edges]
    return Content(boxes, sorted(edges, key=lambda edge: edge.target))


def _ranks(content: Content) -> list[int]:
    return ranks_of(len(content.boxes), ((edge.source, edge.target) for edge in content.edges))
