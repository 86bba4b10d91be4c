"""What passes between a window and the job that runs its source. None of it needs onnx."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from npu_workbench.live.signals import Block, Marker
from npu_workbench.live.validation import Validation
from npu_workbench.project.frames import FrameLayout
from npu_workbench.project.monitor import Derived
from npu_workbench.project.project import Project, Stimulus


class Machine(StrEnum):
    HOST = "host"
    QEMU = "qemu"


@dataclass(frozen=True)
class Taken:
    """The window has dealt with a delivery, and has room for another."""


@dataclass(frozen=True)
class Adjust:
    stimulus: Stimulus
    probes: tuple[str, ...]


@dataclass(frozen=True)
class Hold:
    """Stops the emulator's clock, unless it is being recorded, or lets it go on."""

    is_held: bool


@dataclass(frozen=True)
class Send:
    line: str


@dataclass(frozen=True)
class Record:
    path: Path | None
    """None ends the recording."""


@dataclass(frozen=True)
class Plug:
    is_in: bool


@dataclass(frozen=True)
class UseModel:
    """Run another project's model beside the source, or none."""

    project: Project | None


@dataclass(frozen=True)
class Assign:
    channels: tuple[str, ...]


@dataclass(frozen=True)
class Derive:
    wanted: tuple[Derived, ...]


@dataclass(frozen=True)
class Mark:
    markers: tuple[Marker, ...]
    """All that there are, for the recording."""


@dataclass(frozen=True)
class Validate:
    is_wanted: bool = True
    """False cancels a validation that is under way."""


Order = Taken | Adjust | Hold | Send | Record | Plug | UseModel | Assign | Derive | Mark | Validate


@dataclass(frozen=True)
class SourceStatus:
    """Two that differ only in their counts are equal."""

    classes: tuple[str, ...] = ()
    """The names of the model's classes, by index."""
    playable: tuple[str, ...] = ()
    """The classes that the emulator's data has samples of."""
    own_rate: float | None = None
    """The inferences a second, where the emulator's signal has a sample rate."""
    recording: Path | None = None
    recorded_rows: int = field(default=0, compare=False)
    is_unplugged: bool = False
    frames: FrameLayout | None = None
    """The description that binary frames are read by, which the bytes may have completed."""
    unplotted: int = field(default=0, compare=False)
    """Samples that the window was too slow to take. They are recorded all the same."""


@dataclass(frozen=True, eq=False)
class Delivery:
    block: Block
    status: SourceStatus


@dataclass(frozen=True)
class Complaint:
    """An order could not be followed. The source goes on."""

    message: str


@dataclass(frozen=True)
class Validating:
    share: float


@dataclass(frozen=True)
class Validated:
    result: Validation | None
    """None if it failed or was cancelled."""
    failure: str = ""
