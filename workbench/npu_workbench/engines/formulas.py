"""The ops that are more than a sum of products, as parts of the emulator's graph."""

from dataclasses import dataclass
from math import prod
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import Array, Shape, along
from npu_workbench.engines.draft import GraphDraft
from npu_workbench.program import ops

_INT16 = np.iinfo(np.int16)


@dataclass(frozen=True)
class Whole:
    """Whole numbers in a graph, with Python's operators. They ride on float64, so below 2^53."""

    draft: GraphDraft
    name: str

    @classmethod
    def of(cls, draft: GraphDraft, value: str) -> "Whole":
        return cls(draft, draft.cast(value, np.float64))

    def node(self, op_type: str, *others: "Operand") -> "Whole":
        names = (self.like(other).name for other in others)
        return Whole(self.draft, self.draft.node(op_type, self.name, *names))

    def like(self, other: "Operand") -> "Whole":
        if isinstance(other, Whole):
            return other
        return Whole(self.draft, self.draft.constant(other, np.float64))

    def __add__(self, other: "Operand") -> "Whole":
        return self.node("Add", other)

    def __sub__(self, other: "Operand") -> "Whole":
        return self.node("Sub", other)

    def __mul__(self, other: "Operand") -> "Whole":
        return self.node("Mul", other)

    def __matmul__(self, other: "Operand") -> "Whole":
        return self.node("MatMul", other)

    def __floordiv__(self, other: "Operand") -> "Whole":
        return self.node("Div", other).node("Floor")

    def __rshift__(self, bits: Array | int) -> "Whole":
        return (self * np.ldexp(1.0, np.negative(bits))).node("Floor")

    def rounded(self, shift: int) -> "Whole":
        return self + (1 << shift >> 1) >> shift

    def clip(self, low: float, high: float) -> "Whole":
        return self.node("Clip", low, high)

    def root(self) -> "Whole":
        return self.node("Sqrt").node("Floor")

    def sum(self, axis: int) -> "Whole":
        axes = self.draft.constant([axis], np.int64)
        return Whole(self.draft, self.draft.node("ReduceSum", self.name, axes))

    def columns(self, start: int, count: int) -> "Whole":
        limits = (self.draft.constant([n], np.int64) for n in (start, start + count, -1))
        return Whole(self.draft, self.draft.node("Slice", self.name, *limits))

    def looked_up_in(self, table: Array) -> "Whole":
        return Whole(self.draft, self.draft.look_up(self.like(table).name, self.name))


Operand = Whole | Array | float
FormulaOp = ops.PRelu | ops.Quotient | ops.Magnitude | ops.RowOp


def accumulate(op: FormulaOp, draft: GraphDraft, operands: list[str], shape: Shape) -> str:
    """From centred float32 values to float64."""
    if isinstance(op, ops.IntegerSoftmax):
        return _softmax(op, draft, operands[0], shape).name
    x, *others = (Whole.of(draft, name) for name in operands)
    match op:
        case ops.PRelu():
            return (x.node("Max", 0) * op.unit + x.node("Min", 0) * others[0]).name
        case ops.Quotient():
            divisor = others[0] * 2 + 1 - others[0].node("Abs").node("Sign")
            size = (x.node("Abs") * (1 << op.shift) // divisor.node("Abs")).node("Min", op.limit)
            return (size * (x * divisor).node("Sign")).name
        case ops.Magnitude():
            terms = (value * m for value, m in zip((x, *others), op.multipliers, strict=True))
            return sum((term * term for term in terms), x.like(op.epsilon)).root().name
        case ops.Normalise():
            return _normalise(op, x, shape).name
    assert_never(op)


def _normalise(op: ops.Normalise, x: Whole, shape: Shape) -> Whole:
    count, spread = shape[op.axis], x * (1 << op.fraction_bits)
    if op.centres:
        spread = spread - (spread.sum(op.axis) + count // 2) // count
    inverse = x.like(2**51) // ((spread * spread).sum(op.axis) + op.epsilon).root()
    units = spread * inverse >> 51 - ops.UNIT_BITS
    return units * along(op.gains, op.requantize.axis, len(shape)) >> ops.GAIN_BITS


def _softmax(op: ops.IntegerSoftmax, draft: GraphDraft, x: str, shape: Shape) -> Whole:
    def reshaped(value: str, *sizes: int) -> str:
        return draft.node("Reshape", value, draft.constant(sizes, np.int64))

    # ReduceMax takes its axes in two ways, and the opset is that of the program's float ops.
    before, after = shape[: op.axis], shape[op.axis + 1 :]
    rows = draft.node("Transpose", reshaped(x, prod(before), -1, prod(after)), perm=(0, 2, 1))
    largest = reshaped(draft.node("GlobalMaxPool", rows), *before, 1, *after)
    weights = Whole(draft, draft.node("Sub", largest, x)).looked_up_in(op.exponentials)
    inverse = weights.like(2**ops.EXACT_BITS) // weights.sum(op.axis)
    return weights * inverse >> ops.EXACT_BITS - ops.SHARE_BITS


def recur(op: ops.Recurrent, draft: GraphDraft, operands: list[str], shape: Shape) -> list[str]:
    """The hidden states in this shape, and the last cell state, all as float32."""
    sequence, *first = (Whole.of(draft, name) for name in operands)
    cell = _Cell(op, draft.body(), shape[1:])
    starts = [first[0].name, (first[-1] * 2**op.cell_shift).name]
    last_hidden, last_cell, steps = draft.scan(
        cell.stepped(), starts, cell.projected(sequence, op.input_weights, 0).name, op.is_reversed
    )
    if shape[0] == 1:
        steps = draft.node("Reshape", last_hidden, draft.constant(shape, np.int64))
    results = (steps, _stored(Whole(draft, last_cell), op.cell_shift).name)
    return [draft.cast(name, np.float32) for name in results]


class _Cell:
    def __init__(self, op: ops.Recurrent, body: GraphDraft, shape: Shape) -> None:
        self._op, self._body, self._shape = op, body, shape

    def projected(self, x: Whole, weights: Array, first_row: int) -> Whole:
        step, rows = self._op.requantize, slice(first_row, first_row + len(weights))
        scaled = (x @ weights.T + step.offset[rows]) * step.multiplier[rows] + step.rounding[rows]
        return (scaled >> step.shift[rows]).clip(step.low, step.high)

    def stepped(self) -> GraphDraft:
        """From the two states and the projected input to the two states and the hidden one."""
        op, body, (batch, size) = self._op, self._body, self._shape
        rows = len(op.hidden_weights)
        hidden, cell, given = (
            Whole(body, body.input("float64", (batch, width))) for width in (size, size, rows)
        )
        recalled = self.projected(hidden, op.hidden_weights, rows)
        total = given + recalled
        sums = [total.columns(start, size) for start in range(0, rows, size)]
        match op.cell:
            case "RNN":
                fresh = self._tanh(total)
            case "GRU":
                if op.resets_first:
                    reset, weights = self._gated(sums[1], hidden), op.hidden_weights[2 * size :]
                    recalled = self.projected(reset, weights, rows + 2 * size)
                else:
                    recalled = self._gated(sums[1], recalled.columns(2 * size, size))
                candidate = self._tanh(given.columns(2 * size, size) + recalled)
                fresh = candidate + self._gated(sums[0], hidden * 2**op.hidden_shift - candidate)
            case "LSTM":
                cell = self._gated(sums[2], cell) + self._gated(sums[0], self._tanh(sums[3]))
                cell = cell.clip(-(2**30), 2**30)
                fresh = self._gated(sums[1], self._tanh(cell))
            case _:
                assert_never(op.cell)
        hidden = _stored(fresh, op.hidden_shift)
        for value in (hidden, cell, hidden):
            body.output(value.name)
        return body

    def _tanh(self, values: Whole, stretch: int = 0) -> Whole:
        shift, table = ops.TANH_SHIFT + stretch, self._op.tanh.astype(np.int64)
        end = (len(table) - 1) << shift
        position = (values + end // 2).clip(0, end - 1)
        index = position >> shift
        rise = index.looked_up_in(np.diff(table)) * (position - index * (1 << shift))
        return index.looked_up_in(table) + rise.rounded(shift)

    def _gated(self, gate: Whole, values: Whole) -> Whole:
        sigmoid = self._tanh(gate, stretch=1) + (1 << ops.STATE_BITS)
        return (sigmoid * values).rounded(ops.STATE_BITS + 1)


def _stored(values: Whole, shift: int) -> Whole:
    return values.rounded(shift).clip(_INT16.min, _INT16.max)
