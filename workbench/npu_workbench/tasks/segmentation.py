"""An output with a class for each pixel, or with a score for each class there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, Shape, shape_text
from npu_workbench.base.errors import InputError
from npu_workbench.data.annotations import UNLABELLED, VOID, Framing, Mask, Photo
from npu_workbench.data.pixels import Raster
from npu_workbench.data.preprocessing import CHANNELS_FIRST
from npu_workbench.data.samples import Samples, squeezed
from npu_workbench.tasks.estimates import Estimate, jackknifed, metric_of, percent
from npu_workbench.tasks.metrics import ClassScore, ClassScores, Metric
from npu_workbench.tasks.results import class_name
from npu_workbench.tasks.task import PictureTask, first_output

MOST_CLASSES = 1024
_SHAPE_SLACK = 0.1
_SURE, _SMOOTH = 0.8, 0.85
"""A trained segmenter's mean best probability, and the share of its pixels like their neighbour."""


@dataclass(frozen=True)
class ClassMap:
    """How an output holds its classes."""

    axis: int | None
    """Among its axes that are longer than 1. None if it has one value a pixel."""
    classes: int | None

    @classmethod
    def fitting(cls, shape: Shape, canvas: Raster) -> "ClassMap | None":
        """The plane has the input's proportions, at any scale."""

        def is_plane(rows: int, columns: int) -> bool:
            return abs(rows * canvas.width / (columns * canvas.height) - 1) <= _SHAPE_SLACK

        sizes = squeezed(shape)
        if len(sizes) == 2 and is_plane(*sizes):
            return cls(None, None)
        axes = (0, 2) if canvas.layout == CHANNELS_FIRST else (2, 0)
        errors = {
            axis: abs(plane[0] * canvas.width - plane[1] * canvas.height)
            for axis in axes
            if len(sizes) == 3 and is_plane(*(plane := sizes[:axis] + sizes[axis + 1 :]))
        }
        axis = min(errors, key=errors.__getitem__, default=None)
        return None if axis is None or sizes[axis] > MOST_CLASSES else cls(axis, sizes[axis])

    def __call__(self, output: Array) -> Array:
        """A lone score is for the second of two classes: a probability, or else a logit."""
        values = np.squeeze(output)
        if self.axis is not None:
            return np.asarray(values.argmax(self.axis))
        if _are_numbers(values):
            return np.asarray(values.clip(UNLABELLED, MOST_CLASSES), np.int64)
        is_probability = values.min() > -0.1 and values.max() < 1.1
        return np.asarray(values > 0.5 * is_probability, np.int64)

    def is_evident(self, output: Array, canvas: Raster) -> bool:
        """Whether a float output is a segmenter's, and no picture, heat map or set of features."""
        values, classes = np.squeeze(output), self(output)
        if self.axis is None:
            return values.dtype.kind in "biu" and values.dtype != np.uint8
        values = values.astype(np.float64)
        if values.min() >= 0 and np.allclose(values.sum(self.axis), 1, atol=0.01):
            return True
        best = 1 / np.exp(values - values.max(self.axis, keepdims=True)).sum(self.axis)
        return bool(
            self.classes not in (canvas.channels, 3)
            and len(classes) >= canvas.height / 2
            and best.mean() > _SURE
            and np.mean(classes[1:] == classes[:-1]) > _SMOOTH
        )


@dataclass(frozen=True, eq=False)
class _Seen:
    """Each holds `overlap_counts`."""

    quantized_with_float: Array
    with_truth: tuple[Array, Array] | None


@dataclass(frozen=True, eq=False)
class Segmentation(PictureTask[_Seen]):
    class_map: ClassMap
    canvas: Raster
    photos: Sequence[Photo]
    masks: Array | None
    """The truth about samples that came as arrays. It covers the input."""

    @classmethod
    def of(cls, shape: Shape, canvas: Raster, samples: Samples) -> "Segmentation":
        if (class_map := ClassMap.fitting(shape, canvas)) is None:
            raise InputError(
                f"task is segmentation, but the first output is {shape_text(shape)}, which is no "
                f"map of a picture of {canvas.width}×{canvas.height}."
            )
        masks = samples.truth if are_masks(samples.truth, canvas) else None
        return cls(class_map, canvas, samples.photos, masks)

    def result(self, outputs: Arrays, framing: Framing | None) -> Mask:
        classes = self.class_map(first_output(outputs))
        return framing.mask_on_photo(classes) if framing else Mask(classes)

    def truth(self, index: int) -> Mask | None:
        if self.masks is None:
            read = self.photos[index].mask if self.photos else None
            return self._checked(read(), self.photos[index].path.name) if read else None
        stored = ClassMap.fitting(self.masks[index].shape, self.canvas)
        assert stored
        classes = stored(self.masks[index])
        return self._checked(Mask(np.where(classes == VOID, UNLABELLED, classes)), "a sample")

    def observe(self, index: int, expected: Arrays, found: Arrays) -> _Seen:
        framing = self.photos[index].framing if self.photos else None
        before, after = (self.result(outputs, framing) for outputs in (expected, found))
        with_float = overlap_counts(before.classes, after)
        if (truth := self.truth(index)) is None:
            return _Seen(with_float, None)
        pair = overlap_counts(truth.classes, before), overlap_counts(truth.classes, after)
        return _Seen(with_float, pair)

    def against_truth(self, seen: Sequence[_Seen]) -> Iterator[Metric]:
        models = (_estimates(counts) for counts in _labelled(seen))
        titles = (("miou", "Mean IoU"), ("pixel_accuracy", "Pixel accuracy"))
        for (key, name), estimates in zip(titles, zip(*models, strict=True), strict=False):
            yield metric_of(key, name, "%", *estimates, form=percent)

    def against_float(self, seen: Sequence[_Seen]) -> Iterator[Metric]:
        iou, accuracy = _estimates(stacked([each.quantized_with_float for each in seen]))
        if not _labelled(seen):
            yield metric_of("miou", "Mean IoU with float", "%", iou, form=percent)
        yield metric_of("agreement", "Pixel agreement with float", "%", accuracy, form=percent)

    def by_class(self, seen: Sequence[_Seen], names: Sequence[str]) -> ClassScores:
        models = _labelled(seen) or [stacked([each.quantized_with_float for each in seen])]
        *in_float, quantized = (class_ious(counts.sum(axis=0)) for counts in models)
        pixels = models[0].sum(axis=0)[1]
        scores = (
            ClassScore(
                class_name(number, names),
                int(pixels[number]),
                percent(iou),
                percent(in_float[0][number]) if in_float else None,
            )
            for number, iou in quantized.items()
        )
        return ClassScores.of("IoU", "Pixels", scores)

    def loss(self, seen: _Seen) -> float:
        shared, pixels, _ = seen.quantized_with_float.sum(axis=1)
        return float(1 - shared / max(pixels, 1))

    def harm(self, expected: Arrays, found: Arrays) -> float:
        before, after = (self.class_map(first_output(outputs)) for outputs in (expected, found))
        return float(np.mean(before != after)) ** 2

    def power(self, expected: Arrays) -> float:
        return 1.0

    def _checked(self, mask: Mask, name: str) -> Mask:
        highest, classes = int(mask.classes.max()), self.class_map.classes or MOST_CLASSES
        if highest >= classes:
            raise InputError(
                f"The mask of {name} holds class {highest}, but the model has {classes} classes. "
                f"Number the masks as the model does, with {VOID} for pixels to leave out."
            )
        return mask


def are_masks(truth: Array | None, canvas: Raster) -> bool:
    """Whether an array of labels has a class number, or a one-hot row, for each pixel."""
    if truth is None or (stored := ClassMap.fitting(truth.shape[1:], canvas)) is None:
        return False
    first = np.squeeze(truth[0])
    is_one_hot = stored.axis is not None and bool((first.sum(stored.axis) == 1).all())
    return _are_numbers(first) and (stored.axis is None or is_one_hot)


def overlap_counts(truth: Array, result: Mask) -> Array:
    """Three rows, by class: the pixels that both have, that the truth has, and the result."""
    is_known = truth != UNLABELLED
    right, found = truth[is_known], result.at((truth.shape[1], truth.shape[0]))[is_known]
    classes = int(max(right.max(initial=0), found.max(initial=0))) + 1
    rows = (right[right == found], right, found[found != UNLABELLED])
    return np.array([np.bincount(row, minlength=classes) for row in rows])


def class_ious(counts: Array) -> dict[int, float]:
    """Of the classes that the truth has."""
    shared, right, found = counts
    present = np.flatnonzero(right).tolist()
    return {at: float(shared[at] / (right[at] + found[at] - shared[at])) for at in present}


def mean_iou(counts: Array) -> float:
    return float(np.mean(list(class_ious(counts).values()) or 0))


def _are_numbers(values: Array) -> bool:
    return values.dtype.kind in "biu" or bool(values.min() >= 0 and not (values % 1).any())


def stacked(counts: Sequence[Array]) -> Array:
    classes = max(each.shape[1] for each in counts)
    return np.array([np.pad(each, ((0, 0), (0, classes - each.shape[1]))) for each in counts])


def _labelled(seen: Sequence[_Seen]) -> list[Array]:
    """The counts of the float and the quantized model, or none."""
    pairs = [each.with_truth for each in seen if each.with_truth]
    return [stacked(counts) for counts in zip(*pairs, strict=True)]


def _estimates(counts: Array) -> list[Estimate]:
    def shares(is_counted: Array) -> tuple[float, float]:
        total = counts[is_counted].sum(axis=0)
        return mean_iou(total), float(total[0].sum() / max(total[1].sum(), 1))

    return jackknifed(shares, len(counts))
