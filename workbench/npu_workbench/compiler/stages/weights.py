"""Fine-tuned weights as a file of the project, and whether they still fit it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct

from npu_workbench.base.archive import load_record
from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError, check_format
from npu_workbench.compiler.stages.network import Prepared
from npu_workbench.data.samples import Samples
from npu_workbench.program.program import Program
from npu_workbench.program.validity import check_program
from npu_workbench.project.project import Project
from npu_workbench.quantize.training.records import History
from npu_workbench.settings.options import Value

SUFFIX = ".npuweights"
FORMAT = 1


class Basis(Struct, frozen=True):
    """What the weights were trained from. Unlike a cache key, it is the same in every release."""

    model: str
    shapes: tuple[Shape, ...]
    target: str
    settings: dict[str, Value]
    data: str

    @classmethod
    def of(cls, project: Project, prepared: Prepared, samples: Samples) -> "Basis":
        chosen = project.program_settings.keys() & project.departures.keys()
        return cls(
            prepared.model.digest,
            tuple(tensor.shape for tensor in prepared.network.inputs),
            project.target,
            {key: project.departures[key] for key in sorted(chosen)},
            _data_digest(project.calibration, samples),
        )

    def why_stale(self, later: "Basis") -> str:
        if not (changes := ", ".join(self._changes_in(later))):
            return ""
        return (
            f"The fine-tuned weights are stale, and not used. Changed since: {changes}. "
            "Change that back, fine-tune again, or discard them."
        )

    def _changes_in(self, later: "Basis") -> Iterator[str]:
        if (self.model, self.shapes) != (later.model, later.shapes):
            yield "the model"
        if self.data != later.data:
            yield "the calibration data"
        if self.target != later.target:
            yield "the target"
        else:
            keys = sorted(self.settings.keys() | later.settings.keys())
            yield from (key for key in keys if self.settings.get(key) != later.settings.get(key))


class Trained(Struct, frozen=True):
    format: int
    basis: Basis
    history: History
    program: Program
    spares_held_out: bool = False
    """Training left out the calibration samples that are kept back to be scored."""
    labels: Array | None = None
    """Of all calibration samples, where they were given for the training alone."""


class _Header(Struct):
    format: int | None = None


def load_trained(path: Path) -> Trained:
    try:
        return _checked(path)
    except InputError as error:
        raise InputError(
            f"{str(error).rstrip('.')}. To go on without these fine-tuned weights, press Discard "
            "beside Fine-tune, or take the line 'trained' out of the project file."
        ) from error


def _checked(path: Path) -> Trained:
    check_format(path, load_record(path, _Header).format, FORMAT)
    trained = load_record(path, Trained)
    if not trained.history.epochs:
        raise InputError(f"{path} is damaged: its history is empty.")
    check_program(trained.program, path)
    return trained


def check_fit(trained: Trained, prepared: Prepared, path: Path) -> None:
    """The basis is only what the file says of itself."""
    program, network = trained.program, prepared.network
    nodes = range(len(prepared.model.graph.nodes))
    inputs = [(buffer.name, buffer.shape) for buffer in program.input_buffers]
    if (
        inputs != [(tensor.name, tensor.shape) for tensor in network.inputs]
        or program.outputs != tuple(tensor.name for tensor in network.outputs)
        or any(origin not in nodes for op in program.ops for origin in op.origins)
    ):
        raise InputError(f"{path} is damaged: its layers are not those of the model.")


def _data_digest(path: Path | None, samples: Samples) -> str:
    """Of the files, as features computed from them may differ in the last bit between machines."""
    files = [] if path is None else [each for each in (path, *path.rglob("*")) if each.is_file()]
    # Format 1 hashes the labels of whole windows only.
    padded = [index for reading in samples.readings.values() for index in reading.padded]
    labels = [] if samples.truth is None else np.delete(samples.truth, padded, axis=0).tolist()
    return hashlib.sha256(repr((sorted(map(file_digest, files)), labels)).encode()).hexdigest()
