"""The colours of one diagram, and what they mean."""

from collections.abc import Callable
from dataclasses import dataclass

from npu_workbench.report.graph.diagram import Box
from npu_workbench.ui.theme import GREY, Mark


@dataclass(frozen=True)
class Shade:
    mark: Mark
    strength: float
    """How much of the colour fills a box's header. It is what tells shades apart in grey."""


@dataclass(frozen=True)
class Shading:
    caption: str
    """What the colours show, and on what basis."""
    shades: tuple[Shade, ...]
    """Where boxes share a pixel, the later shade is the one seen."""
    level: Callable[[Box], int]
    """An index into `shades`. Only asked of boxes that stand for nodes."""
    figure: Callable[[Box], str] = lambda _: ""
    """The value behind the colour, shown on the box."""


def unknown_shading(caption: str, reason: str) -> Shading:
    return Shading(caption, (Shade(Mark(GREY, "○", reason), 0.1),), lambda _: 0)
