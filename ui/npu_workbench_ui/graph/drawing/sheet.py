"""A picture arranged for export: title, legend, and the diagram in columns."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter, QPen

from npu_workbench.diagram.columns import GUTTER, Column, fold
from npu_workbench_ui.graph.drawing.legend import Key
from npu_workbench_ui.graph.drawing.painter import paint_detail
from npu_workbench_ui.graph.drawing.parts import STRONG, TEXT, Parts, fitted
from npu_workbench_ui.graph.drawing.picture import Picture
from npu_workbench_ui.theme import GAP, MARGIN, WIDE, Theme

_HEADING, _TITLE_HEIGHT, _SUBTITLE_HEIGHT = (18, True), 26, 18
_NARROWEST = 480
_HEADED_WIDTH = 1400
"""On a wider sheet the heading grows, so that it can be read with the whole sheet in sight."""
JOINT = 16
"""The size of the numbered circles at which edges leave one column and enter the next."""
Joints = Sequence[tuple[int, float]]
"""Along one fold: each circle's number, and where it lies."""


class Sheet:
    def __init__(self, picture: Picture, region: QRectF | None, aspect: float | None) -> None:
        self._picture, self._key = picture, Key(picture)
        self._is_whole = region is None
        area = region or picture.bounds.adjusted(-WIDE, -MARGIN, WIDE, MARGIN)
        self.columns = [Column(area.left(), area.top(), area.right(), area.bottom())]
        if aspect and not picture.diagram.view.is_overview:
            geometry = picture.diagram.geometry
            drawn = np.vstack([geometry.boxes, picture.edge_areas])
            self.columns = fold(geometry, drawn, self.columns[0], aspect)
        self._body_width = sum(c.right - c.left + GUTTER for c in self.columns) - GUTTER
        titles = fitted(picture.title, _HEADING)[1], fitted(picture.subtitle, TEXT)[1]
        width = max(self._body_width, _NARROWEST, max(titles) + 1)
        self._scale = max(width / _HEADED_WIDTH, 1)
        self._heading_width = width / self._scale
        heading = _TITLE_HEIGHT + _SUBTITLE_HEIGHT + GAP + self._key.height(self._heading_width)
        self._body_top = (WIDE + heading + MARGIN) * self._scale + JOINT
        tallest = max(column.bottom - column.top for column in self.columns)
        margin = WIDE * self._scale
        self.size = QSizeF(width + 2 * margin, self._body_top + tallest + JOINT + margin)

    def paint(self, painter: QPainter, theme: Theme) -> None:
        painter.fillRect(QRectF(QPointF(), self.size), QColor(theme.canvas))
        self._paint_heading(painter, theme)
        painter.save()
        painter.translate((self.size.width() - self._body_width) / 2, self._body_top)
        joints = joints_of(self.columns)
        paint_columns(painter, self._picture, theme, self.columns, joints, self._is_whole)
        painter.restore()

    def _paint_heading(self, painter: QPainter, theme: Theme) -> None:
        parts, width = Parts(painter, theme), self._heading_width
        painter.save()
        painter.scale(self._scale, self._scale)
        painter.translate(WIDE, WIDE)
        parts.text(self._picture.title, QRectF(0, 0, width, _TITLE_HEIGHT), _HEADING, theme.text)
        line = QRectF(0, _TITLE_HEIGHT, width, _SUBTITLE_HEIGHT)
        parts.text(self._picture.subtitle, line, TEXT, theme.muted)
        painter.translate(0, line.bottom() + GAP / 2)
        self._key.paint(painter, theme, width)
        painter.fillRect(QRectF(0, self._key.height(width) + GAP, width, 1), QColor(theme.line))
        painter.restore()


def joints_of(columns: Sequence[Column]) -> list[Joints]:
    """Those above each column, and last those below the last."""
    joints: list[Joints] = [()]
    for column in columns:
        joints.append(_numbered(column, after=sum(map(len, joints))))
    return joints


def paint_columns(
    painter: QPainter,
    picture: Picture,
    theme: Theme,
    columns: Sequence[Column],
    joints: Sequence[Joints],
    closes_sides: bool,
) -> None:
    """Side by side, from the painter's origin."""
    left = 0.0
    for column, (arriving, leaving) in zip(columns, pairwise(joints), strict=True):
        region = QRectF(QPointF(column.left, column.top), QPointF(column.right, column.bottom))
        painter.save()
        painter.translate(left - column.left, -column.top)
        painter.save()
        painter.setClipRect(region)
        paint_detail(painter, picture, theme, region, closes_sides=closes_sides)
        painter.restore()
        _paint_joints(Parts(painter, theme), arriving, column.top - JOINT)
        _paint_joints(Parts(painter, theme), leaving, column.bottom)
        painter.restore()
        left += region.width() + GUTTER


def _numbered(column: Column, after: int) -> Joints:
    """Edges that meet the fold too close together for a circle each share one."""
    joints: list[tuple[int, float]] = []
    for _, place in column.leaving:
        if not joints or place - joints[-1][1] > JOINT:
            joints.append((after + len(joints) + 1, place))
    return joints


def _paint_joints(parts: Parts, joints: Joints, top: float) -> None:
    theme = parts.theme
    for number, middle in joints:
        width = max(fitted(str(number), STRONG)[1] + 4, JOINT)
        area = QRectF(middle - width / 2, top, width, JOINT)
        parts.plate(area, QColor(theme.panel), QPen(QColor(theme.muted)), JOINT / 2)
        parts.text(str(number), area, STRONG, theme.text, is_centred=True)
