"""Save a picture of the graph, with its title and legend."""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF, QPointF, QRectF
from PySide6.QtGui import QImage, QImageWriter, QPageSize, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from npu_workbench.errors import InputError, file_access
from npu_workbench.ui.appearance import appearance
from npu_workbench.ui.graph.picture import Picture
from npu_workbench.ui.graph.sheet import Sheet
from npu_workbench.ui.theme import Theme

SLIDE, PAGE = 16 / 9, 210 / 297
SCREEN_DPI = 96
MOST_PIXELS, LONGEST_SIDE = 100_000_000, 32_000
_USUAL_DPI, _USUAL_PIXELS = 192, 40_000_000
_LONGEST_PAGE = 14_400
"""In points. PDF readers refuse a larger page."""


@dataclass(frozen=True)
class Framing:
    region: QRectF | None = None
    """In the diagram's coordinates. None is the whole graph."""
    aspect: float | None = SLIDE
    """The shape to fold a tall graph towards. None keeps one column."""
    dpi: int | None = None
    """Of a PNG. None is 192, or less where that would make an unwieldy image."""
    theme: Theme | None = None
    """None is the window's."""


WHOLE_GRAPH = Framing()


def export_graph(picture: Picture, path: Path, framing: Framing = WHOLE_GRAPH) -> None:
    """Write PNG, SVG or PDF, by the path's suffix. Raises InputError if that cannot be done.

    Once `pane.is_ready`, `export_graph(pane.picture, path)` saves the whole graph.
    """
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        raise InputError(f"Cannot write {path.name}: its name must end in .png, .svg or .pdf.")
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    write(picture, framing, buffer)
    with file_access("write", path):
        path.write_bytes(buffer.data().data())


def graph_image(picture: Picture, framing: Framing = WHOLE_GRAPH) -> QImage:
    sheet = Sheet(picture, framing.region, framing.aspect)
    dpi = resolution(sheet, framing.dpi)
    image = QImage((sheet.size * (dpi / SCREEN_DPI)).toSize(), QImage.Format.Format_RGB32)
    image.fill((framing.theme or appearance().theme).canvas)
    _paint(sheet, framing, QPainter(image), dpi / SCREEN_DPI)
    dots_a_metre = round(dpi / 0.0254)
    image.setDotsPerMeterX(dots_a_metre)
    image.setDotsPerMeterY(dots_a_metre)
    return image


def resolution(sheet: Sheet, chosen: int | None) -> float:
    """The dots an inch of the sheet's PNG."""
    width, height = sheet.size.width(), sheet.size.height()
    pixels = MOST_PIXELS if chosen else _USUAL_PIXELS
    most = SCREEN_DPI * min(sqrt(pixels / (width * height)), LONGEST_SIDE / max(width, height))
    if chosen and chosen > most:
        raise InputError(
            f"At {chosen} dpi the image would be too large; this one allows {int(most)} dpi. "
            "Lower the resolution, export a part, or choose SVG or PDF."
        )
    return chosen or min(_USUAL_DPI, most)


def _write_png(picture: Picture, framing: Framing, buffer: QBuffer) -> None:
    QImageWriter(buffer, b"png").write(graph_image(picture, framing))


def _write_svg(picture: Picture, framing: Framing, buffer: QBuffer) -> None:
    sheet = Sheet(picture, framing.region, framing.aspect)
    generator = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # The default version cannot clip.
    generator.setOutputDevice(buffer)
    generator.setResolution(SCREEN_DPI)
    generator.setSize(sheet.size.toSize())
    generator.setViewBox(QRectF(QPointF(), sheet.size))
    generator.setTitle(picture.title)
    generator.setDescription(picture.subtitle)
    _paint(sheet, framing, QPainter(generator), 1)


def _write_pdf(picture: Picture, framing: Framing, buffer: QBuffer) -> None:
    sheet = Sheet(picture, framing.region, framing.aspect)
    scale = min(72 / SCREEN_DPI, _LONGEST_PAGE / max(sheet.size.width(), sheet.size.height()))
    writer = QPdfWriter(buffer)
    writer.setTitle(picture.title)
    writer.setCreator("NPU Workbench")
    writer.setResolution(72)
    exactly = QPageSize.SizeMatchPolicy.ExactMatch
    writer.setPageSize(QPageSize(sheet.size * scale, QPageSize.Unit.Point, "", exactly))
    writer.setPageMargins(QMarginsF())
    _paint(sheet, framing, QPainter(writer), scale)


def _paint(sheet: Sheet, framing: Framing, painter: QPainter, scale: float) -> None:
    with painter:
        painter.scale(scale, scale)
        sheet.paint(painter, framing.theme or appearance().theme)


_WRITERS: dict[str, Callable[[Picture, Framing, QBuffer], None]] = {
    ".png": _write_png,
    ".svg": _write_svg,
    ".pdf": _write_pdf,
}
