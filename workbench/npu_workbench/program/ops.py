"""The operations of an integer program.

Ops that compute read their inputs *centred* (less the zero point), so padding is always zero.
"""

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.geometry import Window

OLDEST_OPSET = 13
"""The models inside Float ops are upgraded to at least this, so that engines can splice them."""


class Encoding(Struct, frozen=True):
    """real = (integer - zero_point) * scale"""

    scale: float
    zero_point: int
    bits: int
    signed: bool

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def highest(self) -> int:
        return self.lowest + (1 << self.bits) - 1

    @property
    def reach(self) -> int:
        """The largest magnitude of a centred value."""
        return max(self.zero_point - self.lowest, self.highest - self.zero_point)

    @property
    def dtype(self) -> str:
        return f"{'int' if self.signed else 'uint'}{8 if self.bits <= 8 else 16}"

    def nearest(self, real: Array | float) -> Array:
        steps = np.floor(np.asarray(real, np.float64) / self.scale + 0.5) + self.zero_point
        return np.asarray(np.clip(steps, self.lowest, self.highest), self.dtype)


class Requantize(Struct, frozen=True):
    """y = clamp((((acc + offset) * multiplier + rounding) >> shift) + zero_point, low, high)

    The arrays are int64 with one entry per channel along `axis`, or a single one for all.
    The zero point is that of the op's output.
    """

    offset: Array
    multiplier: Array
    shift: Array
    rounds: bool
    """Whether `rounding` is half of 2^shift. Otherwise it is 0, and the offset holds it."""
    axis: int
    low: int
    high: int
    accumulator_bound: int
    """Proved from the weights: no input makes |acc| + |offset| larger."""

    @property
    def rounding(self) -> Array:
        return (1 << self.shift) >> 1 if self.rounds else np.zeros_like(self.shift)

    @property
    def accumulator_bits(self) -> int:
        return self.accumulator_bound.bit_length() + 1

    @property
    def product_bound(self) -> int:
        """The largest magnitude before the shift."""
        return self.accumulator_bound * int(self.multiplier.max()) + int(self.rounding.max())


class BaseOp(Struct, frozen=True, tag=True, tag_field="op", omit_defaults=True):
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    origins: tuple[int, ...]
    """The nodes of the user's file that this op stands for."""


class Quantize(BaseOp, frozen=True):
    """y = clamp(floor((x + offset) * gain) + zero_point, low, high), in float32.

    The offset holds half a step. With one entry per channel this is also input normalisation.
    """

    offset: Array
    gain: Array
    axis: int
    low: int
    high: int


class Dequantize(BaseOp, frozen=True):
    """y = centred x * scale, in float32."""


class Accumulating(BaseOp, frozen=True):
    requantize: Requantize


class Weighted(Accumulating, frozen=True):
    weights: Array
    """Symmetric integers, output channel first."""
    weight_scales: Array
    weight_bits: int


class Conv(Weighted, frozen=True):
    """Weights are [out, in / groups, *kernel]."""

    window: Window
    groups: int


class ConvTranspose(Weighted, frozen=True):
    """Weights are [out, in / groups, *kernel]. A negative pad adds zeros to the output."""

    window: Window
    groups: int


class Dense(Weighted, frozen=True):
    """Weights are [out, in], applied along the last axis."""


class Scale(Weighted, frozen=True):
    """One weight per channel, along the requantize axis."""


class Sum(Accumulating, frozen=True):
    """acc = Σ multiplier[i] * input[i], broadcasting. With one input it changes an encoding."""

    multipliers: tuple[int, ...]


class Product(Accumulating, frozen=True):
    """acc = input[0] * input[1], broadcasting."""


class SumPool(Accumulating, frozen=True):
    """acc = the sum of the window. Requantizing turns it into the average."""

    window: Window


class MaxPool(BaseOp, frozen=True):
    """Padding counts as the lowest value."""

    window: Window


class Lookup(BaseOp, frozen=True):
    """y = table[x - the lowest x]"""

    table: Array


class Concat(BaseOp, frozen=True):
    """All inputs have the output's encoding."""

    axis: int


class Reshape(BaseOp, frozen=True):
    pass


class Transpose(BaseOp, frozen=True):
    order: Shape


class Take(BaseOp, frozen=True):
    """Picks positions along one axis: a slice, a split, a gather or a nearest resize."""

    axis: int
    indices: Array


class Pad(BaseOp, frozen=True):
    """Pads with the zero point."""

    before: Shape
    after: Shape


class Float(BaseOp, frozen=True):
    """A layer with no integer form, or one that falls back: an ONNX model, run as it is.

    The model's inputs and outputs match the op's by position, and its floats are float32 there.
    """

    operator: str
    model: Array
    """The encoded model, as bytes."""


class Softmax(Float, frozen=True):
    """Of what a Dequantize wrote. Its model spells out this, which rounds alike everywhere:

    steps = the largest integer along the axes - this one
    weight = coarse[steps // len(fine)] * fine[steps % len(fine)], in float32
    y = weight / Σ floor(weight), summed in int64 and divided in float32
    """

    axes: Shape
    coarse: Array
    fine: Array


WeightedOp = Conv | ConvTranspose | Dense | Scale
LinearOp = WeightedOp | Sum | Product | SumPool
"""What accelerators compute as it is written here, with their own multipliers and shifts."""
AccumulatingOp = LinearOp
MovingOp = MaxPool | Concat | Reshape | Transpose | Take | Pad
"""These pass integers on as they are."""
IntegerOp = Quantize | Dequantize | AccumulatingOp | Lookup | MovingOp
Op = IntegerOp | Float | Softmax
