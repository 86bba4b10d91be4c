"""How boxes overlap: suppression, and what became of one model's boxes in another."""

from enum import StrEnum

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.data.annotations import Boxes

CONFIDENT = 0.3
"""The score from which a box is usually shown or acted on."""
SAME_PLACE, SAME_OBJECT = 0.75, 0.5
"""IoUs."""


class Fate(StrEnum):
    KEPT = "kept"
    MOVED = "moved"
    LOST = "lost"
    GAINED = "gained"


def overlaps(first: Array, second: Array, is_crowd: Array | bool = False) -> Array:
    """The IoU of each pair of corners. With a crowd, the share of the first that lies in it."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(
        first[:, None, :2], second[:, :2]
    )
    shared = sides.clip(0).prod(axis=2)
    own, other = ((each[:, 2:] - each[:, :2]).prod(axis=1) for each in (first, second))
    whole = np.where(is_crowd, own[:, None], own[:, None] + other - shared)
    return np.asarray(np.divide(shared, whole, out=np.zeros_like(shared), where=whole > 0))


def class_overlaps(first: Boxes, second: Boxes, is_crowd: Array | bool = False) -> Array:
    is_alike = first.classes[:, None] == second.classes
    return np.asarray(overlaps(first.corners, second.corners, is_crowd) * is_alike)


def suppressed(boxes: Boxes, overlap: float, most: int) -> Boxes:
    """Of boxes that come best first, those that no better one of their class overlaps more."""
    kept: list[int] = []
    is_open = np.ones(len(boxes), bool)
    while len(kept) < most and is_open.any():
        kept.append(best := int(is_open.argmax()))
        is_open[best] = False
        rivals = np.flatnonzero(is_open & (boxes.classes == boxes.classes[best]))
        is_open[rivals] = overlaps(boxes.corners[[best]], boxes.corners[rivals])[0] <= overlap
    return boxes[np.array(kept, np.intp)]


def fates(before: Boxes, after: Boxes, threshold: float) -> tuple[list[Fate], list[Fate]]:
    """Of each box over the threshold, before and after. Both come best first.

    A box that slips just under the threshold is not lost: half of it will do for a counterpart.
    """

    def fates_in(own: Boxes, other: Boxes, unmatched: Fate) -> list[Fate]:
        pairs = class_overlaps(own[own.scores >= threshold], other[other.scores >= threshold / 2])
        return [
            Fate.KEPT if best >= SAME_PLACE else Fate.MOVED if best >= SAME_OBJECT else unmatched
            for best in pairs.max(axis=1, initial=0)
        ]

    return fates_in(before, after, Fate.LOST), fates_in(after, before, Fate.GAINED)
