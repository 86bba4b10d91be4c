"""A bundle's inputs and outputs as an accelerator's runtime shows them: integers with a range."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import counted
from npu_workbench.compiler.bundle.manifest import Bundle
from npu_workbench.program import ops
from npu_workbench.program.ops import Encoding
from npu_workbench.program.program import Program
from npu_workbench.targets.catalog import target_named

Ranges = tuple[tuple[float, float], ...]
_NARROWEST_RANGE = 1e-4


@dataclass(frozen=True)
class PortLayer:
    name: str
    size: Shape
    dtype: str
    encoding: ops.Encoding | None
    """None for a layer that is not quantized."""


@dataclass(frozen=True)
class Properties:
    target: str
    version: str | None
    """The accelerator's generation, or the release of the vendor's tools that was compiled for."""
    inputs: tuple[PortLayer, ...]
    outputs: tuple[PortLayer, ...]

    @property
    def input_count(self) -> int:
        return len(self.inputs)

    @property
    def output_count(self) -> int:
        return len(self.outputs)


def properties_of(bundle: Bundle) -> Properties:
    program, target = bundle.program, target_named(bundle.manifest.target)
    tools = bundle.manifest.settings.get("tools")
    return Properties(
        target.name,
        target.device.generation or (str(tools) if tools else None),
        tuple(_layer(program, name) for name in program.inputs),
        tuple(_layer(program, name) for name in program.outputs),
    )


def _layer(program: Program, name: str) -> PortLayer:
    port = program.buffers[name]
    encoding = (program.integer_form(name) or port).encoding or _probability_grid(program, name)
    return PortLayer(name, port.shape, encoding.dtype if encoding else port.dtype, encoding)


def _probability_grid(program: Program, name: str) -> ops.Encoding | None:
    """A program leaves the Softmax of a quantized tensor in float. A device gives it 0 to 1."""
    writers = {output: op for op in program.ops for output in op.outputs}
    match writers.get(name):
        case ops.Float(operator="Softmax", inputs=(logits,)):
            if isinstance(dequantize := writers.get(logits), ops.Dequantize):
                bits = program.encoding(dequantize.inputs[0]).bits
                return ops.Encoding(0.5**bits, 0, bits, signed=False)
    return None


def parse_ranges(name: str, value: object) -> Ranges | None:
    if value is None:
        return None
    try:
        rows = np.atleast_2d(np.asarray(value, np.float64))
    except (TypeError, ValueError):
        rows = np.empty(0)
    if rows.shape[1:] != (2,):
        raise InputError(f"{name} cannot be {value!r}: it takes rows of [min, max].")
    for low, high in rows:
        if not -np.inf < low < high < np.inf:
            raise InputError(
                f"{name} has the row [{low:g}, {high:g}]: both must be finite, and min below max."
            )
    return tuple((low, high) for low, high in rows.tolist())


def encodings_of(
    name: str, ranges: Ranges | None, layers: Sequence[PortLayer]
) -> list[Encoding | None]:
    """For each layer, the encoding of its range. A layer that is not quantized has none."""
    if ranges is None:
        return [None] * len(layers)
    if len(ranges) != len(layers):
        names = ", ".join(f"'{layer.name}'" for layer in layers)
        raise InputError(
            f"{name} has {counted(len(ranges), 'row')}, but needs one for each of: {names}."
        )
    return [
        _encoding(low, high, layer.encoding) if layer.encoding else None
        for (low, high), layer in zip(ranges, layers, strict=True)
    ]


def _encoding(low: float, high: float, like: Encoding) -> Encoding:
    if low == -high:
        middle = 1 << like.bits - 1
        scale, steps_below_zero = high / (middle - 1), middle
    else:
        low, high = min(low, 0.0), max(high, low + _NARROWEST_RANGE, 0.0)
        scale = (high - low) / (like.highest - like.lowest)
        steps_below_zero = round(-low / scale)
    return Encoding(scale, like.lowest + steps_below_zero, like.bits, like.signed)
