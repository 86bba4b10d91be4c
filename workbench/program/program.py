"""A whole program: buffers, and the ops that fill them in order."""

from msgspec import Struct

from npu_workbench.arrays import Shape
from npu_workbench.program.ops import Dequantize, Encoding, Op, Quantize, Weighted


class Buffer(Struct, frozen=True):
    name: str
    tensor: str
    """The tensor of the user's model that this holds, or leads to."""
    dtype: str
    shape: Shape
    """A float op may leave sizes unknown (-1)."""
    encoding: Encoding | None = None
    """None for a tensor that is not quantized."""

    @property
    def grid(self) -> Encoding:
        """The encoding of a buffer that the caller knows to be quantized."""
        assert self.encoding is not None, f"{self.name} is not quantized"
        return self.encoding


class Program(Struct, frozen=True):
    """Its inputs and outputs have the names and units of the user's model."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    buffers: dict[str, Buffer]
    ops: tuple[Op, ...]

    @property
    def input_buffers(self) -> list[Buffer]:
        return [self.buffers[name] for name in self.inputs]

    @property
    def weight_bytes(self) -> int:
        weighted = (op for op in self.ops if isinstance(op, Weighted))
        return sum(-(-op.weights.size * op.weight_bits // 8) for op in weighted)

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
