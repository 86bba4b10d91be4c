"""Write a report as HTML, PDF or JSON."""

from dataclasses import asdict
from pathlib import Path

from PySide6.QtCore import QBuffer, QMarginsF
from PySide6.QtGui import QPageSize, QPainter, QPdfWriter

from npu_workbench.base.disk import replacing
from npu_workbench.report.blocks import Figure, Image, Report
from npu_workbench.report.formats import as_html, as_json, report_format
from npu_workbench_ui.printing import SCREEN_DPI
from npu_workbench_ui.report.figures import drawings_of
from npu_workbench_ui.report.fonts import SHADE, TONES
from npu_workbench_ui.report.typesetter import Pages
from npu_workbench_ui.theme import LIGHT


def write_report(report: Report, path: Path) -> None:
    content = {".html": _html, ".pdf": _pdf, ".json": as_json}[report_format(path)](report)
    with replacing(path) as draft:
        draft.write_bytes(content)


def _html(report: Report) -> bytes:
    def draw(figure: Figure) -> list[str]:
        if isinstance(figure, Image):
            return [figure.svg]
        return [drawing.svg() for drawing in drawings_of(figure)]

    colours = asdict(LIGHT) | {"shade": SHADE} | {str(tone): c for tone, c in TONES.items()}
    return as_html(report, draw, colours)


def _pdf(report: Report) -> bytes:
    pages, buffer = Pages(report), QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    writer = QPdfWriter(buffer)
    writer.setTitle(report.title)
    writer.setCreator(report.generator)
    writer.setResolution(SCREEN_DPI)
    writer.setPageSize(QPageSize(QPageSize.PageSizeId.A4))
    writer.setPageMargins(QMarginsF())
    with QPainter(writer) as painter:
        for index in range(len(pages)):
            if index:
                writer.newPage()
            pages.paint(painter, index)
    return bytes(buffer.data().data())
