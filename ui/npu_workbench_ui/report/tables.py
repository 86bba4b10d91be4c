"""A table as strips. Its head is repeated on each page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter

from npu_workbench.report.blocks import Badge, Cell, Code, Link, Names, Number, Row, Table, text_of
from npu_workbench_ui.report.fonts import ASIDE, CELL, CODE, SHADE, SMALL, TONES, Style
from npu_workbench_ui.report.pages import WIDTH, Strip, held, rule, with_extra
from npu_workbench_ui.theme import LIGHT

_SIDE, _ABOVE = 7, 3
_BAR, _MARK, _NAME_COLUMN = 52, 14, 104
_HEAD = replace(SMALL, is_bold=True, line=CELL.line)
_MOST_LINES_KEPT = 8
"""A taller row may be split between pages."""
_MOST_ROWS_KEPT = 6


@dataclass(frozen=True)
class _Column:
    left: float
    width: float
    is_figures: bool
    has_bars: bool
    style: Style

    @property
    def text_right(self) -> float:
        return self.left + self.width - _BAR * self.has_bars


def table_strips(table: Table, continued: Sequence[Strip]) -> Iterator[Strip]:
    """`continued` is the heading for later pages."""
    columns = _columns(table)
    head = held([*_head(table, columns), rule(LIGHT.line)])
    yield from head
    count = len(table.printed)
    for number, row in enumerate(table.printed):
        *strips, last = _row(row, columns)
        is_kept = count <= _MOST_ROWS_KEPT or number in (0, count - 2)
        last = replace(last, holds_next=is_kept and number < count - 1)
        yield from (replace(strip, head=(*continued, *head)) for strip in (*strips, last))


def _head(table: Table, columns: Sequence[_Column]) -> list[Strip]:
    if not table.head:
        return []
    *strips, _ = _row(table.head, [replace(c, style=_HEAD, has_bars=False) for c in columns])
    area = QRectF(0, 0, WIDTH, sum(strip.height for strip in strips))
    return [
        with_extra(strips[0], lambda painter: painter.fillRect(area, QColor(SHADE))),
        *strips[1:],
    ]


def _row(row: Row, columns: Sequence[_Column]) -> list[Strip]:
    texts = [_lines(cell, column) for cell, column in zip(row, columns, strict=True)]
    count = max(map(len, texts))

    def paint_line(number: int, painter: QPainter) -> None:
        for cell, column, lines in zip(row, columns, texts, strict=True):
            if number < len(lines):
                text, style = lines[number]
                if column.is_figures:
                    style.write(painter, text, column.text_right, 0, align=1)
                else:
                    style.write(painter, text, column.left + _MARK * isinstance(cell, Badge), 0)
            if number == 0:
                _paint_extra(painter, cell, column)

    strips = [
        Strip(CELL.line, partial(paint_line, n), count <= _MOST_LINES_KEPT or n in (0, count - 1))
        for n in range(count)
    ]
    strips[0] = replace(
        strips[0],
        links=[
            (QRectF(column.left, 0, column.width, CELL.line * len(lines)), cell.url)
            for cell, column, lines in zip(row, columns, texts, strict=True)
            if isinstance(cell, Link) and cell.url.startswith("https://")
        ],
    )
    padding = Strip(_ABOVE, holds_next=True)
    return [padding, *strips, padding, rule(LIGHT.line)]


def _paint_extra(painter: QPainter, cell: Cell, column: _Column) -> None:
    match cell:
        case Badge(_, tone):
            CELL.coloured(TONES[tone]).write(painter, tone.symbol, column.left, 0)
        case Number(share=share) if share is not None:
            bar = QRectF(column.text_right + _SIDE, CELL.line / 2 - 3, _BAR - _SIDE, 6)
            painter.fillRect(bar, QColor(LIGHT.line))
            bar.setWidth(share * bar.width())
            painter.fillRect(bar, QColor(LIGHT.accent))


def _styled(cell: Cell, usual: Style) -> list[tuple[str, Style]]:
    match cell:
        case Link(text, url):
            return [(text, usual), (url, replace(SMALL, line=CELL.line, colour=LIGHT.accent))]
        case Code(text):
            return [(text, CODE)]
        case Names():
            return [(cell.text, ASIDE)]
    return [(text_of(cell), usual)]


def _lines(cell: Cell, column: _Column) -> list[tuple[str, Style]]:
    room = column.text_right - column.left - _MARK * isinstance(cell, Badge)
    parts = _styled(cell, column.style)
    return [(line, style) for text, style in parts for line in style.wrapped(text, room)]


def _columns(table: Table) -> list[_Column]:
    cells = list(zip(*table.printed, strict=True)) or [()] * len(table.head)
    bars = [any(isinstance(c, Number) and c.share is not None for c in each) for each in cells]
    if table.head:
        wanted = [
            max(_HEAD.width(title), max(map(_width, each), default=0) + _BAR * has_bars) + _SIDE + 1
            for title, each, has_bars in zip(table.head, cells, bars, strict=True)
        ]
        widths = _shared_out(wanted, WIDTH - 2 * _SIDE * len(wanted))
    else:
        widths = [_NAME_COLUMN, WIDTH - _NAME_COLUMN - 4 * _SIDE]
    columns, left = [], float(_SIDE)
    for index, (width, has_bars) in enumerate(zip(widths, bars, strict=False)):
        style = CELL if table.head or index else ASIDE
        if index and table.is_figures(index - 1) and not table.is_figures(index):
            left, width = left + _SIDE, width - _SIDE  # Their texts lean towards each other.
        columns.append(_Column(left, width, table.is_figures(index), has_bars, style))
        left += width + 2 * _SIDE
    return columns


def _width(cell: Cell) -> float:
    widest = max(style.width(text[:400]) for text, style in _styled(cell, CELL))
    return widest + _MARK * isinstance(cell, Badge)


def _shared_out(wanted: Sequence[float], room: float) -> list[float]:
    """Narrow columns get what they want. The others share the rest, and wrap."""
    if (spare := room - sum(wanted)) >= 0:
        return [width + spare / len(wanted) for width in wanted]
    widths = list(wanted)
    rising = sorted(range(len(wanted)), key=wanted.__getitem__)
    for place, index in enumerate(rising):
        widths[index] = min(wanted[index], room / (len(rising) - place))
        room -= widths[index]
    return widths
