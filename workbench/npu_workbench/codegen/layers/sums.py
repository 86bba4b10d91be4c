"""Accumulating ops as loops: for each result a total, which is then requantized."""

from dataclasses import dataclass
from math import prod
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import Shape, resized
from npu_workbench.codegen.layers.requantize import add_requantizer
from npu_workbench.codegen.steps import CStep, Packing
from npu_workbench.codegen.syntax import plus
from npu_workbench.codegen.views import Loops, TensorView, repeated, strides_along
from npu_workbench.program import ops
from npu_workbench.program.program import Program

LoopedOp = ops.Scale | ops.BroadcastOp | ops.RowOp | ops.MatMul | ops.Resample


def centred(element: str, grid: ops.Encoding, ctype: str) -> str:
    value = f"({ctype}){element}"
    return f"({plus(value, -grid.zero_point)})" if grid.zero_point else value


def write_accumulation(
    step: CStep, op: LoopedOp, program: Program, operands: dict[str, TensorView], y: TensorView
) -> None:
    pairs = zip(operands.items(), op.inputs, strict=True)
    inputs = [_Operand(name, view, program.encoding(buffer)) for (name, view), buffer in pairs]
    result = _Result(step, op, program.encoding(op.outputs[0]), y)
    match op:
        case ops.MatMul():
            step.body += _matrix_product(inputs[0], inputs[1], result)
        case ops.Resample():
            step.body += _resampling(step, op, inputs[0], result)
        case ops.Normalise() | ops.IntegerSoftmax():
            step.body += _rows(step, op, inputs[0], result)
        case _:
            strides = [each.view.broadcast(len(y.shape)) for each in inputs]
            loops = result.loops(*strides)
            pairs_at = zip(inputs, map(loops.index, strides), strict=True)
            values = [each.at(index, result.ctype) for each, index in pairs_at]
            terms = _terms(step, op, values, loops.index(result.along), result.channels)
            step.body += loops.around(*result.of(loops, *(f"total += {term};" for term in terms)))


@dataclass(frozen=True)
class _Operand:
    name: str
    view: TensorView
    grid: ops.Encoding

    def at(self, index: str, ctype: str = "int32_t") -> str:
        return centred(f"{self.name}[{index}]", self.grid, ctype)


class _Result:
    def __init__(self, step: CStep, op: LoopedOp, grid: ops.Encoding, view: TensorView) -> None:
        numbers = op.requantize
        self.channels = np.broadcast(numbers.offset, numbers.multiplier, numbers.shift).size
        if isinstance(op, ops.Scale | ops.Normalise):
            factors = op.weights if isinstance(op, ops.Scale) else op.gains
            self.channels = max(self.channels, factors.size)
        self.view, self.along = view, strides_along(numbers.axis, self.channels, len(view.shape))
        self._requantizer = add_requantizer(step, numbers, grid.zero_point, self.channels)
        self.ctype = self._requantizer.arithmetic.total.name

    def loops(self, *operands: Shape, shape: Shape = ()) -> Loops:
        view = self.view
        return Loops(shape or view.shape, view.order, [view.strides, self.along, *operands])

    def of(self, loops: Loops, *adding: str, along_k: int | None = None) -> list[str]:
        """The statements for one result. The counter `k` may run along one of its axes."""
        requantizer, view = self._requantizer, self.view
        channel, place = (_index(loops, each, along_k) for each in (self.along, view.strides))
        level = f"{requantizer.function}(total, channel, &output)"
        record = requantizer.arithmetic.channel.name
        return [
            f"const {record} channel = {requantizer.channels}[{channel}];",
            f"{self.ctype} total = channel.offset;",
            *adding,
            f"y[{place}] = ({view.storage.ctype.name}){level};",
        ]


def _index(loops: Loops, strides: Shape, along_k: int | None) -> str:
    return _with_k(loops.index(strides), 0 if along_k is None else strides[along_k])


def _with_k(index: str, stride: int) -> str:
    if not stride:
        return index
    term = "k" if stride == 1 else f"{stride} * k"
    return term if index == "0" else f"{index} + {term}"


def _terms(
    step: CStep, op: ops.Scale | ops.BroadcastOp, values: list[str], channel: str, channels: int
) -> list[str]:
    x = values[0]
    match op:
        case ops.Sum():
            return [f"{value} * {m}" for value, m in zip(values, op.multipliers, strict=True)]
        case ops.Product():
            return [" * ".join(values)]
        case ops.Scale():
            packing = Packing.holding(op.weight_bits)
            weights = packing(np.broadcast_to(op.weights.reshape(-1), channels))
            weight = step.kernel("weight", packing=packing)
            return [f"{x} * {weight}({step.table('weights', weights)}, {channel})"]
        case ops.PRelu():
            return [f"{x} * ({x} < 0 ? {values[1]} : {op.unit})"]
        case ops.Quotient():
            return [f"{step.kernel('quotient')}({x}, {values[1]}, {op.shift}, {op.limit})"]
        case ops.Magnitude():
            root, pairs = step.kernel("root"), zip(values, op.multipliers, strict=True)
            squares = " + ".join(f"square({value} * {m})" for value, m in pairs)
            return [f"{root}({plus(squares, op.epsilon)})"]
    assert_never(op)


def _matrix_product(a: _Operand, b: _Operand, result: _Result) -> list[str]:
    rank = len(result.view.shape)
    left, right = a.view.broadcast(rank), b.view.broadcast(rank)
    rows, columns = resized(left, -1, 0), resized(right, -2, 0)
    loops = result.loops(rows, columns)
    first = a.at(_with_k(loops.index(rows), left[-1]), result.ctype)
    second = b.at(_with_k(loops.index(columns), right[-2]))
    products = repeated("k", a.view.shape[-1], f"total += {first} * {second};")
    return loops.around(*result.of(loops, *products))


def _resampling(step: CStep, op: ops.Resample, x: _Operand, result: _Result) -> list[str]:
    (count, taps), strides = op.indices.shape, x.view.strides
    along = tuple(taps * each for each in strides_along(op.axis, count, len(strides)))
    others = resized(strides, op.axis, 0)
    narrowest = np.int16 if prod(x.view.shape) <= np.iinfo(np.int16).max else np.int32
    starts = step.table("starts", (op.indices * strides[op.axis]).astype(narrowest))
    weights, loops = step.table("weights", op.weights), result.loops(along, others)
    tap = _with_k(loops.index(along), 1)
    value = x.at(f"{starts}[{tap}] + {loops.index(others)}", result.ctype)
    products = repeated("k", taps, f"total += {value} * {weights}[{tap}];")
    return loops.around(*result.of(loops, *products))


def _rows(step: CStep, op: ops.RowOp, x: _Operand, result: _Result) -> list[str]:
    """A first pass finds what a row's values share."""
    view, ctype = x.view, x.view.storage.ctype
    count, stride = view.shape[op.axis], view.strides[op.axis]
    loops = result.loops(view.strides, shape=resized(view.shape, op.axis, 1))
    row, index = f"x + {loops.index(view.strides)}", _index(loops, view.strides, op.axis)
    if isinstance(op, ops.Normalise):
        step.kernel("root")
        step.kernel("norm")
        step.body.append(
            f"static const norm_t norm = {{.count = {count}, .stride = {stride}, "
            f".zero_point = {x.grid.zero_point}, .unit = {1 << op.fraction_bits}, "
            f".centres = {int(op.centres)}, .epsilon = {op.epsilon}}};"
        )
        gains = step.table("gains", np.broadcast_to(op.gains, result.channels))
        gain = f"{gains}[{_index(loops, result.along, op.axis)}]"
        first = f"const spread_t spread = {step.kernel('spread_of', x=ctype)}(&norm, {row});"
        term = f"normalised(&norm, spread, x[{index}], {gain})"
    else:
        step.kernel("share")
        coarse, fine = step.table("coarse", op.coarse), step.table("fine", op.fine)
        step.body.append(f"static const decay_t decay = {{{coarse}, {fine}, {len(op.fine)}}};")
        kernel = step.kernel("shares_of", x=ctype)
        first = f"const shares_t shares = {kernel}(&decay, {count}, {stride}, {row});"
        term = f"share(&decay, shares, x[{index}])"
    each = result.of(loops, f"total += {term};", along_k=op.axis)
    return loops.around(first, *repeated("k", count, *each))
