"""An autoencoder, whose failure to reproduce its input marks an anomaly."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.data.rows import Rows
from npu_workbench.tasks.estimates import area_under_curve, metric_of
from npu_workbench.tasks.metrics import Metric
from npu_workbench.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Anomaly(Task):
    inputs: Rows
    labels: Array | None
    """None unless there are two classes."""

    def observe(self, index: int, outputs: Array) -> Array:
        return np.asarray(np.square(outputs - np.ravel(self.inputs[index])).mean(1, keepdims=True))

    def against_truth(self, seen: Array) -> Iterator[Metric]:
        """The model has no order of classes, so the anomalies are those that float fails on."""
        if self.labels is None:
            return
        is_anomaly = (self.labels == self.labels.max())[:, None]
        in_float, _ = area_under_curve(seen[:, 0], is_anomaly)
        if in_float is not None and in_float < 0.5:
            is_anomaly = ~is_anomaly
        areas = (area_under_curve(seen[:, model], is_anomaly) for model in (0, 1))
        yield metric_of("auc", "AUC of the reconstruction error", "", *areas)
