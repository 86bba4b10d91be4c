"""The plots without a time axis: spectrum, scores, input against output, and images."""

import html

import numpy as np
import pyqtgraph
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.history import Series
from npu_workbench.live.scope.measurements import envelope, spectrum
from npu_workbench.live.scope.tables import held_at, scores_in
from npu_workbench.live.signals import Overlay
from npu_workbench.project.monitor import Plot
from npu_workbench_ui.monitor.plots.figure import Figure, Look, write
from npu_workbench_ui.overlays import paint_result
from npu_workbench_ui.theme import GAP, Theme
from npu_workbench_ui.widgets import FLUSH_RIGHT

_SPECTRUM_DECIBELS = 120
_MOST_POINTS, _LONGEST_LABEL = 2000, 30
_TALLEST_ROW, _FIGURE_WIDTH = 28, 58


class SpectrumPlot(Figure):
    def __init__(self, plot: Plot, frame: Frame, look: Look) -> None:
        super().__init__(plot, frame, look, "Spectrum in dB")
        self.item.setLabel("bottom", "Frequency (Hz)")

    def draw(self, frame: Frame) -> None:
        self.curves = {}
        for series in frame.selected(self.plot.channels):
            hertz, levels = spectrum(series)
            if len(hertz):
                bins = Series(series.channel, hertz, levels)
                self.curves[series.channel.name] = envelope(
                    bins, hertz[-1] / max(self.box.width(), 1)
                )
        if self.curves:
            peak = max(np.nan_to_num(levels).max() for _, levels in self.curves.values())
            highest = max(hertz[-1] for hertz, _ in self.curves.values())
            self.box.setXRange(0, float(f"{highest:.2g}"), padding=0)
            self.fit("y", [np.array([peak - _SPECTRUM_DECIBELS, peak]).clip(-1000, 1000)])


class Transfer(Figure):
    """The other channels against the first, a dot for each sample."""

    def __init__(self, plot: Plot, frame: Frame, look: Look) -> None:
        across, *others = plot.channels or ("–",)
        super().__init__(Plot(plot.kind, tuple(others)), frame, look)
        self.plot = plot
        self.item.setLabel("bottom", html.escape(across[-_LONGEST_LABEL:]))

    def draw(self, frame: Frame) -> None:
        for first in frame.past.pick(self.plot.channels[:1]):
            across = first.between(*frame.stretch, margin=1)
            for series in frame.selected(self.pens):
                every = slice(None, None, len(series.times) // _MOST_POINTS + 1)
                x, y = held_at(across, series.times[every]), series.values[every]
                is_whole = np.isfinite(x) & np.isfinite(y)
                self.curves[series.channel.name] = x[is_whole], y[is_whole]
        self.fit("x", [x for x, _ in self.curves.values()])
        self.fit("y", [y for _, y in self.curves.values()])

    def paint(self, painter: QPainter, area: QRectF) -> None:
        for name, points in reversed(self.curves.items()):
            painter.setPen(self.look.pen(self.pens[name].color().name()))
            x, y = self.in_pixels(*points)
            # Four thin points are much faster than one of a wide pen.
            for right, down in ((0, 0), (0, 1), (1, 0), (1, 1)):
                painter.drawPointsNp(x + right, y + down)  # type: ignore[arg-type]


class Scores(Figure):
    def __init__(self, plot: Plot, frame: Frame, look: Look) -> None:
        super().__init__(plot, frame, look, "Scores")
        self.entries = {}
        self.scores: list[tuple[str, float]] = []
        self._least, self._most = 0.0, 1e-30
        self.item.hideAxis("left")
        self.item.hideAxis("bottom")

    def draw(self, frame: Frame) -> None:
        self.scores = [s for s in scores_in(frame, self.plot.channels) if np.isfinite(s[1])]
        values = [score for _, score in self.scores]
        self._least, self._most = min([self._least, *values]), max([self._most, *values])
        title = f"Scores: {self.scores[np.argmax(values)][0]}" if values else "Scores"
        if title != self.title:
            self.title = title
            self.key.update()

    def paint(self, painter: QPainter, area: QRectF) -> None:
        theme, span = self.look.theme, self._most - self._least
        best = max((score for _, score in self.scores), default=0)
        bars = [
            (
                name,
                f"{score:.3g}",
                (-self._least / span, (score - self._least) / span),
                theme.accent if score == best else theme.tint(theme.muted, 0.5),
            )
            for name, score in self.scores
        ]
        paint_bars(painter, area, bars, theme)


class PicturePlot(Figure):
    def __init__(self, plot: Plot, frame: Frame, look: Look) -> None:
        super().__init__(plot, frame, look, next(iter(plot.channels), "Image"))
        self.image = pyqtgraph.ImageItem(axisOrder="row-major")
        self._shown: object = None
        self._least, self._most = np.inf, -np.inf
        self.item.addItem(self.image)
        self.item.hideAxis("left")
        self.item.hideAxis("bottom")
        self.box.setAspectLocked()
        self.box.invertY()
        self._contents.setZValue(1)  # The overlay goes on top.
        self.overlay: Overlay | None = None
        self._classes = frame.classes

    def draw(self, frame: Frame) -> None:
        picture = frame.past.images.get(self.title)
        self.overlay, self._classes = frame.past.overlays.get(self.title), frame.classes
        if picture is not None and picture is not self._shown and picture.dtype == np.uint8:
            self._shown = picture
            self.image.setImage(picture, levels=(0, 255))
        elif picture is not None and picture is not self._shown:
            self._shown, picture = picture, np.nan_to_num(picture, posinf=0, neginf=0)
            # The scale only grows, so that a value keeps its colour from one picture to the next.
            self._least = min(self._least, float(picture.min()))
            self._most = max(self._most, float(picture.max()), self._least + 1e-6)
            if picture.shape[2] == 1 and self.image.lut is None:
                self.image.setColorMap("viridis")
            pixels = picture[..., 0] if picture.shape[2] == 1 else picture
            self.image.setImage(pixels, levels=(self._least, self._most))
        self.box.setRange(self.image.boundingRect(), padding=0)

    def paint(self, painter: QPainter, area: QRectF) -> None:
        if overlay := self.overlay:
            shown = self.image.mapRectToItem(self.box, self.image.boundingRect())
            paint_result(painter, shown, overlay.size, overlay.result, self._classes)


def paint_bars(
    painter: QPainter,
    area: QRectF,
    bars: list[tuple[str, str, tuple[float, float], str]],
    theme: Theme,
) -> None:
    """A bar is its name, its figure, its two ends as shares of the room, and its colour."""
    height = min(area.height() / max(len(bars), 1), _TALLEST_ROW)
    widest = max((painter.fontMetrics().horizontalAdvance(name) for name, *_ in bars), default=0)
    names = min(widest + 2, area.width() * 0.4)
    left, room = names + GAP, area.width() - names - GAP - _FIGURE_WIDTH
    painter.setPen(QColor(theme.text))
    for row, (name, figure, (start, end), colour) in enumerate(bars):
        line = QRectF(0, row * height, area.width(), height)
        write(painter, QRectF(0, line.top() - GAP, names, height + 2 * GAP), name)
        write(painter, line.adjusted(0, -GAP, 0, GAP), figure, FLUSH_RIGHT)
        track = QRectF(left, line.top() + height * 0.2, room, height * 0.6)
        painter.fillRect(track, QColor(theme.tint(theme.muted, 0.1)))
        bar = QRectF(left + start * room, track.top(), (end - start) * room, track.height())
        painter.fillRect(bar.normalized(), QColor(colour))
