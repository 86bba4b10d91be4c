"""Steps that are plain loops, written out for their shapes."""

from collections.abc import Sequence
from math import prod
from typing import assert_never

import numpy as np

from npu_workbench.codegen.layers.sums import LoopedOp, centred, write_accumulation
from npu_workbench.codegen.steps import CStep
from npu_workbench.codegen.syntax import literal, plus
from npu_workbench.codegen.views import Loops, TensorView, repeated, strides_along
from npu_workbench.program import ops
from npu_workbench.program.program import Program

ElementwiseOp = (ops.Quantize | ops.Dequantize | ops.Lookup | ops.Softmax | LoopedOp) | (
    ops.Extremum | ops.Concat | ops.Take | ops.Gather | ops.Pad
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
            value = centred("x[{}]", grid, "int32_t")
            _map(step, x, y, f"(float){value} * {literal(float(grid.scale))}")
        case ops.Lookup():
            table = step.table("table", op.table.astype(program.buffers[op.outputs[0]].dtype))
            position = plus("(int32_t)x[{}]", -program.encoding(op.inputs[0]).lowest)
            if op.shift:
                kernel = step.kernel("interpolate", table=y.storage.ctype)
                found = f"{kernel}({table}, {position}, {op.shift})"
                _map(step, x, y, f"({y.storage.ctype.name}){found}")
            else:
                _map(step, x, y, f"{table}[{position}]")
        case ops.Accumulating():
            write_accumulation(step, op, program, operands, y)
        case ops.Extremum():
            _extremum(step, op, operands, y)
        case ops.Gather():
            rows, width = x.shape[0], prod(x.shape[1:])
            row = f"{step.kernel('row_within')}(x1[i], {rows})"
            copy = repeated("k", width, f"y[{width} * i + k] = row[k];")
            found = f"const {x.storage.ctype.name} *row = x0 + {width} * {row};"
            step.body += repeated("i", sources[1].storage.count, found, *copy)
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
            fill = program.encoding(op.inputs[0]).zero_point + op.fill
            step.body += loops.around(f"y[{loops.index(y.strides)}] = {fill};")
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


def _extremum(
    step: CStep, op: ops.Extremum, operands: dict[str, TensorView], y: TensorView
) -> None:
    strides = {name: view.broadcast(len(y.shape)) for name, view in operands.items()}
    loops = Loops(y.shape, y.order, [y.strides, *strides.values()])
    first, *others = (f"{name}[{loops.index(each)}]" for name, each in strides.items())
    beats = ">" if op.is_largest else "<"
    step.body += loops.around(
        f"{y.storage.ctype.name} best = {first};",
        *(f"best = {other} {beats} best ? {other} : best;" for other in others),
        f"y[{loops.index(y.strides)}] = best;",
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
