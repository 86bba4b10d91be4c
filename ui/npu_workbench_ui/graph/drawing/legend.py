"""The key to a picture's colours and badges, under the canvas and in exports."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.drawing.parts import TEXT, Parts, badge_width, fitted, ink_on, tint
from npu_workbench_ui.graph.drawing.picture import PLAIN, Picture
from npu_workbench_ui.graph.drawing.shading import Shade
from npu_workbench_ui.theme import GAP, MARGIN, ORANGE, TIGHT, Mark, Theme

_ROW, _SWATCH = 20, 20
_CROSSING = Mark(ORANGE, "⇅", "Accelerator–CPU crossing")


@dataclass(frozen=True)
class _Entry:
    text: str
    sample: Shade | Mark | None = None

    @property
    def indent(self) -> float:
        return TIGHT + _SWATCH + 2 if self.sample else 0


class Key:
    """Lists only what the picture uses, in rows that wrap."""

    def __init__(self, picture: Picture) -> None:
        shades = [picture.shading.shades[n] for n in np.unique(picture.levels) if n != PLAIN]
        marks = list(picture.used_badges)
        if any(edge.moved for edge in picture.diagram.edges):
            marks.append(_CROSSING)
        self._entries = [
            _Entry(f"{picture.shading.caption}:"),
            *(_Entry(shade.mark.title, shade) for shade in shades),
            *(_Entry(mark.title, mark) for mark in marks),
        ]

    @property
    def texts(self) -> list[str]:
        return [entry.text for entry in self._entries]

    def height(self, width: float) -> float:
        return max(area.bottom() for _, area in self._flow(width))

    def paint(self, painter: QPainter, theme: Theme, width: float) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        parts = Parts(painter, theme)
        for entry, area in self._flow(width):
            swatch = QRectF(area.left(), area.top() + 2, _SWATCH, _ROW - 4)
            match entry.sample:
                case Shade(mark, strength):
                    fill = tint(theme, mark.colour, strength)
                    parts.plate(swatch, fill, QPen(QColor(mark.colour)), 3)
                    parts.text(mark.symbol, swatch, TEXT, ink_on(fill), is_centred=True)
                case Mark() as mark if mark is _CROSSING:
                    parts.crossing(mark.symbol, swatch)
                case Mark() as mark:
                    parts.badge(
                        mark, swatch.center().x() + badge_width(mark) / 2, area.center().y()
                    )
            colour = theme.text if entry.sample else theme.muted
            parts.text(entry.text, area.adjusted(entry.indent, 0, 0, 0), TEXT, colour)

    def _flow(self, width: float) -> Iterator[tuple[_Entry, QRectF]]:
        left = top = 0.0
        for entry in self._entries:
            needed = entry.indent + fitted(entry.text, TEXT)[1] + 1
            if left and left + needed > width:
                left, top = 0, top + _ROW
            yield entry, QRectF(left, top, needed, _ROW)
            left += needed + MARGIN


class Legend(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._picture: Picture | None = None
        self._key: Key | None = None
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    @property
    def key(self) -> Key | None:
        """Made on demand: it looks at every box, and the pane may be hidden."""
        if self._picture and not self._key:
            self._key = Key(self._picture)
            self.setAccessibleDescription(", ".join(self._key.texts))
        return self._key

    def explain(self, picture: Picture) -> None:
        self._picture, self._key = picture, None
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(0, _ROW + 2 * TIGHT)

    def heightForWidth(self, width: int) -> int:
        return round(self.key.height(width - 2 * GAP) if self.key else _ROW) + 2 * TIGHT

    def paintEvent(self, _: QPaintEvent) -> None:
        theme = appearance().theme
        with QPainter(self) as painter:
            painter.fillRect(0, 0, self.width(), 1, QColor(theme.line))
            if self.key:
                painter.translate(GAP, TIGHT)
                self.key.paint(painter, theme, self.width() - 2 * GAP)
