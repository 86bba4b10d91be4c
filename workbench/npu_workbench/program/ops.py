"""The operations of an integer program.

Ops that compute read their inputs *centred* (less the zero point), so padding is always zero.
"""

from typing import Literal

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.geometry import Window

OLDEST_OPSET = 13
"""The models inside Float ops are upgraded to at least this, so that engines can splice them."""
STATE_BITS = 15
"""The fraction bits of a recurrent layer's gates and state."""
GATE_LIMIT = 1 << STATE_BITS + 10
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
TANH_POINTS, TANH_SHIFT = 513, 10
SHARE_BITS = 24
"""The fraction bits of an integer Softmax's weights and results."""
UNIT_BITS = 20
"""The fraction bits of a normalised value, as a share of its row's length."""
GAIN_BITS = 15
EXACT_BITS = 52
"""No op's sums or products have more, so that float64 can stand in for int64."""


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
    def span(self) -> tuple[float, float]:
        """The lowest and the highest real value."""
        low, high = ((end - self.zero_point) * self.scale for end in (self.lowest, self.highest))
        return low, high

    @property
    def dtype(self) -> str:
        width = next(width for width in (8, 16, 32) if self.bits <= width)
        return f"{'int' if self.signed else 'uint'}{width}"

    def nearest(self, real: Array | float) -> Array:
        steps = np.floor(np.asarray(real, np.float64) / self.scale + 0.5) + self.zero_point
        return np.asarray(np.clip(steps, self.lowest, self.highest), self.dtype)


class Requantize(Struct, frozen=True, omit_defaults=True):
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
    rounds_twice: bool = False
    """As TFLite does: once after the multiplier, as a fraction below 1, and again after the rest
    of the shift. That comes to moving the product away from zero by `nudge`."""

    @property
    def second_shift(self) -> Array:
        """What is left of the shift when the multiplier is read as such a fraction."""
        return np.asarray(self.shift - np.frexp(self.multiplier)[1])

    @property
    def may_round_twice(self) -> bool:
        fits = self.accumulator_bound < 2**31 - 2**16 and self.multiplier.max() < 2**31
        is_fraction = min(self.multiplier.min(), self.second_shift.min()) >= 0
        return bool(self.rounds and fits and is_fraction)

    @property
    def nudge(self) -> Array:
        half = (1 << self.shift - self.second_shift) >> 1
        return np.where(self.rounds_twice & (self.second_shift > 0), half, 0)

    @property
    def rounding(self) -> Array:
        return (1 << self.shift) >> 1 if self.rounds else np.zeros_like(self.shift)

    @property
    def accumulator_bits(self) -> int:
        return self.accumulator_bound.bit_length() + 1

    @property
    def product_bound(self) -> int:
        """The largest magnitude before the shift."""
        added = int((self.rounding + self.nudge).max())
        return self.accumulator_bound * int(self.multiplier.max()) + added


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


class Constant(BaseOp, frozen=True):
    """An operand that is known beforehand. It has no inputs."""

    values: Array
    """As they are stored."""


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


class MatMul(Accumulating, frozen=True):
    """acc = input[0] @ input[1], broadcasting over all but the last two axes."""


class Resample(Accumulating, frozen=True):
    """acc[i] = Σ weights[i, tap] * x[indices[i, tap]], along one axis."""

    axis: int
    indices: Array
    weights: Array


class PRelu(Accumulating, frozen=True):
    """acc = input[0] * (input[1] where that is below 0, and elsewhere `unit`), broadcasting."""

    unit: int


class Quotient(Accumulating, frozen=True):
    """acc = (input[0] << shift) / (2 * input[1]), towards 0 and within ±limit, broadcasting.

    A divisor of 0 counts as half a step, so the result saturates and is never undefined.
    """

    shift: int
    limit: int


class Magnitude(Accumulating, frozen=True):
    """acc = floor(sqrt(Σ (multiplier[i] * input[i])² + epsilon)), broadcasting."""

    multipliers: tuple[int, ...]
    epsilon: int


class Normalise(Accumulating, frozen=True):
    """LayerNorm and its kin, on each row along an axis:

    d = (x << fraction_bits), less its rounded mean if the op centres
    inverse = 2^51 // floor(sqrt(Σ d² + epsilon))
    acc = (d * inverse >> 51 - UNIT_BITS) * gain >> GAIN_BITS
    """

    axis: int
    centres: bool
    fraction_bits: int
    epsilon: int
    gains: Array
    """One for each channel along the requantize axis."""


class IntegerSoftmax(Accumulating, frozen=True):
    """On each row along an axis:

    steps = the largest x - this one
    weight = coarse[steps // len(fine)] * fine[steps % len(fine)] >> SHARE_BITS
    acc = weight * (2^52 // Σ weight) >> 52 - SHARE_BITS
    """

    axis: int
    coarse: Array
    fine: Array

    @property
    def exponentials(self) -> Array:
        """The weight of each number of steps."""
        return np.outer(self.coarse.astype(np.int64), self.fine).ravel() >> SHARE_BITS


class Recurrent(BaseOp, frozen=True):
    """One direction of an RNN, GRU or LSTM, with the gates in ONNX's order.

    It reads x as [steps, batch, width], the first hidden state and, for an LSTM, the first cell
    state. It writes the hidden state of every step or only of the last to run, as [steps or 1,
    batch, size], and an LSTM may also write its last cell state. States are 16-bit, without a
    zero point, in steps of 2^(shift - STATE_BITS). Between steps the cell state keeps all bits.
    """

    cell: Literal["RNN", "GRU", "LSTM"]
    input_weights: Array
    hidden_weights: Array
    """Both are [gates * size, what they read]."""
    weight_scales: Array
    weight_bits: int
    requantize: Requantize
    """To STATE_BITS fraction bits: the rows of the input weights, then those of the hidden."""
    tanh: Array
    """From -8 to 8, to interpolate in. A sigmoid is (tanh(x / 2) + 1) / 2."""
    hidden_shift: int
    cell_shift: int
    is_reversed: bool
    resets_first: bool
    """A GRU's reset gate scales the state before the hidden weights do, rather than after."""


class MaxPool(BaseOp, frozen=True):
    """Padding counts as the lowest value."""

    window: Window


class Lookup(BaseOp, frozen=True):
    """y = table[x - the lowest x], with an entry for every 2^shift values and lines between."""

    table: Array
    shift: int = 0

    @property
    def levels(self) -> Array:
        """The result for each x."""
        if not self.shift:
            return self.table
        return interpolated(self.table, np.arange(len(self.table) - 1 << self.shift), self.shift)


class Extremum(BaseOp, frozen=True):
    """The largest or the smallest input, broadcasting. All have the output's encoding."""

    is_largest: bool


class Gather(BaseOp, frozen=True):
    """The rows of input[0] that input[1] names, which holds plain integers.

    A negative one counts from the end, and one outside takes the nearest row.
    """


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
    before: Shape
    after: Shape
    fill: int = 0
    """Centred."""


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
BroadcastOp = Sum | Product | PRelu | Quotient | Magnitude
RowOp = Normalise | IntegerSoftmax
AccumulatingOp = LinearOp | BroadcastOp | RowOp | MatMul | Resample
MovingOp = MaxPool | Extremum | Concat | Reshape | Transpose | Take | Gather | Pad
"""These pass integers on as they are."""
PlainOp = Quantize | Dequantize | AccumulatingOp | Lookup | MovingOp
"""These read one buffer or more, and write one."""
IntegerOp = PlainOp | Constant | Recurrent
Op = IntegerOp | Float | Softmax


def interpolated(table: Array, position: Array, shift: int) -> Array:
    """Between the entries of a table, which lie 2^shift positions apart. Halves round up."""
    index, part = position >> shift, position & (1 << shift) - 1
    low, high = (table[each].astype(np.int64) for each in (index, index + 1))
    return np.asarray(low + ((high - low) * part + (1 << shift >> 1) >> shift))
