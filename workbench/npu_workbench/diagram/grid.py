"""Lay an overview out as text is: from left to right, and line after line."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.diagram.diagram import BoxRole, Content, Geometry
from npu_workbench.diagram.sizes import CROSSING, HEADER, LINE

_WIDTH, _HEIGHT, _PORT_HEIGHT = 164, HEADER + 2 * LINE + 6, HEADER + LINE + 2
COLUMN, ROW = _WIDTH + 28, _HEIGHT + 44
"""The room that a box takes, with its gutters."""
_CHIP, _CORNER, _LANE = 76, 5, 4
_LANES = 3
"""For edges that run side by side in a gutter. Any more share them."""
Point = tuple[float, float]


def on_grid(content: Content, across: int) -> Geometry:
    rows, columns = np.divmod(np.arange(len(content.boxes)), across)
    heights = np.array([_PORT_HEIGHT if b.role is BoxRole.PORT else _HEIGHT for b in content.boxes])
    tops = rows * ROW + (_HEIGHT - heights) / 2
    boxes = np.column_stack([columns * COLUMN, tops, columns * COLUMN + _WIDTH, tops + heights])
    lanes: dict[Hashable, int] = {}
    users: Counter[Hashable] = Counter()

    def lane(gutter: Hashable, source: int) -> int:
        """Edges from one box stay together."""
        if (gutter, source) not in lanes:
            lanes[gutter, source] = users[gutter] % _LANES
            users[gutter] += 1
        return _LANE * lanes[gutter, source]

    curves, labels, marked = [], [], set()
    for edge in content.edges:
        left, top, right, bottom = boxes[edge.source].tolist()
        row, end = int(rows[edge.source]), boxes[edge.target].tolist()
        arrival = (end[0], (end[1] + end[3]) / 2)
        if edge.target == edge.source + 1 and rows[edge.target] == row:
            corners = [(right, (top + bottom) / 2), arrival]
            chip = (right + arrival[0]) / 2
        else:
            chip = (left + right) / 2
            y = row * ROW + _HEIGHT + CROSSING + 6 + lane(("row", row), edge.source)
            x = arrival[0] - 12 - lane(("column", int(columns[edge.target])), edge.source)
            corners = [(chip, bottom), (chip, y), (x, y), (x, arrival[1]), arrival]
        curves.append(_rounded(corners))
        below = row * ROW + _HEIGHT + 3
        is_marked = bool(edge.moved) and edge.source not in marked
        marked |= {edge.source} if edge.moved else set()
        area = (chip - _CHIP / 2, below, chip + _CHIP / 2, below + CROSSING)
        labels.append(area if is_marked else (*arrival, *arrival))
    return Geometry(
        boxes,
        np.array(labels, float).reshape(-1, 4),
        np.concatenate([np.zeros((0, 2)), *curves]),
        np.cumsum([0, *map(len, curves)]),
        is_simplified=False,
    )


def _rounded(corners: Sequence[Point]) -> Array:
    """Straight lines with round corners, as a chain of cubic curves."""
    points = np.array(corners, float)
    chain = [points[0]]

    def line_to(end: Array) -> None:
        chain.extend(np.linspace(chain[-1], end, 4)[1:])

    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        line_to(corner + _CORNER * np.sign(before - corner))
        chain += [corner, corner, corner + _CORNER * np.sign(after - corner)]
    line_to(points[-1])
    return np.array(chain)
