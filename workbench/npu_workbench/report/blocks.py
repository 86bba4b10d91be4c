"""What a report is made of. The HTML, the PDF and the JSON are three spellings of these."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from npu_workbench.base.wording import abridged
from npu_workbench.diagram.diagram import Diagram
from npu_workbench.tasks.results import SampleResults

FORMAT = 1
NO_ESTIMATE = "no estimate"
"""The series of a bar whose height is not known."""
_MOST_NAMES = 120


class Tone(StrEnum):
    PLAIN = "plain"
    GOOD = "good"
    CAUTION = "caution"
    BAD = "bad"

    @property
    def symbol(self) -> str:
        """A colour is never the only cue."""
        return {"plain": "○", "good": "●", "caution": "▲", "bad": "■"}[self]


class _Tagged(Struct, frozen=True, omit_defaults=True, tag=str.lower):
    """In JSON, "type" is the name of the class."""


class Number(_Tagged, frozen=True):
    text: str
    value: float | None = None
    """In seconds, bytes or words, in a metric's own unit, or a share from 0 to 1."""
    share: float | None = None
    """The length of a bar beside it, from 0 to 1."""


class Badge(_Tagged, frozen=True):
    text: str
    tone: Tone


class Link(_Tagged, frozen=True):
    text: str
    url: str


class Code(_Tagged, frozen=True):
    text: str


class Names(_Tagged, frozen=True):
    names: tuple[str, ...]

    @property
    def text(self) -> str:
        return abridged(self.names, _MOST_NAMES)


Cell = str | Number | Badge | Link | Code | Names
Row = tuple[Cell, ...]


def text_of(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell.text


class Paragraph(_Tagged, frozen=True):
    text: str
    is_aside: bool = False


class Table(_Tagged, frozen=True):
    title: str
    basis: str
    """Where its figures come from. Empty where there are none."""
    head: tuple[str, ...]
    """Without one, each row is a name and a value."""
    rows: tuple[Row, ...]
    most_printed: int = 100

    @property
    def printed(self) -> tuple[Row, ...]:
        return self.rows[: self.most_printed]

    @property
    def rest(self) -> str:
        count = len(self.rows) - self.most_printed
        return f"… and {count:,} more, which the report in JSON lists." if count > 0 else ""

    def without_blank_columns(self) -> "Table":
        def is_used(column: int) -> bool:
            return any(text_of(row[column]) not in ("", "–") for row in self.rows)

        if not (self.head and self.rows):
            return self
        used = list(filter(is_used, range(len(self.head))))
        head, *rows = (tuple(row[column] for column in used) for row in (self.head, *self.rows))
        return replace(self, head=head, rows=tuple(rows))

    def is_figures(self, column: int) -> bool:
        return bool(self.head) and any(isinstance(row[column], Number) for row in self.rows)


class Bar(Struct, frozen=True):
    name: str
    value: float
    series: str


class Bars(_Tagged, frozen=True):
    """A bar for each layer or step, in running order."""

    title: str
    basis: str
    x_title: str
    y_title: str
    bars: tuple[Bar, ...]


class Scatter(_Tagged, frozen=True):
    """Pairs that would be equal if nothing were lost."""

    title: str
    basis: str
    x_title: str
    y_title: str
    points: tuple[tuple[float, float], ...]


class Point(Struct, frozen=True):
    name: str
    x: float
    y: float
    tone: Tone


class Points(_Tagged, frozen=True):
    title: str
    basis: str
    x_title: str
    y_title: str
    points: tuple[Point, ...]


class GraphFigure(_Tagged, frozen=True, tag="graph"):
    title: str
    basis: str
    diagram: Diagram


class Image(_Tagged, frozen=True):
    title: str
    basis: str
    svg: str
    """Shapes and text alone: it has been through `safe_svg`."""


class SampleFigure(_Tagged, frozen=True, tag="samples"):
    """Float beside quantized."""

    title: str
    basis: str
    samples: tuple[SampleResults, ...]
    classes: tuple[str, ...]


Figure = SampleFigure | Bars | Scatter | Points | GraphFigure | Image
Block = Paragraph | Table | Figure


class Section(Struct, frozen=True):
    id: str
    title: str
    blocks: tuple[Block, ...]


class Answer(Struct, frozen=True):
    id: Literal["fit", "offload", "accuracy", "open"]
    question: str
    headline: str
    detail: str
    basis: str
    tone: Tone = Tone.PLAIN
    value: float | None = None


class OpenPoint(Struct, frozen=True):
    tone: Tone
    text: str


class Report(Struct, frozen=True):
    format: int
    title: str
    subtitle: str
    created: datetime
    generator: str
    decision: OpenPoint
    answers: tuple[Answer, ...]
    open_points: tuple[OpenPoint, ...]
    """The gravest first."""
    notes: str
    subject: Table
    sections: tuple[Section, ...]

    @property
    def overview(self) -> GraphFigure | None:
        """It belongs to a section, but is printed on the first page instead."""
        blocks = (block for section in self.sections for block in section.blocks)
        graphs = (block for block in blocks if isinstance(block, GraphFigure))
        return next((graph for graph in graphs if graph.diagram.view.is_overview), None)

    @property
    def byline(self) -> str:
        return f"{self.created.day} {self.created:%B %Y, %H:%M} · {self.generator}"


def facts(title: str, basis: str, *rows: tuple[str, Cell | None]) -> Table:
    """Names without a value are left out."""
    return Table(title, basis, (), tuple((name, value) for name, value in rows if value))
