"""The whole graph as a strip beside the canvas. Graphs are tall, so it is squeezed, not scaled."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPixmap, QTransform
from PySide6.QtWidgets import QWidget

from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.canvas import Canvas
from npu_workbench_ui.graph.drawing.painter import paint_blocks
from npu_workbench_ui.graph.drawing.picture import Picture
from npu_workbench_ui.theme import GAP, TIGHT

_GREATEST_SCALE = 0.25


class Minimap(QWidget):
    def __init__(self, canvas: Canvas, width: int) -> None:
        super().__init__()
        self._canvas = canvas
        self._pixmap = QPixmap()
        self._drawn: object = None
        self.setFixedWidth(width)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAccessibleName("Minimap")
        canvas.moved.connect(self.update)

    def paintEvent(self, _: QPaintEvent) -> None:
        picture, theme = self._canvas.picture, appearance().theme
        if picture is None:
            return
        to_strip, ratio = self._to_strip(picture), self.devicePixelRatio()
        if (state := (picture, theme, self.size(), ratio, self._canvas.selected)) != self._drawn:
            self._drawn, self._pixmap = state, QPixmap(self.size() * ratio)
            self._pixmap.setDevicePixelRatio(ratio)
            self._pixmap.fill(QColor(theme.panel))
            with QPainter(self._pixmap) as painter:
                selected = self._canvas.selected
                paint_blocks(painter, picture, theme, picture.bounds, to_strip, selected)
                painter.fillRect(0, 0, 1, self.height(), QColor(theme.line))
        frame = to_strip.mapRect(self._canvas.region).adjusted(0, -1, 0, 1)
        veil = QColor(theme.accent)
        veil.setAlpha(30)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._pixmap)
            if not self._canvas.region.contains(picture.bounds):
                painter.setPen(QColor(theme.accent))
                painter.setBrush(veil)
                painter.drawRect(frame.intersected(QRectF(self.rect()).adjusted(2, 1, -2, -2)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._steer(event.position())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._steer(event.position())

    def _steer(self, point: QPointF) -> None:
        if picture := self._canvas.picture:
            self._canvas.look_at(self._to_strip(picture).inverted()[0].map(point))

    def _to_strip(self, picture: Picture) -> QTransform:
        bounds = picture.bounds
        across = min((self.width() - 2 * TIGHT) / bounds.width(), _GREATEST_SCALE)
        down = min((self.height() - 2 * GAP) / bounds.height(), _GREATEST_SCALE)
        left = self.width() / 2 - bounds.center().x() * across
        return QTransform(across, 0, 0, down, left, GAP - bounds.top() * down)
