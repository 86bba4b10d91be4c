"""Anything that can be painted, as a PNG, or as an SVG or PDF with real text."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QPointF, QRectF, QSizeF
from PySide6.QtGui import QImage, QImageWriter, QPageSize, QPainter, QPdfWriter, QPicture
from PySide6.QtSvg import QSvgGenerator

from npu_workbench.base.disk import replacing, suffix_among

SCREEN_DPI = 96
_FAMILY = re.compile(rb'font-family="[^"]*')
_LONGEST_PAGE = 14_400
"""In points. PDF readers refuse a larger page."""


@dataclass(frozen=True)
class Drawing:
    size: QSizeF
    """In pixels of a screen."""
    paint: Callable[[QPainter], None]
    """Covers the whole size."""
    title: str
    dpi: Callable[[], float] = lambda: 2 * SCREEN_DPI
    """Asked only for an image."""

    def image(self) -> QImage:
        dpi = self.dpi()
        image = QImage((self.size * (dpi / SCREEN_DPI)).toSize(), QImage.Format.Format_RGB32)
        image.fill("white")
        self._paint(QPainter(image), dpi / SCREEN_DPI)
        image.setDotsPerMeterX(dots_a_metre := round(dpi / 0.0254))
        image.setDotsPerMeterY(dots_a_metre)
        return image

    def recorded(self) -> "Drawing":
        """As it is now, whatever becomes of what it shows."""
        record = QPicture()
        self._paint(QPainter(record), 1)

        def play(painter: QPainter) -> None:
            device = painter.device()
            assert device
            scale = record.logicalDpiX() / device.logicalDpiX()  # Playing scales it the other way.
            painter.scale(scale, scale)
            painter.drawPicture(0, 0, record)

        return replace(self, paint=play)

    def svg(self) -> str:
        return self._encoded(self._write_svg).decode()

    def save(self, path: Path) -> None:
        writers = {".png": self._write_png, ".svg": self._write_svg, ".pdf": self._write_pdf}
        content = self._encoded(writers[picture_format(path)])
        with replacing(path) as draft:
            draft.write_bytes(content)

    def _encoded(self, write: Callable[[QBuffer], None]) -> bytes:
        buffer = QBuffer()
        buffer.open(QBuffer.OpenModeFlag.WriteOnly)
        write(buffer)
        return bytes(buffer.data().data())

    def _write_png(self, buffer: QBuffer) -> None:
        QImageWriter(buffer, b"png").write(self.image())

    def _write_svg(self, buffer: QBuffer) -> None:
        draft = QBuffer()
        generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The default cannot clip.
        generator.setOutputDevice(draft)
        generator.setResolution(SCREEN_DPI)
        generator.setSize(self.size.toSize())
        generator.setViewBox(QRectF(QPointF(), self.size))
        generator.setTitle(self.title)
        generator.setDescription("")
        # The generator misplaces clipping that is restored, or a child widget's, unless played.
        self.recorded()._paint(QPainter(generator), 1)
        # A browser that lacks the font would otherwise take one with serifs.
        buffer.write(_FAMILY.sub(rb"\g<0>, Arial, sans-serif", draft.data().data()))

    def _write_pdf(self, buffer: QBuffer) -> None:
        # Fonts are sized in points, so the page must have a screen's dots to the inch.
        scale = min(1, _LONGEST_PAGE / max(self.size.width(), self.size.height()))
        writer = QPdfWriter(buffer)
        writer.setTitle(self.title)
        writer.setCreator("NPU Workbench")
        writer.setResolution(SCREEN_DPI)
        points = self.size * (scale * 72 / SCREEN_DPI)
        exactly = QPageSize.SizeMatchPolicy.ExactMatch
        writer.setPageSize(QPageSize(points, QPageSize.Unit.Point, "", exactly))
        writer.setPageMargins(QMarginsF())
        self._paint(QPainter(writer), scale)

    def _paint(self, painter: QPainter, scale: float) -> None:
        with painter:
            painter.scale(scale, scale)
            self.paint(painter)


def picture_format(path: Path) -> str:
    return suffix_among(path, ".png", ".svg", ".pdf")
