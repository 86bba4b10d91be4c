"""Put boxes in rows."""

from collections.abc import Iterable

from msgspec.structs import replace

from npu_workbench.report.graph.diagram import BoxRole, Content


def ranks_of(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """A row for each box, below those of its producers."""
    after: list[list[int]] = [[] for _ in range(count)]
    waiting = [0] * count
    for source, target in edges:
        after[source].append(target)
        waiting[target] += 1
    ranks = [0] * count
    order = [box for box in range(count) if not waiting[box]]
    # Edges that would stretch if a box sank. A producer that feeds nothing else just follows.
    holds = [0] * count
    for box in order:  # It grows as boxes become ready.
        for target in after[box]:
            holds[target] += len(after[box]) > 1 or holds[box] > 0
            ranks[target] = max(ranks[target], ranks[box] + 1)
            waiting[target] -= 1
            if not waiting[target]:
                order.append(target)
    for box in reversed(order):
        # Sinking a box towards its consumers shortens at least as many edges as it stretches.
        if after[box] and len(after[box]) >= holds[box]:
            ranks[box] = min(ranks[target] for target in after[box]) - 1
    return ranks


def in_reading_order(content: Content) -> tuple[Content, list[int]]:
    """From top to bottom, with constants just before what they feed; and each box's row."""
    ranks = ranks_of(len(content.boxes), ((edge.source, edge.target) for edge in content.edges))
    needed_at: dict[int, int] = {}
    for edge in sorted(content.edges, key=lambda edge: -ranks[edge.source]):
        if content.boxes[edge.source].role is BoxRole.CONSTANT:
            rank = needed_at.get(edge.target, ranks[edge.target])
            needed_at[edge.source] = min(rank, needed_at.get(edge.source, rank))
    order = sorted(range(len(ranks)), key=lambda box: (needed_at.get(box, ranks[box]), ranks[box]))
    moved = {old: new for new, old in enumerate(order)}
    edges = [replace(e, source=moved[e.source], target=moved[e.target]) for e in content.edges]
    return Content([content.boxes[old] for old in order], edges), [ranks[old] for old in order]
