"""What a picture of a graph holds.

Boxes and edges are structs that the garbage collector ignores, and positions are arrays, so that
ten thousand nodes reach the window in milliseconds.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import byte_text
from npu_workbench.placement.verdicts import Placement

Body = tuple[tuple[int, str], ...]
"""The way into an If or Loop: at each level, the node's index and the attribute's name."""


@dataclass(frozen=True)
class Subgraph:
    number: int

    @property
    def title(self) -> str:
        return f"Subgraph {self.number + 1}"


@dataclass(frozen=True)
class NameScope:
    prefix: str
    """With its closing separator, so that layer1/ does not take in layer10/."""

    @property
    def title(self) -> str:
        return self.prefix.strip("/.")


@dataclass(frozen=True)
class Chosen:
    nodes: frozenset[int]

    @property
    def title(self) -> str:
        return "Group"


@dataclass(frozen=True)
class Stretch:
    """Layers that run one after another, by their places in that order."""

    start: int
    stop: int
    period: int = 0
    """The length of the block that it repeats, if it does."""

    def __len__(self) -> int:
        return self.stop - self.start


Group = Subgraph | NameScope | Chosen


@dataclass(frozen=True)
class Overview:
    """The whole network in so many boxes across and down, before any is opened."""

    across: int = 6
    down: int = 4
    opened: tuple[Stretch, ...] = ()
    uncovered: int | None = None
    """A node of the user's file. Every box around it is opened too."""


@dataclass(frozen=True)
class View:
    """Which picture of the model is wanted."""

    as_run: bool = False
    """The layers as the target runs them, not the file as written."""
    body: Body = ()
    collapsed: tuple[Group, ...] = ()
    overview: Overview | None = None
    """It takes the place of both views, except inside a body."""

    @property
    def is_overview(self) -> bool:
        return self.overview is not None and not self.body


class BoxRole(Enum):
    NODE = auto()
    CONSTANT = auto()
    PORT = auto()
    """An input or output of the graph."""
    LINK = auto()
    """One end of an edge that is too long to follow by eye."""
    GROUP = auto()


class Box(Struct, frozen=True, gc=False):
    role: BoxRole
    title: str
    name: str = ""
    detail: str = ""
    nodes: tuple[int, ...] = ()
    """Indices among the nodes of the user's file. Inside a body, that of the outermost owner."""
    tensors: tuple[str, ...] = ()
    """What it writes."""
    placement: Placement | None = None
    subgraph: int | None = None
    macs: int = 0
    weight_bits: int | None = None
    output_bits: int | None = None
    is_uncertain: bool = False
    has_warning: bool = False
    index: int | None = None
    """Of its node in the graph or body that is shown; None unless it is one node as written."""
    bodies: tuple[str, ...] = ()
    group: Group | Stretch | None = None
    inside: tuple["Box", ...] = ()
    """The boxes that a group, or a port of the overview, stands for."""
    causes: tuple[str, ...] = ()
    """Why it is refused: each rule that it breaks, with its operator."""
    part: str = ""
    """What it belongs to, if it is refused on purpose."""
    far_ends: tuple[int, ...] = ()
    """The boxes that a link leads to."""


class Match(Struct, frozen=True, gc=False):
    index: int
    """Of the box in the diagram that is it, or holds it."""
    box: Box


class Edge(Struct, frozen=True, gc=False):
    source: int
    target: int
    tensor: str
    text: str
    """Shape and type."""
    moved: tuple[tuple[str, float], ...] = ()
    """The tensors that pass between the accelerator and the CPU here, each with its bytes. Those
    of an unknown size have NaN."""

    @property
    def crossing(self) -> str:
        total = sum(size for _, size in self.moved)
        return "? B" if np.isnan(total) else byte_text(total) if self.moved else ""


@dataclass(frozen=True, eq=False)
class Content:
    boxes: list[Box]
    edges: list[Edge]
    """They form no cycle."""

    @cached_property
    def ends(self) -> Array:
        """A row of source and target for each edge."""
        return np.array([[e.source for e in self.edges], [e.target for e in self.edges]], int).T


@dataclass(frozen=True, eq=False)
class Geometry:
    """Rectangles are rows of left, top, right and bottom."""

    boxes: Array
    labels: Array
    """One rectangle an edge, without area where the edge has no label."""
    points: Array
    """Every edge's chain of cubic Bézier curves, one after the other."""
    starts: Array
    """Where each edge begins in `points`, and where the last one ends."""
    is_simplified: bool
    """Some of it was too much for Graphviz in the time allowed."""

    def curve(self, edge: int) -> Array:
        return self.points[self.starts[edge] : self.starts[edge + 1]]


@dataclass(frozen=True, eq=False)
class Outlines:
    """Rectangles that, where they touch, together outline the accelerator's subgraphs."""

    areas: Array
    captions: tuple[str, ...]
    """Empty for an area that continues the one above it."""


@dataclass(frozen=True, eq=False)
class Diagram(Content):
    """Laid out. Producers come before their consumers."""

    view: View
    geometry: Geometry
    outlines: Outlines
    refusals: list[int]
    """The boxes that fall back or are blocked."""

    def boxes_of(self, nodes: Iterable[int]) -> list[int]:
        wanted = set(nodes)
        if not wanted:
            return []
        return [index for index, box in enumerate(self.boxes) if not wanted.isdisjoint(box.nodes)]

    def neighbours(self, box: int, downwards: bool) -> list[int]:
        """The boxes one edge away, looking through links, from left to right."""
        if downwards:
            near = [edge.target for edge in self.edges if edge.source == box]
        else:
            near = [edge.source for edge in self.edges if edge.target == box]
        found = {end for each in near for end in self.boxes[each].far_ends or (each,)}
        return sorted(found, key=lambda each: tuple(self.geometry.boxes[each, :2]))

    def search(self, text: str) -> list[Match]:
        """Whatever holds every word in its operator, name, outputs or placement, in groups too.

        Whole matches come first.
        """
        wanted = text.strip().casefold()
        whole: list[Match] = []
        partial: list[Match] = []
        for index, shown in enumerate(self.boxes if wanted else ()):
            for box in shown.inside or (shown,):
                names = ("", box.title, box.name, *box.tensors, box.placement or "", "")
                known = "\n".join(names).casefold()
                if box.role is not BoxRole.LINK and all(word in known for word in wanted.split()):
                    (whole if f"\n{wanted}\n" in known else partial).append(Match(index, box))
        return whole + partial
