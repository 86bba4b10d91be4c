"""What every task can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Generic, TypeVar

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.data.annotations import Framing
from npu_workbench.tasks.confusion import Confusion
from npu_workbench.tasks.metrics import ClassScores, Metric
from npu_workbench.tasks.results import Curve, Result

Seen = TypeVar("Seen")
"""The little that scoring keeps of a sample."""


class Task(ABC, Generic[Seen]):
    """What a model's outputs mean, and so how they are scored and shown.

    `expected` is always the float model's outputs for one sample, and `found` the quantized one's.
    """

    needs_fixed_size: ClassVar[bool] = True
    """It cannot score a first output whose length depends on the data."""

    @abstractmethod
    def observe(self, index: int, expected: Arrays, found: Arrays) -> Seen: ...

    @abstractmethod
    def against_truth(self, seen: Sequence[Seen]) -> Iterator[Metric]:
        """The metric that matters most comes first. There are none without a truth that fits."""

    def against_float(self, seen: Sequence[Seen]) -> Iterator[Metric]:
        """Beyond the SQNR, which every output has."""
        return iter(())

    def confusion(self, seen: Sequence[Seen], names: Sequence[str]) -> Confusion | None:
        return None

    def by_class(self, seen: Sequence[Seen], names: Sequence[str]) -> ClassScores | None:
        return None

    def loss(self, seen: Seen) -> float:
        """How far quantizing has changed a sample's result. Among equals, the SQNR decides."""
        return 0.0

    def result(self, outputs: Arrays, framing: Framing | None) -> Result:
        """What the outputs say, in the photo's own pixels if a framing is given."""
        return Curve.of(first_output(outputs))

    def truth(self, index: int) -> Result | None:
        return None


class PictureTask(Task[Seen]):
    """Most of its outputs' values decide nothing, so their error says little of the result."""

    needs_fixed_size = False

    @abstractmethod
    def harm(self, expected: Arrays, found: Arrays) -> float:
        """The power of the change in the result, which grows with the square of a small error."""

    @abstractmethod
    def power(self, expected: Arrays) -> float:
        """The harm of losing the whole result."""


def first_output(outputs: Arrays) -> Array:
    return np.asarray(next(iter(outputs.values())))


def first_rows(expected: Arrays, found: Arrays) -> Array:
    """The first output of both models, as two flat rows."""
    name = next(iter(expected))
    return np.array([np.ravel(expected[name]), np.ravel(found[name])], np.float64)
