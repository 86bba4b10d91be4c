"""What all plots share. pyqtgraph gives the axes, and their contents are painted in pixels.

Curves in pixels need no cosmetic pen, which programs for slides draw wrongly from an SVG.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyqtgraph
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen
from PySide6.QtWidgets import QGraphicsWidget, QWidget

from npu_workbench.base.arrays import Array
from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.history import Series
from npu_workbench.live.signals import Origin, Role
from npu_workbench.project.monitor import Plot
from npu_workbench_ui.plots import dress, new_plot
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT, Theme
from npu_workbench_ui.widgets import FLUSH_RIGHT

KEY_HEIGHT = 20
LEFT_CENTRE = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_SAMPLE_WIDTH, _WIDEST_NAME, _AXIS_WIDTH = 14, 220, 68
_FARTHEST_PIXEL = 1e5
_DASHES = (Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine)


@dataclass(frozen=True)
class Look:
    theme: Theme
    is_for_print: bool = False
    """Lines are smooth and grow with the page, which is too slow for the screen."""

    def pen(self, colour: str, style: Qt.PenStyle = Qt.PenStyle.SolidLine) -> QPen:
        pen = QPen(QColor(colour), 1.4 if self.is_for_print else 1, style)
        pen.setCosmetic(not self.is_for_print)
        pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        return pen

    def colour(self, index: int) -> str:
        colours = (*self.theme.series, self.theme.text, self.theme.tint(self.theme.accent, 0.5))
        return colours[index % len(colours)]


class PlotLayer(QGraphicsWidget):
    def __init__(self, paint: Callable[[QPainter, QRectF], None]) -> None:
        super().__init__()
        self._paint = paint
        self.setMinimumSize(0, 0)

    def paint(self, painter: QPainter, _: object, __: QWidget | None = None) -> None:
        painter.save()
        self._paint(painter, self.rect())
        painter.restore()


class Figure:
    """Subclasses fill `curves` in `draw`, or paint something else."""

    def __init__(self, plot: Plot, frame: Frame, look: Look, title: str = "") -> None:
        self.plot, self.look, self.title = plot, look, title
        self.curves: dict[str, tuple[Array, Array]] = {}
        self.pens = _pens(frame.past.pick(plot.channels), look)
        picked = frame.past.pick(self.pens)
        self.entries = dict(zip(_captions(picked, frame.classes), self.pens.values(), strict=True))
        self.item = new_plot("")
        self.item.showLabel("left", False)
        self.item.getAxis("left").setWidth(_AXIS_WIDTH)
        self.item.getAxis("left").setStyle(maxTextLevel=1)
        self.item.getAxis("left").setTickDensity(1.3)
        for unused in ("top", "right"):  # Hidden axes would still follow each move of the view.
            self.item.getAxis(unused).unlinkFromView()
        self.item.setMouseEnabled(False, False)
        self.item.showGrid(alpha=0.2)
        self.item.setContentsMargins(0, 0, 0, 0)
        dress(self.item, look.theme)
        self.box = self.item.getViewBox()
        self.box.disableAutoRange()
        self.key = PlotLayer(self._paint_key)
        self.key.setMinimumHeight(KEY_HEIGHT)
        if not look.is_for_print:
            self.key.setCacheMode(QGraphicsWidget.CacheMode.DeviceCoordinateCache)
        self.item.layout.removeItem(self.item.titleLabel)
        self.item.layout.addItem(self.key, 0, 1)
        self.item.layout.setRowFixedHeight(0, KEY_HEIGHT)
        self._contents = PlotLayer(self.paint)
        self._contents.setParentItem(self.box)
        self._contents.setZValue(-200)  # behind cursors
        self.box.geometryChanged.connect(lambda: self._contents.resize(self.box.size()))
        self._fitted: dict[str, tuple[float, float]] = {}

    def show(self, frame: Frame) -> None:
        self.draw(frame)
        self._contents.update()

    def draw(self, frame: Frame) -> None:
        raise NotImplementedError

    def paint(self, painter: QPainter, area: QRectF) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self.look.is_for_print)
        for name, (x, y) in self.curves.items():
            painter.setPen(self.pens[name])
            self.paint_curve(painter, *self.in_pixels(x, y))

    def paint_curve(self, painter: QPainter, x: Array, y: Array) -> None:
        path = pyqtgraph.arrayToQPath(x, y, connect="finite")
        painter.drawPath(path)
        # At 200 % a hairline is faint, and three of them are much quicker than one wider line.
        if painter.pen().isCosmetic() and (scale := painter.deviceTransform().m11()) > 1.5:
            painter.drawPath(path.translated(1 / scale, 0))
            painter.drawPath(path.translated(0, 1 / scale))

    def in_pixels(self, x: Array, y: Array) -> tuple[Array, Array]:
        (left, right), (low, high) = self.box.viewRange()
        across = (x.astype(float) - left) * (self.box.width() / (right - left))
        down = (high - y.astype(float)) * (self.box.height() / (high - low))
        down[np.isinf(down)] = np.nan
        return across.clip(-_FARTHEST_PIXEL, _FARTHEST_PIXEL), down

    def fit(self, axis: str, arrays: Sequence[Array]) -> None:
        """An axis grows at once, but shrinks only when half of it is empty, so it holds still."""
        values = np.concatenate([np.empty(0), *arrays])
        if not len(values := values[np.isfinite(values)]):
            return
        least, most = float(values.min()), float(values.max())
        if most - least <= 1e-6 * abs(most):
            least, most = least - (abs(least) / 2 or 1), most + (abs(most) / 2 or 1)
        low, high = self._fitted.get(axis, (np.inf, -np.inf))
        if least < low or most > high or most - least < (high - low) / 2:
            margin = (most - least) / 10
            self._fitted[axis] = least - margin, most + margin
            self.box.setRange(**{f"{axis}Range": self._fitted[axis]}, padding=0)

    def _paint_key(self, painter: QPainter, area: QRectF) -> None:
        theme, is_on_screen = self.look.theme, not self.look.is_for_print
        painter.setPen(QColor(theme.muted))
        if is_on_screen:
            painter.drawText(area, FLUSH_RIGHT, "•••")
            area = area.adjusted(0, 0, -2 * MARGIN, 0)
        painter.setPen(QColor(theme.text))
        if self.title:
            area.setLeft(area.left() + write(painter, area, self.title) + MARGIN)
        metrics = QFontMetricsF(painter.font())
        for place, (name, pen) in enumerate(self.entries.items()):
            left_over = len(self.entries) - place
            width = min(metrics.horizontalAdvance(name) + 1, _WIDEST_NAME)
            if place and _SAMPLE_WIDTH + width + 3 * MARGIN * (left_over > 1) > area.width():
                write(painter, area, f"+{left_over}")
                return
            middle = area.center().y()
            painter.setPen(QPen(pen.color(), 2, pen.style(), Qt.PenCapStyle.FlatCap))
            painter.drawLine(QLineF(area.left(), middle, area.left() + _SAMPLE_WIDTH, middle))
            area.setLeft(area.left() + _SAMPLE_WIDTH + TIGHT)
            painter.setPen(QColor(theme.text))
            room = QRectF(area.left(), area.top(), min(width, area.width()), area.height())
            area.setLeft(area.left() + write(painter, room, name) + GAP + TIGHT)


def write(
    painter: QPainter, area: QRectF, text: str, alignment: Qt.AlignmentFlag = LEFT_CENTRE
) -> float:
    """One line that gives way in the middle. Returns its width."""
    metrics = QFontMetricsF(painter.font())
    text = metrics.elidedText(" ".join(text.split()), Qt.TextElideMode.ElideMiddle, area.width())
    painter.drawText(area, alignment, text)
    return metrics.horizontalAdvance(text)


def _pens(picked: Sequence[Series], look: Look) -> dict[str, QPen]:
    """A dash for each origin, and a colour for each quantity, or for each of a few channels."""
    channels = [series.channel for series in picked]
    quantities = list(dict.fromkeys(channel.quantity or channel.name for channel in channels))
    origins = [origin for origin in Origin if any(c.origin is origin for c in channels)]
    is_few = len(quantities) < 3 and len(channels) < 5
    return {
        channel.name: look.pen(
            look.colour(place if is_few else quantities.index(channel.quantity or channel.name)),
            _DASHES[origins.index(channel.origin)],
        )
        for place, channel in enumerate(channels)
    }


def _captions(picked: Sequence[Series], classes: Sequence[str]) -> list[str]:
    """Scores go by their classes. One quantity from several origins is named only once."""
    channels = [series.channel for series in picked]
    elements = [c.quantity.rpartition("[")[2] for c in channels if c.role is Role.SCORE]
    if len(channels) == len(set(classes)) and elements == [f"{n}]" for n in range(len(classes))]:
        return list(classes)
    captions = [f"{c.name} in {c.unit}" if c.unit else c.name for c in channels]
    if len({c.quantity or c.name for c in channels}) == 1 and len(
        {c.origin for c in channels}
    ) == len(channels):
        captions[1:] = [str(channel.origin) for channel in channels[1:]]
    return captions
