"""Which task a model has. This is the one place that reads meaning from a shape."""

from math import prod

from npu_workbench.base.arrays import Shape, shape_text
from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import AUTO
from npu_workbench.data.samples import Samples, squeezed
from npu_workbench.tasks.anomaly import Anomaly
from npu_workbench.tasks.classification import Classification, class_labels
from npu_workbench.tasks.regression import Regression
from npu_workbench.tasks.task import Task


def task_of(shape: Shape, samples: Samples | None) -> Task:
    """Of a first output with this shape: the one that the user names, or else the one that fits."""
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
