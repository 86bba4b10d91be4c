"""Colours and spacing. Hues come from Okabe and Ito's palette for colour-blind readers."""

from dataclasses import dataclass

from PySide6.QtGui import QColor

from npu_workbench.placement.verdicts import Placement

TIGHT, GAP, MARGIN, WIDE = 4, 8, 12, 24

ORANGE, SKY, GREEN, YELLOW = "#E69F00", "#56B4E9", "#009E73", "#F0E442"
BLUE, VERMILION, PURPLE, GREY = "#0072B2", "#D55E00", "#CC79A7", "#8B939E"


@dataclass(frozen=True)
class Theme:
    name: str
    window: str
    panel: str
    canvas: str
    """Behind graphs and plots."""
    line: str
    text: str
    muted: str
    accent: str
    on_accent: str
    error: str

    @property
    def series(self) -> tuple[str, ...]:
        """For the curves of a plot."""
        return (self.accent, ORANGE, GREEN, PURPLE, VERMILION, GREY)

    def tint(self, colour: str, share: float = 0.14) -> str:
        """The panel's colour, with a share of another mixed in."""
        ends = (QColor(self.panel), QColor(colour))
        base, other = ((end.red(), end.green(), end.blue()) for end in ends)
        red, green, blue = (round(a + share * (b - a)) for a, b in zip(base, other, strict=True))
        return QColor(red, green, blue).name()


LIGHT = Theme(
    "light",
    window="#F1F3F6",
    panel="#FFFFFF",
    canvas="#FFFFFF",
    line="#D5DAE1",
    text="#1B222C",
    muted="#5F6B7A",
    accent=BLUE,
    on_accent="#FFFFFF",
    error="#B34700",
)
DARK = Theme(
    "dark",
    window="#15181D",
    panel="#1F242B",
    canvas="#191D23",
    line="#363E49",
    text="#E4E8EE",
    muted="#9AA5B3",
    accent=SKY,
    on_accent="#0C1A24",
    error="#FF9559",
)
THEMES = {theme.name: theme for theme in (LIGHT, DARK)}


@dataclass(frozen=True)
class Mark:
    """A colour is never the only cue, so each has a symbol and a word with it."""

    colour: str
    symbol: str
    title: str


PLACEMENT_MARKS = {
    Placement.ACCELERATOR: Mark(GREEN, "●", "Accelerator"),
    Placement.SOFTWARE: Mark(SKY, "◆", "Software"),
    Placement.FALLBACK: Mark(VERMILION, "▲", "Fallback"),
    Placement.BLOCKED: Mark(PURPLE, "■", "Blocked"),
    Placement.FOLDED: Mark(GREY, "○", "Folded"),
    Placement.CUT: Mark(GREY, "×", "Cut"),
}
