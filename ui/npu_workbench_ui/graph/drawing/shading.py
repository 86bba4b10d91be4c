"""The colours of one diagram, and what they mean."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from npu_workbench.diagram.diagram import Box
from npu_workbench_ui.theme import BLUE, GREY, Mark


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


def time_share_shading(
    caption: str,
    untimed: str,
    total: float,
    seconds: Callable[[Box], float],
    figure: Callable[[Box], str],
) -> Shading:
    """Estimated and measured times have the same shades, so that they can be compared."""
    shades = (
        Shade(Mark(GREY, "○", untimed), 0.1),
        Shade(Mark(BLUE, "◔", "Under 3 %"), 0.14),
        Shade(Mark(BLUE, "◑", "3 to 10 %"), 0.36),
        Shade(Mark(BLUE, "◕", "10 to 20 %"), 0.6),
        Shade(Mark(BLUE, "●", "20 % or more"), 1.0),
    )
    steps = [share * total for share in (0.03, 0.1, 0.2)]

    def level(box: Box) -> int:
        return 1 + bisect_right(steps, own) if (own := seconds(box)) else 0

    return Shading(caption, shades, level, figure)
