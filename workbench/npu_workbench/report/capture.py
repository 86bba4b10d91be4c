"""What is kept of Monitor beside a snapshot of it: the link's health, timings and board results."""

from pathlib import Path

import msgspec
from msgspec import Struct

from npu_workbench.base.errors import InputError, check_format, file_access
from npu_workbench.live.protocols.frames import ON_THE_BOARD
from npu_workbench.live.scope.summary import CaptureSummary
from npu_workbench.live.validation import StageTime, Validation
from npu_workbench.project.connections import KINDS, Connection, SourceName
from npu_workbench.tasks.metrics import Metric

FORMAT = 1
_LARGEST_FILE = 2**20


class Stages(Struct, frozen=True):
    latencies: tuple[StageTime, ...]
    basis: str

    @property
    def is_measured(self) -> bool:
        return self.basis == ON_THE_BOARD


class BoardResult(Struct, frozen=True):
    samples: int
    exact_matches: int
    largest_difference: float | None
    """None if it is not finite."""
    is_same_model: bool
    data: str
    metrics: tuple[Metric, ...]
    stages: Stages
    notices: tuple[str, ...]

    @property
    def has_passed(self) -> bool:
        return self.is_same_model and self.exact_matches == self.samples

    @property
    def summary(self) -> str:
        return f"{self.exact_matches:,} of {self.samples:,} samples equal the emulator."


class SavedCapture(Struct, frozen=True, kw_only=True):
    format: int
    source: SourceName
    device: str
    seconds: float
    samples: int
    lost_samples: int
    damaged_frames: int
    compared: int
    mismatches: int
    stages: Stages | None = None
    deadline: float | None = None
    inferences: int = 0
    misses: int = 0
    validation: BoardResult | None = None

    @property
    def kind(self) -> type[Connection]:
        return KINDS[self.source]

    @property
    def on_hardware(self) -> BoardResult | None:
        """The validation, if a real board ran the project's model in it."""
        result, is_real = self.validation, self.kind.is_device
        return (
            result
            if result and is_real and result.stages.is_measured and result.is_same_model
            else None
        )


def encode_capture(summary: CaptureSummary) -> bytes:
    health, times = summary.health, summary.stage_times
    capture = SavedCapture(
        format=FORMAT,
        source=summary.source,
        device=health.device,
        seconds=float(summary.seconds),
        samples=health.samples,
        lost_samples=health.lost_samples,
        damaged_frames=health.damaged_frames,
        compared=health.compared,
        mismatches=health.mismatches,
        stages=Stages(times.latencies, times.basis) if times else None,
        deadline=float(times.deadline.seconds) if times and times.deadline else None,
        inferences=times.inferences if times else 0,
        misses=times.misses if times else 0,
        validation=_result_of(summary.validation) if summary.validation else None,
    )
    return msgspec.json.encode(capture, enc_hook=lambda number: number.item())


def _result_of(validation: Validation) -> BoardResult:
    return BoardResult(
        validation.samples,
        validation.exact_matches,
        validation.largest_difference,
        validation.is_same_model,
        validation.accuracy.basis,
        validation.accuracy.metrics,
        Stages(validation.latencies, validation.basis),
        validation.notices,
    )


def read_capture(path: Path) -> SavedCapture:
    with file_access("read", path):
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            raise InputError(f"{path.name} is missing, or larger than {_LARGEST_FILE >> 20} MiB.")
        content = path.read_bytes()
    try:
        check_format(path, msgspec.json.decode(content, type=dict).get("format"), FORMAT)
        return msgspec.json.decode(content, type=SavedCapture)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is damaged: {error}.") from error
