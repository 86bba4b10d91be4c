"""The type of a report. Sizes are in pixels of a screen, 96 to the inch."""

import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QTextLayout, QTextOption

from npu_workbench.report.blocks import Tone
from npu_workbench_ui.theme import GREEN, GREY, LIGHT, ORANGE, VERMILION

TONES = {Tone.PLAIN: GREY, Tone.GOOD: GREEN, Tone.CAUTION: ORANGE, Tone.BAD: VERMILION}
SHADE = LIGHT.tint(LIGHT.muted, 0.07)
_BEFORE_UNIT = re.compile(r"(?<=\d) (?=%|(?:dB|[kMG]?B|[mµ]s|[kMG]Hz|[kMG])\b)")
_SANS = ("Liberation Sans", "Arial", "Helvetica Neue", "DejaVu Sans")
_MONO = ("Liberation Mono", "Consolas", "Menlo", "DejaVu Sans Mono")


@dataclass(frozen=True)
class Style:
    size: int
    line: int
    """From one line to the next."""
    colour: str = LIGHT.text
    is_bold: bool = False
    is_code: bool = False

    def coloured(self, colour: str) -> "Style":
        return replace(self, colour=colour)

    def width(self, text: str) -> float:
        return QFontMetricsF(_font(self)).horizontalAdvance(text)

    def elided(self, text: str, width: float) -> str:
        line = " ".join(text.split())
        return QFontMetricsF(_font(self)).elidedText(line, Qt.TextElideMode.ElideMiddle, width)

    def wrapped(self, text: str, width: float) -> list[str]:
        """A word that is wider than the room is broken anywhere."""
        return [line for part in text.splitlines() or [""] for line in _wrap(self, part, width)]

    def write(self, painter: QPainter, text: str, x: float, top: float, align: float = 0) -> None:
        """`align` is the share of the text that lies to the left of `x`."""
        if text:
            painter.setFont(_font(self))
            painter.setPen(QColor(self.colour))
            left = x - align * self.width(text) if align else x
            painter.drawText(QPointF(left, top + self.line / 2 + 0.35 * self.size), text)


TITLE = Style(24, 30, is_bold=True)
SECTION = Style(18, 26, is_bold=True)
HEADING = Style(12, 18, is_bold=True)
BODY = Style(12, 18)
CELL = Style(11, 16)
ASIDE = CELL.coloured(LIGHT.muted)
SMALL = Style(10, 15, LIGHT.muted)
CODE = Style(10, 16, is_code=True)


@cache
def _font(style: Style) -> QFont:
    font = QFont(_MONO if style.is_code else _SANS)
    font.setPixelSize(style.size)
    font.setBold(style.is_bold)
    # Text must be as wide on paper as where it was measured.
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setFeature(QFont.Tag("liga"), 0)  # so that a search in the PDF finds "offloaded"
    return font


def _glued(text: str, style: Style) -> str:
    """As long as the text, but with no place to break before a unit, or in an option of code."""
    return text.replace("-", "_") if style.is_code else _BEFORE_UNIT.sub("\u00a0", text)


@lru_cache(maxsize=8192)
def _wrap(style: Style, text: str, width: float) -> tuple[str, ...]:
    text = text.expandtabs(4)
    layout, option = QTextLayout(_glued(text, style), _font(style)), QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    option.setUseDesignMetrics(True)
    layout.setTextOption(option)
    units, lines = text.encode("utf-16-le", "replace"), []  # Qt counts in these.
    layout.beginLayout()
    while (line := layout.createLine()).isValid():
        line.setLineWidth(width)
        start, end = 2 * line.textStart(), 2 * (line.textStart() + line.textLength())
        lines.append(units[start:end].decode("utf-16-le", "replace").rstrip())
    layout.endLayout()
    return tuple(lines)
