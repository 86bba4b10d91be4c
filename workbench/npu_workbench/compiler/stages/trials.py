"""Try against boxes or masks what a project leaves open: the preprocessing, and the class order."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import Question
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.stages.guesses import is_clear_gain
from npu_workbench.data.annotations import LETTERBOXES, Boxes, Framing, Objects, Photo
from npu_workbench.data.pixels import IMAGENET, LEVELS, SIGNED, UNIT, Habit, Raster
from npu_workbench.data.preprocessing import NO_LABELS, Preprocessing
from npu_workbench.data.readers.boxes import BoxLabels, folded
from npu_workbench.data.readers.classes import COCO_CLASSES
from npu_workbench.data.readers.files import prepared_anew
from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.tasks.detection.boxes import CONFIDENT, SAME_OBJECT, overlaps
from npu_workbench.tasks.detection.precision import match, mean_precisions
from npu_workbench.tasks.segmentation import Segmentation, mean_iou, overlap_counts, stacked
from npu_workbench.tasks.task import first_output

MOST_TRIED = 48
CHOICES = ("pixels", "channel_order", "resize")
"""The fields of a habit."""
_ROUND = 8
_SURE, _LIKELY = 2.5, 2.0
"""In standard errors. Looking again after each round calls for the wider margin."""
_MOST_LISTED = 100


class Scored(Struct, frozen=True):
    habit: Habit
    score: float
    """The mAP or the mean IoU, in per cent."""


class Trial:
    """The float model on some labelled photos. It keeps a few figures of each run."""

    def __init__(
        self, network: Graph, canvas: Raster, samples: Samples, steps: Preprocessing
    ) -> None:
        self._network, self._canvas, self._samples, self._steps = network, canvas, samples, steps
        self._session = float_session(network)
        self._prepared = cache(self._prepare)
        self._boxes, self._pixels = cache(self._find_boxes), cache(self._count_pixels)

    def best(self, start: Habit, choices: Sequence[str], has_reason: bool) -> Habit:
        """One choice after another. Where `start` has a reason, only a clear gain displaces it."""
        for choice in choices:
            rivals = [each for each in self._variants(start, choice) if each != start]
            start = self._winner(start, rivals, has_reason or choice != "pixels")
        return start

    def scored(self, habit: Habit, photos: Sequence[Photo]) -> Scored:
        """`photos` are the trial's own, with their classes in the model's order."""
        if self._samples.decoder is None:
            counts = stacked([self._pixels(habit, index) for index in range(len(photos))])
            return Scored(habit, 100 * mean_iou(counts.sum(axis=0)))
        found = [
            match(self._boxes(habit, at), p.objects) for at, p in enumerate(photos) if p.objects
        ]
        return Scored(habit, 100 * mean_precisions(found)[0])

    def votes(self, habit: Habit) -> Counter[tuple[int, int]]:
        """How often the model gives a labelled box, of the first class, the second."""
        votes = Counter[tuple[int, int]]()
        for index in range(len(self._samples)):
            found, truth = self._boxes(habit, index), self._objects(index).boxes
            found = found[found.scores >= CONFIDENT]
            for box, label in np.argwhere(overlaps(found.corners, truth.corners) > SAME_OBJECT):
                votes[int(truth.classes[label]), int(found.classes[box])] += 1
        return votes

    def _variants(self, habit: Habit, choice: str) -> list[Habit]:
        has_colours = self._canvas.channels == 3
        if choice == "pixels":
            ranges = (LEVELS, UNIT, SIGNED, *[IMAGENET] * has_colours)
            return [replace(habit, pixels=each) for each in ranges]
        if choice == "channel_order":
            return [replace(habit, channel_order=each) for each in ("rgb", "bgr") * has_colours]
        return [replace(habit, resize=each) for each in ("stretch", *LETTERBOXES)]

    def _winner(self, holder: Habit, rivals: list[Habit], needs_clear_gain: bool) -> Habit:
        count = len(self._samples)
        for end in range(_ROUND, count + _ROUND, _ROUND):
            tried = range(min(end, count))
            merits = {h: np.array([self._merit(h, at) for at in tried]) for h in (holder, *rivals)}
            leader = max(merits, key=lambda habit: merits[habit].sum())
            margin = _SURE if end < count else _LIKELY
            if is_clear_gain(merits[leader] - merits[holder], margin) or not needs_clear_gain:
                holder = leader
            is_late = needs_clear_gain and 2 * end >= count
            rivals = [
                habit
                for habit, own in merits.items()
                if habit != holder
                and not is_clear_gain(merits[leader] - own, _LIKELY)
                and not (is_late and own.sum() <= merits[holder].sum())
            ]
            if not rivals:
                break
        return holder

    def _merit(self, habit: Habit, index: int) -> float:
        """Boxes count whatever their class, since the order of the classes may still be open."""
        if self._samples.decoder is None:
            return mean_iou(self._pixels(habit, index))
        truth = replace(objects := self._objects(index), boxes=_unnamed(objects.boxes))
        return mean_precisions([match(_unnamed(self._boxes(habit, index)), truth)])[0]

    def _objects(self, index: int) -> Objects:
        objects = self._samples.photos[index].objects
        assert objects
        return objects

    def _prepare(self, habit: Habit) -> Samples:
        return prepared_anew(self._samples, self._network.inputs, habit.applied_to(self._steps))

    def _outputs(self, habit: Habit, index: int) -> tuple[Arrays, Framing]:
        samples = self._prepared(habit)
        outputs = self._session(samples.feed(index, self._network.inputs))
        return outputs, samples.photos[index].framing

    def _find_boxes(self, habit: Habit, index: int) -> Boxes:
        assert self._samples.decoder
        return self._samples.decoder(*self._outputs(habit, index))

    def _count_pixels(self, habit: Habit, index: int) -> Array:
        outputs, framing = self._outputs(habit, index)
        task = Segmentation.of(first_output(outputs).shape, self._canvas, self._samples)
        truth = task.truth(index)
        assert truth
        return overlap_counts(truth.classes, task.result(outputs, framing))


def class_order(
    labels: BoxLabels, votes: Counter[tuple[int, int]], count: int | None
) -> tuple[str, ...]:
    """The labels' names in the model's order: the usual one that the float model bears out."""

    def agreement(classes: Sequence[str]) -> int:
        numbers = labels.numbers_in(classes)
        return sum(times for (label, found), times in votes.items() if numbers[label] == found)

    best = max(_orders(labels), key=lambda classes: (agreement(classes), len(classes) == count))
    names: dict[int, str] = {}
    for (label, found), _ in votes.most_common():
        if found not in names and labels.names[label] not in names.values():
            names[found] = labels.names[label]
    unplaced = (name for name in labels.names if name not in names.values())
    places = range(min(count or max(names, default=0) + 1, _MOST_LISTED))
    as_found = [names.get(at) or next(unplaced, f"class{at}") for at in places]
    if agreement(as_found) - agreement(best) > max(3, votes.total() / 7):
        right, better = (agreement(each) / votes.total() for each in (best, as_found))
        raise Question(
            f"In which order does the model number the classes of {labels.source.name}? In the "
            f"usual ones, it names at most {percent_text(right)} of the boxes that it finds right.",
            {
                f"In this order it gets {percent_text(better)}": {"classes": ",".join(as_found)},
                "No labels": {"labels": NO_LABELS},
            },
        )
    return best


def _orders(labels: BoxLabels) -> Iterator[tuple[str, ...]]:
    names = labels.names
    yield names
    if set(map(folded, names)) <= set(map(folded, COCO_CLASSES.values())):
        yield tuple(COCO_CLASSES.values())
        yield from _by_id(COCO_CLASSES)
    yield from _by_id(dict(zip(labels.category_ids, names, strict=False)))
    yield names[1:]  # Some tools put a parent of all classes first.
    yield tuple(sorted(names))
    yield ("background", *names)


def _by_id(names: Mapping[int, str]) -> Iterator[tuple[str, ...]]:
    for first in (1, 0) if 0 < max(names, default=0) < 10_000 else ():
        yield tuple(names.get(id, f"class{id - first}") for id in range(first, max(names) + 1))


def _unnamed(boxes: Boxes) -> Boxes:
    return Boxes(boxes.corners, 0 * boxes.classes, boxes.scores)
