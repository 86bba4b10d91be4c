"""The parts of a diagram, drawn one at a time and in full detail."""

from functools import cache, lru_cache
from math import hypot

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen, qGray

from npu_workbench.base.arrays import Array
from npu_workbench.diagram.diagram import Box, BoxRole, Edge
from npu_workbench.diagram.sizes import CROSSING, HEADER, LINE, PADDING
from npu_workbench.placement.verdicts import Placement
from npu_workbench_ui.graph.drawing.shading import Shade
from npu_workbench_ui.theme import GREEN, LIGHT, ORANGE, Mark, Theme

RADIUS = 5
BADGE = 14
TITLE, TEXT, STRONG = (12, True), (11, False), (11, True)
Face = tuple[int, bool]
"""A font's size in pixels, and whether it is bold."""


@cache
def font(face: Face) -> QFont:
    made = QFont()
    made.setPixelSize(face[0])
    made.setBold(face[1])
    # Hinted letters do not scale evenly, so text that fits at one zoom would overflow at another.
    made.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return made


@lru_cache(maxsize=4096)
def fitted(text: str, face: Face, width: float = 1e6) -> tuple[str, float]:
    """The text on one line, elided if need be, and its width."""
    metrics = QFontMetricsF(font(face))
    # Scoped names, such as Net/block_2/conv, begin alike and differ towards their ends.
    mode = Qt.TextElideMode.ElideLeft if "/" in text else Qt.TextElideMode.ElideMiddle
    shown = metrics.elidedText(" ".join(text.split()), mode, width)
    return shown, metrics.horizontalAdvance(shown)


@lru_cache(maxsize=256)
def tint(theme: Theme, colour: str, share: float) -> QColor:
    return QColor(theme.tint(colour, share))


def ink_on(fill: QColor) -> str:
    return LIGHT.text if qGray(fill.rgb()) > 125 else LIGHT.panel


def curve_path(points: Array) -> QPainterPath:
    first, *rest = points.tolist()
    path = QPainterPath(QPointF(*first))
    for index in range(0, len(rest), 3):
        path.cubicTo(*rest[index], *rest[index + 1], *rest[index + 2])
    return path


class Parts:
    def __init__(self, painter: QPainter, theme: Theme) -> None:
        self.painter, self.theme = painter, theme

    def text(
        self, text: str, area: QRectF, face: Face, colour: str, is_centred: bool = False
    ) -> None:
        shown, width = fitted(text, face, round(area.width(), 1))
        middle = area.center()
        left = middle.x() - width / 2 if is_centred else area.left()
        self.painter.setFont(font(face))
        self.painter.setPen(QColor(colour))
        self.painter.drawText(QPointF(left, middle.y() + 0.36 * face[0]), shown)

    def plate(
        self, area: QRectF, fill: QColor | None, pen: QPen | None, radius: float = RADIUS
    ) -> None:
        self.painter.setBrush(Qt.BrushStyle.NoBrush if fill is None else fill)
        self.painter.setPen(Qt.PenStyle.NoPen if pen is None else pen)
        self.painter.drawRoundedRect(area, radius, radius)

    def node(self, box: Box, area: QRectF, shade: Shade) -> None:
        theme, mark = self.theme, shade.mark
        fill, paper = tint(theme, mark.colour, shade.strength), QColor(theme.panel)
        border = QPen(tint(theme, mark.colour, 0.85), 2 if shade.strength == 1 else 1)
        if box.placement is Placement.CUT:
            border.setStyle(Qt.PenStyle.DashLine)
        if box.role is BoxRole.GROUP or box.bodies:
            self.plate(area.translated(4, 4), fill, border)
        self.plate(area, paper, None)
        header = QRectF(area.left(), area.top(), area.width(), HEADER)
        self.plate(header, fill, None)
        self.painter.fillRect(header.adjusted(0, RADIUS, 0, 0), fill)
        self.plate(area, None, border)
        is_idle = box.placement in (Placement.FOLDED, Placement.CUT)
        line = header.adjusted(PADDING, 0, -PADDING / 2, 0)
        ink = theme.muted if is_idle else ink_on(fill)
        self.text(mark.symbol, line, TEXT, ink)
        room = line.adjusted(14, 0, 0, 0)
        face = TITLE if fitted(box.title, TITLE)[1] <= room.width() else STRONG
        self.text(box.title, room, face, ink)
        line = QRectF(line.left(), header.bottom() + 3, line.width(), LINE)
        self.text(box.name, line, TEXT, theme.muted)
        if box.detail:
            self.text(box.detail, line.translated(0, LINE), TEXT, theme.text)

    def constant(self, box: Box, area: QRectF, shade: Shade) -> None:
        theme, mark = self.theme, shade.mark
        fill = tint(theme, mark.colour, min(shade.strength, 0.25))
        self.plate(area, fill, QPen(tint(theme, mark.colour, 0.5)))
        line = QRectF(area.left() + 4, area.top() + 2, area.width() - 8, LINE)
        self.text(f"{mark.symbol} {box.title}", line, TEXT, theme.muted, is_centred=True)
        self.text(box.detail, line.translated(0, LINE), TEXT, theme.muted, is_centred=True)

    def port(self, box: Box, area: QRectF) -> None:
        theme = self.theme
        self.plate(area, tint(theme, theme.muted, 0.14), QPen(QColor(theme.muted)), 16)
        line = QRectF(area.left() + PADDING, area.top() + 5, area.width() - 2 * PADDING, LINE)
        self.text(box.title, line, TITLE, theme.text, is_centred=True)
        self.text(box.detail, line.translated(0, LINE), TEXT, theme.muted, is_centred=True)

    def link(self, box: Box, area: QRectF) -> None:
        border = QPen(QColor(self.theme.accent), 1, Qt.PenStyle.DashLine)
        self.plate(area, QColor(self.theme.panel), border, HEADER / 2)
        self.text(box.title, area.adjusted(6, 0, -6, 0), TEXT, self.theme.accent, is_centred=True)

    def badge(self, mark: Mark, right: float, middle: float) -> float:
        """Returns its left side."""
        width = badge_width(mark)
        area = QRectF(right - width, middle - BADGE / 2, width, BADGE)
        fill = QColor(mark.colour)
        self.plate(area, fill, QPen(fill.darker(140), 0.8), BADGE / 2)
        self.text(mark.symbol, area, STRONG, ink_on(fill), is_centred=True)
        return area.left()

    def edge(self, points: Array, colour: QColor, width: float) -> None:
        self.painter.strokePath(curve_path(points), QPen(colour, width))
        (x0, y0), (x1, y1) = points[-3].tolist(), points[-1].tolist()
        length = hypot(x1 - x0, y1 - y0) or 1
        along = QPointF(x1 - x0, y1 - y0) * ((5 + width) / length)
        across = QPointF(-along.y(), along.x()) * 0.5
        tip = QPointF(x1, y1)
        self.painter.setPen(Qt.PenStyle.NoPen)
        self.painter.setBrush(colour)
        self.painter.drawConvexPolygon([tip, tip - along + across, tip - along - across])

    def label(self, edge: Edge, area: QRectF) -> None:
        area = area.adjusted(4, 0, 0, 0)
        if round(area.height()) != CROSSING:
            line = QRectF(area.left(), area.top(), area.width(), LINE)
            self.text(edge.text, line, TEXT, self.theme.muted)
        if round(area.height()) != LINE:
            text = f"⇅ {edge.crossing}"
            width = min(fitted(text, TEXT)[1] + 10, area.width())
            self.crossing(text, QRectF(area.left(), area.bottom() - 16, width, 16))

    def crossing(self, text: str, area: QRectF) -> None:
        self.plate(area, tint(self.theme, ORANGE, 0.25), QPen(QColor(ORANGE)), 3)
        self.text(text, area, TEXT, self.theme.text, is_centred=True)

    def subgraphs(self, areas: list[QRectF]) -> None:
        """Filling after outlining leaves only the outline of the union."""
        for grown, share in ((1.2, 0.7), (0, 0.05)):
            for area in areas:
                fill = tint(self.theme, GREEN, share)
                self.plate(area.adjusted(-grown, -grown, grown, grown), fill, None, 8 + grown)

    def subgraph_caption(self, caption: str, corner: QPointF) -> None:
        tab = QRectF(corner.x(), corner.y() - 7, fitted(caption, STRONG)[1] + 10, 13)
        self.plate(tab, QColor(self.theme.panel), QPen(tint(self.theme, GREEN, 0.7)), 3)
        self.text(caption, tab, STRONG, self.theme.text, is_centred=True)


def badge_width(mark: Mark) -> float:
    return max(fitted(mark.symbol, STRONG)[1] + 8, BADGE)
