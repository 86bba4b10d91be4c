"""Draw the part of a picture that is in sight, in as much detail as can be seen."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from npu_workbench.base.arrays import Array
from npu_workbench.diagram.diagram import BoxRole
from npu_workbench_ui.graph.drawing.parts import BADGE, RADIUS, Parts, curve_path, tint
from npu_workbench_ui.graph.drawing.picture import PLAIN, Picture, rectangle, touching
from npu_workbench_ui.theme import GREEN, ORANGE, Mark, Theme

READABLE = 0.4
"""The least zoom at which text is drawn."""
_MOST_CURVES = 150
_OUT_OF_SIGHT = 100


def paint_detail(
    painter: QPainter,
    picture: Picture,
    theme: Theme,
    region: QRectF,
    selected: Sequence[int] = (),
    closes_sides: bool = False,
) -> None:
    """The painter and the region are in the diagram's coordinates.

    With `closes_sides`, a subgraph's outline that is wider than the region is drawn just within it.
    """
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    parts, diagram = Parts(painter, theme), picture.diagram
    geometry, outlines = diagram.geometry, diagram.outlines
    beyond = -10 if closes_sides else _OUT_OF_SIGHT
    near = region.adjusted(-beyond, -_OUT_OF_SIGHT, beyond, _OUT_OF_SIGHT)
    areas = {
        area: rectangle(outlines.areas[area]).intersected(near)
        for area in touching(outlines.areas, region.adjusted(0, 0, 0, BADGE / 2)).tolist()
    }
    parts.subgraphs(list(areas.values()))
    edges = touching(picture.edge_areas, region.adjusted(-4, 0, 4, 0))
    lit = set(edges[np.isin(diagram.ends[edges], selected).any(axis=1)].tolist())
    for edge in edges.tolist():
        if edge in lit:
            parts.edge(geometry.curve(edge), QColor(theme.accent), 2)
        elif diagram.edges[edge].moved:
            parts.edge(geometry.curve(edge), QColor(ORANGE), 2)
        else:
            parts.edge(geometry.curve(edge), tint(theme, theme.muted, 0.8), 1)
    for edge in edges[touching(geometry.labels[edges], region)].tolist():
        if label := rectangle(geometry.labels[edge]):
            parts.label(diagram.edges[edge], label)
    for index, area in areas.items():
        if outlines.captions[index] and area.top() >= region.top() - BADGE:
            corner = QPointF(max(area.left() - 8, region.left() + 2), area.top())
            parts.subgraph_caption(outlines.captions[index], corner)
    boxes = touching(geometry.boxes, region.adjusted(0, 0, 0, BADGE / 2))
    for box in np.intersect1d(boxes, selected).astype(int).tolist():
        ring = picture.area(box).adjusted(-4, -4, 4, 4)
        radius = 20 if picture.levels[box] == PLAIN else RADIUS + 3
        parts.plate(ring, tint(theme, theme.accent, 0.3), QPen(QColor(theme.accent), 2), radius)
    for box in boxes.tolist():
        _paint_box(parts, picture, box)


def paint_marks(
    painter: QPainter, picture: Picture, theme: Theme, region: QRectF, marked: Sequence[int]
) -> None:
    pen = QPen(QColor(theme.accent), 2, Qt.PenStyle.DotLine)
    in_sight = touching(picture.diagram.geometry.boxes, region)
    for box in np.intersect1d(in_sight, marked).astype(int).tolist():
        Parts(painter, theme).plate(picture.area(box).adjusted(-4, -4, 4, 4), None, pen, RADIUS + 3)


def _paint_box(parts: Parts, picture: Picture, index: int) -> None:
    box, area = picture.diagram.boxes[index], picture.area(index)
    match box.role:
        case BoxRole.PORT:
            return parts.port(box, area)
        case BoxRole.LINK:
            return parts.link(box, area)
        case BoxRole.CONSTANT:
            parts.constant(box, area, picture.shade(index))
        case _:
            parts.node(box, area, picture.shade(index))
    badges = picture.badges(box)
    if figure := picture.shading.figure(box):
        badges.insert(0, Mark(parts.theme.window, figure, ""))
    right = area.right() + 4
    for badge in reversed(badges):
        right = parts.badge(badge, right, area.top() - 2) - 2
    return None


def paint_blocks(
    painter: QPainter,
    picture: Picture,
    theme: Theme,
    region: QRectF,
    to_screen: QTransform,
    selected: Sequence[int] = (),
) -> None:
    """Coloured blocks, in batches. The painter is in pixels, and none is painted twice over."""
    geometry, outlines = picture.diagram.geometry, picture.diagram.outlines
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    areas = outlines.areas[touching(outlines.areas, region)]
    _fill(painter, _in_pixels(areas, to_screen), tint(theme, GREEN, 0.1))
    _paint_edges(painter, picture, touching(picture.edge_areas, region), to_screen, theme)
    boxes = touching(geometry.boxes, region)
    rings = _in_pixels(geometry.boxes[np.intersect1d(boxes, selected).astype(int)], to_screen)
    _fill(painter, rings + np.array([-3, -3, 3, 3]), QColor(theme.accent))
    levels = picture.levels[boxes]
    for level in np.unique(levels).tolist():
        colour = tint(theme, theme.muted, 0.6)
        if level != PLAIN:
            shade = picture.shading.shades[level]
            colour = tint(theme, shade.mark.colour, 0.35 + 0.65 * shade.strength)
        _fill(painter, _in_pixels(geometry.boxes[boxes[levels == level]], to_screen), colour)


def _paint_edges(
    painter: QPainter, picture: Picture, edges: Array, to_screen: QTransform, theme: Theme
) -> None:
    geometry = picture.diagram.geometry
    painter.setPen(QPen(tint(theme, theme.muted, 0.55), 0))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    heights = picture.edge_areas[edges, 3] - picture.edge_areas[edges, 1]
    edges = edges[heights * to_screen.m22() >= 2]
    # Skips are the longest edges, and as straight lines they would hide behind their blocks.
    edges = edges[np.argsort(geometry.starts[edges] - geometry.starts[edges + 1], kind="stable")]
    curved, straight = edges[:_MOST_CURVES], edges[_MOST_CURVES:]
    for edge in curved.tolist():
        painter.drawPath(to_screen.map(curve_path(geometry.curve(edge))))
    ends = (
        geometry.points[geometry.starts[straight]],
        geometry.points[geometry.starts[straight + 1] - 1],
    )
    painter.drawLines([QLineF(*line) for line in _in_pixels(np.hstack(ends), to_screen).tolist()])


def _in_pixels(areas: Array, to_screen: QTransform) -> Array:
    scale, shift = (to_screen.m11(), to_screen.m22()) * 2, (to_screen.dx(), to_screen.dy()) * 2
    pixels: Array = np.rint(areas * scale + shift).clip(-8, 2**15 - 9).astype(np.int16)
    # Four 16-bit coordinates read as one number, which is far quicker to sort than a row.
    return np.unique(np.ascontiguousarray(pixels).view(np.int64)).view(np.int16).reshape(-1, 4)


def _fill(painter: QPainter, areas: Array, colour: QColor) -> None:
    for left, top, right, bottom in areas.tolist():
        painter.fillRect(left, top, max(right - left, 3), max(bottom - top, 1), colour)
