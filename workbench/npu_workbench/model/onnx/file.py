"""Read an ONNX file and its external weights, or say why that cannot be done."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from npu_workbench.base.disk import file_digest, read_whole
from npu_workbench.base.errors import InputError
from npu_workbench.model.foreign import conversion_advice

MOST_NODES = 1_000_000
"""With those in bodies, and a function's once for each call, since tools inline them."""
DEEPEST_NESTING = 24
"""Of bodies and calls. Protobuf itself gives up a little deeper."""

_FunctionKey = tuple[str, str, str]

LARGEST_MODEL = 2**31
"""Bytes. Protobuf reads no more."""
LARGEST_WEIGHTS = 2**32
"""Bytes in other files. A stretch counts for each tensor that reads it."""
# Every exporter writes the IR version first: field 1, a varint.
_FIRST_BYTE = b"\x08"


@dataclass(frozen=True)
class _Extent:
    nodes: int
    depth: int


class ProtoSurvey:
    """Raises InputError for a model that is beyond the limits, or that carries compiled code."""

    def __init__(self, model: onnx.ModelProto, name: str) -> None:
        self.external: list[onnx.TensorProto] = []
        """onnx's own search misses some, which onnxruntime would then look for by itself."""
        self._name = name
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._extents: dict[_FunctionKey, _Extent] = {}
        if len(self._functions) < len(model.functions):
            raise InputError(f"{name} is damaged: it defines a function twice.")
        self._graph(model.graph, 0)
        for key in self._functions:
            self._call(key, 0)

    def _graph(self, graph: onnx.GraphProto, level: int) -> _Extent:
        self._note(graph.initializer, graph.sparse_initializer)
        return self._nodes(graph.node, level)

    def _call(self, key: _FunctionKey, level: int) -> _Extent:
        if key not in self._extents:
            function = self._functions[key]
            self._check(0, level)
            defaults = list(self._attributes(function.attribute_proto, level))
            parts = [self._nodes(function.node, level), *defaults]
            self._extents[key] = _Extent(sum(p.nodes for p in parts), max(p.depth for p in parts))
        return self._extents[key]

    def _nodes(self, nodes: Sequence[onnx.NodeProto], level: int) -> _Extent:
        count, depth = len(nodes), 0
        self._check(count, level)
        for node in nodes:
            if node.op_type == "EPContext":
                raise InputError(
                    f"{self._name} is compiled already: its EPContext node holds a vendor's "
                    "binary, which is never loaded from a model. Open the source model."
                )
            inner = list(self._attributes(node.attribute, level))
            if self._functions and (key := _key_of(node)) in self._functions:
                inner.append(self._call(key, level + 1))
            for extent in inner:
                count, depth = count + extent.nodes, max(depth, extent.depth + 1)
                self._check(count, level + depth)
        return _Extent(count, depth)

    def _attributes(
        self, attributes: Iterable[onnx.AttributeProto], level: int
    ) -> Iterator[_Extent]:
        """Goes by what is there, as an attribute's type may say something else."""
        for attribute in attributes:
            for field, content in attribute.ListFields():
                if field.message_type is None:
                    continue
                items = content if field.is_repeated else [content]
                match field.message_type.name:
                    case "TensorProto":
                        self._note(items, ())
                    case "SparseTensorProto":
                        self._note((), items)
                    case "GraphProto":
                        yield from (self._graph(body, level + 1) for body in items)

    def _note(
        self, dense: Iterable[onnx.TensorProto], sparse: Iterable[onnx.SparseTensorProto]
    ) -> None:
        tensors = (*dense, *(part for each in sparse for part in (each.values, each.indices)))
        self.external += [t for t in tensors if t.data_location == onnx.TensorProto.EXTERNAL]

    def _check(self, nodes: int, depth: int) -> None:
        if nodes > MOST_NODES:
            raise InputError(f"{self._name} has over {MOST_NODES:,} nodes, which is the limit.")
        if depth > DEEPEST_NESTING:
            raise too_deep(self._name)


def too_deep(name: str) -> InputError:
    return InputError(
        f"{name} nests subgraphs or functions over {DEEPEST_NESTING} deep, which is the limit."
    )


def _key_of(node: onnx.NodeProto) -> _FunctionKey:
    return node.domain, node.op_type, node.overload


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
