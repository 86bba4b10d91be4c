"""The float and the quantized model side by side on one sample, for the window and the report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from npu_workbench.data.annotations import Boxes, Mask, Size
from npu_workbench.tasks.detection.boxes import CONFIDENT, Fate, fates
from npu_workbench.tasks.results import Curve, Ranking, SampleResults, class_name
from npu_workbench_ui import overlays
from npu_workbench_ui.theme import GAP, GREEN, GREY, MARGIN, ORANGE, TIGHT, Theme

_LINE, _TEXT_PIXELS, _SWATCH = 18, 11, 10
_BAR_ROW, _AXIS = 30, 56
_MOST_NAMED, _MOST_DOTS = 8, 32
_CHANGED = QColor("#FF2D55")
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter

Key = list[tuple[str, QColor]]


@dataclass(frozen=True)
class SampleSheet:
    sample: SampleResults
    classes: Sequence[str]
    theme: Theme
    threshold: float = CONFIDENT
    shows_truth: bool = True

    def paint(self, painter: QPainter, room: QRectF) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        font = painter.font()
        font.setPixelSize(_TEXT_PIXELS)
        font.setBold(False)
        painter.setFont(font)
        area, key = room.adjusted(0, 0, 0, -_LINE - TIGHT), []
        match self.sample.in_float, self.sample.quantized:
            case Boxes() as before, Boxes() as after:
                key = self._paint_boxes(painter, area, before, after)
            case Mask() as before, Mask() as after:
                key = self._paint_masks(painter, area, before, after)
            case Ranking() as before, Ranking() as after:
                key = self._paint_rankings(painter, area, before, after)
            case Curve() as before, Curve() as after:
                key = self._paint_curves(painter, area, before, after)
        self._paint_key(
            painter, QRectF(room.left(), room.bottom() - _LINE, room.width(), _LINE), key
        )
        painter.restore()

    def _paint_boxes(self, painter: QPainter, area: QRectF, before: Boxes, after: Boxes) -> Key:
        truth = self.sample.truth if self.shows_truth else None
        outcomes = fates(before, after, self.threshold)
        frames = self._paint_photos(painter, area, ("Float", "Quantized"))
        for frame, boxes, own in zip(frames, (before, after), outcomes, strict=True):
            for each in (
                overlays.frames_of(truth, frame, self._size) if isinstance(truth, Boxes) else ()
            ):
                overlays.paint_frame(painter, each, QPen(QColor("white"), 1, Qt.PenStyle.DashLine))
            overlays.paint_boxes(painter, frame, self._size, boxes[: len(own)], self.classes, own)
        marks = (overlays.FATE_MARKS[fate] for fate in Fate)
        key = [(f"{mark.symbol} {mark.title}".strip(), QColor(mark.colour)) for mark in marks]
        return key + [("Truth, dashed", QColor("white"))] * isinstance(truth, Boxes)

    def _paint_masks(self, painter: QPainter, area: QRectF, before: Mask, after: Mask) -> Key:
        masks = {"Float": before, "Quantized": after}
        if self.shows_truth and isinstance(self.sample.truth, Mask):
            masks["Truth"] = self.sample.truth
        frames = self._paint_photos(painter, area, list(masks))
        for frame, mask in zip(frames, masks.values(), strict=True):
            overlays.paint_mask(painter, frame, mask)
        overlays.paint_pixels(
            painter, frames[1], (before.classes != after.classes) * _CHANGED.rgba()
        )
        counts = np.bincount(np.concatenate([m.classes.ravel() for m in masks.values()]).clip(0))
        named = [at for at in np.argsort(-counts).tolist() if at and counts[at]][:_MOST_NAMED]
        classes = ((class_name(at, self.classes), overlays.class_colour(at)) for at in named)
        return [("Changed", _CHANGED), *classes]

    def _paint_rankings(
        self, painter: QPainter, area: QRectF, before: Ranking, after: Ranking
    ) -> Key:
        truth = self.sample.truth if self.shows_truth else None
        right = int(truth.classes[0]) if isinstance(truth, Ranking) else None
        scores = np.nan_to_num(np.concatenate([before.scores, after.scores]), posinf=0, neginf=0)
        low, high = min(float(scores.min()), 0), max(float(scores.max()), 0)
        columns = _columns(self._beside_photo(painter, area), 2, 2 * MARGIN)
        for column, title, ranking in zip(
            columns, ("Float", "Quantized"), (before, after), strict=True
        ):
            self._write(painter, QRectF(column.left(), column.top(), column.width(), _LINE), title)
            step = min(_BAR_ROW, (column.height() - _LINE) / len(ranking.scores))
            for at, (number, score) in enumerate(zip(ranking.classes, ranking.scores, strict=True)):
                line = QRectF(
                    column.left(), column.top() + _LINE + at * step, column.width(), step - 3
                )
                share = float(np.nan_to_num((score - low) / (high - low or 1)).clip(0, 1))
                colour = self.theme.tint(GREEN if number == right else GREY, 0.45)
                painter.fillRect(line.adjusted(0, 0, (share - 1) * line.width(), 0), QColor(colour))
                name = "✓ " * int(number == right) + class_name(int(number), self.classes)
                self._write(painter, line.adjusted(TIGHT, 0, -_AXIS, 0), name, is_strong=True)
                self._write(painter, line.adjusted(0, 0, -TIGHT, 0), f"{score:.3g}", _RIGHT, True)
        if right is None:
            return []
        return [
            (f"✓ Truth: {class_name(right, self.classes)}", QColor(self.theme.tint(GREEN, 0.45)))
        ]

    def _paint_curves(self, painter: QPainter, area: QRectF, before: Curve, after: Curve) -> Key:
        curves = {"Float": (before, self.theme.accent), "Quantized": (after, ORANGE)}
        if self.shows_truth and isinstance(self.sample.truth, Curve):
            curves = {"Truth": (self.sample.truth, GREY)} | curves
        rows = [np.nan_to_num(curve.values, posinf=0, neginf=0) for curve, _ in curves.values()]
        everything, count = np.concatenate([*rows, [0]]), max(map(len, rows))
        low, high = float(everything.min()), float(everything.max())
        plot = self._beside_photo(painter, area).adjusted(_AXIS, GAP, -GAP, -_LINE)
        for value, y in ((high, plot.top()), (low, plot.bottom())):
            painter.fillRect(QRectF(plot.left(), y, plot.width(), 1), QColor(self.theme.line))
            mark = QRectF(plot.left() - _AXIS, y - _LINE / 2, _AXIS - GAP, _LINE)
            self._write(painter, mark, f"{value:.3g}", _RIGHT)
        below = QRectF(plot.left(), plot.bottom(), plot.width(), _LINE)
        self._write(
            painter, below, f"The first output's values, 1 to {count * before.stride:,}", _RIGHT
        )
        for at, (values, (_, colour)) in enumerate(zip(rows, curves.values(), strict=True)):
            across = plot.left() + plot.width() * (np.arange(len(values)) + 0.5) / max(count, 1)
            down = plot.bottom() - plot.height() * (values - low) / (high - low or 1)
            points = [QPointF(x, y) for x, y in zip(across.tolist(), down.tolist(), strict=True)]
            weight = len(rows) - at  # Each lies on the one before, so that equal ones both show.
            painter.setPen(QPen(QColor(colour), 0.3 + 0.8 * weight))
            painter.drawPolyline(QPolygonF(points))
            painter.setBrush(QColor(colour))
            for point in points if count <= _MOST_DOTS else ():
                painter.drawEllipse(point, 1.2 * weight, 1.2 * weight)
        return [
            (
                f"{title} {curve.values[0]:.4g}" if count == len(curve.values) == 1 else title,
                QColor(colour),
            )
            for title, (curve, colour) in curves.items()
        ]

    @property
    def _size(self) -> Size:
        return self.sample.backdrop.size if self.sample.backdrop else (1, 1)

    def _beside_photo(self, painter: QPainter, area: QRectF) -> QRectF:
        """Gives the room that is left."""
        if self.sample.backdrop is None:
            return area
        third = area.adjusted(0, 0, -2 * area.width() / 3, 0)
        self._paint_photos(painter, third, ("Input",))
        return area.adjusted(third.width() + MARGIN, 0, 0, 0)

    def _paint_photos(self, painter: QPainter, area: QRectF, titles: Sequence[str]) -> list[QRectF]:
        """Side by side, and in the middle together."""
        photo = QImage.fromData(self.sample.backdrop.jpeg) if self.sample.backdrop else QImage()
        if isinstance(self.sample.in_float, Mask):  # so that every colour is a class's
            photo.convertTo(QImage.Format.Format_Grayscale8)
        below = area.adjusted(0, _LINE, 0, 0)
        first = overlays.fitted_area(self._size, _columns(below, len(titles), GAP)[0])
        step = first.width() + GAP
        first.moveTopLeft(QPointF(area.center().x() - (len(titles) * step - GAP) / 2, below.top()))
        frames = [first.translated(at * step, 0) for at in range(len(titles))]
        painter.setRenderHint(
            QPainter.RenderHint.SmoothPixmapTransform, photo.width() > first.width() / 2
        )
        for frame, title in zip(frames, titles, strict=True):
            self._write(painter, QRectF(frame.left(), frame.top() - _LINE, step, _LINE), title)
            painter.drawImage(frame, photo)
        return frames

    def _paint_key(self, painter: QPainter, line: QRectF, key: Key) -> None:
        widths = [painter.fontMetrics().horizontalAdvance(text) + _SWATCH + 20 for text, _ in key]
        left = max(line.center().x() - sum(widths) / 2, line.left())
        for (text, colour), width in zip(key, widths, strict=True):
            if left + width > line.right() + MARGIN:
                break
            painter.setPen(QPen(QColor(self.theme.muted), 0.5))
            painter.setBrush(colour)
            painter.drawRect(QRectF(left, line.center().y() - _SWATCH / 2, _SWATCH, _SWATCH))
            self._write(painter, QRectF(left + _SWATCH + TIGHT, line.top(), width, _LINE), text)
            left += width

    def _write(
        self,
        painter: QPainter,
        area: QRectF,
        text: str,
        align: Qt.AlignmentFlag = _LEFT,
        is_strong: bool = False,
    ) -> None:
        shown = painter.fontMetrics().elidedText(
            text, Qt.TextElideMode.ElideRight, int(area.width())
        )
        painter.setPen(QColor(self.theme.text if is_strong else self.theme.muted))
        painter.drawText(area, align | Qt.TextFlag.TextSingleLine, shown)


def _columns(area: QRectF, count: int, gap: int) -> list[QRectF]:
    width = (area.width() - gap * (count - 1)) / count
    return [
        QRectF(area.left() + at * (width + gap), area.top(), width, area.height())
        for at in range(count)
    ]
