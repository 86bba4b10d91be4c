"""The plots that share the time axis: traces, winning classes and the spectrogram."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pyqtgraph
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from npu_workbench.base.arrays import Array
from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.history import Series
from npu_workbench.live.scope.measurements import RollingEnvelope, envelope, spectrogram
from npu_workbench.live.scope.tables import held_at
from npu_workbench.live.signals import Role
from npu_workbench.project.monitor import Plot
from npu_workbench_ui.monitor.plots.figure import Figure, Look, write
from npu_workbench_ui.theme import TIGHT, VERMILION

_PIXELS_A_STEP = 8
"""With more room than this for a sample, it is drawn as held until the next."""
_SPECTROGRAM_COLUMNS, _SPECTROGRAM_DECIBELS = 240, 80
_NARROWEST_NAME, _TAG_HEIGHT = 30, 17


class TimedFigure(Figure):
    def __init__(self, plot: Plot, frame: Frame, look: Look, title: str = "") -> None:
        super().__init__(plot, frame, look, title)
        self.item.setMouseEnabled(x=True, y=False)
        self.item.showGrid(x=False)
        self.cursors = [self._line(look.theme.text, name, is_movable=True) for name in "AB"]
        self._edge = self._line(VERMILION, "T")
        self.level = self._line(VERMILION, "", is_movable=True, angle=0)
        self.pointer: float | None = None
        """The pointer's place across the plots, from 0 to 1."""
        self.has_notes = False
        """The markers' notes are written in one plot only."""
        self._frame = frame

    def show(self, frame: Frame) -> None:
        self._frame = frame
        if self.box.viewRange()[0] != [frame.start, frame.end]:
            self.box.setXRange(frame.start, frame.end, padding=0)
        times = (*(frame.cursors or (None, None)), frame.triggered_at)
        is_source = frame.trigger.channel in self.pens and isinstance(self, Traces)
        places = (*times, frame.trigger.level if is_source else None)
        for line, place in zip((*self.cursors, self._edge, self.level), places, strict=True):
            # Even a hidden line would follow each move of the view, at more cost than a curve.
            if place is None and line.scene():
                self.box.removeItem(line)
            elif place is not None and not line.scene():
                self.box.addItem(line, ignoreBounds=True)
            if place is not None and not line.moving:
                line.setValue(place)
        super().show(frame)

    def _paint_markers(self, painter: QPainter, area: QRectF) -> None:
        frame, theme = self._frame, self.look.theme
        for marker in (each for each in frame.markers if frame.start <= each.time <= frame.end):
            x = (marker.time - frame.start) / (frame.end - frame.start) * area.width()
            painter.setPen(self.look.pen(theme.text, Qt.PenStyle.DotLine))
            painter.drawLine(QLineF(x, 0, x, area.height()))
            if self.has_notes:
                self._tag(painter, area, x, area.height() - _TAG_HEIGHT, marker.note, theme.text)

    def _tag(
        self, painter: QPainter, area: QRectF, x: float, top: float, text: str, colour: str
    ) -> QRectF:
        """Text on a ground of its own, to the right of x if there is room."""
        width = min(painter.fontMetrics().horizontalAdvance(text) + 2 * TIGHT + 2, area.width())
        left = x + 2 if x + 2 + width <= area.width() else max(x - 2 - width, 0)
        ground = QRectF(left, top, width, _TAG_HEIGHT)
        painter.fillRect(ground, QColor(self.look.theme.tint(colour, 0.14)))
        painter.setPen(QColor(self.look.theme.text))
        write(painter, ground.adjusted(TIGHT, 0, -TIGHT, 0), text)
        return ground

    def _line(
        self, colour: str, name: str, is_movable: bool = False, angle: int = 90
    ) -> pyqtgraph.InfiniteLine:
        return pyqtgraph.InfiniteLine(
            angle=angle,
            pen=pyqtgraph.mkPen(colour, style=Qt.PenStyle.DashLine),
            hoverPen=pyqtgraph.mkPen(self.look.theme.accent, width=3),
            movable=is_movable,
            label=name or None,
            labelOpts={"position": 0.85, "color": colour},
        )


class Traces(TimedFigure):
    def __init__(self, plot: Plot, frame: Frame, look: Look) -> None:
        super().__init__(plot, frame, look)
        self._grid_pen = look.pen(look.theme.tint(look.theme.muted, 0.12))
        self._envelopes = defaultdict[str, RollingEnvelope](RollingEnvelope)
        self.references: dict[str, tuple[Array, Array]] = {}

    def draw(self, frame: Frame) -> None:
        for series in frame.past.pick(self.plot.channels):
            self.curves[series.channel.name] = self._curve(
                series, frame.start, frame.end, self._envelopes[series.channel.name]
            )
        zero = frame.start if frame.triggered_at is None else frame.triggered_at
        self.references = {}
        for series in frame.reference.pick(self.pens) if frame.reference else ():
            times, values = self._curve(series, frame.start - zero, frame.end - zero, None)
            self.references[series.channel.name] = times + zero, values
        self.fit("y", [values for _, values in (*self.curves.values(), *self.references.values())])

    @property
    def readings(self) -> dict[str, str]:
        """Each channel's value at the pointer."""
        frame, readings = self._frame, {}
        if self.pointer is None:
            return {}
        time = frame.start + self.pointer * (frame.end - frame.start)
        for series in frame.past.pick(self.pens):
            value = series.at(time) if time <= frame.past.end else np.nan
            text = f"{value:.5g} {series.channel.unit}".strip() if np.isfinite(value) else "–"
            readings[series.channel.name] = text
        return readings

    def _curve(
        self, series: Series, start: float, end: float, rolling: RollingEnvelope | None
    ) -> tuple[Array, Array]:
        step = (end - start) / max(self.box.width(), 1)
        if rolling:
            times, values = rolling(series, start, end, step)
        else:
            times, values = envelope(series.between(start, end, margin=1), step)
        is_sparse = len(times) > 1 and np.ptp(times) / len(times) > step * _PIXELS_A_STEP
        if is_sparse and series.channel.role is not Role.INPUT:
            return np.repeat(times, 2)[1:], np.repeat(values, 2)[:-1]
        return times, values

    def paint(self, painter: QPainter, area: QRectF) -> None:
        # A rolling axis for each plot, just for its grid, would cost more than the curves do.
        start, end = self.box.viewRange()[0]
        step = self.item.getAxis("bottom").tickSpacing(start, end, area.width())[0][0]
        painter.setPen(self._grid_pen)
        times = np.arange(np.ceil(start / step), end / step) * step
        across = ((times - start) / (end - start) * area.width()).tolist()
        painter.drawLines([QLineF(x, 0, x, area.height()) for x in across])
        for name, curve in self.references.items():
            painter.setPen(self.look.pen(self.look.theme.tint(self.pens[name].color().name(), 0.4)))
            super().paint_curve(painter, *self.in_pixels(*curve))
        super().paint(painter, area)
        self._paint_markers(painter, area)
        self._paint_departures(painter, area)
        if self.pointer is not None:
            x = self.pointer * area.width()
            painter.setPen(self.look.pen(self.look.theme.muted))
            painter.drawLine(QLineF(x, 0, x, area.height()))
            rows = max(int(area.height() // _TAG_HEIGHT), 1)
            tags = zip(self.entries, self.readings.values(), self.pens.values(), strict=False)
            taken = QRectF(x, 0, 1, 1)
            for place, (caption, text, pen) in enumerate(tags):
                if place and not place % rows:  # A low plot gets further columns.
                    x = taken.right() if taken.center().x() > x else taken.left()
                top, colour = place % rows * _TAG_HEIGHT, pen.color().name()
                taken |= self._tag(painter, area, x, top, f"{caption}: {text}", colour)

    def _paint_departures(self, painter: QPainter, area: QRectF) -> None:
        """Where the stream is unlike the calibration data, with the range that was expected."""
        feed = self._frame.past.feed
        own = [each for each in (feed.departures if feed else ()) if each.channel in self.pens]
        for each in (each for each in own if each.expected):
            painter.setPen(self.look.pen(VERMILION, Qt.PenStyle.DashLine))
            for y in self.in_pixels(np.zeros(2), np.array(each.expected))[1].clip(-1, 1e4).tolist():
                painter.drawLine(QLineF(0, y, area.width(), y))
        for row, each in enumerate(own):
            self._tag(painter, area, 0, row * _TAG_HEIGHT, f"⚠ {each.remark}", VERMILION)

    def paint_curve(self, painter: QPainter, x: Array, y: Array) -> None:
        """A dot marks the latest sample, as one alone makes no line."""
        super().paint_curve(painter, x, y)
        if len(y) and np.isfinite(y[-1]):
            painter.fillRect(QRectF(x[-1] - 1.5, y[-1] - 1.5, 3, 3), painter.pen().color())


class ClassPlot(TimedFigure):
    """A band for each channel, with the name of the class wherever there is room for it."""

    def __init__(self, plot: Plot, frame: Frame, look: Look) -> None:
        super().__init__(plot, frame, look, "Winning class")
        self.entries = {}
        self.bands: list[list[tuple[int, int, int]]] = []
        """Of each channel: from which pixel to which, and the class."""
        names = [name.rpartition("(")[2].removesuffix(")")[:9] for name in self.pens]
        self.item.showGrid(x=False, y=False)
        self.box.setYRange(0, len(names) or 1, padding=0)
        ticks = [(len(names) - row - 0.5, name) for row, name in enumerate(names)]
        self.item.getAxis("left").setTicks([ticks])
        self.item.getAxis("left").setStyle(tickLength=0)

    def draw(self, frame: Frame) -> None:
        self.bands = []
        instants = np.linspace(frame.start, frame.end, max(int(self.box.width()), 2))
        for series in frame.past.pick(self.plot.channels):
            held = held_at(series.between(frame.start, frame.end, margin=1), instants)
            self.bands.append(_runs(np.where(instants > frame.past.end, np.nan, held)))

    def paint(self, painter: QPainter, area: QRectF) -> None:
        theme, height = self.look.theme, area.height() / max(len(self.bands), 1)
        painter.setPen(QColor(theme.text))
        for row, runs in enumerate(self.bands):
            for start, end, index in runs:
                band = QRectF(start, row * height + 1, end - start, height - 2)
                painter.fillRect(band, QColor(theme.tint(self.look.colour(index), 0.45)))
                if band.width() > _NARROWEST_NAME:
                    write(
                        painter,
                        band.adjusted(TIGHT, -TIGHT, 0, TIGHT),
                        self._frame.class_name(index),
                    )
        self._paint_markers(painter, area)


class Spectrogram(TimedFigure):
    def __init__(self, plot: Plot, frame: Frame, look: Look) -> None:
        title = f"Spectrogram of {next(iter(plot.channels), '–')} in Hz"
        super().__init__(plot, frame, look, title)
        self.entries = {}
        self.image = pyqtgraph.ImageItem(axisOrder="col-major", colorMap="viridis")
        self.image.setZValue(-1)
        self.item.addItem(self.image)
        self.item.showGrid(x=False, y=False)

    def draw(self, frame: Frame) -> None:
        step = (frame.end - frame.start) / _SPECTROGRAM_COLUMNS
        # Columns are counted from time zero, or a rolling plot would shimmer.
        instants = (np.floor(frame.start / step) + np.arange(_SPECTROGRAM_COLUMNS + 2)) * step
        self.image.hide()
        for series in frame.past.pick(self.plot.channels[:1]):
            hertz, levels = spectrogram(series.between(frame.start, frame.end, 256), instants)
            if np.isfinite(levels).any():
                top, highest = np.ceil(levels[np.isfinite(levels)].max() / 10) * 10, hertz[-1]
                self.image.setImage(levels, levels=(top - _SPECTROGRAM_DECIBELS, top))
                self.image.setRect(instants[0] - step / 2, 0, len(instants) * step, highest)
                self.image.show()
                self.box.setYRange(0, float(f"{highest:.3g}"), padding=0)


def _runs(classes: Array) -> list[tuple[int, int, int]]:
    indices = np.nan_to_num(classes, nan=-1).clip(-1, 2**30).astype(int)
    edges = [0, *(np.flatnonzero(np.diff(indices)) + 1).tolist(), len(indices)]
    return [(a, b, int(indices[a])) for a, b in pairwise(edges) if indices[a] >= 0]
