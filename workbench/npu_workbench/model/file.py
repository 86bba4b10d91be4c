"""Read an ONNX file and its external weights, or say why that cannot be done."""

import hashlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from npu_workbench.disk import file_digest, read_whole
from npu_workbench.errors import InputError
from npu_workbench.model.foreign import conversion_advice
from npu_workbench.model.survey import ProtoSurvey, too_deep

LARGEST_MODEL = 2**31
"""Bytes. Protobuf reads no more."""
LARGEST_WEIGHTS = 2**32
"""Bytes in other files. A stretch counts for each tensor that reads it."""

# Every exporter writes the IR version first: field 1, a varint.
_FIRST_BYTE = b"\x08"


@dataclass(frozen=True, eq=False)
class ModelFile:
    proto: onnx.ModelProto
    digest: str
    """A hash of the file and its external weights."""
    paths: tuple[Path, ...]


def read_model(path: Path) -> ModelFile:
    data = read_whole(path, LARGEST_MODEL, "a model")
    proto = _parse(data, path)
    weight_paths = _load_external_weights(ProtoSurvey(proto, path.name).external, path)
    digest = hashlib.sha256(data)
    for weight_path in weight_paths:
        digest.update(bytes.fromhex(file_digest(weight_path)))
    return ModelFile(proto, digest.hexdigest(), (path, *weight_paths))


def _parse(data: bytes, path: Path) -> onnx.ModelProto:
    if not data:
        raise InputError(f"{path.name} is empty (0 bytes).")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path.name} is a Git LFS pointer, not the model. Run 'git lfs pull'.")
    try:
        proto = onnx.ModelProto.FromString(data)
    except DecodeError as error:
        if "MaxDepth" in str(error):
            raise too_deep(path.name) from error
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


def _load_external_weights(tensors: list[onnx.TensorProto], path: Path) -> list[Path]:
    folder = path.parent
    places = [{entry.key: entry.value for entry in tensor.external_data} for tensor in tensors]
    locations = sorted({place.get("location", "") for place in places})
    try:
        for location in map(PureWindowsPath, locations):
            if location.anchor or ".." in location.parts:
                raise ValueError("weights must lie in the model's own folder.")
        lengths = (p.get("length") or (folder / p["location"]).stat().st_size for p in places)
        if sum(abs(int(length)) for length in lengths) > LARGEST_WEIGHTS:
            raise ValueError(f"they are over {LARGEST_WEIGHTS >> 30} GiB, which is the limit.")
        for tensor in tensors:
            # onnx refuses links, which could lead out of the folder too.
            external_data_helper.load_external_data_for_tensor(tensor, str(folder))
    except (onnx.checker.ValidationError, OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{path.name} keeps its weights in {', '.join(locations)}, "
            f"which cannot be read: {error}"
        ) from error
    return [folder / location for location in locations]
