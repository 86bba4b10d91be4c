"""Each figure of a report as drawings that fit a page. The PDF and the HTML share them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtSvg import QSvgRenderer

from npu_workbench.diagram.columns import GUTTER, Column, fold_to_height
from npu_workbench.project.review import MOST_SNAPSHOTS
from npu_workbench.report.blocks import (
    Bars,
    Figure,
    GraphFigure,
    Image,
    Points,
    SampleFigure,
    Scatter,
)
from npu_workbench.report.svg import Box, clipped_layers, size_of
from npu_workbench_ui.graph.drawing.colourings import placement_shading
from npu_workbench_ui.graph.drawing.legend import Key
from npu_workbench_ui.graph.drawing.picture import Picture
from npu_workbench_ui.graph.drawing.sheet import JOINT, Joints, joints_of, paint_columns
from npu_workbench_ui.printing import Drawing
from npu_workbench_ui.report.charts import (
    bars_drawing,
    points_drawing,
    sample_drawing,
    scatter_drawing,
)
from npu_workbench_ui.report.pages import HEIGHT, WIDTH
from npu_workbench_ui.theme import GAP, LIGHT, MARGIN, WIDE

_TALLEST = HEIGHT - 130
"""It leaves room for a section's title and a heading."""
_GRAPH_SCALE = 0.86
"""The smallest text of a graph is then 7 points."""


def drawings_of(figure: Figure) -> list[Drawing]:
    match figure:
        case Bars():
            return [bars_drawing(figure)]
        case Scatter():
            return [scatter_drawing(figure)]
        case SampleFigure():
            return [sample_drawing(sample, figure.classes) for sample in figure.samples]
        case Points():
            return [points_drawing(figure)]
        case GraphFigure():
            return _graph_sheets(figure)
        case Image():
            return [svg_drawing(figure.svg, QSizeF(WIDTH, 0.6 * _TALLEST))]


def svg_drawing(svg: str, room: QSizeF) -> Drawing:
    """Framed, and as large as fits. It has been through `safe_svg`."""
    own = QSizeF(*size_of(svg))
    size = own.scaled(room.boundedTo(own), Qt.AspectRatioMode.KeepAspectRatio)
    frame = QRectF(QPointF((room.width() - size.width()) / 2, 0), size)

    def paint(painter: QPainter) -> None:
        for clip, renderer in _renderers(svg):
            painter.save()
            painter.translate(frame.topLeft())
            painter.scale(scale := size.width() / own.width(), scale)
            whole = QRectF(QPointF(), own)
            painter.setClipRect(whole & QRectF(*clip) if clip else whole)
            renderer.render(painter, whole)
            painter.restore()
        painter.setPen(QPen(QColor(LIGHT.line), 1))
        painter.drawRect(frame.adjusted(0.5, 0.5, -0.5, -0.5))

    return Drawing(QSizeF(room.width(), size.height()), paint, "Snapshot")


@lru_cache(MOST_SNAPSHOTS)
def _renderers(svg: str) -> list[tuple[Box | None, QSvgRenderer]]:
    return [(clip, QSvgRenderer(layer.encode())) for clip, layer in clipped_layers(svg)]


def _graph_sheets(figure: GraphFigure) -> list[Drawing]:
    """A graph that would be tiny on one page goes on over several."""
    picture = Picture(figure.diagram, placement_shading(figure.basis), figure.title, "")
    columns = _columns(picture)
    joints, starts = joints_of(columns), [0]
    for index in range(1, len(columns)):
        if _width(columns[starts[-1] : index + 1]) * _GRAPH_SCALE > WIDTH:
            starts.append(index)
    return [
        _sheet(picture, columns[start:end], joints[start : end + 1])
        for start, end in pairwise([*starts, len(columns)])
    ]


def _columns(picture: Picture) -> list[Column]:
    """The shortest that fit across a page or, if none do, those that are as tall as a page."""
    geometry, area = picture.diagram.geometry, picture.bounds.adjusted(-WIDE, -MARGIN, WIDE, MARGIN)
    whole = Column(area.left(), area.top(), area.right(), area.bottom())
    drawn = np.vstack([geometry.boxes, picture.edge_areas])
    if picture.diagram.view.is_overview:
        area = picture.bounds.adjusted(-2, -GAP, GAP, 2)
        return [Column(area.left(), area.top(), area.right(), area.bottom())]
    for share in (0.35, 0.45, 0.55, 0.65, 0.75, 0.82):
        columns = fold_to_height(geometry, drawn, whole, share * _TALLEST / _GRAPH_SCALE)
        if _width(columns) * _GRAPH_SCALE <= WIDTH:
            break
    return columns


def _width(columns: Sequence[Column]) -> float:
    return sum(column.right - column.left + GUTTER for column in columns) - GUTTER


def _sheet(picture: Picture, columns: Sequence[Column], joints: Sequence[Joints]) -> Drawing:
    key = Key(picture)
    top = key.height(WIDTH / _GRAPH_SCALE) * _GRAPH_SCALE + GAP
    margin = JOINT + 1 if any(joints) else 0
    width, height = _width(columns), max(c.bottom - c.top for c in columns) + 2 * margin
    scale = min(_GRAPH_SCALE, WIDTH / width, (_TALLEST - top) / height)

    def paint(painter: QPainter) -> None:
        painter.save()
        painter.scale(_GRAPH_SCALE, _GRAPH_SCALE)
        painter.translate(1, 0)
        key.paint(painter, LIGHT, WIDTH / _GRAPH_SCALE)
        painter.restore()
        painter.translate((WIDTH - width * scale) / 2, top)
        painter.scale(scale, scale)
        painter.translate(0, margin)
        paint_columns(painter, picture, LIGHT, columns, joints, closes_sides=True)

    return Drawing(QSizeF(WIDTH, top + height * scale), paint, picture.title)
