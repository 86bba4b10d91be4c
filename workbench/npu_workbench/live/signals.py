"""What every live source sends, whether it is the emulator, a board or a recording."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import count
from typing import Protocol

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.data.annotations import Size
from npu_workbench.tasks.results import Result

MOST_ELEMENTS = 16
"""Of one tensor, to become channels."""
MOST_RAW_BYTES = 2**14
FULL_SCALE = "FS"
"""The unit of sound."""
PICTURE = "picture"
"""The name of what a camera or a video shows."""
INFER = "infer"
"""The stage in which the network runs."""


class Role(StrEnum):
    """A channel's place in the signal chain, which decides how it is first plotted."""

    INPUT = "input"
    OUTPUT = "output"
    SCORE = "score"
    PROBE = "probe"
    RESIDUAL = "residual"
    OTHER = "other"
    CLASS = "class"
    """Its values are the indices of classes."""
    TIMING = "timing"


class Origin(StrEnum):
    BOARD = "board"
    EMULATOR = "emulator"
    FLOAT = "float"


@dataclass(frozen=True)
class Channel:
    name: str
    """Unique within its source."""
    unit: str = ""
    role: Role = Role.OTHER
    origin: Origin = Origin.BOARD
    quantity: str = ""
    """Channels that show one quantity from different origins share this, and a colour."""


def element_names(tensor: str, size: int) -> list[str]:
    return [tensor] if size == 1 else [f"{tensor}[{i}]" for i in range(min(size, MOST_ELEMENTS))]


def winner_channel(scores: str, origin: Origin) -> Channel:
    return Channel(f"{scores} class ({origin})", role=Role.CLASS, origin=origin)


def unique_names(names: Iterable[str]) -> list[str]:
    """A repeated name gains a number."""
    taken: dict[str, None] = {}
    for name in names:
        numbered = (name if number == 1 else f"{name} ({number})" for number in count(1))
        taken[next(each for each in numbered if each not in taken)] = None
    return list(taken)


@dataclass(frozen=True, eq=False)
class Trace:
    """Channels that are sampled together."""

    channels: tuple[Channel, ...]
    times: Array
    """Seconds since the source started, as float64. They never go back, even over a reset."""
    values: Array
    """One row per time, one column per channel. A row of NaN marks a gap."""


@dataclass(frozen=True, eq=False)
class Timings:
    stages: tuple[str, ...]
    seconds: Array
    """One row per inference, one column per stage."""
    basis: str
    """What took that long, such as "measured on the board"."""
    deadline: float | None = None
    """The seconds from one inference to the next, if the source has a fixed rate."""


@dataclass(frozen=True, eq=False)
class Inferences:
    """All that a board fed to its network and got back, bit for bit."""

    model: str
    """The hash of the board's model."""
    times: Array
    inputs: Array
    """One row per inference, with the model's inputs flattened and side by side."""
    outputs: Array
    follows_gap: Array
    """For each row, whether something was lost just before it."""


@dataclass(frozen=True, order=True)
class Marker:
    time: float
    note: str


@dataclass(frozen=True, eq=False)
class Overlay:
    """What a model says of a picture."""

    result: Result
    size: Size
    """Of the picture in whose pixels its boxes are. What is shown may be smaller."""


class State(StrEnum):
    CONNECTING = "Connecting"
    STREAMING = "Streaming"
    LATE = "Slower than real time"
    SILENT = "No data"
    GARBLED = "Unreadable data"
    DISCONNECTED = "Disconnected"
    ENDED = "Ended"


@dataclass(frozen=True)
class Departure:
    """A channel is not like the calibration data."""

    channel: str
    remark: str
    """Short enough for a plot."""
    expected: tuple[float, float] | None = None
    """The calibration data's range, if that is what it departs from."""


@dataclass(frozen=True)
class Feed:
    """How a stream's channels reach the model."""

    columns: tuple[str, ...]
    """What the model takes, by the calibration data's names."""
    channels: tuple[str, ...] = ()
    """The channel for each. There are none while they have yet to be assigned."""
    is_counted: bool = True
    """Whether the calibration data says how many there must be."""
    departures: tuple[Departure, ...] = ()


@dataclass(frozen=True)
class Health:
    """The counts are totals since the source started."""

    state: State
    advice: str = ""
    """The likely cause of a bad state, and what to do about it."""
    received_bytes: int = 0
    samples: int = 0
    damaged_frames: int = 0
    lost_samples: int = 0
    compared: int = 0
    """The board's inferences that the emulator has repeated."""
    mismatches: int = 0
    notices: tuple[str, ...] = ()
    device: str = ""
    """What the board calls itself."""
    inferred: int = 0
    """The windows or pictures that this computer has run the model on."""
    skipped: int = 0
    """Those that it was too slow for."""
    feed: Feed | None = None


@dataclass(frozen=True, eq=False)
class Block:
    """What has happened since the last block."""

    health: Health
    traces: tuple[Trace, ...] = ()
    timings: Timings | None = None
    lines: tuple[str, ...] = ()
    """Text for the console."""
    images: Mapping[str, Array] = field(default_factory=dict)
    """The latest value of each tensor that is a picture, as rows, columns and channels."""
    inferences: Inferences | None = None
    leaders: Mapping[int, float] = field(default_factory=dict)
    """The latest best scores by class, where there are too many classes for a channel each."""
    raw: bytes = b""
    """The latest bytes from a port, for the eye."""
    markers: tuple[Marker, ...] = ()
    """Those that were set while a recording was made."""
    overlays: Mapping[str, Overlay] = field(default_factory=dict)
    """By the names of the images that they belong on."""

    def series(self, name: str) -> tuple[Array, Array]:
        """The times and the values of one channel. Both are empty if it has no sample here."""
        for trace in self.traces:
            for channel, values in zip(trace.channels, trace.values.T, strict=True):
                if channel.name == name:
                    return trace.times, values
        return np.empty(0), np.empty(0)


def joined(blocks: Sequence[Block]) -> Block:
    """Consecutive blocks as one, for plotting and recording. Their inferences are left out."""
    groups: dict[tuple[Channel, ...], list[Trace]] = {}
    for trace in (trace for block in blocks for trace in block.traces):
        groups.setdefault(trace.channels, []).append(trace)
    traces = tuple(
        Trace(
            channels,
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.values for part in parts]),
        )
        for channels, parts in groups.items()
    )
    timed = [block.timings for block in blocks if block.timings]
    seconds = [each.seconds for each in timed if each.stages == timed[-1].stages]
    return Block(
        blocks[-1].health,
        traces,
        replace(timed[-1], seconds=np.concatenate(seconds)) if timed else None,
        tuple(line for block in blocks for line in block.lines),
        {name: image for block in blocks for name, image in block.images.items()},
        leaders=next((block.leaders for block in reversed(blocks) if block.leaders), {}),
        raw=b"".join(block.raw for block in blocks)[-MOST_RAW_BYTES:],
        markers=tuple(marker for block in blocks for marker in block.markers),
        overlays={name: each for block in blocks for name, each in block.overlays.items()},
    )


class Source(Protocol):
    def read(self, seconds: float) -> Block:
        """Take about this long. A fault of the link is told in the block, never raised."""

    def send(self, line: str) -> None:
        """Pass on a line that the user typed, if there is anything to hear it."""

    def close(self) -> None: ...
