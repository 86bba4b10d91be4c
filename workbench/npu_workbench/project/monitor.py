"""How Monitor is set up. Nothing that is compiled depends on it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from npu_workbench.project.connections import KINDS, Connection, EmulatorConnection, SourceName

LARGEST_LEVEL = 1e9
SHORTEST_SPAN, LONGEST_SPAN = 1e-4, 600.0
MOST_PLOTS, MOST_PROBES, MOST_DERIVED = 12, 8, 16
MISMATCH = "(mismatch)"
Level = Annotated[float, Meta(ge=-LARGEST_LEVEL, le=LARGEST_LEVEL)]
Positive = Annotated[float, Meta(gt=0, le=LARGEST_LEVEL)]


class Converter(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An ADC or a DAC, in the units of the signal that passes through it."""

    bits: Annotated[int, Meta(ge=0, le=24)] = 0
    """With 0 there is no converter."""
    reference: Positive = 3.3
    bipolar: bool = False
    """Whether its range starts at minus the reference, and not at zero."""
    noise: Annotated[float, Meta(ge=0, le=LARGEST_LEVEL)] = 0.0
    """RMS, in steps."""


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


Derivation = Literal["scale", "difference", "magnitude", "low-pass", "high-pass"]


class Derived(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A channel that is worked out from others."""

    name: Annotated[str, Meta(min_length=1, max_length=128)]
    operation: Derivation
    channels: Annotated[tuple[str, ...], Meta(min_length=1, max_length=16)]
    factor: Level = 1.0
    offset: Level = 0.0
    cutoff: Positive = 1.0
    """Of a filter, in hertz."""


class Trigger(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    channel: str = ""
    """Without one, the plots roll. MISMATCH stands for any two that must agree and do not."""
    level: Level = 0.0
    edge: Literal["rising", "falling", "either"] = "rising"
    pre_roll: Annotated[float, Meta(ge=0, le=100)] = 20.0
    """The percentage of the span that lies before the edge."""
    single: bool = False
    winner: Annotated[int, Meta(ge=0)] = 0
    """On a channel of classes, it fires when this one begins to win."""


class Monitoring(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    connection: Connection = EmulatorConnection()
    set_aside: tuple[Connection, ...] = ()
    """How the other sources were set up, for when the user goes back to one."""
    span: Annotated[float, Meta(ge=SHORTEST_SPAN, le=LONGEST_SPAN)] = 5.0
    """The seconds across a plot."""
    plots: dict[SourceName, Annotated[tuple[Plot, ...], Meta(max_length=MOST_PLOTS)]] = {}
    """A source that has none here is laid out by the roles of its channels."""
    probes: Annotated[tuple[str, ...], Meta(max_length=MOST_PROBES)] = ()
    inputs: tuple[str, ...] = ()
    """The channel for each column that the model takes, where their names do not tell it."""
    derived: Annotated[tuple[Derived, ...], Meta(max_length=MOST_DERIVED)] = ()
    reference: Path | None = None
    """A recording to lay over the live traces."""
    takes: Path | None = None
    """The folder of collected data."""
    trigger: Trigger = Trigger()
    deadline: Annotated[float, Meta(ge=0, le=LARGEST_LEVEL)] = 0.0
    """In seconds, for all stages together. With 0, the target's or the source's holds."""

    def with_source(self, name: str) -> "Monitoring":
        known = {each.name: each for each in (*self.set_aside, self.connection)}
        chosen = known.pop(name, KINDS[name]())
        others = tuple(each for each in known.values() if each != type(each)())
        return replace(self, connection=chosen, set_aside=others)
