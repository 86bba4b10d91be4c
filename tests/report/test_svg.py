import xml.etree.ElementTree as ET

import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.report.svg import LARGEST_FILE, read_svg, safe_svg
from tests.support.reports import FOREIGN_SVG

FRAME = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 99 99">{}</svg>'


def test_only_shapes_and_text_are_kept():
    kept = safe_svg(FOREIGN_SVG)
    parts = {each.tag.partition("}")[2]: set(each.attrib) for each in ET.fromstring(kept).iter()}
    assert parts == {
        "svg": {"viewBox"},
        "g": set(),
        "image": {"width", "height"},
        "rect": {"width", "height"},
        "text": {"x", "y", "fill", "font-size"},
    }
    assert safe_svg(kept) == kept


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xff\xfe<", "decode"),
        (b"<svg", "unclosed"),
        (b"<svg/>", "viewBox"),
        (b'<svg viewBox="0 0 1e99 0"/>', "out of range"),
        (b'<!DOCTYPE svg [<!ENTITY a "b">]>' + FRAME.format("&a;").encode(), "document type"),
        (FRAME.format("<g>" * 2000 + "</g>" * 2000).encode(), "nested"),
        (b" " * (LARGEST_FILE + 1), "16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_picture_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "x.svg").write_bytes(content)
    with pytest.raises(InputError, match=rf"x\.svg.*{cause}"):
        read_svg(tmp_path / "x.svg")
