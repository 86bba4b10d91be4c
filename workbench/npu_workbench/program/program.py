"""A whole program: buffers, and the ops that fill them in order."""

import hashlib
import json

import msgspec
import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array, Shape, along
from npu_workbench.program.ops import (
    Constant,
    Dequantize,
    Encoding,
    Op,
    Quantize,
    Recurrent,
    Weighted,
)

_DIGITS = 16


class ChannelFactors(Struct, frozen=True):
    """What equalisation has multiplied each channel of a tensor by."""

    axis: int
    values: tuple[float, ...]


class Buffer(Struct, frozen=True):
    name: str
    tensor: str
    """The tensor of the user's model that this holds, or leads to."""
    dtype: str
    shape: Shape
    """A float op may leave sizes unknown (-1)."""
    encoding: Encoding | None = None
    """None for a tensor that is not quantized."""
    factors: ChannelFactors | None = None
    """No engine needs these: the layers on both sides have them folded into their weights."""
    weight_noise: float | None = None
    """The variance that rounding its layer's weights leaves, where Refine also moved them."""

    @property
    def grid(self) -> Encoding:
        """The encoding of a buffer that the caller knows to be quantized."""
        assert self.encoding is not None, f"{self.name} is not quantized"
        return self.encoding

    def real(self, stored: Array) -> Array:
        """What an engine found in this buffer, in the units of the user's tensor."""
        if self.encoding is None:
            return stored
        values = (stored.astype(np.float32) - self.grid.zero_point) * np.float32(self.grid.scale)
        if self.factors:
            factors = np.array(self.factors.values, np.float32)
            values /= along(factors, self.factors.axis, values.ndim)
        return np.asarray(values)


class StateWire(Struct, frozen=True):
    """An input that takes what an output gave at the step before."""

    input: str
    output: str
    first: float = 0.0
    """Its value when a sequence starts."""


class Program(Struct, frozen=True, omit_defaults=True):
    """Its inputs and outputs have the names and units of the user's model."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    buffers: dict[str, Buffer]
    ops: tuple[Op, ...]
    state: tuple[StateWire, ...] = ()

    @property
    def input_buffers(self) -> list[Buffer]:
        return [self.buffers[name] for name in self.inputs]

    @property
    def weight_bytes(self) -> int:
        return sum(-(-_stored_bits(op) // 8) for op in self.ops)

    @property
    def holders(self) -> dict[str, Buffer]:
        """The buffer to probe for each of the user's tensors: its integer form, if it has one."""
        computing = (op for op in self.ops if not isinstance(op, Constant))
        written = [self.buffers[name] for op in computing for name in op.outputs]
        quantized = [buffer for buffer in written if buffer.encoding]
        # A tensor's scratch buffers are written before the one that holds it.
        return {buffer.tensor: buffer for buffer in (*self.input_buffers, *written, *quantized)}

    def integer_form(self, port: str) -> Buffer | None:
        """The buffer that an input is quantized into, or an output dequantized from."""
        for op in self.ops:
            if isinstance(op, Quantize) and port in self.inputs and op.inputs == (port,):
                return self.buffers[op.outputs[0]]
            if isinstance(op, Dequantize) and op.outputs == (port,):
                return self.buffers[op.inputs[0]]
        return None

    def encoding(self, name: str) -> Encoding:
        return self.buffers[name].grid


def _stored_bits(op: Op) -> int:
    if isinstance(op, Recurrent):
        return (op.input_weights.size + op.hidden_weights.size) * op.weight_bits
    if isinstance(op, Constant):
        return 8 * op.values.nbytes
    return op.weights.size * op.weight_bits if isinstance(op, Weighted) else 0


def program_hash(program: Program) -> str:
    """Equal for a program that is fresh and one that was read back, where 1 may have become 1.0."""
    arithmetic = msgspec.structs.replace(program, state=())
    fields = json.loads(msgspec.json.encode(arithmetic, enc_hook=_digest), parse_int=float)
    for buffer in fields["buffers"].values():
        del buffer["weight_noise"]
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:_DIGITS]


def _digest(array: Array) -> str:
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()
