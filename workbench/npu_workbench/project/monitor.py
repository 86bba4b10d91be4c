"""How Monitor is set up. Nothing that is compiled depends on it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

LARGEST_LEVEL = 1e9
SHORTEST_SPAN, LONGEST_SPAN = 1e-4, 600.0
MOST_PLOTS, MOST_PROBES = 12, 8
Level = Annotated[float, Meta(ge=-LARGEST_LEVEL, le=LARGEST_LEVEL)]
Positive = Annotated[float, Meta(gt=0, le=LARGEST_LEVEL)]
_Index = Annotated[int, Meta(ge=0, le=255)]


class Converter(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An ADC or a DAC, in the units of the signal that passes through it."""

    bits: Annotated[int, Meta(ge=0, le=24)] = 0
    """With 0 there is no converter."""
    reference: Positive = 3.3
    bipolar: bool = False
    """Whether its range starts at minus the reference, and not at zero."""
    noise: Annotated[float, Meta(ge=0, le=LARGEST_LEVEL)] = 0.0
    """RMS, in steps."""


class SourceKind(StrEnum):
    EMULATOR = "emulator"
    SERIAL = "serial"
    VIRTUAL = "virtual"
    RECORDING = "recording"


class Connection(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    source: SourceKind = SourceKind.EMULATOR
    port: str = ""
    baud: Annotated[int, Meta(ge=1, lt=2**31)] = 115_200
    protocol: Literal["workbench", "text", "dap"] = "workbench"
    machine: Literal["host", "qemu"] = "host"
    recording: Path | None = None
    speed: Annotated[float, Meta(ge=0.01, le=1000)] = 1.0
    """At which the recording is played."""
    # The rest is for TI's Device Agent Protocol.
    live_preview: bool = False
    sensor: _Index = 0
    model: _Index = 0
    samples: Annotated[int, Meta(ge=1, lt=2**31)] = 1024
    repeats: bool = True
    signed: bool = False

    @property
    def is_board(self) -> bool:
        return self.source in (SourceKind.SERIAL, SourceKind.VIRTUAL)

    @property
    def speaks_ours(self) -> bool:
        """Whether it is a board with the workbench protocol."""
        is_serial = self.source is SourceKind.SERIAL
        return self.source is SourceKind.VIRTUAL or (is_serial and self.protocol == "workbench")


class PlotKind(StrEnum):
    TRACES = "traces"
    CLASSES = "classes"
    SPECTROGRAM = "spectrogram"
    SPECTRUM = "spectrum"
    SCORES = "scores"
    TRANSFER = "transfer"
    IMAGE = "image"


class Plot(Struct, frozen=True, forbid_unknown_fields=True):
    kind: PlotKind
    channels: tuple[str, ...]


class Trigger(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    channel: str = ""
    """Without one, the plots roll."""
    level: Level = 0.0
    edge: Literal["rising", "falling", "either"] = "rising"
    pre_roll: Annotated[float, Meta(ge=0, le=100)] = 20.0
    """The percentage of the span that lies before the edge."""
    single: bool = False


class Monitoring(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    connection: Connection = Connection()
    span: Annotated[float, Meta(ge=SHORTEST_SPAN, le=LONGEST_SPAN)] = 5.0
    """The seconds across a plot."""
    plots: dict[SourceKind, Annotated[tuple[Plot, ...], Meta(max_length=MOST_PLOTS)]] = {}
    """A source that has none here is laid out by the roles of its channels."""
    probes: Annotated[tuple[str, ...], Meta(max_length=MOST_PROBES)] = ()
    trigger: Trigger = Trigger()
    deadline: Annotated[float, Meta(ge=0, le=LARGEST_LEVEL)] = 0.0
    """In seconds, for all stages together. With 0, the target's or the source's holds."""
