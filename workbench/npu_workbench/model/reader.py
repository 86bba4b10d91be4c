"""Read a model's file, in the format that its first bytes declare."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from npu_workbench.base.arrays import Shape
from npu_workbench.base.disk import read_whole
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.file import LARGEST_MODEL, read_model
from npu_workbench.model.onnx.reader import ParsedModel, read_graph
from npu_workbench.model.tflite.file import decode_tflite, is_tflite
from npu_workbench.model.tflite.reader import read_tflite


@dataclass(frozen=True, eq=False)
class Reading:
    written: Graph
    """Every node of the file, in the file's own words."""
    parsed: ParsedModel
    """Its graph has ONNX's operators, whatever the format."""
    metadata: dict[str, str]
    digest: str
    """A hash of the file and its external weights."""
    paths: tuple[Path, ...]


def read_file(
    path: Path, shapes: Mapping[str, Shape], cut_outputs: Sequence[str] = (), window: int = 0
) -> Reading:
    if is_tflite(path):
        content = read_whole(path, LARGEST_MODEL, "a model")
        read = read_tflite(decode_tflite(content, path.name), shapes, cut_outputs, window)
        return Reading(read.written, read.parsed, {}, hashlib.sha256(content).hexdigest(), (path,))
    file = read_model(path)
    parsed = read_graph(file.proto, shapes, cut_outputs, window)
    metadata = {entry.key: entry.value for entry in file.proto.metadata_props}
    return Reading(parsed.graph, parsed, metadata, file.digest, file.paths)


def as_one_file(path: Path) -> tuple[bytes, str]:
    """With its external weights, and the suffix by which a viewer knows the format."""
    if is_tflite(path):
        return read_whole(path, LARGEST_MODEL, "a model"), ".tflite"
    return read_model(path).proto.SerializeToString(), ".onnx"
