"""An output whose values are the answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.tasks.estimates import metric_of, ratio
from npu_workbench.tasks.metrics import Metric
from npu_workbench.tasks.results import Curve
from npu_workbench.tasks.task import Task, first_rows


@dataclass(frozen=True, eq=False)
class Regression(Task[Array]):
    targets: Array | None
    """A flat row for each sample. None unless they are as long as the output."""

    def observe(self, index: int, expected: Arrays, found: Arrays) -> Array:
        """The mean absolute error and the mean squared one."""
        if self.targets is None:
            return np.empty((2, 0))
        errors = first_rows(expected, found) - self.targets[index]
        return np.column_stack([np.abs(errors).mean(axis=1), np.square(errors).mean(axis=1)])

    def against_truth(self, seen: Sequence[Array]) -> Iterator[Metric]:
        if (targets := self.targets) is None:
            return
        variance = np.square(targets - targets.mean(axis=0, dtype=np.float64)).mean(axis=1)
        (absolute, squared), ones = np.array(seen).T, np.ones(len(targets))
        yield metric_of("mae", "Mean absolute error", "", *(ratio(e, ones) for e in absolute))
        yield metric_of("rmse", "RMSE", "", *(ratio(e, ones) for e in squared), form=np.sqrt)
        unexplained = (ratio(each, variance) for each in squared)
        yield metric_of("r2", "R²", "", *unexplained, form=lambda share: 1 - share)

    def truth(self, index: int) -> Curve | None:
        return None if self.targets is None else Curve.of(self.targets[index])
