"""The plots together: images on top, time-linked plots stacked, and the others beside them."""

from collections.abc import Callable, Sequence
from functools import partial

import pyqtgraph
from PySide6.QtCore import QEvent, QPoint, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QMouseEvent, QPainter, QResizeEvent, QWheelEvent

from npu_workbench.live.scope.frames import Frame
from npu_workbench.project.monitor import Plot, PlotKind
from npu_workbench_ui.monitor.plots.figure import KEY_HEIGHT, Figure, Look
from npu_workbench_ui.monitor.plots.insets import PicturePlot, Scores, SpectrumPlot, Transfer
from npu_workbench_ui.monitor.plots.timed import ClassPlot, Spectrogram, TimedFigure, Traces
from npu_workbench_ui.plots import drop_index
from npu_workbench_ui.printing import Drawing
from npu_workbench_ui.theme import GAP, LIGHT, MARGIN, TIGHT, WIDE

SLIDE = QSize(1280, 720)
_FIGURES: dict[PlotKind, Callable[[Plot, Frame, Look], Figure]] = {
    PlotKind.TRACES: Traces,
    PlotKind.CLASSES: ClassPlot,
    PlotKind.SPECTROGRAM: Spectrogram,
    PlotKind.SPECTRUM: SpectrumPlot,
    PlotKind.SCORES: Scores,
    PlotKind.TRANSFER: Transfer,
    PlotKind.IMAGE: PicturePlot,
}
_TIME_AXIS_HEIGHT, _BAND_HEIGHT = 36, 17
_INSET_SHARE, _PICTURE_SHARE = 0.3, 0.55
_WHEEL_NOTCH = 120


class Scope(pyqtgraph.GraphicsView):  # type: ignore[misc]
    scrolled = Signal(float)
    zoomed = Signal(bool, float)
    """Whether closer, and about which time."""
    cursor_moved = Signal(int, float)
    level_moved = Signal(float)
    menu_wanted = Signal(int, QPoint)
    """For the plot of this index."""

    def __init__(self) -> None:
        self.figures: list[Figure] = []
        self._frame, self._wheel = Frame(), 0
        super().__init__()
        drop_index(self)
        self.setAccessibleName("Plots")
        self.setMinimumSize(240, 160)

    def build(self, plots: Sequence[Plot], frame: Frame, look: Look) -> None:
        for figure in self.figures:
            self.scene().removeItem(figure.item)
            figure.item.deleteLater()
        self.setBackground(look.theme.canvas)
        self.figures = [_FIGURES[plot.kind](plot, frame, look) for plot in plots]
        for figure in self.figures:
            self.scene().addItem(figure.item)
        for figure in self._timed:
            figure.has_notes = figure is self._timed[0]
            figure.box.sigRangeChangedManually.connect(partial(self._scroll_with, figure.box))
            figure.level.sigPositionChangeFinished.connect(
                lambda line: self.level_moved.emit(line.value())
            )
            for index, cursor in enumerate(figure.cursors):
                cursor.sigDragged.connect(partial(self._drag_cursor, index))
            if figure is self._timed[-1]:
                figure.item.setLabel("bottom", "Time (s)")
                figure.item.getAxis("bottom").setHeight(_TIME_AXIS_HEIGHT)
            else:
                figure.item.hideAxis("bottom")
                figure.item.getAxis("bottom").unlinkFromView()
                figure.item.layout.setContentsMargins(1, 1, 1, TIGHT)
        self._frame = frame
        self._place()

    def draw(self, frame: Frame) -> None:
        self._frame = frame
        for figure in self.figures:
            figure.show(frame)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        self._place()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel += event.angleDelta().y()  # A touchpad sends a notch in many parts.
        if self._timed and abs(self._wheel) >= _WHEEL_NOTCH:
            is_closer, self._wheel = self._wheel > 0, 0
            pivot = self._timed[0].box.mapSceneToView(event.position()).x()
            self.zoomed.emit(is_closer, min(max(pivot, self._frame.start), self._frame.end))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        for index, figure in enumerate(self.figures):
            if figure.item.geometry().contains(event.pos()):
                self.menu_wanted.emit(index, event.globalPos())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() is not Qt.MouseButton.LeftButton:
            return
        for index, figure in enumerate(self.figures):
            if figure.key.sceneBoundingRect().contains(event.position()):
                self.menu_wanted.emit(index, event.globalPosition().toPoint())
                return
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        boxes = (figure.box.sceneBoundingRect() for figure in self._timed)
        box = next((box for box in boxes if box.contains(event.position())), None)
        self._point_at(None if box is None else (event.position().x() - box.left()) / box.width())

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._point_at(None)

    def _point_at(self, share: float | None) -> None:
        for figure in (figure for figure in self._timed if figure.pointer != share):
            figure.pointer = share
            figure.box.update()

    @property
    def _timed(self) -> list[TimedFigure]:
        return [figure for figure in self.figures if isinstance(figure, TimedFigure)]

    def _scroll_with(self, box: pyqtgraph.ViewBox, _: object) -> None:
        self.scrolled.emit(box.viewRange()[0][0])

    def _drag_cursor(self, index: int, line: pyqtgraph.InfiniteLine) -> None:
        self.cursor_moved.emit(index, line.value())

    def _place(self) -> None:
        area = QRectF(self.rect()).adjusted(GAP, TIGHT, -MARGIN, -TIGHT)
        timed = self._timed
        pictures = [figure for figure in self.figures if isinstance(figure, PicturePlot)]
        insets = [figure for figure in self.figures if figure not in (*timed, *pictures)]
        if insets:
            width = area.width() * (_INSET_SHARE if timed or pictures else 1)
            _stack(insets, QRectF(area.right() - width, area.top(), width, area.height()))
            area.setRight(area.right() - width - WIDE)
        if pictures:
            height = area.height() * (_PICTURE_SHARE if timed else 1)
            width = (area.width() + MARGIN) / len(pictures)
            for place, picture in enumerate(pictures):
                left = area.left() + place * width
                picture.item.setGeometry(QRectF(left, area.top(), width - MARGIN, height))
            area.setTop(area.top() + height + TIGHT)
        _stack(timed, area, _TIME_AXIS_HEIGHT)
        for figure in self.figures:
            figure.item.layout.activate()
        self.draw(self._frame)


def drawing_of(plots: Sequence[Plot], frame: Frame, size: QSize = SLIDE) -> Drawing:
    """In the light theme, whatever the window's is."""

    def paint(painter: QPainter) -> None:
        scope = Scope()
        scope.resize(size)
        scope.build(plots, frame, Look(LIGHT, is_for_print=True))
        area = QRectF(scope.rect())
        painter.fillRect(area, LIGHT.canvas)
        scope.scene().render(painter, area, area)
        scope.deleteLater()

    return Drawing(QSizeF(size), paint, "Monitor")


def _stack(figures: Sequence[Figure], area: QRectF, footer: float = 0) -> None:
    """Bands of classes get what they need, and the others share the rest."""
    fair = (area.height() - footer) / max(len(figures), 1)
    fixed: dict[Figure, float] = {
        figure: min(KEY_HEIGHT + TIGHT + _BAND_HEIGHT * len(figure.pens), fair)
        for figure in figures
        if isinstance(figure, ClassPlot)
    }
    shared = (area.height() - footer - sum(fixed.values())) / max(len(figures) - len(fixed), 1)
    top = area.top()
    for figure in figures:
        height = fixed.get(figure, shared) + footer * (figure is figures[-1])
        figure.item.setGeometry(QRectF(area.left(), top, area.width(), height))
        top += height
