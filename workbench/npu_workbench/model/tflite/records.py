"""A TFLite model as plain objects, in the words of its schema. Activations are channels last."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from npu_workbench.base.arrays import Array, Shape

DOMAIN = "tflite"
"""Of a node that is a TFLite operator, so that it never passes for one of ONNX's."""

_ACTIVATION_TYPES = ("int8", "uint8", "int16")


@dataclass(frozen=True, eq=False)
class Scales:
    """real = (integer - zero_point) * scale, with one of each for all or one along `axis`."""

    scale: Array
    zero_point: Array
    axis: int = 0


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
