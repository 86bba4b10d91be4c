"""SVG that may come from a stranger's project, cut down to shapes, text and embedded pixels."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from npu_workbench.base.errors import InputError, file_access

LARGEST_FILE = 16 * 2**20
_DEEPEST = 16
_SVG, _XLINK = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xlink"
_ELEMENTS = frozenset(
    {"g", "defs", "clipPath", "mask", "pattern", "linearGradient", "radialGradient", "stop"}
    | {"path", "rect", "circle", "ellipse", "line", "polyline", "polygon", "text", "image"}
)
_ATTRIBUTE = re.compile(
    r"(fill|stroke|stop|font|clip)(-[a-z]+)?|id|d|points|transform|opacity|mask|offset|viewBox"
    r"|[cfr]?[xy][12]?|r|width|height|vector-effect|preserveAspectRatio|image-rendering"
    r"|(pattern|gradient)Units|\{http://www.w3.org/XML/1998/namespace\}space"
)
_VALUE = re.compile(r"url\(#\w+\)|(?:[\w\s.,#%+-]|(?:matrix|translate|scale|rotate)\(|\))*")
_PIXELS = re.compile(r"data:image/png;base64,[A-Za-z0-9+/=]*")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[+-]?\d+)?")
Box = tuple[float, float, float, float]
"""Left, top, width and height."""


def read_svg(path: Path) -> str:
    with file_access("read", path):
        if not path.is_file() or path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path.name} is missing, or larger than {LARGEST_FILE >> 20} MiB.")
        content = path.read_bytes()
    try:
        return safe_svg(content.decode())
    except (ValueError, ET.ParseError) as error:
        raise InputError(f"{path.name} is not a picture that can be shown: {error}.") from error


def safe_svg(text: str) -> str:
    """Only what is known to be harmless is kept, so no script, style or link gets through."""
    if "<!DOCTYPE" in text:
        raise ValueError("it declares a document type")
    root = ET.fromstring(_NOT_IN_XML.sub("\ufffd", text))
    _, _, width, height = box = _view_box(root)
    if not (16 <= width <= 1e5 and 16 <= height <= 1e5):
        raise ValueError("its size is out of range")
    frame = {"xmlns": _SVG, "xmlns:xlink": _XLINK, "viewBox": " ".join(map(str, box))}
    kept = ET.Element("svg", frame)
    kept.extend([*_harmless_children(root, 0)])
    return ET.tostring(kept, encoding="unicode")


def size_of(svg: str) -> tuple[float, float]:
    """Of what `safe_svg` returned."""
    return _view_box(ET.fromstring(svg[: svg.index(">")].rstrip("/") + "/>"))[2:]


def clipped_layers(svg: str) -> Iterator[tuple[Box | None, str]]:
    """The picture from the bottom up, as pictures that each have one rectangle to be clipped to.

    Qt writes clipping paths, but ignores them when it draws an SVG.
    """
    ET.register_namespace("xlink", _XLINK)
    root = ET.fromstring(svg.replace(f' xmlns="{_SVG}"', "", 1))
    clips = {f"url(#{clip.get('id')})": _bounds(clip) for clip in root.iter("clipPath")}
    for group in root.findall(".//g[@stroke='none'][@fill='none']"):
        # Qt would outline these invisible paths in a PDF.
        group[:] = [shape for shape in group if shape.tag != "path"]
    definitions = ET.Element("defs")
    definitions.extend(d for defs in root.findall("defs") for d in defs if d.tag != "clipPath")
    for top in (child for child in root if child.tag != "defs"):
        parts = list(top) if top.tag == "g" else [top]
        for clip, run in groupby(parts, lambda part: clips.get(part.attrib.pop("clip-path", ""))):
            layer = ET.Element("svg", root.attrib, xmlns=_SVG)
            layer.append(definitions)
            ET.SubElement(layer, "g", top.attrib if top.tag == "g" else {}).extend(list(run))
            yield clip, ET.tostring(layer, encoding="unicode")


def _harmless_children(parent: ET.Element, depth: int) -> Iterator[ET.Element]:
    if depth > _DEEPEST:
        raise ValueError("it is nested too deeply")
    for child in parent:
        if (name := child.tag.removeprefix(f"{{{_SVG}}}")) not in _ELEMENTS:
            continue
        kept = ET.Element(name)
        for key, value in child.attrib.items():
            if _ATTRIBUTE.fullmatch(key) and _VALUE.fullmatch(value):
                kept.set(key, value)
            elif name == "image" and key == f"{{{_XLINK}}}href" and _PIXELS.fullmatch(value):
                kept.set("xlink:href", value)
        if name == "text":
            kept.text = "".join(child.itertext())
        else:
            kept.extend([*_harmless_children(child, depth + 1)])
        if len(kept) or name != "g":
            yield kept


def _view_box(root: ET.Element) -> Box:
    numbers = _NUMBER.findall(root.get("viewBox", ""))
    if len(numbers) != 4:
        raise ValueError("it has no viewBox")
    left, top, width, height = map(float, numbers)
    return left, top, width, height


def _bounds(clip: ET.Element) -> Box:
    numbers = [float(number) for path in clip for number in _NUMBER.findall(path.get("d", ""))]
    across, down = numbers[0::2] or [0], numbers[1::2] or [0]
    return min(across), min(down), max(across) - min(across), max(down) - min(down)
