"""Fold a tall diagram into columns, so that it fits a slide or a page."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil, sqrt

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.diagram.diagram import Geometry

GUTTER = 16
_SIDE = 24
_CLEARANCE = 12
"""A fold runs this far below a row of boxes: under their outline, and above any label."""
_SHORTEST_COLUMN = 500
_WIDEST_SEARCH = 0.12
"""How far from an even split a fold may move to cut fewer edges, as a share of a column."""


@dataclass(frozen=True)
class Column:
    left: float
    top: float
    right: float
    bottom: float
    leaving: tuple[tuple[int, float], ...] = ()
    """The edges that go on in the next column, each with where it meets the bottom."""


def fold(geometry: Geometry, areas: Array, whole: Column, aspect: float) -> list[Column]:
    """The columns whose width over height comes nearest `aspect`. `areas` is all that is drawn."""
    height = whole.bottom - whole.top
    places = _fold_places(geometry, whole)
    most = max(min(int(height / _SHORTEST_COLUMN), len(places)), 1)
    cut_edges = _edges_over(geometry, places)
    # That many would do if every column were as wide as the whole. Most are narrower.
    fewest = max(int(sqrt(aspect * height / (whole.right - whole.left + GUTTER))), 1)
    counts = {min(round(count), most) for count in np.geomspace(fewest, 5 * fewest, 24).tolist()}
    choices = [
        _columns(areas, whole, _folds(places, cut_edges, whole, count)) for count in sorted(counts)
    ]

    def page_width(columns: list[Column]) -> float:
        tallest = max(column.bottom - column.top for column in columns)
        return max(sum(c.right - c.left + GUTTER for c in columns), aspect * tallest)

    return _joined(geometry, min(choices, key=page_width))


def fold_to_height(geometry: Geometry, areas: Array, whole: Column, height: float) -> list[Column]:
    """Columns of about this height, or less."""
    places = _fold_places(geometry, whole)
    count = min(ceil((whole.bottom - whole.top) / height), len(places) + 1)
    folds = _folds(places, _edges_over(geometry, places), whole, count)
    return _joined(geometry, _columns(areas, whole, folds))


def _joined(geometry: Geometry, columns: list[Column]) -> list[Column]:
    *folded, last = columns
    return [
        *(Column(c.left, c.top, c.right, c.bottom, _leaving(geometry, c)) for c in folded),
        last,
    ]


def _fold_places(geometry: Geometry, whole: Column) -> Array:
    """Heights at which a fold meets no box and no label."""
    places = np.unique(geometry.boxes[:, 3].round(1)) + _CLEARANCE
    solid = np.vstack(
        [geometry.boxes, geometry.labels[geometry.labels[:, 3] > geometry.labels[:, 1]]]
    )
    is_free = _spanning(solid[:, 1], solid[:, 3], places) == 0
    free: Array = places[is_free & (places > whole.top) & (places < whole.bottom - 4 * _CLEARANCE)]
    return free


def _spanning(tops: Array, bottoms: Array, heights: Array) -> Array:
    return np.searchsorted(np.sort(tops), heights) - np.searchsorted(np.sort(bottoms), heights)


def _edge_heights(geometry: Geometry) -> tuple[Array, Array]:
    return geometry.points[geometry.starts[:-1], 1], geometry.points[geometry.starts[1:] - 1, 1]


def _edges_over(geometry: Geometry, heights: Array) -> Array:
    return _spanning(*_edge_heights(geometry), heights)


def _folds(places: Array, cut_edges: Array, whole: Column, count: int) -> list[float]:
    length = (whole.bottom - whole.top) / count
    folds = set()
    for index in range(1, count):
        offsets = np.abs(places - whole.top - index * length) / (length * _WIDEST_SEARCH)
        costs = np.where(offsets <= 1, cut_edges + offsets, cut_edges.max() + 1 + offsets)
        folds.add(float(places[costs.argmin()]))
    return sorted(folds)


def _columns(areas: Array, whole: Column, folds: list[float]) -> list[Column]:
    """Each is only as wide as what it shows."""
    columns = []
    for top, bottom in pairwise([whole.top, *folds, whole.bottom]):
        inside = areas[(areas[:, 3] > top) & (areas[:, 1] < bottom)]
        left = max(inside[:, 0].min(initial=whole.right) - _SIDE, whole.left)
        right = min(inside[:, 2].max(initial=whole.left) + _SIDE, whole.right)
        columns.append(Column(left, top, max(left, right), bottom))
    return columns


def _leaving(geometry: Geometry, column: Column) -> tuple[tuple[int, float], ...]:
    tops, bottoms = _edge_heights(geometry)
    edges = np.flatnonzero((tops < column.bottom) & (bottoms > column.bottom)).tolist()
    meetings = ((edge, _meeting(geometry.curve(edge), column.bottom)) for edge in edges)
    inside = (meeting for meeting in meetings if column.left <= meeting[1] <= column.right)
    return tuple(sorted(inside, key=lambda meeting: meeting[1]))


def _meeting(curve: Array, height: float) -> float:
    t = np.linspace(0, 1, 16)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    line = np.vstack([weights @ curve[start : start + 4] for start in range(0, len(curve) - 1, 3)])
    return float(np.interp(height, np.maximum.accumulate(line[:, 1]), line[:, 0]))
