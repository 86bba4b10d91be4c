"""Give the labels of collected takes their places among a model's outputs."""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Step
from npu_workbench.base.wording import some_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.preprocessing import NO_LABELS
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.project.project import Project
from npu_workbench.tasks.classification import Classification
from npu_workbench.tasks.task import first_output

_MOST_TRIED = 256


def with_labels(project: Project, labels: Sequence[str], report: Callable[[Step], None]) -> Project:
    """A new label gets the free output that its takes already raise most: it has least to learn."""
    unlabelled = Pipeline(project.with_settings({"labels": NO_LABELS}), report)
    shape, known = unlabelled.network.outputs[0].shape, project.preprocessing.classes
    is_scored = isinstance(unlabelled.data.task, Classification) or (known and prod(shape) == 1)
    if not is_scored:
        return unlabelled.project
    names = list(known) or [f"class {number}" for number in range(max(prod(shape), 2))]
    if len(labels) > len(names):
        raise InputError(
            f"The model has {len(names)} classes, and the takes have {len(labels)} labels: "
            f"{some_of(labels)}. Delete the takes of some."
        )
    if new := [label for label in labels if label not in names]:
        listed = {
            "labels": "",
            "classes": [*labels, *(n for n in names if n not in labels)][: len(names)],
        }
        scores = _mean_scores(Pipeline(project.with_settings(listed), report), len(names))
        scores = scores[list(map(labels.index, new))]
        scores[:, [name in labels for name in names]] = -np.inf
        for _ in new:
            label, place = np.unravel_index(scores.argmax(), scores.shape)
            names[place], scores[label], scores[:, place] = new[label], -np.inf, -np.inf
    return project.with_settings({"labels": "", "classes": names})


def _mean_scores(pipeline: Pipeline, count: int) -> Array:
    """Of the float model, with a row for each label. A lone score stands for class 1."""
    samples, network = pipeline.data.as_given.spread(_MOST_TRIED), pipeline.network
    outputs = map(float_session(network), samples.feeds(network.inputs))
    scores = np.array([first_output(each).ravel() for each in outputs], float)
    scores = np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
    means = np.zeros((count, scores.shape[1]))
    truth = np.ravel(samples.truth if samples.truth is not None else [])
    for label in np.unique(truth).tolist():
        means[label] = scores[truth == label].mean(axis=0)
    return means[:, :count]
