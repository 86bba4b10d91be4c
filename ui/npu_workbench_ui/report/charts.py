"""A report's charts, drawn for paper."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil, floor, log10

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from npu_workbench.analysis.sensitivity.errors import Cause
from npu_workbench.data.annotations import Boxes, Mask
from npu_workbench.report.blocks import NO_ESTIMATE, Bars, Points, Scatter
from npu_workbench.tasks.results import SampleResults
from npu_workbench_ui.printing import Drawing
from npu_workbench_ui.report.fonts import SMALL, TONES
from npu_workbench_ui.report.pages import WIDTH
from npu_workbench_ui.sample_sheet import SampleSheet
from npu_workbench_ui.theme import GAP, GREY, LIGHT, MARGIN, PLACEMENT_MARKS, TIGHT

_LEFT, _ABOVE, _BELOW = 62, 24, 36
_BARS_HEIGHT, _SCATTER_HEIGHT, _WIDEST_BAR = 124, 170, 44
_PHOTO_HEIGHT = 270
_MOST_NAMED_BARS = 9
_INK = SMALL.coloured(LIGHT.text)
_COLOURS = {str(each): mark.colour for each, mark in PLACEMENT_MARKS.items()}
_COLOURS |= {str(cause): colour for cause, colour in zip(Cause, LIGHT.series, strict=False)}
_COLOURS[NO_ESTIMATE] = GREY
_THINNEST = 1.5
"""So that a bar of nothing still shows its colour."""


@dataclass(frozen=True)
class _Axes:
    area: QRectF
    across: tuple[float, float]
    up: tuple[float, float]

    def point(self, x: float, y: float) -> QPointF:
        (left, right), (low, high), area = self.across, self.up, self.area
        return QPointF(
            area.left() + area.width() * (x - left) / (right - left),
            area.bottom() - area.height() * (y - low) / (high - low),
        )

    def paint(
        self, painter: QPainter, chart: Bars | Scatter | Points, marks: Sequence[tuple[float, str]]
    ) -> None:
        area = self.area
        for value in _ticks(*self.up):
            y = self.point(0, value).y()
            painter.fillRect(QRectF(area.left(), y - 0.3, area.width(), 0.6), QColor(LIGHT.line))
            SMALL.write(painter, f"{value:g}", area.left() - GAP, y - SMALL.line / 2, align=1)
        for value, text in marks:
            SMALL.write(painter, text, self.point(value, 0).x(), area.bottom() + 2, align=0.5)
        SMALL.write(painter, chart.x_title, area.center().x(), area.bottom() + 18, align=0.5)
        painter.save()
        painter.translate(0, area.center().y())
        painter.rotate(-90)
        SMALL.write(painter, chart.y_title, 0, 0, align=0.5)
        painter.restore()


def bars_drawing(chart: Bars) -> Drawing:
    size = QSizeF(WIDTH, _ABOVE + _BARS_HEIGHT + _BELOW)
    return Drawing(size, partial(_paint_bars, chart), chart.title)


def _paint_bars(chart: Bars, painter: QPainter) -> None:
    bars, area = chart.bars, QRectF(_LEFT, _ABOVE, WIDTH - _LEFT - MARGIN, _BARS_HEIGHT)
    tallest = max(bars, key=lambda bar: bar.value)
    axes = _Axes(area, (0.5, len(bars) + 0.5), _rounded_out(0, tallest.value))
    room = area.width() / len(bars)
    if len(bars) <= _MOST_NAMED_BARS:
        marks = [(n + 1.0, SMALL.elided(bar.name, room - TIGHT)) for n, bar in enumerate(bars)]
    else:
        marks = [(n, f"{n:g}") for n in _ticks(1, len(bars), most=10)]
    axes.paint(painter, chart, marks)
    present = {bar.series for bar in bars}
    width = min(room * (0.75 if room > 3 else 1), _WIDEST_BAR)
    for number, bar in enumerate(bars, 1):
        top = axes.point(number, bar.value)
        height = max(area.bottom() - top.y(), _THINNEST)
        column = QRectF(top.x() - width / 2, area.bottom() - height, width, height)
        painter.fillRect(column, QColor(_COLOURS.get(bar.series, LIGHT.accent)))
    left = area.left()
    for name in filter(present.__contains__, _COLOURS):
        painter.fillRect(QRectF(left, 3, 9, 9), QColor(_COLOURS[name]))
        _INK.write(painter, name.capitalize(), left + 13, 0)
        left += _INK.width(name) + 30
    largest = f"Largest: {tallest.name} ({bars.index(tallest) + 1} of {len(bars):,})"
    SMALL.write(painter, SMALL.elided(largest, area.right() - left), area.right(), 0, align=1)


def scatter_drawing(chart: Scatter) -> Drawing:
    size = QSizeF(WIDTH, MARGIN + _SCATTER_HEIGHT + _BELOW)
    return Drawing(size, partial(_paint_scatter, chart), chart.title)


def _paint_scatter(chart: Scatter, painter: QPainter) -> None:
    """Beside the pairs are their differences, which a good model would hide on the diagonal."""
    values = [value for point in chart.points for value in point]
    span = _rounded_out(min(values), max(values))
    errors = tuple((x, y - x) for x, y in chart.points)
    reach = max(abs(error) for _, error in errors)
    of_errors = Scatter("", "", chart.x_title, f"{chart.y_title} − {chart.x_title.lower()}", errors)
    area = QRectF(_LEFT, MARGIN, WIDTH / 2 - _LEFT - 2 * MARGIN, _SCATTER_HEIGHT)
    marks = [(value, f"{value:g}") for value in _ticks(*span)]
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for part, up, slope in ((chart, span, 1), (of_errors, _rounded_out(-reach, reach), 0)):
        axes = _Axes(area, span, up)
        axes.paint(painter, part, marks)
        painter.setPen(QPen(QColor(LIGHT.muted), 0.6))
        painter.drawLine(*(axes.point(end, slope * end) for end in span))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(LIGHT.accent))
        for point in part.points:
            painter.drawEllipse(axes.point(*point), 1.1, 1.1)
        painter.translate(WIDTH / 2 + GAP, 0)


def points_drawing(chart: Points) -> Drawing:
    size = QSizeF(WIDTH, _ABOVE + _SCATTER_HEIGHT + _BELOW)
    return Drawing(size, partial(_paint_points, chart), chart.title)


def _paint_points(chart: Points, painter: QPainter) -> None:
    """Points that fall together share one label."""
    area = QRectF(_LEFT, _ABOVE, WIDTH - 2 * _LEFT, _SCATTER_HEIGHT)
    heights = [point.y for point in chart.points]
    across = _rounded_out(0, max(point.x for point in chart.points))
    axes = _Axes(area, across, _rounded_out(min(heights), max(heights)))
    axes.paint(painter, chart, [(value, f"{value:g}") for value in _ticks(*across)])
    labels: list[tuple[QPointF, list[str]]] = []
    for point in chart.points:
        spot, ink = axes.point(point.x, point.y), SMALL.coloured(TONES[point.tone])
        ink.write(painter, point.tone.symbol, spot.x(), spot.y() - SMALL.line / 2, align=0.5)
        near = (names for other, names in labels if (other - spot).manhattanLength() < MARGIN)
        if (names := next(near, None)) is None:
            labels.append((spot, names := []))
        names.append(point.name)
    for spot, names in labels:
        _INK.write(painter, ", ".join(names), spot.x() + GAP, spot.y() - SMALL.line)


def sample_drawing(sample: SampleResults, classes: Sequence[str]) -> Drawing:
    is_on_photo = isinstance(sample.in_float, Boxes | Mask)
    size = QSizeF(WIDTH, _PHOTO_HEIGHT if is_on_photo else _SCATTER_HEIGHT)

    def paint(painter: QPainter) -> None:
        _INK.write(painter, _INK.elided(f"{sample.name} · {sample.summary(classes)}", WIDTH), 0, 0)
        room = QRectF(0, _INK.line, WIDTH, size.height() - _INK.line - GAP)
        SampleSheet(sample, classes, LIGHT).paint(painter, room)

    return Drawing(size, paint, sample.name)


def _step(span: float, most: int) -> float:
    power = 10.0 ** floor(log10(span / most))
    return next(digit * power for digit in (1, 2, 5, 10) if span / (digit * power) <= most + 1e-9)


def _rounded_out(low: float, high: float) -> tuple[float, float]:
    high = high if high > low else low + max(abs(low), 1)
    step = _step(high - low, 5)
    return step * floor(low / step), step * ceil(high / step)


def _ticks(low: float, high: float, most: int = 7) -> list[float]:
    step = _step(high - low, most)
    return [step * n for n in range(ceil(low / step - 1e-9), floor(high / step + 1e-9) + 1)]
