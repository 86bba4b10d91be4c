"""A window onto a picture: pan, zoom and pick."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHelpEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QRubberBand, QToolTip, QWidget

from npu_workbench.diagram.diagram import BoxRole
from npu_workbench.diagram.grid import COLUMN, ROW
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.drawing.painter import READABLE, paint_blocks, paint_detail, paint_marks
from npu_workbench_ui.graph.drawing.picture import Picture, around, touching
from npu_workbench_ui.theme import MARGIN, WIDE
from npu_workbench_ui.widgets import tooltip

ZOOM_STEP = 1.25
_NEAREST = 4.0
_OPENING_ZOOM = 0.8
_UNFOLDING_ZOOM = 1.5
_NOTCH = 120
_ADDING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class Canvas(QWidget):
    picked = Signal(list, bool)
    """Some boxes, and whether they add to the selection."""
    activated = Signal(int)
    menu_wanted = Signal(QPoint)
    """At this place on the screen."""
    moved = Signal()
    resized = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self.selected: Sequence[int] = ()
        self.marked: Sequence[int] = ()
        """The boxes that hold what is being searched for."""
        self.zoom = 1.0
        self._centre = QPointF()
        self._is_at_start = True
        """Until the user moves, the opening view follows the size of the pane."""
        self._pressed: QPointF | None = None
        self._dragged: QPointF | None = None
        self._band = QRubberBand(QRubberBand.Shape.Rectangle, self)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Graph")
        self.setMinimumSize(200, 120)

    @property
    def region(self) -> QRectF:
        """What is in sight, in the diagram's coordinates."""
        region = QRectF(QPointF(), QSizeF(self.size()) / self.zoom)
        region.moveCenter(self._centre)
        return region

    @property
    def to_screen(self) -> QTransform:
        corner = self.region.topLeft() * -self.zoom
        return QTransform(self.zoom, 0, 0, self.zoom, corner.x(), corner.y())

    @property
    def room(self) -> tuple[int, int]:
        """How many boxes of an overview can be read at once, across and down."""
        across = (self.width() - 2 * MARGIN) / (COLUMN * _OPENING_ZOOM)
        down = self.height() / (ROW * _OPENING_ZOOM)
        return min(max(int(across), 2), 8), min(max(int(down), 3), 7)

    def to_diagram(self, point: QPointF) -> QPointF:
        return self.region.topLeft() + point / self.zoom

    def show_picture(self, picture: Picture, from_start: bool = False) -> None:
        """What was nearest the middle stays where it is, if the new picture has it too."""
        old, self.picture = self.picture, picture
        if not old or old.diagram is not picture.diagram:
            self.marked = ()
        if old and old.diagram is picture.diagram:
            self.update()
        elif old is None or from_start or self._is_at_start or not self._hold_place(old, picture):
            self.go_to_start()

    def highlight(self, boxes: Sequence[int]) -> None:
        self.selected = boxes
        self.update()

    def look_at(self, centre: QPointF, zoom: float | None = None) -> None:
        if self.picture:
            bounds = self.picture.bounds
            self.zoom = self._allowed(zoom or self.zoom)
            self._centre = QPointF(
                min(max(centre.x(), bounds.left()), bounds.right()),
                min(max(centre.y(), bounds.top()), bounds.bottom()),
            )
            self._is_at_start = False
            self.update()
            self.moved.emit()

    def go_to_start(self) -> None:
        """The whole graph if it can be read so, and otherwise its first input."""
        if self.picture:
            bounds, boxes = self.picture.bounds, self.picture.diagram.boxes
            overview = self.picture.diagram.view.is_overview and self.picture.diagram.view.overview
            is_whole = overview and len(boxes) <= overview.across * overview.down
            if is_whole or self._zoom_to_fit(bounds) >= _OPENING_ZOOM:
                self.fit()
            else:
                ports = (index for index, box in enumerate(boxes) if box.role is BoxRole.PORT)
                first = self.picture.area(next(ports, 0))
                zoom = min(max((self.width() - 2 * WIDE) / bounds.width(), _OPENING_ZOOM), 1)
                middle = (bounds if bounds.width() * zoom < self.width() else first).center().x()
                self.look_at(QPointF(middle, first.top() + (self.height() / 2 - WIDE) / zoom), zoom)
            self._is_at_start = True

    def hold_still(self) -> None:
        """Keep the place through the next picture, even if the user has not moved yet."""
        self._is_at_start = False

    def fit(self) -> None:
        if self.picture:
            self.look_at(self.picture.bounds.center(), self._zoom_to_fit(self.picture.bounds))

    def reveal(self, boxes: Sequence[int]) -> None:
        """Bring boxes into sight at a readable zoom, or the first of them if not all will go."""
        if self.picture and boxes:
            area = around(self.picture.diagram.geometry.boxes[list(boxes)])
            zoom = self.zoom if self.zoom >= READABLE else 1.0
            if self._zoom_to_fit(area) < min(zoom, 1):
                area = self.picture.area(boxes[0])
            if zoom != self.zoom or not self.region.contains(area):
                bounds = self.picture.bounds
                middle = (bounds if bounds.width() * zoom < self.width() else area).center().x()
                self.look_at(QPointF(middle, area.center().y()), zoom)
            self._is_at_start = False

    def zoom_by(self, factor: float, at: QPointF | None = None) -> None:
        """The point of the canvas stays over the same point of the diagram."""
        zoom = self._allowed(self.zoom * factor)
        box = self.box_at(QRectF(self.rect()).center() if at is None else at)
        is_folded = self.picture and box is not None and self.picture.diagram.boxes[box].group
        if is_folded and zoom > max(self.zoom, _UNFOLDING_ZOOM):
            self.activated.emit(box)
            zoom = 1.0
        fixed = self._centre if at is None else self.to_diagram(at)
        self.look_at(fixed + (self._centre - fixed) * (self.zoom / zoom), zoom)

    def box_at(self, point: QPointF) -> int | None:
        return self.picture.box_at(self.to_diagram(point)) if self.picture else None

    def hint_at(self, point: QPointF) -> str:
        """Everything that a box or label says, with nothing elided."""
        if self.picture is None:
            return ""
        if (index := self.box_at(point)) is not None:
            return self.picture.box_hint(index)
        index = self.picture.label_at(self.to_diagram(point))
        return "" if index is None else self.picture.edge_hint(index)

    def paintEvent(self, _: QPaintEvent) -> None:
        theme = appearance().theme
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.canvas))
            if self.picture and self.zoom >= READABLE:
                painter.setTransform(self.to_screen)
                paint_detail(painter, self.picture, theme, self.region, self.selected)
                paint_marks(painter, self.picture, theme, self.region, self.marked)
            elif self.picture:
                ringed = [*self.selected, *self.marked]
                paint_blocks(painter, self.picture, theme, self.region, self.to_screen, ringed)

    def resizeEvent(self, _: QResizeEvent) -> None:
        if self._is_at_start:
            self.go_to_start()
        self.moved.emit()
        self.resized.emit()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            QToolTip.showText(event.globalPos(), tooltip(self.hint_at(QPointF(event.pos()))), self)
            return True
        if isinstance(event, QNativeGestureEvent):
            if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
                self.zoom_by(1 + event.value(), event.position())
            return True
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel zooms. With Shift it scrolls, as two fingers on a touchpad do."""
        is_touchpad = event.phase() != Qt.ScrollPhase.NoScrollPhase
        if is_touchpad and not event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.look_at(self._centre - QPointF(event.pixelDelta()) / self.zoom)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.look_at(self._centre - QPointF(event.angleDelta()) / self.zoom)
        else:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / _NOTCH), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.RightButton:
            self._pressed, self._dragged = event.position(), None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is None:
            return
        point = event.position()
        if self._dragged is None:
            if (point - self._pressed).manhattanLength() < QApplication.startDragDistance():
                return
            self._dragged = self._pressed
            if event.modifiers() & _ADDING:
                self._band.show()
            else:
                self.setCursor(Qt.CursorShape.ClosedHandCursor)
        if self._band.isHidden():
            self.look_at(self._centre - (point - self._dragged) / self.zoom)
        else:
            self._band.setGeometry(QRectF(self._pressed, point).normalized().toRect())
        self._dragged = point

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, self._pressed = self._pressed, None
        self.unsetCursor()
        if pressed is None or self.picture is None:
            return
        if not self._band.isHidden():
            self._band.hide()
            area = QRectF(self.to_diagram(pressed), self.to_diagram(event.position())).normalized()
            self.picked.emit(touching(self.picture.diagram.geometry.boxes, area).tolist(), True)
        elif self._dragged is None and event.button() == Qt.MouseButton.LeftButton:
            box = self.box_at(pressed)
            self.picked.emit([] if box is None else [box], bool(event.modifiers() & _ADDING))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.zoom < READABLE:
            self.look_at(self.to_diagram(event.position()), 1.0)
        elif (box := self.box_at(event.position())) is not None:
            self.activated.emit(box)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        box = self.box_at(QPointF(event.pos()))
        is_by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        if is_by_mouse and box is not None and box not in self.selected:
            self.picked.emit([box], False)
        self.menu_wanted.emit(event.globalPos())

    def _zoom_to_fit(self, area: QRectF) -> float:
        across, down = self.width() - 2 * MARGIN, self.height() - 2 * MARGIN
        return min(across / area.width(), down / area.height(), 1)

    def _allowed(self, zoom: float) -> float:
        furthest = min(self._zoom_to_fit(self.picture.bounds), READABLE) if self.picture else 1
        return min(max(zoom, furthest), _NEAREST)

    def _hold_place(self, old: Picture, new: Picture) -> bool:
        in_sight = touching(old.diagram.geometry.boxes, self.region).tolist()
        selected = set(self.selected)

        def remoteness(box: int) -> tuple[bool, float]:
            return box not in selected, (old.area(box).center() - self._centre).manhattanLength()

        homes = {node: index for index, box in enumerate(new.diagram.boxes) for node in box.nodes}
        kept = (
            box for box in in_sight if not homes.keys().isdisjoint(old.diagram.boxes[box].nodes)
        )
        anchor = min(kept, key=remoteness, default=None)
        if anchor is not None:
            home = next(homes[node] for node in old.diagram.boxes[anchor].nodes if node in homes)
            self.look_at(self._centre + new.area(home).center() - old.area(anchor).center())
        return anchor is not None
