"""How long the stages of a capture took, and a plain record of how it went."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.live.signals import INFER, Health, Timings
from npu_workbench.live.validation import StageTime, Validation

_KEPT_ROWS = 10_000
TOTAL = "total"


@dataclass(frozen=True)
class Deadline:
    seconds: float
    origin: str
    """Whose it is, such as "the target's"."""
    stage: str = TOTAL


@dataclass(frozen=True, eq=False)
class StageTimes:
    latencies: tuple[StageTime, ...]
    """Of the latest inferences: each stage, and last their total."""
    durations: Array
    """Of the same inferences: the seconds that the deadline is about."""
    basis: str
    deadline: Deadline | None
    inferences: int
    misses: int
    """Both since the deadline was last changed."""


@dataclass(frozen=True, eq=False)
class CaptureSummary:
    """For the report."""

    source: str
    """The name of the connection."""
    seconds: float
    health: Health
    stage_times: StageTimes | None
    validation: Validation | None


class Stopwatch:
    def __init__(self) -> None:
        self._latest: Timings | None = None
        self._rows: Array = np.empty((0, 0))
        self._deadline: Deadline | None = None
        self._inferences = self._misses = 0

    def add(self, timings: Timings, users: float | None, targets: float | None) -> None:
        """The user's deadline comes before the target's, and that before the source's period."""
        deadline = None
        if users:
            deadline = Deadline(users, "yours")
        elif targets:
            stage = INFER if INFER in timings.stages else TOTAL
            deadline = Deadline(targets, "the target's", stage)
        elif timings.deadline:
            deadline = Deadline(timings.deadline, "the sample period")
        is_alike = self._latest is not None and self._latest.stages == timings.stages
        rows = np.concatenate([self._rows, timings.seconds]) if is_alike else timings.seconds
        if deadline != self._deadline or not is_alike:
            self._inferences = self._misses = 0
        self._latest, self._rows, self._deadline = timings, rows[-_KEPT_ROWS:], deadline
        self._inferences += len(timings.seconds)
        if deadline:
            self._misses += int((self._durations(timings.seconds) > deadline.seconds).sum())

    @property
    def misses(self) -> int:
        return self._misses

    @property
    def times(self) -> StageTimes | None:
        if self._latest is None or not len(self._rows):
            return None
        columns = [*zip(self._latest.stages, self._rows.T, strict=True), (TOTAL, self._rows.sum(1))]
        latencies = tuple(StageTime.of(stage, column) for stage, column in columns)
        durations, basis = self._durations(self._rows), self._latest.basis
        return StageTimes(
            latencies, durations, basis, self._deadline, self._inferences, self._misses
        )

    def _durations(self, rows: Array) -> Array:
        if self._latest and self._deadline and self._deadline.stage == INFER:
            return rows[:, self._latest.stages.index(INFER)]
        return np.asarray(rows.sum(axis=1))
