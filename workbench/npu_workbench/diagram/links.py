"""Draw some edges as two stubs, so that the graph can be cut into pieces.

One mask that feeds every block, or one skip across a U-Net, would otherwise leave no box that
every path crosses. Such an edge cannot be followed by eye anyway.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Array
from npu_workbench.diagram.diagram import Box, BoxRole, Content, Edge

_LONGEST_EDGE = 32
"""In rows."""
_LONGEST_STRETCH = 200
"""In boxes. Where there is no place to cut for so long, one is made."""
_DEAREST_CUT = 16


def with_links(content: Content, ranks: Sequence[int]) -> Content:
    """The content must be in reading order, and stays so. Its edges are sorted by target."""
    ends = content.ends
    is_broken = np.diff(np.array(ranks)[ends])[:, 0] > _LONGEST_EDGE
    passing = edges_passing(len(ranks), ends[~is_broken])
    for cut in _forced_cuts(_cut_costs(content.boxes, ranks, passing)):
        is_broken |= (ends[:, 0] < cut) & (cut < ends[:, 1])
    pairs = list(zip(content.edges, is_broken.tolist(), strict=True))
    whole, broken = [edge for edge, b in pairs if not b], [edge for edge, b in pairs if b]
    return _linked(content.boxes, whole, broken)


def edges_passing(count: int, ends: Array) -> Array:
    """For each box, how many edges lead from before it to after it."""
    begun = np.bincount(ends[:, 0] + 1, minlength=count)
    return np.cumsum(begun - np.bincount(ends[:, 1], minlength=count))


def _cut_costs(boxes: Sequence[Box], ranks: Sequence[int], passing: Array) -> Array:
    """The links that a cut at each box would take, and more if it may be off the main flow."""
    runs = np.array([box.role in (BoxRole.NODE, BoxRole.GROUP) for box in boxes])
    has_rivals = np.bincount(ranks, runs)[list(ranks)] > 1
    return np.where(runs, passing + 4 * (has_rivals & (passing > 0)), np.inf)


def _forced_cuts(costs: Array) -> list[int]:
    cuts, latest = [], 0
    while latest + _LONGEST_STRETCH < len(costs):
        ahead = costs[latest + 1 : latest + 1 + _LONGEST_STRETCH]
        # The last free place or, for want of one, the cheapest in the far half.
        start = 0 if ahead.min() == 0 else _LONGEST_STRETCH // 2
        latest += _LONGEST_STRETCH - int(ahead[start:][::-1].argmin())
        if 0 < costs[latest] <= _DEAREST_CUT:
            cuts.append(latest)
    return cuts


def _linked(boxes: Sequence[Box], whole: Sequence[Edge], broken: Sequence[Edge]) -> Content:
    """A link stands right after the box that sends to it, or right before the one that reads it."""
    arriving: dict[int, list[Edge]] = defaultdict(list)
    leaving: dict[int, dict[str, list[Edge]]] = defaultdict(lambda: defaultdict(list))
    for edge in broken:
        arriving[edge.target].append(edge)
        leaving[edge.source][edge.tensor].append(edge)
    moved, count = [], 0
    for old in range(len(boxes)):
        moved.append(count := count + len(arriving[old]))
        count += 1 + len(leaving[old])
    linked: list[Box] = []
    edges = [replace(edge, source=moved[edge.source], target=moved[edge.target]) for edge in whole]
    for old, box in enumerate(boxes):
        for edge in arriving[old]:
            edges.append(replace(edge, source=len(linked), target=moved[old]))
            linked.append(Box(BoxRole.LINK, f"↑ {edge.tensor}", far_ends=(moved[edge.source],)))
        linked.append(box)
        for tensor, uses in leaving[old].items():
            edges.append(replace(uses[0], source=moved[old], target=len(linked), moved=()))
            readers = tuple(moved[use.target] for use in uses)
            linked.append(Box(BoxRole.LINK, f"↓ {tensor}", far_ends=readers))
    return Content(linked, sorted(edges, key=lambda edge: edge.target))
