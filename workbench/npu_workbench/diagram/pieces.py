"""Two ways to lay out a piece of a graph: Graphviz's dot, and plain rows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pygraphviz
from msgspec.structs import replace

from npu_workbench.base.arrays import Array
from npu_workbench.diagram.diagram import BoxRole, Content
from npu_workbench.diagram.sizes import Size

_POINTS_AN_INCH = 72
_BOX_GAP, _ROW_GAP = 28, 26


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


@dataclass(frozen=True)
class Piece:
    """Producers come first. A box shared with the piece above or below gets a row to itself."""

    boxes: tuple[Size, ...]
    edges: tuple[tuple[int, int], ...]
    labels: tuple[Size, ...]
    shares_first: bool
    shares_last: bool

    @cached_property
    def ranks(self) -> list[int]:
        ranks = ranks_of(len(self.boxes), self.edges)
        if self.shares_first:
            ranks[0] = min(ranks[1:]) - 1
        if self.shares_last:
            ranks[-1] = max(ranks[:-1]) + 1
        return ranks

    @property
    def effort(self) -> int:
        """dot's time grows with the boxes, and with every row that an edge passes."""
        return len(self.boxes) + sum(self.ranks[b] - self.ranks[a] for a, b in self.edges)


@dataclass(frozen=True, eq=False)
class Placed:
    centres: Array
    label_centres: Array
    points: Array
    lengths: list[int]
    """How many of the points each edge has."""


@lru_cache(maxsize=1024)
def by_graphviz(piece: Piece) -> Placed:
    graph = pygraphviz.AGraph(string=_dot_text(piece))
    lines = graph.draw(format="plain", prog="dot").decode().splitlines()
    graph.close()
    centres, labels = np.zeros((len(piece.boxes), 2)), np.zeros((len(piece.edges), 2))
    curves: dict[int, Array] = {}
    for kind, *words in map(str.split, lines):
        if kind == "node":
            centres[int(words[0])] = words[1:3]
        elif kind == "edge":
            edge, end = int(words[-1].removeprefix("#"), 16), 3 + 2 * int(words[2])
            curves[edge] = np.array(words[3:end], float).reshape(-1, 2)
            labels[edge] = words[end + 1 : end + 3] if piece.labels[edge][0] else curves[edge][0]
    scale = np.array([_POINTS_AN_INCH, -_POINTS_AN_INCH])
    centres *= scale
    routes = [
        # dot leaves out an edge that it fails to route.
        curves[edge] * scale if edge in curves else _s_curve(piece, centres, *ends)
        for edge, ends in enumerate(piece.edges)
    ]
    return _placed(centres, labels * scale, routes)


def _dot_text(piece: Piece) -> str:
    lines = [
        f"nodesep={_BOX_GAP / _POINTS_AN_INCH} ranksep={_ROW_GAP / _POINTS_AN_INCH}",
        "nslimit=8 nslimit1=8 mclimit=0.5",
        'node [shape=box fixedsize=true label=""] edge [arrowhead=none]',
    ]
    for index, (width, height) in enumerate(piece.boxes):
        lines.append(f"{index} [width={width / _POINTS_AN_INCH} height={height / _POINTS_AN_INCH}]")
    if piece.shares_first:
        lines.append("{rank=source 0}")
    if piece.shares_last:
        lines.append(f"{{rank=sink {len(piece.boxes) - 1}}}")
    lines += [f"{{rank=same {' '.join(map(str, row))}}}" for row in _rows(piece) if len(row) > 1]
    spine = _longest_path(piece)
    for index, (ends, (width, height)) in enumerate(zip(piece.edges, piece.labels, strict=True)):
        # The colour is the one attribute that comes back, so it carries the edge's number.
        attributes = f'color="#{index:06x}" weight={8 if ends in spine else 1}'
        # Left to itself, dot would put some boxes halfway between rows, among the labels.
        attributes += f" minlen={piece.ranks[ends[1]] - piece.ranks[ends[0]]}"
        if width:
            room = f'border="0" fixedsize="true" width="{width}" height="{height}"'
            attributes += f" label=<<table {room}><tr><td></td></tr></table>>"
        lines.append(f"{ends[0]} -> {ends[1]} [{attributes}]")
    return "digraph {\n" + "\n".join(lines) + "\n}"


def _longest_path(piece: Piece) -> set[tuple[int, int]]:
    """Drawn straight, so that skips and side branches bend around it."""
    lengths = [len(piece.boxes) * piece.shares_first] + [0] * (len(piece.boxes) - 1)
    previous: dict[int, int] = {}
    for source, target in sorted(piece.edges):
        if lengths[source] + 1 > lengths[target]:
            lengths[target], previous[target] = lengths[source] + 1, source
    path = set()
    box = len(lengths) - 1 if piece.shares_last else lengths.index(max(lengths))
    while box in previous:
        path.add((previous[box], box))
        box = previous[box]
    return path


def in_rows(piece: Piece) -> Placed:
    """Each box under its producers, in linear time. Edges may pass behind boxes."""
    producers, labelled = defaultdict(list), defaultdict(list)
    for edge, (source, target) in enumerate(piece.edges):
        producers[target].append(source)
        labelled[source].append(edge)
    centres, labels = np.zeros((len(piece.boxes), 2)), np.zeros((len(piece.edges), 2))
    top = 0.0
    for row in _rows(piece):
        row.sort(key=lambda box: sum(centres[producers[box], 0]) / max(len(producers[box]), 1))
        height = max(piece.boxes[box][1] for box in row)
        left, depth = 0.0, 0.0
        for box in row:
            width, below = piece.boxes[box][0], 0.0
            centres[box] = left + width / 2, top + height / 2
            for edge in labelled[box]:
                across, down = piece.labels[edge]
                labels[edge] = centres[box] + (across / 2, (height + _ROW_GAP + down) / 2 + below)
                width, below = max(width, piece.boxes[box][0] // 2 + across), below + down
            left, depth = left + width + _BOX_GAP, max(depth, below)
        middle = (centres[row[0], 0] + centres[row[-1], 0]) / 2
        centres[row, 0] -= middle
        labels[[edge for box in row for edge in labelled[box]], 0] -= middle
        top += height + depth + _ROW_GAP
    return _placed(centres, labels, [_s_curve(piece, centres, *ends) for ends in piece.edges])


def _rows(piece: Piece) -> list[list[int]]:
    rows = defaultdict(list)
    for box, rank in enumerate(piece.ranks):
        rows[rank].append(box)
    return [rows[rank] for rank in sorted(rows)]


def _s_curve(piece: Piece, centres: Array, source: int, target: int) -> Array:
    (x0, y0), (x1, y1) = centres[source].tolist(), centres[target].tolist()
    y0, y1 = y0 + piece.boxes[source][1] / 2, y1 - piece.boxes[target][1] / 2
    return np.array([(x0, y0), (x0, (y0 + y1) / 2), (x1, (y0 + y1) / 2), (x1, y1)])


def _placed(centres: Array, labels: Array, curves: list[Array]) -> Placed:
    points = np.concatenate([np.zeros((0, 2)), *curves])
    return Placed(centres, labels, points, [len(curve) for curve in curves])
