"""A diagram with its colours: what the canvas, the minimap and an export all draw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import counted
from npu_workbench.diagram.diagram import Box, BoxRole, Diagram
from npu_workbench.quantize.scheme import WIDE_BITS
from npu_workbench_ui import theme
from npu_workbench_ui.graph.drawing.shading import Shade, Shading
from npu_workbench_ui.theme import Mark

PLAIN = -1
"""The level of ports and links, which take no colour."""

WIDE = Mark(theme.BLUE, "16", "16 bits")
UNCERTAIN = Mark(theme.YELLOW, "?", "Uncertain")
WARNING = Mark(theme.ORANGE, "!", "Warning")
FIXABLE = Mark(theme.GREEN, "fix", "Fixable")


@dataclass(frozen=True, eq=False)
class Picture:
    diagram: Diagram
    shading: Shading
    title: str
    subtitle: str
    fixable: frozenset[int] = frozenset()

    @cached_property
    def levels(self) -> Array:
        level = self.shading.level
        return np.array([level(box) if box.nodes else PLAIN for box in self.diagram.boxes])

    @cached_property
    def edge_areas(self) -> Array:
        """Around each edge and its label."""
        geometry = self.diagram.geometry
        starts, labels = geometry.starts[:-1], geometry.labels
        low = np.minimum(np.minimum.reduceat(geometry.points, starts), labels[:, :2])
        high = np.maximum(np.maximum.reduceat(geometry.points, starts), labels[:, 2:])
        return np.hstack([low, high])

    @cached_property
    def bounds(self) -> QRectF:
        parts = (self.diagram.geometry.boxes, self.edge_areas, self.diagram.outlines.areas)
        return around(np.vstack(parts))

    def area(self, box: int) -> QRectF:
        return rectangle(self.diagram.geometry.boxes[box])

    def shade(self, box: int) -> Shade:
        return self.shading.shades[int(self.levels[box])]

    def badges(self, box: Box) -> list[Mark]:
        earned = (
            (WIDE, WIDE_BITS in (box.weight_bits, box.output_bits)),
            (UNCERTAIN, box.is_uncertain),
            (WARNING, box.has_warning),
            (FIXABLE, not self.fixable.isdisjoint(box.nodes)),
        )
        return [badge for badge, applies in earned if applies]

    @cached_property
    def used_badges(self) -> list[Mark]:
        # Boxes of a kind earn the same badges, and one of each kind is quick to ask.
        kinds = {
            (b.weight_bits, b.output_bits, b.is_uncertain, b.has_warning): b
            for b in self.diagram.boxes
        }
        used = {badge for box in kinds.values() for badge in self.badges(box)}
        used |= {FIXABLE} if self.diagram.boxes_of(self.fixable) else set()
        return [badge for badge in (WIDE, UNCERTAIN, WARNING, FIXABLE) if badge in used]

    def box_hint(self, index: int) -> str:
        box = self.diagram.boxes[index]
        lines = [box.title, box.name, box.detail]
        if box.nodes:
            lines.append(f"{self.shade(index).mark.title}  {self.shading.figure(box)}".strip())
            lines.append(", ".join(badge.title for badge in self.badges(box)))
        if box.role is BoxRole.LINK:
            lines.append("A long edge. Double-click to go to its other end.")
        elif box.group:
            lines.append("Double-click to open it.")
        elif box.bodies:
            lines.append(f"Double-click to enter {box.bodies[0]}, or right-click to choose.")
        return "\n".join(filter(None, lines))

    def edge_hint(self, index: int) -> str:
        edge = self.diagram.edges[index]
        lines = [edge.tensor, edge.text]
        if edge.moved:
            lines.append(
                f"{edge.crossing} in {counted(len(edge.moved), 'tensor')} move between the "
                "accelerator and the CPU in each run, counted at the accelerator's precision."
            )
        return "\n".join(lines)

    def box_at(self, point: QPointF) -> int | None:
        return _first_at(self.diagram.geometry.boxes, point)

    def label_at(self, point: QPointF) -> int | None:
        return _first_at(self.diagram.geometry.labels, point)


def rectangle(row: Array) -> QRectF:
    left, top, right, bottom = row.tolist()
    return QRectF(left, top, right - left, bottom - top)


def around(areas: Array) -> QRectF:
    return rectangle(np.concatenate([areas[:, :2].min(axis=0), areas[:, 2:].max(axis=0)]))


def touching(areas: Array, region: QRectF) -> Array:
    """The indices of the rectangles that reach into a region."""
    near = np.flatnonzero((areas[:, 3] > region.top()) & (areas[:, 1] < region.bottom()))
    return np.extract((areas[near, 2] > region.left()) & (areas[near, 0] < region.right()), near)


def _first_at(areas: Array, point: QPointF) -> int | None:
    found = touching(areas, QRectF(point, point))
    return int(found[0]) if found.size else None
