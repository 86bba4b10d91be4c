"""Lay a graph out in pieces, cut at boxes that every path crosses, and join them again."""

import time
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.progress import Tick, silent, ticking
from npu_workbench.diagram.diagram import Content, Diagram, Geometry, Outlines, View
from npu_workbench.diagram.folding import folded
from npu_workbench.diagram.grid import on_grid
from npu_workbench.diagram.links import edges_passing, with_links
from npu_workbench.diagram.outlines import outline_subgraphs
from npu_workbench.diagram.pieces import Piece, Placed, by_graphviz, in_reading_order, in_rows
from npu_workbench.diagram.sizes import Size, box_size, label_sizes

TIME_LIMIT = 3.0
"""Seconds after which the remaining pieces go in plain rows."""
_GREATEST_EFFORT = 1500
"""dot cannot be interrupted, so it is given no piece that could take it much over a second."""
_SMALLEST_PIECE = 24
_GREATEST_DRIFT = 200


def lay_out(
    content: Content, view: View, tick: Tick = silent, time_limit: float = TIME_LIMIT
) -> Diagram:
    if view.overview and not view.body:
        content = folded(content, view.overview)
        geometry = on_grid(content, view.overview.across)
        return _diagram(content, view, geometry, Outlines(np.zeros((0, 4)), ()))
    deadline = time.monotonic() + time_limit
    content = with_links(*in_reading_order(content))
    boxes, labels = [box_size(box) for box in content.boxes], list(label_sizes(content))
    placed, is_simplified = [], False
    for piece in ticking(list(_pieces(content, boxes, labels)), tick):
        is_too_much = time.monotonic() >= deadline or piece.effort > _GREATEST_EFFORT
        placed.append(in_rows(piece) if is_too_much else by_graphviz(piece))
        is_simplified |= is_too_much
    whole = _joined(placed)
    geometry = Geometry(
        _rectangles(whole.centres, boxes),
        _rectangles(whole.label_centres, labels),
        whole.points,
        np.cumsum([0, *whole.lengths]),
        is_simplified,
    )
    return _diagram(content, view, geometry, outline_subgraphs(content, geometry))


def _diagram(content: Content, view: View, geometry: Geometry, outlines: Outlines) -> Diagram:
    placements = (box.placement for box in content.boxes)
    refusals = [index for index, each in enumerate(placements) if each and each.is_refusal]
    return Diagram(content.boxes, content.edges, view, geometry, outlines, refusals)


def _pieces(content: Content, boxes: Sequence[Size], labels: Sequence[Size]) -> Iterator[Piece]:
    last = len(boxes) - 1
    cuts = [0, *_cuts(content), last]
    targets = [edge.target for edge in content.edges]
    edge_cuts = np.searchsorted(targets, cuts, side="right")
    for (top, bottom), (start, end) in zip(pairwise(cuts), pairwise(edge_cuts), strict=True):
        yield Piece(
            tuple(boxes[top : bottom + 1]),
            tuple((edge.source - top, edge.target - top) for edge in content.edges[start:end]),
            tuple(labels[start:end]),
            shares_first=top > 0,
            shares_last=bottom < last,
        )


def _cuts(content: Content) -> Iterator[int]:
    """Boxes that no edge passes, a piece's length apart."""
    count, latest = len(content.boxes), 0
    for box in np.flatnonzero(edges_passing(count, content.ends) == 0).tolist():
        if latest + _SMALLEST_PIECE <= box < count - _SMALLEST_PIECE:
            latest = box
            yield box


def _joined(pieces: Sequence[Placed]) -> Placed:
    """Each piece hangs from the last box of the one before."""
    centres, labels, points = [np.zeros((1, 2))], [], []
    for piece in pieces:
        joint, origin = centres[-1][-1], piece.centres[0]
        drift = piece.centres[-1, 0] - origin[0]
        # Many pieces that lean the same way would make a diagonal.
        leans_away = abs(joint[0]) > _GREATEST_DRIFT and joint[0] * drift > 0
        mirror = (-1 if leans_away else 1, 1)
        centres.append((piece.centres[1:] - origin) * mirror + joint)
        labels.append((piece.label_centres - origin) * mirror + joint)
        points.append((piece.points - origin) * mirror + joint)
    lengths = [length for piece in pieces for length in piece.lengths]
    return Placed(np.concatenate(centres), np.concatenate(labels), np.concatenate(points), lengths)


def _rectangles(centres: Array, sizes: Sequence[Size]) -> Array:
    halves = np.array(sizes).reshape(-1, 2) / 2
    return np.hstack([centres - halves, centres + halves])
