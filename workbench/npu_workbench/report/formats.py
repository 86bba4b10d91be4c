"""A report as one HTML file that needs nothing else, and as JSON."""

from base64 import b64encode
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from npu_workbench.base.disk import suffix_among
from npu_workbench.diagram.diagram import Diagram
from npu_workbench.report.blocks import Figure, GraphFigure, Report, SampleFigure
from npu_workbench.report.svg import safe_svg
from npu_workbench_resources import FOLDER

_TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER / "templates" / "report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["kind"] = lambda part: type(part).__name__


def report_format(path: Path) -> str:
    return suffix_among(path, ".html", ".pdf", ".json")


def as_html(
    report: Report, draw: Callable[[Figure], Sequence[str]], colours: Mapping[str, str]
) -> bytes:
    """`draw` gives a figure's SVG, in one part or several.

    Each becomes an image, in which a browser runs no script and follows no link.
    """

    def images(figure: Figure) -> list[str]:
        encoded = (b64encode(safe_svg(svg).encode()).decode() for svg in draw(figure))
        return [f"data:image/svg+xml;base64,{each}" for each in encoded]

    page = _TEMPLATES.get_template("report.html.j2")
    return page.render(report=report, images=images, colours=colours).encode(errors="replace")


def as_json(report: Report) -> bytes:
    sections = [
        msgspec.structs.asdict(section) | {"blocks": list(map(_plain, section.blocks))}
        for section in report.sections
    ]
    content = msgspec.structs.asdict(report) | {"sections": sections}
    return msgspec.json.format(msgspec.json.encode(content)) + b"\n"


def _plain(block: object) -> object:
    if isinstance(block, GraphFigure):
        return {
            "type": "graph",
            "title": block.title,
            "basis": block.basis,
            **_parts(block.diagram),
        }
    if isinstance(block, SampleFigure):
        samples = [{"name": s.name, "change": s.summary(block.classes)} for s in block.samples]
        return {"type": "samples", "title": block.title, "basis": block.basis, "samples": samples}
    return block


def _parts(diagram: Diagram) -> dict[str, Any]:
    """Without their positions."""
    return {
        "boxes": [
            {"title": box.title, "name": box.name, "placement": box.placement, "nodes": box.nodes}
            for box in diagram.boxes
        ],
        "edges": [
            {"source": edge.source, "target": edge.target, "tensor": edge.tensor}
            for edge in diagram.edges
        ],
    }
