"""Outline the accelerator's subgraphs once their boxes have places.

Each row is shared out among its runs of boxes. An area grows downwards while it fits its share of
every row, so it never takes in a box of another subgraph, or of the CPU.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from math import inf

import numpy as np

from npu_workbench.diagram.diagram import BoxRole, Content, Geometry, Outlines, Subgraph
from npu_workbench.placement.verdicts import Placement

_MARGIN = 10


@dataclass
class _Area:
    subgraph: int
    left: float
    top: float
    right: float
    bottom: float
    least: float
    most: float
    """How far it may reach to the left and to the right."""
    is_idle: bool
    """Nothing in it runs."""
    continues: bool = False

    def bridge_to(self, below: "_Area") -> "_Area":
        """It reaches a little into both, so that its round corners are hidden."""
        left, right = max(self.left, below.left), min(self.right, below.right)
        top, bottom = self.bottom - 2 * _MARGIN, below.top + 2 * _MARGIN
        return replace(below, left=left, top=top, right=right, bottom=bottom)

    def absorb(self, other: "_Area") -> bool:
        left, right = min(self.left, other.left), max(self.right, other.right)
        least, most = max(self.least, other.least), min(self.most, other.most)
        fits = least <= left and right <= most
        if fits:
            self.left, self.right, self.least, self.most = left, right, least, most
            self.bottom = other.bottom
        return fits


def outline_subgraphs(content: Content, geometry: Geometry) -> Outlines:
    areas: list[_Area] = []
    above: list[_Area] = []
    for row in _rows(content, geometry):
        reached = []
        for run in row:
            touching = [
                area
                for area in above
                if area.subgraph == run.subgraph and area.left < run.right and run.left < area.right
            ]
            if len(touching) == 1 and touching[0].absorb(run):
                above.remove(touching[0])
                reached.append(touching[0])
            elif touching or not run.is_idle:
                run.continues = bool(touching)
                areas += [run, *(area.bridge_to(run) for area in touching)]
                reached.append(run)
        above = reached
    return Outlines(
        np.array([(a.left, a.top, a.right, a.bottom) for a in areas]).reshape(-1, 4),
        tuple("" if area.continues else Subgraph(area.subgraph).title for area in areas),
    )


def _rows(content: Content, geometry: Geometry) -> Iterator[list[_Area]]:
    members = _members(content)
    places, reaches = geometry.boxes.tolist(), _reaches(content, geometry, members)
    rows = defaultdict(list)
    for box in np.argsort(geometry.boxes[:, 0]).tolist():
        rows[round((places[box][1] + places[box][3]) / 2, 1)].append(box)
    for _, row in sorted(rows.items()):
        runs = [list(run) for _, run in groupby(row, members.__getitem__)]
        borders = [(places[a[-1]][2] + places[b[0]][0]) / 2 for a, b in pairwise(runs)]
        yield [
            _Area(
                subgraph,
                max(min(reaches[box][0] for box in run) - _MARGIN, least + 2),
                min(places[box][1] for box in run) - _MARGIN,
                min(max(reaches[box][1] for box in run) + _MARGIN, most - 2),
                max(places[box][3] for box in run) + _MARGIN,
                least,
                most,
                is_idle=all(content.boxes[box].subgraph is None for box in run),
            )
            for run, (least, most) in zip(runs, pairwise([-inf, *borders, inf]), strict=True)
            if (subgraph := members[run[0]]) is not None
        ]


def _members(content: Content) -> list[int | None]:
    """Each box's subgraph. What does not run joins its neighbours, so as to leave no holes."""
    members = [box.subgraph for box in content.boxes]
    for edge in reversed(content.edges):
        source = content.boxes[edge.source]
        is_idle = source.role is BoxRole.LINK or source.placement is Placement.FOLDED
        if is_idle and members[edge.source] is None:
            members[edge.source] = members[edge.target]
    for edge in content.edges:
        if content.boxes[edge.target].role is BoxRole.LINK:
            members[edge.target] = members[edge.source]
    return [
        None if isinstance(box.group, Subgraph) else member
        for box, member in zip(content.boxes, members, strict=True)
    ]


def _reaches(content: Content, geometry: Geometry, members: list[int | None]) -> list[list[float]]:
    """How far each box reaches to the sides, with the edges that it sends within its subgraph."""
    reaches = geometry.boxes[:, ::2].copy()
    inner = [i for i, e in enumerate(content.edges) if members[e.source] == members[e.target]]
    if inner:
        sources = [content.edges[edge].source for edge in inner]
        for side, extreme in enumerate((np.minimum, np.maximum)):
            curves = extreme.reduceat(geometry.points[:, 0], geometry.starts[:-1])
            extreme.at(
                reaches[:, side], sources, extreme(curves, geometry.labels[:, 2 * side])[inner]
            )
    found: list[list[float]] = reaches.tolist()
    return found
