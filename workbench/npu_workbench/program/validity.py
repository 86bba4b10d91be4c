"""Whether a program that was read from a file is one that the quantizer could have made.

The generated C trusts every shape, table and number of its program, and has no bounds checks.
"""

from collections.abc import Iterator
from math import isfinite, prod
from pathlib import Path
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import LARGEST_TENSOR, MOST_AXES, Array, Shape, resized
from npu_workbench.base.errors import InputError
from npu_workbench.base.geometry import Window
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program

_LONGEST_SHIFT = 62
_LONGEST_STEP = 2**24
"""Of a stride, a dilation or a pad, so that positions fit the C's 32 bits."""
_PORT_TYPES = {np.dtype(code).name for code in "?bBhHiIqQefdO"}


def check_program(program: Program, path: Path) -> None:
    subject = "its ports"
    try:
        written = set(program.inputs)
        _need(len(written) == len(program.inputs) > 0, "the inputs are repeated or missing")
        _need(all(b.dtype in _PORT_TYPES for b in program.input_buffers), "a type is unknown")
        _need(all(min(b.shape, default=0) >= 0 for b in program.input_buffers), "a size is unknown")
        for name, buffer in program.buffers.items():
            subject = f"buffer '{name}'"
            _check_buffer(name, buffer)
        dequantized: dict[str, ops.Encoding] = {}
        for number, op in enumerate(program.ops):
            subject = f"op {number} ({type(op).__name__})"
            _need(written.issuperset(op.inputs), "it reads what nothing has written")
            _need(written.isdisjoint(op.outputs) and bool(op.outputs), "it writes nothing new")
            written.update(op.outputs)
            _check_op(op, program, dequantized)
        subject = "its ports"
        _need(written.issuperset(program.outputs) and bool(program.outputs), "an output is missing")
        for wire in program.state:
            is_between_ports = wire.input in program.inputs and wire.output in program.outputs
            _need(is_between_ports and np.isfinite(wire.first), "its state is not wired")
    except (ValueError, LookupError) as error:
        raise InputError(f"{path} is damaged, in {subject}: {error}.") from error


def _need(condition: object, flaw: str) -> None:
    if not condition:
        raise ValueError(flaw)


def _check_buffer(name: str, buffer: Buffer) -> None:
    _need(buffer.name == name, "it has two names")
    _need(len(buffer.shape) <= MOST_AXES, f"it has over {MOST_AXES} axes")
    is_small = prod(max(abs(size), 1) for size in buffer.shape) <= LARGEST_TENSOR
    _need(is_small, f"it has over {LARGEST_TENSOR:,} elements")
    if grid := buffer.encoding:
        _need(1 <= grid.bits <= 16 and buffer.dtype == grid.dtype, "its type is not its encoding's")
        _need(isfinite(grid.scale) and grid.scale > 0, "its scale is not positive")
        _need(abs(grid.zero_point) < 2**31, "its zero point is too large")
    if factors := buffer.factors:
        _check_channels(np.array(factors.values), factors.axis, buffer.shape, "f")


def _check_op(op: ops.Op, program: Program, dequantized: dict[str, ops.Encoding]) -> None:
    sources = [program.buffers[name] for name in op.inputs]
    result, *others = (program.buffers[name] for name in op.outputs)
    if isinstance(op, ops.Float):
        _need(op.model.dtype == np.uint8, "its model is not bytes")
        if not isinstance(op, ops.Softmax):
            return
    counts_are_right = len(sources) == _operand_count(op) and len(others) <= _is_lstm(op)
    _need(counts_are_right, "it has too few or too many operands")
    plain = [isinstance(op, ops.Quantize | ops.Softmax)] * len(sources)
    if isinstance(op, ops.Gather):
        plain[1] = True
        _need(sources[1].dtype in ("int32", "int64"), "an input has the wrong type")
    _need(list(map(_is_float, sources)) == plain, "an input has the wrong type")
    writes_floats = isinstance(op, ops.Dequantize | ops.Softmax)
    _need(_is_float(result) == writes_floats, "its output has the wrong type")
    _need(all(size > 0 for b in (*sources, result) for size in b.shape), "a size is not positive")
    shape = _result_shape(op, [each.shape for each in sources], result.shape)
    _need(shape == result.shape, "its output has the wrong shape")
    match op:
        case ops.Quantize():
            for values in (op.offset, op.gain):
                _check_channels(values, op.axis, shape, "f")
            _check_levels(op.low, op.high, result.grid)
        case ops.Dequantize():
            dequantized[result.name] = sources[0].grid
        case ops.Softmax():
            _need(op.inputs[0] in dequantized, "its input is not dequantized")
            _check_softmax(op, dequantized[op.inputs[0]], len(shape))
        case ops.Constant():
            _need(op.values.dtype == result.dtype, "its values have the wrong type")
        case ops.Accumulating():
            _check_accumulation(op, sources[0], result)
        case ops.Recurrent():
            _check_recurrence(op, sources, [result, *others])
        case ops.Lookup():
            _check_numbers(op.table, "iu")
            bits = sources[0].grid.bits - op.shift
            fits = op.shift in range(15) and op.table.shape == ((1 << bits) + bool(op.shift),)
            _need(fits, "its table has the wrong size")
            _check_levels(int(op.table.min()), int(op.table.max()), result.grid)
        case _ if isinstance(op, ops.MovingOp):
            grids = (each.encoding for each in (*sources, result) if each.encoding)
            levels = {(grid.bits, grid.signed) for grid in grids}
            _need(len(levels) == 1, "it moves values into another type")
            if isinstance(op, ops.Pad):
                level = sources[0].grid.zero_point + op.fill
                _check_levels(level, level, result.grid)
        case _:
            assert_never(op)


def _operand_count(op: ops.Op) -> int:
    if isinstance(op, ops.Sum | ops.Magnitude):
        return max(len(op.multipliers), 1)
    if isinstance(op, ops.Concat | ops.Extremum):
        return max(len(op.inputs), 1)
    if isinstance(op, ops.BroadcastOp | ops.MatMul | ops.Gather | ops.Recurrent):
        return 2 + _is_lstm(op)
    return 0 if isinstance(op, ops.Constant) else 1


def _is_lstm(op: ops.Op) -> bool:
    return isinstance(op, ops.Recurrent) and op.cell == "LSTM"


def _is_float(buffer: Buffer) -> bool:
    _need(buffer.encoding or buffer.dtype in _PORT_TYPES, "a type is unknown")
    return buffer.encoding is None


def _result_shape(op: ops.IntegerOp | ops.Softmax, sources: list[Shape], stated: Shape) -> Shape:
    if isinstance(op, ops.Constant):
        return tuple(op.values.shape)
    x = sources[0]
    match op:
        case ops.Quantize() | ops.Dequantize() | ops.Softmax() | ops.Lookup() | ops.Scale():
            return x
        case ops.Normalise() | ops.IntegerSoftmax():
            _need(0 <= op.axis < len(x), "its axes do not fit its input")
            return x
        case _ if isinstance(op, ops.BroadcastOp | ops.Extremum):
            return np.broadcast_shapes(*sources)
        case ops.MatMul():
            _need(x[-1] == sources[1][-2], "its inputs differ")
            return (*np.broadcast_shapes(x[:-2], sources[1][:-2]), x[-2], sources[1][-1])
        case ops.Gather():
            _need(x, "it has no rows")
            return (*sources[1], *x[1:])
        case ops.Recurrent():
            steps, batch, _ = x
            return (1 if stated[0] == 1 else steps, batch, op.hidden_weights.shape[1])
        case ops.Dense():
            _need(op.weights.shape[1:] == (x[-1],), "its weights do not fit its input")
            return (*x[:-1], len(op.weights))
        case ops.Conv() | ops.ConvTranspose():
            filters, depth, *kernel = op.weights.shape
            fits = depth * op.groups == x[1] and tuple(kernel) == op.window.kernel
            _need(fits and filters % op.groups == 0, "its weights do not fit its input")
            return (x[0], filters, *_plane(op.window, x[2:], isinstance(op, ops.ConvTranspose)))
        case ops.SumPool() | ops.MaxPool():
            return (*x[:2], *_plane(op.window, x[2:], False))
        case ops.Concat():
            _need(len({resized(each, op.axis, 0) for each in sources}) == 1, "its inputs differ")
            return resized(x, op.axis, sum(each[op.axis] for each in sources))
        case ops.Reshape():
            return stated if prod(stated) == prod(x) else x
        case ops.Transpose():
            _need(sorted(op.order) == list(range(len(x))), "its order is not one of its axes")
            return tuple(x[axis] for axis in op.order)
        case ops.Take() | ops.Resample():
            _check_numbers(op.indices, "i")
            is_inside = op.indices.min() >= 0 and op.indices.max() < x[op.axis]
            rank = 1 if isinstance(op, ops.Take) else 2
            _need(op.indices.ndim == rank and is_inside, "an index lies outside its input")
            return resized(x, op.axis, len(op.indices))
        case ops.Pad():
            _need(min(op.before + op.after) >= 0, "a pad is negative")
            return tuple(map(sum, zip(op.before, x, op.after, strict=True)))
    assert_never(op)


def _plane(window: Window, plane: Shape, is_transposed: bool) -> Iterator[int]:
    steps = window.kernel + window.strides + window.dilations
    _need(plane and min(steps) > 0 and (is_transposed or min(window.pads) >= 0), "it has no window")
    _need(max(map(abs, steps + window.pads + window.reach)) <= _LONGEST_STEP, "its window is vast")
    axes = zip(
        plane, window.reach, window.strides, window.pads_before, window.pads_after, strict=True
    )
    for size, reach, stride, before, after in axes:
        if is_transposed:
            yield (size - 1) * stride + reach - before - after
        else:
            yield (size + before + after - reach) // stride + 1


def _check_accumulation(op: ops.AccumulatingOp, source: Buffer, result: Buffer) -> None:
    step = op.requantize
    if isinstance(op, ops.Conv | ops.ConvTranspose | ops.Dense | ops.SumPool):
        axis = len(result.shape) - 1 if isinstance(op, ops.Dense) else 1
        is_shared = step.offset.size == step.multiplier.size == step.shift.size == 1
        _need(is_shared or step.axis % len(result.shape) == axis, "it scales the wrong axis")
    _check_requantize(step, result.shape)
    _check_levels(step.low, step.high, result.grid)
    if isinstance(op, ops.Weighted):
        _check_weights(op, op.weights)
    if isinstance(op, ops.Scale):
        _check_channels(op.weights.reshape(-1), step.axis, result.shape, "i")
    if isinstance(op, ops.Sum | ops.Magnitude):
        _need(max(map(abs, op.multipliers)) < 2**63, "a multiplier is out of range")
    if isinstance(op, ops.Magnitude | ops.Normalise):
        least = isinstance(op, ops.Normalise)
        _need(least <= op.epsilon < 2**ops.EXACT_BITS, "its epsilon is out of range")
    if isinstance(op, ops.Normalise):
        _need(op.fraction_bits in range(14), "a shift is out of range")
        _check_channels(op.gains, step.axis, result.shape, "i")
    if isinstance(op, ops.IntegerSoftmax):
        for table in (op.coarse, op.fine):
            is_falling = table[0] == 1 << ops.SHARE_BITS == table.max() and table.min() >= 0
            _need(table.dtype == np.int32 and table.ndim == 1 and is_falling, "a table is wrong")
        _need(op.coarse.size * op.fine.size >= 1 << source.grid.bits, "its tables are too short")
    if isinstance(op, ops.Quotient):
        _need(op.shift in range(36) and 0 < op.limit < 2**31, "a shift is out of range")
    if isinstance(op, ops.PRelu):
        _need(0 <= op.unit < 2**31, "a multiplier is out of range")
    if isinstance(op, ops.Resample):
        fits = op.weights.dtype == np.int16 and op.weights.shape == op.indices.shape
        _need(fits, "its weights do not fit its input")


def _check_requantize(step: ops.Requantize, shape: Shape) -> None:
    for values in (step.offset, step.multiplier, step.shift):
        _check_channels(values, step.axis, shape, "i")
    _need(step.shift.min() >= 0 and step.shift.max() <= _LONGEST_SHIFT, "a shift is out of range")
    _need(0 <= step.accumulator_bound < 2**63, "its accumulator is out of range")
    _need(not step.rounds_twice or step.may_round_twice, "its numbers cannot be rounded twice")


def _check_weights(op: ops.Weighted | ops.Recurrent, weights: Array) -> None:
    _need(1 <= op.weight_bits <= 16, "its weights have too few or too many bits")
    _check_numbers(weights, "i")
    _check_numbers(op.weight_scales, "f")


def _check_recurrence(op: ops.Recurrent, sources: list[Buffer], results: list[Buffer]) -> None:
    (_, batch, width), size = sources[0].shape, results[0].shape[-1]
    rows = ops.GATES[op.cell] * size
    for weights, columns in ((op.input_weights, width), (op.hidden_weights, size)):
        _check_weights(op, weights)
        _need(weights.shape == (rows, columns), "its weights do not fit its input")
    states = (*sources[1:], *results[1:])
    _need(all(each.shape == (batch, size) for each in states), "its state has the wrong shape")
    grids = {(each.dtype, each.grid.zero_point) for each in (*states, results[0])}
    _need(grids == {("int16", 0)}, "its state has the wrong type")
    _need({op.hidden_shift, op.cell_shift} <= set(range(15)), "a shift is out of range")
    _need(op.tanh.dtype == np.int16 and op.tanh.shape == (ops.TANH_POINTS,), "a table is wrong")
    step = op.requantize
    _check_requantize(step, (2 * rows,))
    _need(step.offset.size == step.multiplier.size == step.shift.size == 2 * rows, "a gate is lost")
    _need(not step.rounds_twice, "its numbers cannot be rounded twice")
    _need(-step.low == step.high == ops.GATE_LIMIT, "its gates are not limited")


def _check_softmax(op: ops.Softmax, grid: ops.Encoding, rank: int) -> None:
    adjoin = op.axes == tuple(range(op.axes[0], op.axes[0] + len(op.axes)))
    _need(adjoin and op.axes[0] >= 0 and op.axes[-1] < rank, "its axes do not fit its input")
    tables = (op.coarse, op.fine)
    _need(all(t.dtype == np.float32 and t.ndim == 1 for t in tables), "a table has the wrong type")
    _need(all(np.isfinite(table).all() for table in tables), "a number is not finite")
    _need(op.coarse.size * op.fine.size >= 1 << grid.bits, "its tables are too short")


def _check_levels(low: int, high: int, grid: ops.Encoding) -> None:
    _need(grid.lowest <= low <= high <= grid.highest, "its results do not fit their encoding")


def _check_channels(values: Array, axis: int, shape: Shape, kinds: str) -> None:
    _check_numbers(values, kinds)
    fits = values.ndim == 1 and (values.size == 1 or values.size == shape[axis])
    _need(fits, "it has not one value for each channel")


def _check_numbers(values: Array, kinds: str) -> None:
    _need(values.dtype.kind in kinds and values.size, "an array is empty or has the wrong type")
    _need(values.dtype.kind != "f" or np.isfinite(values).all(), "a number is not finite")
