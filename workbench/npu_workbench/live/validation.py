"""The result of Validate on board."""

from msgspec import Struct

from npu_workbench.analysis.accuracy.score import Accuracy


class StageTime(Struct, frozen=True):
    """In seconds."""

    stage: str
    median: float
    least: float
    most: float


class Validation(Struct, frozen=True):
    device: str
    samples: int
    exact_matches: int
    """Samples whose every output equals the emulator's."""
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

    @property
    def has_passed(self) -> bool:
        return self.is_same_model and self.exact_matches == self.samples
