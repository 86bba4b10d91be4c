"""The latest frames byte by byte, with each field in its colour and under its name."""

from itertools import groupby

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from npu_workbench.live.protocols.binary.preview import NO_FIELD, SYNC, HexRow
from npu_workbench.project.frames import FrameLayout
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.monitor.plots.figure import Look
from npu_workbench_ui.theme import GAP
from npu_workbench_ui.widgets import FLUSH_RIGHT, fixed_font

_ROW_HEIGHT, _FAULT_WIDTH = 18, 64
_TAIL_BYTES = 4
_CENTRE = Qt.AlignmentFlag.AlignCenter


def colour_of(owner: int, frames: FrameLayout) -> str:
    theme = appearance().theme
    is_plain = owner == SYNC or frames.fields[owner].role == "ignored"
    return theme.tint(theme.muted, 0.2) if is_plain else theme.tint(Look(theme).colour(owner), 0.35)


class HexView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Bytes")
        self.setMinimumWidth(200)
        self.rows: list[HexRow] = []
        self._frames = FrameLayout()

    @property
    def room(self) -> int:
        return max(self.height() // _ROW_HEIGHT - 1, 1)

    def show_rows(self, rows: list[HexRow], frames: FrameLayout) -> None:
        self.rows, self._frames = rows, frames
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        theme, digits = appearance().theme, fixed_font()
        digits.setPixelSize(12)
        with QPainter(self) as painter:
            painter.setPen(QColor(theme.muted))
            if not self.rows:
                painter.drawText(self.rect(), _CENTRE, "Connect, and the bytes appear here.")
            cell = QFontMetricsF(digits).horizontalAdvance("00") + 5
            room = max(int((self.width() - _FAULT_WIDTH - GAP) / cell), 2 * _TAIL_BYTES)
            if marked := next((each for each in self.rows if each.values), None):
                self._paint_names(painter, _cells(marked, room), cell)
            for number, each in enumerate(self.rows, 1):
                line = QRectF(0, number * _ROW_HEIGHT, self.width() - GAP, _ROW_HEIGHT - 1)
                painter.setFont(self.font())
                painter.setPen(QColor(theme.error))
                painter.drawText(line, FLUSH_RIGHT, each.fault)
                painter.setFont(digits)
                painter.setPen(QColor(theme.error if each.fault else theme.text))
                for place, (text, owner) in enumerate(_cells(each, room)):
                    box = QRectF(place * cell, line.top(), cell, line.height())
                    if owner != NO_FIELD:
                        painter.fillRect(box, QColor(colour_of(owner, self._frames)))
                    painter.drawText(box, _CENTRE, text)

    def _paint_names(self, painter: QPainter, cells: list[tuple[str, int]], cell: float) -> None:
        left = 0.0
        for owner, run in groupby(owner for _, owner in cells):
            width = cell * len(list(run))
            if owner != NO_FIELD:
                name = "sync" if owner == SYNC else self._frames.fields[owner].name
                while painter.fontMetrics().horizontalAdvance(name) > width - 2:
                    name = name[:-1]
                painter.drawText(QRectF(left, 0, width, _ROW_HEIGHT), _CENTRE, name)
            left += width


def _cells(row: HexRow, room: int) -> list[tuple[str, int]]:
    """A long frame gives way in the middle, since its checksum is at the end."""
    cells = [(f"{byte:02X}", owner) for byte, owner in zip(row.data, row.owners, strict=True)]
    if len(cells) > room:
        cells[room - _TAIL_BYTES - 1 : -_TAIL_BYTES] = [("…", NO_FIELD)]
    return cells
