"""Average precision, as COCO defines it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.data.annotations import Boxes, Objects
from npu_workbench.tasks.detection.boxes import class_overlaps

THRESHOLDS = np.linspace(0.5, 0.95, 10)
AT_50, AT_75 = 0, 5
_RECALLS = np.linspace(0, 1, 101)
_FALSE, _TRUE, _IGNORED = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Matches:
    """All that scoring needs of one photo."""

    classes: Array
    scores: Array
    verdicts: Array
    """Boxes found × IoU thresholds."""
    wanted: Array
    """The class of each true box that counts."""


def match(found: Boxes, truth: Objects) -> Matches:
    """Each box, the best first, takes the free true box that it overlaps most."""
    pairs = class_overlaps(found, truth.boxes, truth.is_crowd)
    is_ignored = truth.is_ignored | truth.is_crowd
    verdicts = np.full((len(found), len(THRESHOLDS)), _FALSE, np.int8)
    is_free = np.ones((len(THRESHOLDS), len(truth.boxes)), bool)
    for box in np.flatnonzero(pairs.max(axis=1, initial=0) >= THRESHOLDS[0]):
        is_open = is_free & (pairs[box] >= THRESHOLDS[:, None])
        # A box that counts comes before any that is ignored. Of equals, COCO takes the last.
        merits = np.where(is_open, pairs[box] + ~is_ignored, 0)
        levels = np.flatnonzero(is_open.any(axis=1))
        taken = len(truth.boxes) - 1 - merits[levels, ::-1].argmax(axis=1)
        verdicts[box, levels] = np.where(is_ignored[taken], _IGNORED, _TRUE)
        is_free[levels, taken] = truth.is_crowd[taken]
    return Matches(found.classes, found.scores, verdicts, truth.boxes.classes[~is_ignored])


def average_precisions(photos: Sequence[Matches]) -> dict[int, Array]:
    """For each class that has true boxes, at each threshold."""
    if not photos:
        return {}
    order = np.argsort(-np.concatenate([each.scores for each in photos]), kind="stable")
    classes = np.concatenate([each.classes for each in photos])[order]
    verdicts = np.concatenate([each.verdicts for each in photos])[order]
    present, counts = np.unique(np.concatenate([e.wanted for e in photos]), return_counts=True)
    return {
        number: np.array([_area(column, count) for column in verdicts[classes == number].T])
        for number, count in zip(present.tolist(), counts.tolist(), strict=True)
    }


def mean_precisions(photos: Sequence[Matches]) -> tuple[float, float, float]:
    """Over all thresholds, at 0.5, and at 0.75."""
    means = np.mean(list(average_precisions(photos).values()) or [0 * THRESHOLDS], axis=0)
    return float(means.mean()), float(means[AT_50]), float(means[AT_75])


def _area(verdicts: Array, wanted: int) -> float:
    ranks = np.flatnonzero(verdicts[verdicts != _IGNORED]) + 1
    hits = np.arange(1, len(ranks) + 1)
    best_from_here = np.maximum.accumulate((hits / ranks)[::-1])[::-1]
    return float(np.append(best_from_here, 0)[np.searchsorted(hits / wanted, _RECALLS)].mean())
