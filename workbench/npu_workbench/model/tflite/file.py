"""TFLite's bytes to records and back. The schema comes with LiteRT, which is an extra."""

import re
import struct
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np

from npu_workbench.base.arrays import MOST_AXES, Array, shape_text
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.installation import how_to_install
from npu_workbench.model.onnx.file import LARGEST_WEIGHTS, MOST_NODES
from npu_workbench.model.onnx.names import FreshNames
from npu_workbench.model.tflite.records import Operator, Scales, TfliteModel, TfliteTensor

_IDENTIFIER = b"TFL3"
"""It follows the four bytes of a FlatBuffer's root offset."""
_SCHEMA_VERSION = 3
_ALIGNMENT = 16
"""Of constants. Microcontrollers read them in place, with wide loads."""
_LAST_OLD_CODE = 127
"""Operator codes outgrew their first field, and files may fill either."""
_NUMERIC = re.compile(r"u?int(8|16|32|64)|float(16|32|64)|bool|complex\d+")
_ENUMS = {
    "output_type": "TensorType",
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
}
_CALLS_A_SUBGRAPH = re.compile(r"IF|WHILE|CALL|CALL_ONCE|STABLEHLO_.*")


@cache
def schema() -> Any:
    try:
        from ai_edge_litert import schema_py_generated
    except ImportError as error:
        raise InputError(f"TFLite files need LiteRT. {how_to_install('tflite')}") from error
    return schema_py_generated


@cache
def enum_names(enum: str) -> Mapping[int, str]:
    members = vars(getattr(schema(), enum)).items()
    return {number: name for name, number in members if not name.startswith("_")}


def is_tflite(path: Path) -> bool:
    with file_access("read", path), path.open("rb") as file:
        return file.read(8)[4:] == _IDENTIFIER


def decode_tflite(content: bytes, name: str) -> TfliteModel:
    try:
        return _Decoder(content, name).model()
    except InputError:
        raise
    except (struct.error, ValueError, TypeError, LookupError) as error:
        # FlatBuffers are not checked, so an offset that leads nowhere fails where it is followed.
        raise InputError(
            f"{name} is truncated or damaged: it starts like a TFLite model, "
            f"but its {len(content):,} bytes do not hold a whole one."
        ) from error


class _Decoder:
    """Follows the offsets itself, as they can make a small file stand for any amount."""

    def __init__(self, content: bytes, name: str) -> None:
        self._content, self._name = content, name
        self._root = schema().Model.GetRootAs(content)
        self._items_left, self._weights_left = len(content), LARGEST_WEIGHTS
        self._fresh, self._has_renamed = FreshNames(()), False

    def model(self) -> TfliteModel:
        if not self._root.SubgraphsLength():
            raise self._damaged("it has no graph")
        graph = self._root.Subgraphs(0)
        self._spend(8 * (graph.OperatorsLength() + graph.TensorsLength()))
        if graph.OperatorsLength() > MOST_NODES:
            raise InputError(f"{self._name} has over {MOST_NODES:,} nodes, which is the limit.")
        tensors = [self._tensor(graph.Tensors(at), at) for at in range(graph.TensorsLength())]
        names = dict(enumerate(tensor.name for tensor in tensors)) | {-1: ""}
        operators = (
            self._operator(graph.Operators(at), at, names) for at in range(graph.OperatorsLength())
        )
        return TfliteModel(
            {tensor.name: tensor for tensor in tensors},
            tuple(operators),
            self._tensor_names(graph.InputsAsNumpy(), names),
            self._tensor_names(graph.OutputsAsNumpy(), names),
            None if self._has_renamed else self._content,
        )

    def _tensor(self, table: Any, index: int) -> TfliteTensor:
        stated = self._text(table.Name())
        name = self._fresh(stated or f"tensor_{index}")
        self._has_renamed |= name != stated
        shape = self._numbers(table.ShapeAsNumpy())
        if len(shape) > MOST_AXES:
            raise InputError(
                f"The tensor '{name}' has {len(shape):,} axes, and the limit is {MOST_AXES}."
            )
        if min(shape, default=0) < 0:
            raise self._damaged(f"the tensor '{name}' has a negative size")
        if table.Sparsity():
            raise InputError(
                f"{self._name} stores '{name}' as a sparse tensor, which cannot be read. "
                "Convert the model again without EXPERIMENTAL_SPARSITY."
            )
        signature = self._numbers(table.ShapeSignatureAsNumpy())[: len(shape)]
        tensor = TfliteTensor(
            name,
            enum_names("TensorType")[table.Type()].lower(),
            shape,
            is_variable=table.IsVariable(),
            open_axes=tuple(axis for axis, size in enumerate(signature) if size < 0),
        )
        tensor = self._with_data(tensor, self._buffer(table.Buffer()))
        return replace(tensor, scales=self._scales(table.Quantization(), tensor))

    def _buffer(self, index: int) -> Array:
        if index >= max(self._root.BuffersLength(), 1):
            raise self._damaged(f"there is no buffer {index}")
        table = self._root.Buffers(index)
        if table and table.Offset() > 1:  # Large models keep their weights after the FlatBuffer.
            if table.Offset() + table.Size() > len(self._content):
                raise self._damaged(f"buffer {index} lies beyond its end")
            return np.frombuffer(self._content, np.uint8, table.Size(), table.Offset())
        return table.DataAsNumpy() if table and table.DataLength() else np.empty(0, np.uint8)

    def _with_data(self, tensor: TfliteTensor, raw: Array) -> TfliteTensor:
        if not raw.size or tensor.is_variable:
            return tensor
        self._weights_left -= raw.size
        if self._weights_left < 0:
            limit = f"{LARGEST_WEIGHTS >> 30} GiB"
            raise InputError(f"The weights of {self._name} are over {limit}, which is the limit.")
        if tensor.dtype == "int4":
            nibbles = np.stack([raw << 4, raw], axis=1).view(np.int8) >> 4
            tensor, raw = replace(tensor, dtype="int8"), nibbles.ravel()[: prod(tensor.shape)]
        if not is_numeric(tensor.dtype):
            raise InputError(
                f"The constant '{tensor.name}' is {tensor.dtype}, which cannot be read."
            )
        if raw.size != prod(tensor.shape) * np.dtype(tensor.dtype).itemsize:
            form = f"{shape_text(tensor.shape)} {tensor.dtype}"
            raise self._damaged(f"'{tensor.name}' is {form}, but has {raw.size:,} bytes")
        return replace(tensor, data=raw.view(tensor.dtype).reshape(tensor.shape))

    def _scales(self, table: Any, tensor: TfliteTensor) -> Scales | None:
        if not table or not table.ScaleLength() or "int" not in tensor.dtype:
            return None
        scale = table.ScaleAsNumpy()
        self._spend(scale.size)
        zero_point = table.ZeroPointAsNumpy() if table.ZeroPointLength() else np.zeros(1, np.int64)
        # Old converters gave a depthwise layer's bias the axis of its weights.
        axis = table.QuantizedDimension() if scale.size > 1 and len(tensor.shape) > 1 else 0
        if scale.size == 1 and scale.item() == 0:
            return None
        fits = scale.size == 1 or (axis >= 0 and tensor.shape[axis : axis + 1] == scale.shape)
        if not fits or zero_point.size not in (1, scale.size):
            raise self._damaged(f"the scales of '{tensor.name}' do not fit its shape")
        if not (np.isfinite(scale) & (scale >= 0)).all():
            raise self._damaged(f"a scale of '{tensor.name}' is not positive")
        if is_numeric(tensor.dtype) and (zero_point.astype(tensor.dtype) != zero_point).any():
            raise self._damaged(f"a zero point of '{tensor.name}' is not {tensor.dtype}")
        return Scales(scale, np.broadcast_to(zero_point, scale.shape), axis)

    def _operator(self, table: Any, index: int, names: Mapping[int, str]) -> Operator:
        if table.OpcodeIndex() >= self._root.OperatorCodesLength():
            raise self._damaged(f"operator {index} has no type")
        code = self._root.OperatorCodes(table.OpcodeIndex())
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        kind, custom = enum_names("BuiltinOperator").get(number, f"BUILTIN_{number}"), None
        if kind == "CUSTOM":
            self._spend(table.CustomOptionsLength())
            kind = code.CustomCode()[:256].decode(errors="replace")
            custom = table.CustomOptionsAsNumpy().tobytes() if table.CustomOptionsLength() else b""
        options = schema().BuiltinOptionsCreator(table.BuiltinOptionsType(), table.BuiltinOptions())
        return Operator(
            kind,
            self._tensor_names(table.InputsAsNumpy(), names),
            tuple(filter(None, self._tensor_names(table.OutputsAsNumpy(), names))),
            (index,),
            type(options).__name__.removesuffix("T") if options else "",
            self._options(options) if options else {},
            code.Version(),
            custom,
            self._tensor_names(table.IntermediatesAsNumpy(), names),
        )

    def _options(self, table: Any) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for field, value in vars(table).items():
            name = _snake_case(field)
            if name in _ENUMS:
                options[name] = enum_names(_ENUMS[name])[value]
            elif isinstance(value, np.ndarray):
                options[name] = self._numbers(value)
            elif isinstance(value, bytes):
                options[name] = self._text(value)
            elif value is not None:
                options[name] = value
        return options

    def _tensor_names(self, vector: Array | int, names: Mapping[int, str]) -> tuple[str, ...]:
        indices = self._numbers(vector)
        if missing := [index for index in indices if index not in names]:
            raise self._damaged(f"there is no tensor {missing[0]}")
        return tuple(names[index] for index in indices)

    def _numbers(self, vector: Array | int) -> tuple[int, ...]:
        if isinstance(vector, int):  # The schema's way of saying that there is none.
            return ()
        self._spend(vector.size)
        return tuple(vector.tolist())

    def _text(self, text: bytes | None) -> str:
        self._spend(len(text or b""))
        return (text or b"").decode(errors="replace")

    def _spend(self, items: int) -> None:
        self._items_left -= items
        if self._items_left < 0:
            raise self._damaged("it lists more than its bytes can hold")

    def _damaged(self, flaw: str) -> InputError:
        return InputError(f"{self._name} is truncated or damaged: {flaw}.")


def is_numeric(dtype: str) -> bool:
    return bool(_NUMERIC.fullmatch(dtype))


@cache
def _snake_case(field: str) -> str:
    """The generated Python has strideW where the schema has stride_w."""
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", field)


def encode_tflite(model: TfliteModel) -> bytes:
    if model.content is not None:
        return model.content
    used = (name for op in model.operators for name in op.inputs + op.outputs + op.intermediates)
    names = filter(None, dict.fromkeys([*model.inputs, *used, *model.outputs]))
    tensors = [model.tensors[name] for name in names]
    indices = {tensor.name: index for index, tensor in enumerate(tensors)} | {"": -1}
    constants = [tensor for tensor in tensors if tensor.data is not None]
    buffers = {tensor.name: index for index, tensor in enumerate(constants, start=1)}
    kinds = list(dict.fromkeys(map(_kind_of, model.operators)))
    graph = _table(
        "SubGraph",
        name="main",
        tensors=[_tensor_table(tensor, buffers.get(tensor.name, 0)) for tensor in tensors],
        inputs=[indices[name] for name in model.inputs],
        outputs=[indices[name] for name in model.outputs],
        operators=[
            _operator_table(op, kinds.index(_kind_of(op)), indices) for op in model.operators
        ],
    )
    root = _table(
        "Model",
        version=_SCHEMA_VERSION,
        description="NPU Workbench",
        operator_codes=[_code_table(*kind) for kind in kinds],
        subgraphs=[graph],
        buffers=[_table("Buffer"), *(_AlignedBuffer(tensor.data) for tensor in constants)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), file_identifier=_IDENTIFIER)
    return bytes(builder.Output())


class _AlignedBuffer:
    """The schema asks for the alignment, but its generated Python forgets it."""

    def __init__(self, data: Array | None) -> None:
        self._bytes = np.frombuffer(np.asarray(data).tobytes(), np.uint8)

    def Pack(self, builder: Any) -> Any:
        builder.Prep(_ALIGNMENT, self._bytes.size)
        return _table("Buffer", data=self._bytes).Pack(builder)


def _table(kind: str, /, **fields: Any) -> Any:
    table = getattr(schema(), f"{kind}T")()
    spellings = {_snake_case(field): field for field in vars(table)}
    for name, value in fields.items():
        number = getattr(getattr(schema(), _ENUMS[name]), value) if name in _ENUMS else value
        setattr(table, spellings[name], number)
    return table


def _tensor_table(tensor: TfliteTensor, buffer: int) -> Any:
    scales = tensor.scales and _table(
        "QuantizationParameters",
        scale=tensor.scales.scale.astype(np.float32),
        zero_point=tensor.scales.zero_point.astype(np.int64),
        quantized_dimension=tensor.scales.axis,
    )
    return _table(
        "Tensor",
        name=tensor.name,
        type=getattr(schema().TensorType, tensor.dtype.upper()),
        shape=tensor.shape,
        shape_signature=[-1 if a in tensor.open_axes else n for a, n in enumerate(tensor.shape)]
        if tensor.open_axes
        else None,
        buffer=buffer,
        quantization=scales,
        is_variable=tensor.is_variable,
    )


def _kind_of(operator: Operator) -> tuple[str, bool, int]:
    return operator.kind, operator.is_custom, operator.version


def _code_table(kind: str, is_custom: bool, version: int) -> Any:
    number = getattr(schema().BuiltinOperator, "CUSTOM" if is_custom else kind, None)
    if number is None or (not is_custom and _CALLS_A_SUBGRAPH.fullmatch(kind)):
        raise InputError(
            f"A TFLite model with a {kind} operator can be handed on only as it is: uncut, "
            "with its own shapes, and with a different name for each tensor."
        )
    return _table(
        "OperatorCode",
        builtin_code=number,
        deprecated_builtin_code=min(number, _LAST_OLD_CODE),
        custom_code=kind if is_custom else None,
        version=version,
    )


def _operator_table(operator: Operator, code: int, indices: Mapping[str, int]) -> Any:
    def numbered(names: Iterable[str]) -> list[int]:
        return [indices[name] for name in names]

    options = operator.options_table
    return _table(
        "Operator",
        opcode_index=code,
        inputs=numbered(operator.inputs),
        outputs=numbered(operator.outputs),
        intermediates=numbered(operator.intermediates) or None,
        builtin_options_type=getattr(schema().BuiltinOptions, options or "NONE"),
        builtin_options=_table(options, **operator.options) if options else None,
        custom_options=operator.custom_options or None,
    )
