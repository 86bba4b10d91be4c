"""A report as pages. The preview and the PDF paint the same ones.

Qt's own text documents cannot keep a heading with what follows it, nor say where a section fell.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from msgspec import structs
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPen

from npu_workbench.report.blocks import Answer, Block, OpenPoint, Paragraph, Report, Section, Table
from npu_workbench_ui.report import fonts
from npu_workbench_ui.report.figures import drawings_of
from npu_workbench_ui.report.fonts import ASIDE, BODY, CELL, HEADING, SHADE, SMALL, TONES
from npu_workbench_ui.report.pages import (
    BOTTOM,
    PAPERS,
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
    def __init__(self, report: Report, paper: str) -> None:
        self.report, self.paper, self.size = report, paper, PAPERS[paper]
        self._side = (self.size.width() - WIDTH) / 2
        self._pages = paginate(self._strips(), self.size.height() - TOP - BOTTOM)
        self.anchors: dict[str, tuple[int, float]] = {}
        """The index of each section's page, and the place of its title there."""
        self.links: list[tuple[int, QRectF, str]] = []
        for index, page in enumerate(self._pages):
            for strip, top in zip(
                page, accumulate((s.height for s in page), initial=TOP), strict=False
            ):
                self.anchors |= {strip.anchor: (index, top)} if strip.anchor else {}
                self.links += [(index, a.translated(self._side, top), to) for a, to in strip.links]

    def __len__(self) -> int:
        return len(self._pages)

    def paint(self, painter: QPainter, index: int) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if index == 0:
            painter.fillRect(QRectF(0, 0, self.size.width(), GAP), QColor(LIGHT.accent))
        paint_strips(painter, self._pages[index], self._side, TOP)
        foot = self.size.height() - BOTTOM + WIDE
        title = SMALL.elided(self.report.title, WIDTH - 4 * WIDE)
        SMALL.write(painter, title, self._side, foot)
        SMALL.write(painter, f"Page {index + 1} of {len(self)}", self._side + WIDTH, foot, align=1)

    def _strips(self) -> Iterator[Strip]:
        report = self.report
        yield from lines("DESIGN REVIEW", HEADING.coloured(LIGHT.accent))
        yield from lines(report.title, fonts.TITLE)
        yield Strip(TIGHT)
        yield from lines(f"{report.subtitle} · {report.byline}", ASIDE)
        yield from (Strip(GAP), _decision(report.decision))
        for pair in (report.answers[:2], report.answers[2:]):
            yield from (Strip(GAP), _cards(pair))
        if report.overview:
            yield from _block(report.overview)
        if report.open_points:
            yield from _heading("Still open")
            yield from (strip for point in report.open_points for strip in _point(point))
        if report.notes:
            yield from _heading("Notes")
            yield from lines(report.notes, BODY)
        yield from _block(report.subject)
        yield from _heading("Contents")
        entries = list(zip(self._entries(), report.sections, strict=True))
        links = [(area, section.id) for area, section in entries]
        yield Strip(max(area.bottom() for area, _ in entries), self._paint_contents, links=links)
        for number, section in enumerate(report.sections, 1):
            blocks = tuple(block for block in section.blocks if block is not report.overview)
            yield from _section(number, structs.replace(section, blocks=blocks))

    def _entries(self) -> Iterator[QRectF]:
        count, step = len(self.report.sections), (WIDTH + WIDE) / _CONTENTS_COLUMNS
        for index in range(count):
            across, down = divmod(index, -(-count // _CONTENTS_COLUMNS))
            yield QRectF(step * across, BODY.line * down, step - WIDE, BODY.line)

    def _paint_contents(self, painter: QPainter) -> None:
        entries = zip(self._entries(), self.report.sections, strict=True)
        for number, (area, section) in enumerate(entries, 1):
            left, top, right = area.left(), area.top(), area.right()
            ASIDE.write(painter, str(number), left, top)
            CELL.write(painter, section.title, left + 20, top)
            ASIDE.write(painter, str(self.anchors[section.id][0] + 1), right, top, align=1)
            start = left + 20 + CELL.width(section.title) + TIGHT
            painter.fillRect(QRectF(start, top + 11, right - 16 - start, 0.6), QColor(LIGHT.line))


def _decision(decision: OpenPoint) -> Strip:
    style, colour = fonts.SECTION, TONES[decision.tone]
    area = QRectF(0, 0, WIDTH, style.line + GAP)

    def paint(painter: QPainter) -> None:
        painter.fillRect(area, QColor(LIGHT.tint(colour)))
        style.coloured(colour).write(painter, decision.tone.symbol, MARGIN, TIGHT)
        style.write(painter, decision.text, MARGIN + WIDE, TIGHT)

    return Strip(area.height(), paint)


def _cards(answers: Sequence[Answer]) -> Strip:
    width = (WIDTH - MARGIN) / 2
    room = width - 2 * MARGIN - TIGHT
    texts = [
        [
            *_titled(answer.question, answer.basis, HEADING.coloured(LIGHT.muted), room),
            *lines(answer.headline, fonts.SECTION, width=room),
            *lines(answer.detail, CELL, width=room),
        ]
        for answer in answers
    ]
    height = max(map(height_of, texts)) + 2 * GAP

    def paint(painter: QPainter) -> None:
        for place, (answer, strips) in enumerate(zip(answers, texts, strict=True)):
            left = place * (width + MARGIN)
            painter.fillRect(QRectF(left, 0, width, height), QColor(SHADE))
            painter.fillRect(QRectF(left, 0, TIGHT, height), QColor(TONES[answer.tone]))
            paint_strips(painter, strips, left + TIGHT + MARGIN, GAP - 1)

    return Strip(height, paint)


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
