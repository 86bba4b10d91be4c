"""Read an ONNX file and its external weights, or say why that cannot be done."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from npu_workbench.errors import InputError, file_access
from npu_workbench.model.foreign import conversion_advice

# Every exporter writes the IR version first: field 1, a varint.
_FIRST_BYTE = b"\x08"


@dataclass(frozen=True, eq=False)
class ModelFile:
    proto: onnx.ModelProto
    digest: str
    """A hash of the file and its external weights."""
    paths: tuple[Path, ...]


def read_model(path: Path) -> ModelFile:
    with file_access("read", path):
        data = path.read_bytes()
    proto = _parse(data, path)
    weight_paths = _load_external_weights(proto, path)
    digest = hashlib.sha256(data)
    for weight_path in weight_paths:
        with file_access("read", weight_path), weight_path.open("rb") as weights:
            digest.update(hashlib.file_digest(weights, "sha256").digest())
    return ModelFile(proto, digest.hexdigest(), (path, *weight_paths))


def _parse(data: bytes, path: Path) -> onnx.ModelProto:
    if not data:
        raise InputError(f"{path.name} is empty (0 bytes).")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path.name} is a Git LFS pointer, not the model. Run 'git lfs pull'.")
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError:
        proto = onnx.ModelProto()
    if proto.graph.output and proto.opset_import:
        return proto
    if advice := conversion_advice(path, data):
        raise InputError(advice)
    if data.startswith(_FIRST_BYTE):
        raise InputError(
            f"{path.name} is truncated or damaged: it starts like an ONNX model, "
            f"but its {len(data):,} bytes do not hold a whole one."
        )
    raise InputError(f"{path.name} is not an ONNX model.")


def _load_external_weights(proto: onnx.ModelProto, path: Path) -> list[Path]:
    locations = {
        entry.value
        for tensor in external_data_helper._get_all_tensors(proto)
        if external_data_helper.uses_external_data(tensor)
        for entry in tensor.external_data
        if entry.key == "location"
    }
    try:
        # onnx refuses a location that leaves the model's folder.
        external_data_helper.load_external_data_for_model(proto, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InputError(
            f"{path.name} keeps its weights in {', '.join(sorted(locations))}, "
            f"which cannot be read: {error}"
        ) from error
    return [path.parent / location for location in sorted(locations)]
