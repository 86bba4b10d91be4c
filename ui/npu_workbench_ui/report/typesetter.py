"""A report as pages. The preview and the PDF paint the same ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from npu_workbench.report.blocks import Answer, Block, OpenPoint, Paragraph, Report, Section, Table
from npu_workbench_ui.report import fonts
from npu_workbench_ui.report.figures import drawings_of
from npu_workbench_ui.report.fonts import ASIDE, BODY, CELL, HEADING, SHADE, SMALL, TONES
from npu_workbench_ui.report.pages import (
    BOTTOM,
    PAGE,
    PAGE_BREAK,
    SIDE,
    TOP,
    WIDTH,
    Strip,
    height_of,
    held,
    lines,
    paginate,
    paint_strips,
    rule,
    with_extra,
)
from npu_workbench_ui.report.tables import table_strips
from npu_workbench_ui.theme import GAP, LIGHT, MARGIN, TIGHT, WIDE

_CONTENTS_COLUMNS = 3


class Pages:
    def __init__(self, report: Report) -> None:
        self.report = report
        self._pages = paginate(self._strips())
        self._numbers = {
            strip.anchor: number for number, page in enumerate(self._pages, 1) for strip in page
        }

    def __len__(self) -> int:
        return len(self._pages)

    def paint(self, painter: QPainter, index: int) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if index == 0:
            painter.fillRect(QRectF(0, 0, PAGE.width(), GAP), QColor(LIGHT.accent))
        paint_strips(painter, self._pages[index], SIDE, TOP)
        foot = PAGE.height() - BOTTOM + WIDE
        title = SMALL.elided(self.report.title, WIDTH - 4 * WIDE)
        SMALL.write(painter, title, SIDE, foot)
        SMALL.write(painter, f"Page {index + 1} of {len(self)}", SIDE + WIDTH, foot, align=1)

    def _strips(self) -> Iterator[Strip]:
        report = self.report
        yield from lines("DESIGN REVIEW", HEADING.coloured(LIGHT.accent))
        yield from lines(report.title, fonts.TITLE)
        yield Strip(TIGHT)
        yield from lines(f"{report.subtitle}\n{report.byline}", BODY.coloured(LIGHT.muted))
        yield Strip(TIGHT)
        for pair in (report.answers[:2], report.answers[2:]):
            yield from (Strip(MARGIN), _cards(pair))
        if report.open_points:
            yield from _heading("Still open")
            yield from (strip for point in report.open_points for strip in _point(point))
        if report.notes:
            yield from _heading("Notes")
            yield from lines(report.notes, BODY)
        yield from _block(report.subject)
        yield from _heading("Contents")
        rows = -(-len(report.sections) // _CONTENTS_COLUMNS)
        yield Strip(rows * BODY.line, partial(self._paint_contents, rows))
        yield PAGE_BREAK
        for number, section in enumerate(report.sections, 1):
            yield from _section(number, section)

    def _paint_contents(self, rows: int, painter: QPainter) -> None:
        step = (WIDTH + WIDE) / _CONTENTS_COLUMNS
        for index, section in enumerate(self.report.sections):
            left, top = step * (index // rows), BODY.line * (index % rows)
            right = left + step - WIDE
            ASIDE.write(painter, str(index + 1), left, top)
            CELL.write(painter, section.title, left + 20, top)
            ASIDE.write(painter, str(self._numbers[section.id]), right, top, align=1)
            start = left + 20 + CELL.width(section.title) + TIGHT
            painter.fillRect(QRectF(start, top + 11, right - 16 - start, 0.6), QColor(LIGHT.line))


def _cards(answers: Sequence[Answer]) -> Strip:
    width = (WIDTH - MARGIN) / 2
    room = width - 2 * MARGIN - TIGHT
    texts = [
        [
            *_titled(answer.question, answer.basis, HEADING.coloured(LIGHT.muted), room),
            *lines(answer.headline, _headline_style(answer.headline, room), width=room),
            *lines(answer.detail, BODY, width=room),
        ]
        for answer in answers
    ]
    height = max(map(height_of, texts)) + 2 * MARGIN

    def paint(painter: QPainter) -> None:
        for place, (answer, strips) in enumerate(zip(answers, texts, strict=True)):
            left = place * (width + MARGIN)
            painter.fillRect(QRectF(left, 0, width, height), QColor(SHADE))
            painter.fillRect(QRectF(left, 0, TIGHT, height), QColor(TONES[answer.tone]))
            paint_strips(painter, strips, left + TIGHT + MARGIN, MARGIN - 1)

    return Strip(height, paint)


def _headline_style(text: str, room: float) -> fonts.Style:
    style = fonts.HEADLINE
    return style if style.width(text) <= room else replace(style, size=18)


def _point(point: OpenPoint) -> Iterator[Strip]:
    first, *rest = lines(point.text, BODY, left=18)
    mark = BODY.coloured(TONES[point.tone])
    yield with_extra(first, lambda painter: mark.write(painter, point.tone.symbol, 0, 0))
    yield from (*rest, Strip(2))


def _section(number: int, section: Section) -> Iterator[Strip]:
    style = fonts.SECTION

    def paint(painter: QPainter) -> None:
        style.coloured(LIGHT.accent).write(painter, str(number), 0, 0)
        style.write(painter, section.title, style.width(str(number)) + MARGIN, 0)

    title = Strip(style.line + 2, paint, anchor=section.id)
    yield from held([Strip(WIDE + TIGHT), title, rule(LIGHT.text)])
    first, *rest = section.blocks
    yield from held(_block(first)) if rest and isinstance(first, Paragraph) else _block(first)
    for block in rest:
        yield from _block(block)


def _block(block: Block) -> Iterator[Strip]:
    if isinstance(block, Paragraph):
        yield Strip(GAP, holds_next=True)
        yield from lines(block.text, ASIDE if block.is_aside else BODY)
    elif isinstance(block, Table):
        yield from _heading(block.title, block.basis)
        yield from table_strips(block, _heading(f"{block.title} (continued)", block.basis)[1:])
        if block.rest:
            yield from _block(Paragraph(block.rest, is_aside=True))
    else:
        drawings = drawings_of(block)
        for number, drawing in enumerate(drawings, 1):
            part = f" ({number} of {len(drawings)})" * (len(drawings) > 1)
            yield from _heading(block.title + part, block.basis)
            yield Strip(drawing.size.height(), drawing.paint)


def _heading(title: str, basis: str = "") -> list[Strip]:
    return held([Strip(MARGIN + 2), *_titled(title, basis, HEADING, WIDTH), Strip(TIGHT)])


def _titled(title: str, basis: str, style: fonts.Style, width: float) -> list[Strip]:
    """With its label at the right."""
    if not basis:
        return lines(title, style, width=width)
    chip = QRectF(0, 1.5, SMALL.width(basis) + 14, SMALL.line)
    chip.moveRight(width - 0.5)

    def paint_chip(painter: QPainter) -> None:
        painter.setPen(QPen(QColor(LIGHT.line), 0.75))
        painter.setBrush(QColor(LIGHT.panel))
        painter.drawRoundedRect(chip, chip.height() / 2, chip.height() / 2)
        SMALL.write(painter, basis, chip.center().x(), chip.top() - 0.3, align=0.5)

    first, *rest = lines(title, style, width=chip.left() - GAP)
    return [with_extra(first, paint_chip), *rest]
