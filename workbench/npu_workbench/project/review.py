"""What the user has chosen for a design review. Nothing that is compiled depends on it."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from npu_workbench.settings.options import Value

LONGEST_TITLE, LONGEST_CAPTION, LONGEST_NOTES = 120, 500, 20_000
MOST_SNAPSHOTS = 50


class Topic(StrEnum):
    """The sections that can be left out, in the report's order."""

    GRAPH = "graph"
    FALLBACKS = "fallbacks"
    FIXES = "fixes"
    QUANTIZATION = "quantization"
    ACCURACY = "accuracy"
    LAYERS = "layers"
    MEMORY = "memory"
    LATENCY = "latency"
    COMPARISON = "comparison"
    VERSIONS = "versions"
    CHECKS = "checks"
    VENDOR = "vendor"
    MONITOR = "monitor"
    SNAPSHOTS = "snapshots"
    REPRODUCTION = "reproduction"
    APPENDIX = "appendix"


class Snapshot(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    picture: Path
    """An attachment in SVG."""
    caption: Annotated[str, Meta(max_length=LONGEST_CAPTION)] = ""
    taken: datetime | None = None
    conditions: dict[str, str] = {}
    """The model, target, data and settings at that time."""
    capture: Path | None = None
    """For a snapshot of Monitor, an attachment with its timings and results."""


class Review(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    title: Annotated[str, Meta(max_length=LONGEST_TITLE)] = ""
    """Without one, the model and the target are named."""
    notes: Annotated[str, Meta(max_length=LONGEST_NOTES)] = ""
    omitted: tuple[Topic, ...] = ()
    snapshots: Annotated[tuple[Snapshot, ...], Meta(max_length=MOST_SNAPSHOTS)] = ()


class Variant(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Whatever it leaves unsaid is as in the project."""

    source: Path | None = None
    """Another model, or another project, which brings its own data and settings."""
    target: str | None = None
    settings: dict[str, Value] = {}
    """Not checked until they are compared, so that a refused one is only a row that says so."""
