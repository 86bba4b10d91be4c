"""Pages, filled with strips: lines of text, rows of tables, figures."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QLocale, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from npu_workbench_ui.report.fonts import Style

PAPERS = {"A4": QSizeF(794, 1123), "Letter": QSizeF(816, 1056)}
TOP, BOTTOM = 52, 64
WIDTH, HEIGHT = 674.0, PAPERS["Letter"].height() - TOP - BOTTOM
"""The room for text on either paper. A4 has more height, which only flowing text uses."""


@dataclass(frozen=True)
class Strip:
    """As wide as the text of a page, and never split."""

    height: float
    paint: Callable[[QPainter], None] | None = None
    """None is a gap, which is left out at the top of a page."""
    holds_next: bool = False
    head: Sequence["Strip"] = ()
    """What is repeated above it if it begins a page."""
    anchor: str = ""
    """By which the contents find its page."""
    links: Sequence[tuple[QRectF, str]] = ()
    """Each leads to an address, or to an anchor."""


def usual_paper() -> str:
    where = QLocale.Country
    return (
        "Letter"
        if QLocale().territory() in (where.UnitedStates, where.Canada, where.Mexico)
        else "A4"
    )


def paginate(strips: Iterable[Strip], height: float) -> list[list[Strip]]:
    pages: list[list[Strip]] = [[]]
    room = height
    for run in _runs(strips):
        fits_a_page = height_of([*run[0].head, *run]) <= height
        for part in [run] if fits_a_page else [[strip] for strip in run]:
            if height_of(part) > room and pages[-1]:
                if not any(strip.paint for strip in part):
                    room = 0
                    continue
                pages.append(list(part[0].head))
                room = height - height_of(pages[-1])
            for strip in part:
                if strip.paint or pages[-1]:
                    pages[-1].append(strip)
                    room -= strip.height
    return pages


def _runs(strips: Iterable[Strip]) -> Iterator[list[Strip]]:
    """Those that hold on to each other."""
    run = []
    for strip in strips:
        run.append(strip)
        if not strip.holds_next:
            yield run
            run = []
    if run:
        yield run


def height_of(strips: Iterable[Strip]) -> float:
    return sum(strip.height for strip in strips)


def paint_strips(painter: QPainter, strips: Iterable[Strip], left: float, top: float) -> None:
    for strip in strips:
        if strip.paint:
            painter.save()
            painter.translate(left, top)
            strip.paint(painter)
            painter.restore()
        top += strip.height


def held(strips: Iterable[Strip]) -> list[Strip]:
    """They stay together, and with what follows."""
    return [replace(strip, holds_next=True) for strip in strips]


def lines(text: str, style: Style, left: float = 0, width: float = WIDTH) -> list[Strip]:
    """Neither the first line nor the last is left alone on a page."""

    def strip(number: int, line: str) -> Strip:
        holds_next = number in (0, len(wrapped) - 2) and number < len(wrapped) - 1
        return Strip(style.line, lambda painter: style.write(painter, line, left, 0), holds_next)

    wrapped = style.wrapped(text, width - left)
    return [strip(number, line) for number, line in enumerate(wrapped)]


def with_extra(strip: Strip, extra: Callable[[QPainter], None]) -> Strip:
    def paint(painter: QPainter) -> None:
        extra(painter)
        if strip.paint:
            strip.paint(painter)

    return replace(strip, paint=paint)


def rule(colour: str, thickness: float = 0.75) -> Strip:
    area = QRectF(0, 0, WIDTH, thickness)
    return Strip(thickness, lambda painter: painter.fillRect(area, QColor(colour)))
