"""What every task can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from npu_workbench.base.arrays import Array
from npu_workbench.tasks.confusion import Confusion
from npu_workbench.tasks.metrics import Metric


class Task(ABC):
    """What the first output means, and so how it is scored.

    Scoring keeps only what `observe` makes of each sample. The other methods get all of that as
    `seen`, which is samples × models × observations. The float model comes before the quantized.
    """

    @abstractmethod
    def observe(self, index: int, outputs: Array) -> Array:
        """From a flat row of the output for each model, a row of observations for each."""

    @abstractmethod
    def against_truth(self, seen: Array) -> Iterator[Metric]:
        """The metric that matters most comes first. There are none without a truth that fits."""

    def against_float(self, seen: Array) -> Iterator[Metric]:
        """Beyond the SQNR, which every output has."""
        return iter(())

    def confusion(self, seen: Array, names: Sequence[str]) -> Confusion | None:
        return None
