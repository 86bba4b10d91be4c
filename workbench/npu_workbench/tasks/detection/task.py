"""Outputs that a decoder turns into boxes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from npu_workbench.base.arrays import Arrays
from npu_workbench.data.annotations import BoxDecoder, Boxes, Framing, Objects, Photo
from npu_workbench.data.pixels import Raster
from npu_workbench.tasks.detection.boxes import CONFIDENT, Fate, class_overlaps, fates
from npu_workbench.tasks.detection.precision import (
    Matches,
    average_precisions,
    match,
    mean_precisions,
)
from npu_workbench.tasks.estimates import Estimate, jackknifed, metric_of, percent, proportion
from npu_workbench.tasks.metrics import ClassScore, ClassScores, Metric
from npu_workbench.tasks.results import class_name
from npu_workbench.tasks.task import PictureTask

_METRICS = (("map", "mAP"), ("map50", "mAP at IoU 0.5"), ("map75", "mAP at IoU 0.75"))
_LOSSES = {Fate.KEPT: 0.0, Fate.MOVED: 0.5, Fate.LOST: 1.0, Fate.GAINED: 1.0}
_MOST_FOLLOWED = 200


@dataclass(frozen=True, eq=False)
class _Seen:
    with_truth: tuple[Matches, Matches] | None
    """Of the float and the quantized model."""
    with_float: Matches | None
    """Only where the data has no labels."""
    kept: list[bool]
    loss: float


@dataclass(frozen=True, eq=False)
class Detection(PictureTask[_Seen]):
    decoder: BoxDecoder
    canvas: Raster
    photos: Sequence[Photo]

    def result(self, outputs: Arrays, framing: Framing | None) -> Boxes:
        return self.decoder(outputs, framing or Framing.whole(self.canvas.size))

    def truth(self, index: int) -> Boxes | None:
        objects = self.photos[index].objects if self.photos else None
        return objects.boxes[~objects.is_crowd] if objects else None

    def observe(self, index: int, expected: Arrays, found: Arrays) -> _Seen:
        photo = self.photos[index] if self.photos else None
        framing = photo.framing if photo else None
        before, after = (self.result(outputs, framing) for outputs in (expected, found))
        of_before, of_after = fates(before, after, CONFIDENT)
        kept = [fate is Fate.KEPT for fate in of_before]
        loss = sum(map(_LOSSES.__getitem__, of_before)) + of_after.count(Fate.GAINED)
        if photo and photo.objects:
            pair = match(before, photo.objects), match(after, photo.objects)
            return _Seen(pair, None, kept, loss)
        return _Seen(None, match(after, _as_truth(before)), kept, loss)

    def against_truth(self, seen: Sequence[_Seen]) -> Iterator[Metric]:
        models = map(_estimates, _labelled(seen))
        for (key, name), estimates in zip(_METRICS, zip(*models, strict=True), strict=False):
            yield metric_of(key, name, "%", *estimates, form=percent)

    def against_float(self, seen: Sequence[_Seen]) -> Iterator[Metric]:
        """There are none if the float model finds nothing."""
        if not (kept := [box for each in seen for box in each.kept]):
            return
        if not _labelled(seen):
            for (key, name), estimate in zip(_METRICS, _estimates(_unlabelled(seen)), strict=True):
                yield metric_of(key, f"{name} against float", "%", estimate, form=percent)
        share = proportion(np.array(kept))
        yield metric_of("boxes_kept", "Float's confident boxes kept", "%", share, form=percent)

    def by_class(self, seen: Sequence[_Seen], names: Sequence[str]) -> ClassScores | None:
        models = _labelled(seen) or [_unlabelled(seen)]
        *in_float, quantized = map(average_precisions, models)
        wanted = np.concatenate([each.wanted for each in models[0]])
        scores = [
            ClassScore(
                class_name(number, names),
                int(np.count_nonzero(wanted == number)),
                percent(float(precisions.mean())),
                percent(float(in_float[0][number].mean())) if in_float else None,
            )
            for number, precisions in quantized.items()
        ]
        return ClassScores.of("AP", "Boxes", scores) if scores else None

    def loss(self, seen: _Seen) -> float:
        return seen.loss

    def harm(self, expected: Arrays, found: Arrays) -> float:
        """Before suppression, where a small error never swaps one box for another."""
        before, after = map(self.decoder.candidates, (expected, found))
        return (_change(before, after) + _change(after, before)) / 2

    def power(self, expected: Arrays) -> float:
        return float(np.square(self.decoder.candidates(expected).scores[:_MOST_FOLLOWED]).sum())


def _change(own: Boxes, other: Boxes) -> float:
    """Each box's way to its nearest counterpart, in score and in place."""
    own = own[:_MOST_FOLLOWED]
    scores, other = own.scores[:, None], other[: 2 * _MOST_FOLLOWED]
    ways = np.square(scores - other.scores) + np.square(scores * (1 - class_overlaps(own, other)))
    return float(np.minimum(ways.min(axis=1, initial=np.inf), np.square(own.scores)).sum())


def _as_truth(boxes: Boxes) -> Objects:
    """Those that the float model half believes in count neither way."""
    boxes = boxes[boxes.scores >= CONFIDENT / 2]
    return Objects(boxes, boxes.scores < CONFIDENT, np.zeros(len(boxes), bool))


def _labelled(seen: Sequence[_Seen]) -> list[Sequence[Matches]]:
    """The photos of the float and the quantized model, or none."""
    return list(zip(*(each.with_truth for each in seen if each.with_truth), strict=True))


def _unlabelled(seen: Sequence[_Seen]) -> list[Matches]:
    return [each.with_float for each in seen if each.with_float]


def _estimates(photos: Sequence[Matches]) -> list[Estimate]:
    return jackknifed(lambda counted: mean_precisions([*compress(photos, counted)]), len(photos))
