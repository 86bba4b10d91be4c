"""The result of Validate on board."""

import numpy as np
from msgspec import Struct

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.base.arrays import Array


class StageTime(Struct, frozen=True):
    """In seconds."""

    stage: str
    median: float
    least: float
    most: float

    @classmethod
    def of(cls, stage: str, seconds: Array) -> "StageTime":
        return cls(stage, float(np.median(seconds)), float(seconds.min()), float(seconds.max()))


class RawChain(Struct, frozen=True):
    """What the board made of raw samples."""

    feature_error: float
    """The largest difference from the workbench's features, as a share of their range."""
    same_decisions: int | None
    """Samples on which it decided as the emulator did with the workbench's features."""

    def text(self, samples: int) -> str:
        decisions = self.same_decisions
        return f"features within {100 * self.feature_error:.2g} % of their range" + (
            ""
            if decisions is None
            else f"; the emulator's decision on {decisions:,} of {samples:,}"
        )


class Validation(Struct, frozen=True):
    device: str
    samples: int
    exact_matches: int
    """Samples whose every output equals the emulator's, from features that are right."""
    largest_difference: float
    first_mismatch: int | None
    accuracy: Accuracy
    """Of the board's own outputs."""
    latencies: tuple[StageTime, ...]
    """Each stage that ran, and last their total."""
    basis: str
    """What the latencies are worth, such as "measured on the board"."""
    is_same_model: bool
    notices: tuple[str, ...]
    raw_chain: RawChain | None = None
    """None if the board was sent the model's inputs."""

    @property
    def has_passed(self) -> bool:
        return self.is_same_model and self.exact_matches == self.samples
