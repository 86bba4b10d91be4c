"""The PDF, as a reader's program finds it."""

from math import hypot

import pytest
from pypdf import PdfReader

import npu_workbench as nw


@pytest.mark.parametrize(("paper", "points"), [("A4", (595, 842)), ("letter", (612, 792))])
def test_it_can_be_navigated_and_read(qapp, tmp_path, paper, points):
    result = nw.report(nw.open("example:segmenter"), tmp_path / "r.pdf", paper=paper)
    pdf, sections = PdfReader(result.path), result.content.sections
    assert tuple(pdf.pages[0].mediabox[2:]) == points
    for words in (result.content.decision.text, "The network", "Mean IoU", "Still open"):
        assert words in " ".join(pdf.pages[0].extract_text().split())

    assert [mark.title for mark in pdf.outline[1:]] == [section.title for section in sections]
    for mark in pdf.outline[1:]:
        text = pdf.pages[pdf.get_destination_page_number(mark)].extract_text()
        assert mark.title in " ".join(text.split())
    links = [each.get_object() for page in pdf.pages for each in page.annotations or ()]
    assert sum("/Dest" in link for link in links) == len(sections)
    assert any(link["/A"]["/URI"].startswith("https://") for link in links if "/A" in link)

    sizes = []

    def measure(text, matrix, _, __, size):
        sizes.extend([size * hypot(*matrix[:2])] * bool(text.strip()))

    for page in pdf.pages:
        page.extract_text(visitor_text=measure)
    assert 7 <= min(sizes) < max(sizes) < 30
