"""Steps that are plain loops, written out for their shapes."""

from collections.abc import Sequence
from math import prod
from typing import assert_never

import numpy as np

from npu_workbench.codegen.requantize import add_requantizer
from npu_workbench.codegen.steps import CStep, Packing
from npu_workbench.codegen.syntax import literal, plus
from npu_workbench.codegen.views import Loops, TensorView, strides_along
from npu_workbench.program import ops
from npu_workbench.program.program import Program

ElementwiseOp = (ops.Quantize | ops.Dequantize | ops.Scale | ops.Sum | ops.Product | ops.Lookup) | (
    ops.Concat | ops.Take | ops.Pad | ops.Softmax
)


def write_elementwise(
    step: CStep, op: ElementwiseOp, program: Program, sources: Sequence[TensorView], y: TensorView
) -> None:
    names = ["x"] if len(sources) == 1 else [f"x{index}" for index in range(len(sources))]
    operands = dict(zip(names, sources, strict=True))
    for name, source in operands.items():
        step.reads(name, source.storage)
    step.writes("y", y.storage)
    x = sources[0]
    match op:
        case ops.Quantize():
            _quantize(step, op, program.encoding(op.outputs[0]), x, y)
        case ops.Dequantize():
            grid = program.encoding(op.inputs[0])
            centred = _centred("x[{}]", grid, "int32_t")
            _map(step, x, y, f"(float){centred} * {literal(float(grid.scale))}")
        case ops.Lookup():
            table = step.table("table", op.table.astype(program.buffers[op.outputs[0]].dtype))
            position = plus("(int32_t)x[{}]", -program.encoding(op.inputs[0]).lowest)
            _map(step, x, y, f"{table}[{position}]")
        case ops.Accumulating():
            _accumulate(step, op, program, operands, y)
        case ops.Concat():
            start = 0
            for name, source in operands.items():
                _place(step, name, source, y, start)
                start += source.shape[op.axis] * y.strides[op.axis]
        case ops.Take():
            _take(step, op, x, y)
        case ops.Softmax():
            _softmax(step, op, x, y)
        case ops.Pad():
            loops = Loops(y.shape, y.order, [y.strides])
            zero_point = program.encoding(op.inputs[0]).zero_point
            step.body += loops.around(f"y[{loops.index(y.strides)}] = {zero_point};")
            _place(step, "x", x, y, int(np.dot(op.before, y.strides)))
        case _:
            assert_never(op)


def write_copy(step: CStep, x: TensorView, y: TensorView) -> None:
    step.reads("x", x.storage)
    step.writes("y", y.storage)
    _place(step, "x", x, y, 0)


def _place(step: CStep, name: str, x: TensorView, y: TensorView, start: int) -> None:
    loops = Loops(x.shape, y.order, [x.strides, y.strides])
    target, source = loops.index(y.strides, start), loops.index(x.strides)
    step.body += loops.around(f"y[{target}] = {name}[{source}];")


def _map(step: CStep, x: TensorView, y: TensorView, expression: str) -> None:
    """The expression has {} for the index into x."""
    loops = Loops(y.shape, y.order, [x.strides, y.strides])
    value = expression.format(loops.index(x.strides))
    step.body += loops.around(f"y[{loops.index(y.strides)}] = {value};")


def _centred(element: str, grid: ops.Encoding, ctype: str) -> str:
    value = f"({ctype}){element}"
    return f"({plus(value, -grid.zero_point)})" if grid.zero_point else value


def _quantize(
    step: CStep, op: ops.Quantize, grid: ops.Encoding, x: TensorView, y: TensorView
) -> None:
    offsets, gains = np.broadcast_arrays(op.offset, op.gain)
    along = strides_along(op.axis, len(gains), len(y.shape))
    loops = Loops(y.shape, y.order, [x.strides, y.strides, along])
    offset, gain = (
        f"{step.table(role, values.astype(np.float32))}[{loops.index(along)}]"
        if len(values) > 1
        else literal(values[0])
        for role, values in (("offset", offsets), ("gain", gains))
    )
    bounds = f"{op.low - grid.zero_point}, {op.high - grid.zero_point}"
    level = plus(f"{step.kernel('floor_within')}(moved * {gain}, {bounds})", grid.zero_point)
    step.body += loops.around(
        f"const float moved = x[{loops.index(x.strides)}] + {offset};",
        f"y[{loops.index(y.strides)}] = ({y.storage.ctype.name})({level});",
    )


def _accumulate(
    step: CStep,
    op: ops.Scale | ops.Sum | ops.Product,
    program: Program,
    operands: dict[str, TensorView],
    y: TensorView,
) -> None:
    numbers, rank = op.requantize, len(y.shape)
    count = np.broadcast(numbers.offset, numbers.multiplier, numbers.shift).size
    if isinstance(op, ops.Scale):
        count = max(count, op.weights.size)
    requantizer = add_requantizer(step, numbers, program.encoding(op.outputs[0]).zero_point, count)
    arithmetic = requantizer.arithmetic
    along = strides_along(numbers.axis, count, rank)
    strides = {name: view.broadcast(rank) for name, view in operands.items()}
    loops = Loops(y.shape, y.order, [y.strides, along, *strides.values()])
    values = [
        _centred(f"{name}[{loops.index(each)}]", program.encoding(buffer), arithmetic.total.name)
        for (name, each), buffer in zip(strides.items(), op.inputs, strict=True)
    ]
    match op:
        case ops.Sum():
            terms = [f"{value} * {m}" for value, m in zip(values, op.multipliers, strict=True)]
        case ops.Product():
            terms = [" * ".join(values)]
        case ops.Scale():
            packing = Packing.holding(op.weight_bits)
            table = step.table("weights", packing(np.broadcast_to(op.weights.reshape(-1), count)))
            weight = step.kernel("weight", packing=packing)
            terms = [f"{values[0]} * {weight}({table}, {loops.index(along)})"]
        case _:
            assert_never(op)
    step.body += loops.around(
        f"const {arithmetic.channel.name} channel = {requantizer.channels}[{loops.index(along)}];",
        f"{arithmetic.total.name} total = channel.offset;",
        *(f"total += {term};" for term in terms),
        f"y[{loops.index(y.strides)}] = "
        f"({y.storage.ctype.name}){requantizer.function}(total, channel, &output);",
    )


def _softmax(step: CStep, op: ops.Softmax, x: TensorView, y: TensorView) -> None:
    """Both views have one order, in which the op's axes adjoin."""
    rows = tuple(1 if axis in op.axes else size for axis, size in enumerate(x.shape))
    loops = Loops(rows, x.order, [x.strides])
    start = loops.index(x.strides)
    row = "x, y" if start == "0" else f"x + {start}, y + {start}"
    count, stride = prod(x.shape) // prod(rows), x.strides[op.axes[-1]]
    step.body.append(f"const int32_t radix = {len(op.fine)}, count = {count}, stride = {stride};")
    kernel = step.kernel("softmax", x=x.storage.ctype)
    coarse, fine = step.table("coarse", op.coarse), step.table("fine", op.fine)
    step.body += loops.around(f"{kernel}({coarse}, {fine}, radix, count, stride, {row});")


def _take(step: CStep, op: ops.Take, x: TensorView, y: TensorView) -> None:
    rank = len(y.shape)
    along = strides_along(op.axis, len(op.indices), rank)
    others = tuple(0 if axis == op.axis % rank else s for axis, s in enumerate(x.strides))
    narrowest = np.int16 if prod(x.shape) <= np.iinfo(np.int16).max else np.int32
    starts = step.table("starts", (op.indices * x.strides[op.axis]).astype(narrowest))
    loops = Loops(y.shape, y.order, [y.strides, along, others])
    source = f"{starts}[{loops.index(along)}] + {loops.index(others)}"
    step.body += loops.around(f"y[{loops.index(y.strides)}] = x[{source}];")
