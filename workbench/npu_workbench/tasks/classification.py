"""An output with a score for each class, or with one score for the second of two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.data.annotations import Framing
from npu_workbench.tasks.confusion import Confusion, confusion_of
from npu_workbench.tasks.estimates import area_under_curve, metric_of, percent, proportion
from npu_workbench.tasks.metrics import Metric
from npu_workbench.tasks.results import Curve, Ranking, Result
from npu_workbench.tasks.task import Task, first_output, first_rows

_MOST_AUC_CLASSES = 100
"""AUC needs every score kept, and several samples of each class."""


@dataclass(frozen=True, eq=False)
class Classification(Task[Array]):
    scores: int
    labels: Array | None
    """None unless each is one of the output's classes."""

    def observe(self, index: int, expected: Arrays, found: Arrays) -> Array:
        """For each model the answer, and then any scores that the AUC needs."""
        outputs = first_rows(expected, found)
        kept = np.diff(outputs) if self.scores == 2 else outputs
        needs_scores = self.labels is not None and self.scores <= _MOST_AUC_CLASSES
        return np.column_stack([outputs.argmax(axis=1), *[kept] * needs_scores])

    def against_truth(self, seen: Sequence[Array]) -> Iterator[Metric]:
        if self.labels is None:
            return
        if self.scores > 1:
            hits = (proportion(answers == self.labels) for answers in _answers(seen).T)
            yield metric_of("top1", "Top-1 accuracy", "%", *hits, form=percent)
        if (scores := np.array(seen)[..., 1:]).size:
            classes = [1] if scores.shape[2] == 1 else np.arange(scores.shape[2])
            is_positive = self.labels[:, None] == classes
            areas = (area_under_curve(scores[:, model], is_positive) for model in (0, 1))
            yield metric_of("auc", "AUC", "", *areas)

    def against_float(self, seen: Sequence[Array]) -> Iterator[Metric]:
        if self.scores > 1:
            agreement = proportion(np.equal(*_answers(seen).T))
            yield metric_of("agreement", "Top-1 agreement with float", "%", agreement, form=percent)

    def confusion(self, seen: Sequence[Array], names: Sequence[str]) -> Confusion | None:
        return confusion_of(_answers(seen), self.labels, names) if self.scores > 1 else None

    def loss(self, seen: Array) -> float:
        return float(seen[0, 0] != seen[1, 0])

    def result(self, outputs: Arrays, framing: Framing | None) -> Result:
        return (Ranking if self.scores > 1 else Curve).of(first_output(outputs))

    def truth(self, index: int) -> Result | None:
        if self.labels is None:
            return None
        label = self.labels[index : index + 1]
        return Ranking(label, np.ones(1)) if self.scores > 1 else Curve.of(label)


def _answers(seen: Sequence[Array]) -> Array:
    return np.array([each[:, 0] for each in seen], np.int64)


def class_labels(truth: Array | None) -> Array | None:
    """Class indices, from a column of whole numbers or from one-hot rows."""
    if truth is None or truth.dtype.kind not in "buif":
        return None
    rows = truth.reshape(len(truth), -1)
    if rows.shape[1] == 1:
        return rows[:, 0].astype(np.int64) if (rows == np.rint(rows)).all() else None
    is_one_hot = np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all()
    return rows.argmax(axis=1) if is_one_hot else None
