"""The bundle: a folder with a manifest and the program. docs/reference/formats.md describes it."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from npu_workbench.analysis.cost.latency import Error, LayerLatency
from npu_workbench.analysis.cost.memory import Need, Unit
from npu_workbench.base.archive import load_record
from npu_workbench.base.arrays import Shape
from npu_workbench.base.disk import file_digest, read_whole
from npu_workbench.base.errors import InputError, check_format
from npu_workbench.compiler.results import Check
from npu_workbench.data.preprocessing import Profile
from npu_workbench.engines.loop import state_wires
from npu_workbench.model.foreign import eai_advice
from npu_workbench.placement.verdicts import Placement
from npu_workbench.program.ops import Encoding
from npu_workbench.program.program import Program
from npu_workbench.program.validity import check_program
from npu_workbench.project.data_options import preprocessing_of
from npu_workbench.settings.options import Value
from npu_workbench.tasks.metrics import Metric

FORMAT = 2
MANIFEST = "manifest.json"
PROGRAM = "program.zip"
C_FOLDER = "c"
VENDOR_FOLDER = "vendor"
LARGEST_MANIFEST = 2**29
"""Bytes."""


class FileOrigin(Struct, frozen=True):
    name: str
    sha256: str


class ManifestPort(Struct, frozen=True):
    name: str
    dtype: str
    shape: Shape
    encoding: Encoding | None
    """How the program holds it inside; None where it stays as it is."""


class ManifestNode(Struct, frozen=True):
    name: str
    op_type: str
    placement: Placement


class PlacementSummary(Struct, frozen=True):
    basis: str
    subgraphs: int
    nodes: tuple[ManifestNode, ...]


class AccuracySummary(Struct, frozen=True):
    basis: str
    samples: int
    is_held_out: bool
    metrics: tuple[Metric, ...]


class MemorySummary(Struct, frozen=True):
    basis: str
    method: str
    unit: Unit
    flash: Need
    ram: Need


class LatencySummary(Struct, frozen=True):
    basis: str
    seconds: float
    cpu_seconds: float | None
    error: Error | str
    notes: tuple[str, ...]
    layers: tuple[LayerLatency, ...]


class BudgetSummary(Struct, frozen=True):
    weight_bytes: int
    memory: MemorySummary | None = None
    latency: LatencySummary | None = None


class Manifest(Struct, frozen=True):
    format: int
    versions: dict[str, str]
    model: FileOrigin
    calibration: FileOrigin | None
    target: str
    settings: dict[str, Value]
    inputs: tuple[ManifestPort, ...]
    outputs: tuple[ManifestPort, ...]
    placement: PlacementSummary
    accuracy: AccuracySummary | None
    notices: tuple[str, ...]
    budgets: BudgetSummary
    files: dict[str, str]
    """The SHA-256 of every other file that the workbench wrote."""
    checks: tuple[Check, ...] = ()
    data: Profile | None = None
    """What the calibration data was. Release 0.1.0 did not record it."""


class _Header(Struct):
    format: int | None = None


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    program: Program


def read_bundle(folder: Path) -> Bundle:
    manifest = read_manifest(folder)
    path = listed_file(folder, manifest, PROGRAM)
    program = load_record(path, Program)
    check_program(program, path)
    if manifest.format == 1:  # Its state is among the settings alone.
        steps = preprocessing_of(manifest.settings)
        wires = state_wires(steps, program.input_buffers, program.outputs)
        program = msgspec.structs.replace(program, state=wires)
    return Bundle(manifest, program)


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        if advice := eai_advice(folder):
            raise InputError(advice)
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a bundle: {cause}.")
    data = read_whole(path, LARGEST_MANIFEST, "a manifest")
    try:
        check_format(path, msgspec.json.decode(data, type=_Header).format, FORMAT)
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not the manifest of a bundle: {error}. Compile again."
        ) from error


def listed_file(folder: Path, manifest: Manifest, name: str) -> Path:
    if file_digest(path := folder / name) != manifest.files.get(name):
        raise InputError(
            f"{path} is not the file that its manifest lists. Move it away, and compile again."
        )
    return path
