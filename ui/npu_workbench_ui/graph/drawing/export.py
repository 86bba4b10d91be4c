"""Save a picture of the graph, with its title and legend."""

from dataclasses import dataclass
from functools import partial
from math import sqrt
from pathlib import Path

from PySide6.QtCore import QRectF, QSizeF

from npu_workbench.base.errors import InputError
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.drawing.picture import Picture
from npu_workbench_ui.graph.drawing.sheet import Sheet
from npu_workbench_ui.printing import SCREEN_DPI, Drawing
from npu_workbench_ui.theme import Theme

SLIDE, PAGE = 16 / 9, 210 / 297
_MOST_PIXELS, _LONGEST_SIDE = 100_000_000, 32_000
_USUAL_DPI, _USUAL_PIXELS = 192, 40_000_000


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
    drawing_of(picture, framing).save(path)


def drawing_of(picture: Picture, framing: Framing = WHOLE_GRAPH) -> Drawing:
    sheet = Sheet(picture, framing.region, framing.aspect)
    paint = partial(sheet.paint, theme=framing.theme or appearance().theme)
    return Drawing(sheet.size, paint, picture.title, partial(_resolution, sheet.size, framing.dpi))


def _resolution(size: QSizeF, chosen: int | None) -> float:
    width, height = size.width(), size.height()
    pixels = _MOST_PIXELS if chosen else _USUAL_PIXELS
    most = SCREEN_DPI * min(sqrt(pixels / (width * height)), _LONGEST_SIDE / max(width, height))
    if chosen and chosen > most:
        raise InputError(
            f"At {chosen} dpi the image would be too large; this one allows {int(most)} dpi. "
            "Lower the resolution, export a part, or choose SVG or PDF."
        )
    return chosen or min(_USUAL_DPI, most)
