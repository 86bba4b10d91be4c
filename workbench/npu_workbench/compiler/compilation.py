"""What compiling hands to a front end. None of it needs onnx."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from msgspec import Struct

from npu_workbench.analysis.latency import Latency
from npu_workbench.analysis.memory import Memory
from npu_workbench.compiler.results import Quantization
from npu_workbench.targets.handoff import Build
from npu_workbench.targets.target import Target

TIGHT_SHARE = 0.8
"""Of a memory. Code, stack and the rest of the firmware need room too."""


class Status(StrEnum):
    PASSED = "passed"
    WARNING = "warning"
    FAILED = "failed"
    NOT_RUN = "not run"
    ESTIMATED = "estimated"
    """A figure, with no limit to hold it to."""


class Check(Struct, frozen=True):
    title: str
    status: Status
    detail: str
    """Its first line stands alone. Any others are a tool's own words."""
    origins: tuple[int, ...] = ()
    """The nodes of the user's file that it is about."""

    @property
    def summary(self) -> str:
        return self.detail.partition("\n")[0]

    @property
    def log(self) -> str:
        return self.detail.partition("\n")[2]


@dataclass(frozen=True)
class Budgets:
    memory: Memory
    latency: Latency | None
    """None where there is no basis for an estimate."""


@dataclass(frozen=True)
class Compilation:
    quantization: Quantization
    budgets: Budgets
    checks: tuple[Check, ...]
    notices: tuple[str, ...]
    """Of every stage."""
    bundle: Path
    files: dict[str, int]
    """Each file's size in bytes, by its path inside the bundle."""
    build: Build | None
    """How the vendor's tools compile the bundle's vendor folder, if it has one."""

    def count(self, status: Status) -> int:
        return sum(check.status is status for check in self.checks)


def why_no_latency(target: Target) -> str:
    if target.timing is None:
        return f"Too few timings are published for the {target.title} to estimate latency."
    return "No timings are published for such layers: blocked, 16 bits wide, or in float."
