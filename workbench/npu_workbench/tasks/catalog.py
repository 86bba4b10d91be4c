"""Which task a model has. This is the one place that reads meaning from a shape."""

from math import prod
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Arrays, Shape, shape_text
from npu_workbench.base.errors import InputError
from npu_workbench.data.annotations import SEGMENTATION
from npu_workbench.data.pixels import Raster
from npu_workbench.data.preprocessing import AUTO
from npu_workbench.data.samples import Samples, squeezed
from npu_workbench.tasks.anomaly import Anomaly
from npu_workbench.tasks.classification import Classification, class_labels
from npu_workbench.tasks.detection.task import Detection
from npu_workbench.tasks.regression import Regression
from npu_workbench.tasks.segmentation import Segmentation
from npu_workbench.tasks.task import Task


def task_of(shape: Shape, samples: Samples | None) -> Task[Any]:
    """Of a first output with this shape: the one that the user names, or else the one that fits."""
    if samples and samples.decoder and (canvas := canvas_of(samples)):
        return Detection(samples.decoder, canvas, samples.photos)
    if samples and samples.task == SEGMENTATION and (canvas := canvas_of(samples)):
        return Segmentation.of(shape, canvas, samples)
    stated, truth = (samples.task, samples.truth) if samples else (AUTO, None)
    size, labels = prod(shape), class_labels(truth)
    found = set() if labels is None else set(labels.tolist())
    is_row = len(squeezed(shape)) == 1 and min(shape) > 0
    are_classes = bool(found) and 0 <= min(found) <= max(found) < max(size, 2)
    are_targets = truth is not None and truth.dtype.kind in "fiu" and truth[0].size == size

    inputs = samples.rows[next(iter(samples.readings or samples.rows))] if samples else None
    if samples and inputs is not None and squeezed(inputs.shape[1:]) == squeezed(shape):
        is_likely = found == {0, 1} and size > 2 and len(samples.classes) <= 2
        if stated == "anomaly" or (stated == AUTO and is_likely):
            return Anomaly(inputs, labels if len(found) == 2 else None)
    elif stated == "anomaly":
        raise InputError(
            f"task is anomaly, but the first output is {shape_text(shape)} and so does not "
            "reproduce the input. For a model that gives a score, set task=classification."
        )
    scores_one_of_two = size == 1 and found == {0, 1}
    is_along_channels = is_row and size in (shape[-1], *shape[1:2])
    scores_each = is_row and (are_classes or (is_along_channels and not are_targets))
    if stated == "classification" or (stated == AUTO and (scores_one_of_two or scores_each)):
        return Classification(size, labels if are_classes else None)
    return Regression(truth.reshape(len(truth), -1) if truth is not None and are_targets else None)


def scores_first(outputs: Arrays) -> Arrays:
    """scikit-learn's classifiers give their answer first, and then the scores that it came from."""
    if len(outputs) != 2:
        return outputs
    answer, scores = map(np.asarray, outputs.values())
    is_answer = answer.size == 1 and answer.dtype.kind in "iu"
    are_scores = scores.dtype.kind == "f" and len(squeezed(scores.shape)) == 1
    return dict(reversed(list(outputs.items()))) if is_answer and are_scores else outputs


def canvas_of(samples: Samples) -> Raster | None:
    """Of the first input that takes pictures."""
    shapes = (samples.rows[name].shape[1:] for name in samples.readings or samples.rows)
    return next(filter(None, map(Raster.fitting, shapes)), None)
