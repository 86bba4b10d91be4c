"""Where Monitor's signals come from: a record for each kind of source, tagged in the file.

What the rest of the program needs to know about a kind, it asks of the record.
`live.sources.catalog` opens one.
"""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import astuple

from npu_workbench.project.frames import FrameLayout

USUAL_BAUD = 115_200
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mpg", ".wmv")
ProtocolName = Literal["workbench", "text", "binary", "dap"]
PROTOCOLS = {
    "workbench": "The firmware in a bundle",
    "text": "Printed numbers, names and values, JSON lines or Teleplot",
    "binary": "Your own frames, described by their C struct",
    "dap": "TI's stock firmware (Device Agent Protocol)",
}
_Index = Annotated[int, Meta(ge=0, le=255)]


class _Connection(
    Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="source"
):
    title: ClassVar[str]
    basis: ClassVar[str] = "measured"
    """What a report calls its figures."""
    is_device: ClassVar[bool] = False
    """It opens only when the user asks, so that no project file opens one."""
    is_board: ClassVar[bool] = False
    """It speaks a protocol over a stream of bytes."""
    runs_model: ClassVar[bool] = False
    """It is made from the quantized model and the project's stimulus."""
    gives_pictures: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """Its tag."""
        return str(self.__struct_config__.tag)

    @property
    def address(self) -> str:
        """What the user has agreed to open. Other fields may change while it is open."""
        return self.name

    @property
    def lack(self) -> str:
        """What the user must choose before it can open."""
        return ""

    @property
    def files(self) -> list[Path]:
        """What it reads, and so what nothing may be recorded over."""
        return [value for value in astuple(self) if isinstance(value, Path)]

    @property
    def speaks_ours(self) -> bool:
        """Whether it is a board with the workbench protocol, which runs the model itself."""
        return False


class EmulatorConnection(_Connection, frozen=True, tag="emulator"):
    title = "Emulator"
    basis = "emulated"
    runs_model = True


class VirtualConnection(_Connection, frozen=True, tag="virtual"):
    title = "Virtual board"
    basis = "emulated"
    is_board = runs_model = True

    machine: Literal["host", "qemu"] = "host"

    @property
    def speaks_ours(self) -> bool:
        return True


class DapOptions(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """For TI's Device Agent Protocol."""

    live_preview: bool = False
    """Stream the board's inference results, not its sensor."""
    sensor: _Index = 0
    model: _Index = 0
    samples: Annotated[int, Meta(ge=1, lt=2**31)] = 1024
    """In one capture."""
    repeats: bool = True
    """Start another capture when one is complete."""
    signed: bool = False
    """For firmware that declares unsigned samples and sends signed ones."""


class PortConnection(_Connection, frozen=True, tag="serial"):
    title = "Serial port"
    is_device = is_board = True

    port: str = ""
    baud: Annotated[int, Meta(ge=1, lt=2**31)] = USUAL_BAUD
    protocol: ProtocolName = "workbench"
    dap: DapOptions = DapOptions()
    frames: FrameLayout = FrameLayout()

    @property
    def address(self) -> str:
        return f"{self.name} {self.port}"

    @property
    def lack(self) -> str:
        hint = "Choose the board's port, or type a URL such as socket://localhost:5000."
        return "" if self.port else hint

    @property
    def speaks_ours(self) -> bool:
        return self.protocol == "workbench"


class RecordingConnection(_Connection, frozen=True, tag="recording"):
    title = "Recording"
    basis = "replayed"

    recording: Path | None = None
    speed: Annotated[float, Meta(ge=0.01, le=1000)] = 1.0

    @property
    def lack(self) -> str:
        return "" if self.recording else "Choose a recording to play."


class MicrophoneConnection(_Connection, frozen=True, tag="microphone"):
    title = "Microphone"
    is_device = True

    device: str = ""
    """Without a name, it is the system's choice."""

    @property
    def address(self) -> str:
        return f"{self.name} {self.device}"


class CameraConnection(_Connection, frozen=True, tag="camera"):
    title = "Camera"
    is_device = gives_pictures = True

    number: _Index = 0

    @property
    def address(self) -> str:
        return f"{self.name} {self.number}"


class VideoConnection(_Connection, frozen=True, tag="video"):
    title = "Video"
    basis = "replayed"
    gives_pictures = True

    video: Path | None = None

    @property
    def lack(self) -> str:
        return "" if self.video else "Choose a video to play."


Connection = (
    EmulatorConnection
    | VirtualConnection
    | PortConnection
    | MicrophoneConnection
    | CameraConnection
    | RecordingConnection
    | VideoConnection
)
KINDS: dict[str, type[Connection]] = {kind().name: kind for kind in get_args(Connection)}
SourceName = Annotated[str, Meta(pattern=rf"^({'|'.join(KINDS)})\Z")]


def split_format_1(flat: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had one table for all sources. Gives Monitor's `connection` and `set_aside`."""
    rest = dict(flat)
    chosen = rest.pop("source", "emulator")
    if dap := {key: rest.pop(key) for key in DapOptions.__struct_fields__ if key in rest}:
        rest["dap"] = dap
    others = []
    for name, kind in KINDS.items():
        fields = (key for key in kind.__struct_fields__ if key in rest and name != chosen)
        if own := {key: rest.pop(key) for key in fields}:
            others.append({"source": name, **own})
    return {"connection": {"source": chosen, **rest}, "set_aside": others}
