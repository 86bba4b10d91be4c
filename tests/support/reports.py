"""Reports read back, by other parsers than the code that wrote them."""

import json
import subprocess
import xml.etree.ElementTree as ET
from base64 import b64decode
from html.parser import HTMLParser

HOSTILE = "<script>alert(1)</script>"
FORMULA = "=1+1"
FOREIGN_SVG = """<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"
  viewBox="0 0 200 100" onload="alert(1)">
  <script>alert(1)</script><style>@import url(outside.css);</style>
  <g><a xlink:href="outside.html"><rect width="9" height="9"/></a>
  <foreignObject><iframe xmlns="http://www.w3.org/1999/xhtml" src="outside.html"/></foreignObject>
  <image xlink:href="outside.png" href="outside.png" width="9" height="9"/>
  <use xlink:href="outside.svg#a"/>
  <rect width="50" height="50" fill="url(outside.svg#a)" onclick="alert(1)"
    style="fill: url(outside.svg)" mask="\\75rl(outside.svg)"><set attributeName="onclick"/></rect>
  <text x="5" y="80" fill="#000000" font-size="12">kept words</text></g>
</svg>"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.svgs = [
            b64decode(value.removeprefix("data:image/svg+xml;base64,"), validate=True).decode()
            for name, value in self.attributes
            if name == "src"
        ]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def svg_text(svg):
    return " ".join(ET.fromstring(svg).itertext())


def poppler(*command):
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def pdf_pages(path):
    return poppler("pdftotext", "-layout", path, "-").split("\f")[:-1]


def pdf_words(path):
    """Each as its text, and its left, top, right and bottom in points."""
    words = ET.fromstring(poppler("pdftotext", "-bbox", path, "-")).iterfind(".//{*}word")
    sides = ("xMin", "yMin", "xMax", "yMax")
    return [(word.text, *(float(word.get(side)) for side in sides)) for word in words]


def json_report(path):
    report = json.loads(path.read_text(encoding="utf-8"))
    report["answers"] = {answer["id"]: answer for answer in report["answers"]}
    report["sections"] = {section["id"]: section["blocks"] for section in report["sections"]}
    return report
