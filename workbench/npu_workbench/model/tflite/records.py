"""A TFLite model as plain objects, in the words of its schema. Activations are channels last."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array, Shape, along

DOMAIN = "tflite"
"""Of a node that is a TFLite operator, so that it never passes for one of ONNX's."""

_ACTIVATION_TYPES = ("int8", "uint8", "int16")


@dataclass(frozen=True, eq=False)
class Scales:
    """real = (integer - zero_point) * scale, with one of each for all or one along `axis`."""

    scale: Array
    zero_point: Array
    axis: int = 0

    def __str__(self) -> str:
        return f"scale {self.scale[0]:.9g}, zero point {self.zero_point[0]}"

    def real(self, integers: Array) -> Array:
        def spread(values: Array) -> Array:
            return along(values, self.axis, integers.ndim) if values.size > 1 else values[0]

        centred = integers.astype(np.float32) - spread(self.zero_point.astype(np.float32))
        return np.asarray(centred * spread(self.scale))


@dataclass(frozen=True, eq=False)
class TfliteTensor:
    name: str
    """Unique, whatever the file says."""
    dtype: str
    """NumPy's name for the type, or the schema's where NumPy has none."""
    shape: Shape
    scales: Scales | None = None
    data: Array | None = field(default=None, repr=False)
    is_variable: bool = False
    """State that an operator keeps for itself, such as an LSTM's."""
    open_axes: Shape = ()
    """Those whose size the caller may choose."""

    @property
    def is_quantized(self) -> bool:
        """A bias has scales too, but an int32 that is computed is a plain number."""
        is_stored = self.data is not None and self.data.dtype.kind in "iu"
        return self.scales is not None and (is_stored or self.dtype in _ACTIVATION_TYPES)


@dataclass(frozen=True, eq=False)
class Operator:
    kind: str
    """A builtin's name, such as CONV_2D, or a custom operator's."""
    inputs: tuple[str, ...]
    """An empty name is an input that is left out."""
    outputs: tuple[str, ...]
    origins: tuple[int, ...]
    """The nodes of the user's file that it stands for."""
    options_table: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    version: int = 1
    custom_options: bytes | None = None
    """None for a builtin."""
    intermediates: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The format gives operators none, so tools go by the first output."""
        return self.outputs[0] if self.outputs else ""

    @property
    def is_custom(self) -> bool:
        return self.custom_options is not None


@dataclass(frozen=True, eq=False)
class TfliteModel:
    """The main subgraph."""

    tensors: Mapping[str, TfliteTensor]
    operators: tuple[Operator, ...]
    """In running order."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    content: bytes | None = field(default=None, repr=False)
    """The file that it was read from, while it still says the same."""

    @property
    def is_quantized(self) -> bool:
        """Quantized weights alone are only a way to store a float model."""
        return any(self.tensors[name].is_quantized for op in self.operators for name in op.outputs)

    def port_lines(self) -> Iterator[str]:
        """What an application must know to feed the model and to read it."""
        for role, names in (("input", self.inputs), ("output", self.outputs)):
            for index, port in enumerate(self.tensors[name] for name in names):
                line = f"{role}({index})  {json.dumps(port.name)}  {port.dtype} {list(port.shape)}"
                yield f"{line}  {port.scales}" if port.scales else line

    def renamed(self, names: Mapping[str, str]) -> "TfliteModel":
        def new(old: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(names.get(name, name) for name in old)

        if not names:
            return self
        tensors = (replace(t, name=names.get(name, name)) for name, t in self.tensors.items())
        operators = (
            replace(
                op,
                inputs=new(op.inputs),
                outputs=new(op.outputs),
                intermediates=new(op.intermediates),
            )
            for op in self.operators
        )
        by_name = {tensor.name: tensor for tensor in tensors}
        return TfliteModel(by_name, tuple(operators), new(self.inputs), new(self.outputs))

    def with_float_weights(self) -> "TfliteModel":
        """A float model without the int8 or float16 weights that only made its file smaller."""
        widened = {
            name: replace(
                tensor, dtype="float32", scales=None, data=tensor.scales.real(tensor.data)
            )
            for name, tensor in self.tensors.items()
            if tensor.is_quantized and tensor.scales and tensor.data is not None
        }
        operators = []
        for op in self.operators:
            if op.kind == "DEQUANTIZE" and self.tensors[op.inputs[0]].data is not None:
                data = np.float32(widened.get(op.inputs[0], self.tensors[op.inputs[0]]).data)
                widened[op.name] = replace(self.tensors[op.name], data=np.asarray(data))
            else:
                operators.append(op)
        if not widened:
            return self
        return TfliteModel({**self.tensors, **widened}, tuple(operators), self.inputs, self.outputs)
