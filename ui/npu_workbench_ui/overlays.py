"""Boxes, masks and best classes, drawn over a picture. The window and the report share them."""

from collections.abc import Sequence
from colorsys import hsv_to_rgb

import numpy as np
from PySide6.QtCore import QMarginsF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QImage, QPainter, QPen

from npu_workbench.base.arrays import Array
from npu_workbench.data.annotations import Boxes, Mask, Size
from npu_workbench.tasks.detection.boxes import CONFIDENT, Fate
from npu_workbench.tasks.results import Ranking, Result, class_name
from npu_workbench_ui.theme import BLUE, GREEN, ORANGE, PURPLE, SKY, TIGHT, VERMILION, YELLOW, Mark

FATE_MARKS = {
    Fate.KEPT: Mark(SKY, "", "Kept"),
    Fate.MOVED: Mark(YELLOW, "↔", "Moved"),
    Fate.LOST: Mark(VERMILION, "−", "Lost"),
    Fate.GAINED: Mark(PURPLE, "+", "Gained"),
}
_CLASS_COLOURS = (SKY, ORANGE, GREEN, PURPLE, YELLOW, BLUE, VERMILION)
_GOLDEN_TURN = 0.618034
_MASK_OPACITY, _TAG_PIXELS, _TAG_HEIGHT = 170, 11, 14


def fitted_area(size: Size, room: QRectF) -> QRectF:
    """Where a picture lies when it is centred and as large as fits."""
    area = QRectF(QPointF(), QSizeF(*size).scaled(room.size(), Qt.AspectRatioMode.KeepAspectRatio))
    area.moveCenter(room.center())
    return area


def paint_result(
    painter: QPainter,
    area: QRectF,
    size: Size,
    result: Result,
    classes: Sequence[str],
    threshold: float = CONFIDENT,
) -> None:
    """Over a picture of `size` pixels that fills `area`. A curve has no place on a picture."""
    match result:
        case Boxes():
            paint_boxes(painter, area, size, result[result.scores >= threshold], classes)
        case Mask():
            paint_mask(painter, area, result)
        case Ranking():
            for at, number in enumerate(result.classes[:3].tolist()):
                corner = area.topLeft() + QPointF(TIGHT, TIGHT + at * (_TAG_HEIGHT + 2))
                text = f"{class_name(number, classes)} {result.scores[at]:.2f}"
                _paint_tag(painter, area, corner, text, class_colour(number), [])


def paint_boxes(
    painter: QPainter,
    area: QRectF,
    size: Size,
    boxes: Boxes,
    classes: Sequence[str],
    fates: Sequence[Fate] | None = None,
) -> None:
    """Coloured by their classes or, if those are given, by their fates.

    Boxes that have changed lie on top, and then the best. A tag gives way to one above it.
    """
    frames, taken = frames_of(boxes, area, size), list[QRectF]()
    marks = [FATE_MARKS[fate] for fate in fates] if fates else [None] * len(boxes)
    looks = [
        (frame, QColor(mark.colour), mark.symbol, at)
        if mark
        else (frame, class_colour(int(boxes.classes[at])), "", at)
        for at, (frame, mark) in enumerate(zip(frames, marks, strict=True))
    ]
    looks.sort(key=lambda look: not look[2])
    for frame, colour, symbol, _ in reversed(looks):
        paint_frame(painter, frame, QPen(colour, 3 if symbol else 1.5))
    for frame, colour, symbol, at in looks:
        text = f"{symbol} {class_name(int(boxes.classes[at]), classes)} {boxes.scores[at]:.2f}"
        corner = frame.topLeft() - QPointF(0, _TAG_HEIGHT)
        _paint_tag(painter, area, corner, text.strip(), colour, taken)


def frames_of(boxes: Boxes, area: QRectF, size: Size) -> list[QRectF]:
    scales = np.tile((area.width() / size[0], area.height() / size[1]), 2)
    corners = boxes.corners * scales + np.tile((area.left(), area.top()), 2)
    return [QRectF(QPointF(*ends[:2]), QPointF(*ends[2:])) for ends in corners.tolist()]


def paint_frame(painter: QPainter, frame: QRectF, pen: QPen) -> None:
    """On a dark edge, so that it shows on any photo."""
    painter.save()
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for each in (QPen(QColor(0, 0, 0, 110), pen.widthF() + 1.5), pen):
        painter.setPen(each)
        painter.drawRect(frame)
    painter.restore()


def _paint_tag(
    painter: QPainter, area: QRectF, corner: QPointF, text: str, colour: QColor, taken: list[QRectF]
) -> None:
    """Moved and cut to stay within the area, unless its room is taken. It then takes that room."""
    font = QFont(painter.font())
    font.setPixelSize(_TAG_PIXELS)
    metrics = QFontMetricsF(font)
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width() - 2 * TIGHT)
    tag = QRectF(corner, QSizeF(metrics.horizontalAdvance(text) + 6, _TAG_HEIGHT))
    tag.moveLeft(max(min(tag.left(), area.right() - tag.width()), area.left()))
    tag.moveTop(max(tag.top(), area.top()))
    if any(map(tag.intersects, taken)):
        return
    taken.append(tag)
    painter.save()
    painter.setFont(font)
    painter.fillRect(tag, colour)
    painter.setPen(QColor("black" if colour.lightnessF() > 0.38 else "white"))
    painter.drawText(tag + QMarginsF(2, 2, 2, 2), Qt.AlignmentFlag.AlignCenter, text)
    painter.restore()


def paint_mask(painter: QPainter, area: QRectF, mask: Mask) -> None:
    """Class 0 is taken for the background, and left clear."""
    numbers, places = np.unique(mask.classes, return_inverse=True)
    colours = [
        class_colour(number).rgb() & 0xFFFFFF | _MASK_OPACITY << 24 if number > 0 else 0
        for number in numbers.tolist()
    ]
    paint_pixels(painter, area, np.array(colours, np.uint32)[places])


def paint_pixels(painter: QPainter, area: QRectF, argb: Array) -> None:
    pixels = np.ascontiguousarray(argb, np.uint32)
    rows, columns = pixels.shape
    image = QImage(pixels.data, columns, rows, QImage.Format.Format_ARGB32)
    painter.drawImage(area, image.copy())


def class_colour(number: int) -> QColor:
    """Okabe and Ito's colours, and then hues that keep apart."""
    if 0 <= number < len(_CLASS_COLOURS):
        return QColor(_CLASS_COLOURS[number])
    return QColor.fromRgbF(*hsv_to_rgb(number * _GOLDEN_TURN % 1, 0.65, 0.95))
