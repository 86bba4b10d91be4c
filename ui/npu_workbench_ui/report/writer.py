"""Write a report as HTML, PDF or JSON."""

from collections.abc import Callable
from dataclasses import asdict
from io import BytesIO
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter

from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import unknown_name
from npu_workbench.report.blocks import Figure, Image, Report
from npu_workbench.report.formats import as_html, as_json, report_format
from npu_workbench_ui.printing import SCREEN_DPI
from npu_workbench_ui.report.figures import drawings_of
from npu_workbench_ui.report.fonts import SHADE, TONES
from npu_workbench_ui.report.pages import PAPERS, usual_paper
from npu_workbench_ui.report.typesetter import Pages
from npu_workbench_ui.theme import LIGHT


def write_report(report: Report, path: Path, paper: str | None = None) -> None:
    """Without `paper`, a PDF takes what is usual where the user is."""
    paper = (paper or usual_paper()).capitalize()
    if paper not in PAPERS:
        raise unknown_name("paper", paper, PAPERS)
    writers: dict[str, Callable[[Report], bytes]] = {
        ".html": _html,
        ".pdf": lambda each: _pdf(Pages(each, paper)),
        ".json": as_json,
    }
    content = writers[report_format(path)](report)
    with replacing(path) as draft:
        draft.write_bytes(content)


def _html(report: Report) -> bytes:
    def draw(figure: Figure) -> list[str]:
        if isinstance(figure, Image):
            return [figure.svg]
        return [drawing.svg() for drawing in drawings_of(figure)]

    colours = asdict(LIGHT) | {"shade": SHADE} | {str(tone): c for tone, c in TONES.items()}
    return as_html(report, draw, colours)


def _pdf(pages: Pages) -> bytes:
    report, buffer = pages.report, QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(report.title)
    writer.setCreator(report.generator)
    writer.setResolution(SCREEN_DPI)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId[pages.paper]))
    writer.setPageMargins(QMarginsF())
    with QPainter(writer) as painter:
        for index in range(len(pages)):
            if index:
                writer.newPage()
            pages.paint(painter, index)
    return _with_navigation(bytes(buffer.data().data()), pages)


def _with_navigation(pdf: bytes, pages: Pages) -> bytes:
    """Bookmarks and links, which Qt's painter cannot write."""
    from pypdf import PdfWriter
    from pypdf.annotations import Link
    from pypdf.generic import Fit

    writer, scale = PdfWriter(clone_from=BytesIO(pdf)), 72 / SCREEN_DPI

    def up(y: float) -> float:
        return (pages.size.height() - y) * scale

    writer.add_outline_item(title="Summary", page_number=0)
    for section in pages.report.sections:
        page, top = pages.anchors[section.id]
        writer.add_outline_item(title=section.title, page_number=page, fit=Fit.xyz(top=up(top)))
    for index, area, to in pages.links:
        rect = (area.left() * scale, up(area.bottom()), area.right() * scale, up(area.top()))
        if to in pages.anchors:
            page, top = pages.anchors[to]
            link = Link(rect=rect, target_page_index=page, fit=Fit.xyz(top=up(top)))
        else:
            link = Link(rect=rect, url=to)
        writer.add_annotation(index, link)
    writer.write(result := BytesIO())
    return result.getvalue()
