"""An autoencoder, whose failure to reproduce its input marks an anomaly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.data.rows import Rows
from npu_workbench.tasks.estimates import area_under_curve, metric_of
from npu_workbench.tasks.metrics import Metric
from npu_workbench.tasks.results import Curve
from npu_workbench.tasks.task import Task, first_rows


@dataclass(frozen=True, eq=False)
class Anomaly(Task[Array]):
    inputs: Rows
    labels: Array | None
    """None unless there are two classes."""

    def observe(self, index: int, expected: Arrays, found: Arrays) -> Array:
        outputs = first_rows(expected, found)
        return np.asarray(np.square(outputs - np.ravel(self.inputs[index])).mean(1, keepdims=True))

    def against_truth(self, seen: Sequence[Array]) -> Iterator[Metric]:
        """The model has no order of classes, so the anomalies are those that float fails on."""
        if self.labels is None:
            return
        is_anomaly = (self.labels == self.labels.max())[:, None]
        errors = np.array(seen)
        in_float, _ = area_under_curve(errors[:, 0], is_anomaly)
        if in_float is not None and in_float < 0.5:
            is_anomaly = ~is_anomaly
        areas = (area_under_curve(errors[:, model], is_anomaly) for model in (0, 1))
        yield metric_of("auc", "AUC of the reconstruction error", "", *areas)

    def truth(self, index: int) -> Curve:
        return Curve.of(self.inputs[index])
