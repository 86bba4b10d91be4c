"""Whether a program that was read from a file is one that the quantizer could have made.

The generated C trusts every shape, table and number of its program, and has no bounds checks.
"""

from collections.abc import Iterator
from math import isfinite, prod
from pathlib import Path
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import LARGEST_TENSOR, MOST_AXES, Array, Shape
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
    count = len(op.multipliers) if isinstance(op, ops.Sum) else 1 + isinstance(op, ops.Product)
    is_counted = len(sources) == count or isinstance(op, ops.Concat)
    _need(sources and is_counted and not others, "it has too few or too many operands")
    reads_floats = isinstance(op, ops.Quantize | ops.Softmax)
    _need(all(_is_float(each) == reads_floats for each in sources), "an input has the wrong type")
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
        case ops.Accumulating():
            _check_accumulation(op, result)
        case ops.Lookup():
            _check_numbers(op.table, "iu")
            _need(op.table.shape == (1 << sources[0].grid.bits,), "its table has the wrong size")
            _check_levels(int(op.table.min()), int(op.table.max()), result.grid)
        case _:
            levels = {(each.grid.bits, each.grid.signed) for each in (*sources, result)}
            _need(len(levels) == 1, "it moves values into another type")
            if isinstance(op, ops.Pad):
                _check_levels(sources[0].grid.zero_point, result.grid.highest, result.grid)


def _is_float(buffer: Buffer) -> bool:
    _need(buffer.encoding or buffer.dtype in _PORT_TYPES, "a type is unknown")
    return buffer.encoding is None


def _result_shape(op: ops.IntegerOp | ops.Softmax, sources: list[Shape], stated: Shape) -> Shape:
    x = sources[0]
    match op:
        case ops.Quantize() | ops.Dequantize() | ops.Softmax() | ops.Lookup() | ops.Scale():
            return x
        case ops.Sum() | ops.Product():
            return np.broadcast_shapes(*sources)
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
            _need(len({_resized(each, op.axis, 0) for each in sources}) == 1, "its inputs differ")
            return _resized(x, op.axis, sum(each[op.axis] for each in sources))
        case ops.Reshape():
            return stated if prod(stated) == prod(x) else x
        case ops.Transpose():
            _need(sorted(op.order) == list(range(len(x))), "its order is not one of its axes")
            return tuple(x[axis] for axis in op.order)
        case ops.Take():
            _check_numbers(op.indices, "i")
            is_inside = op.indices.min() >= 0 and op.indices.max() < x[op.axis]
            _need(op.indices.ndim == 1 and is_inside, "an index lies outside its input")
            return _resized(x, op.axis, len(op.indices))
        case ops.Pad():
            _need(min(op.before + op.after) >= 0, "a pad is negative")
            return tuple(map(sum, zip(op.before, x, op.after, strict=True)))
    assert_never(op)


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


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


def _check_accumulation(op: ops.Accumulating, result: Buffer) -> None:
    step = op.requantize
    if not isinstance(op, ops.Scale | ops.Sum | ops.Product):
        axis = len(result.shape) - 1 if isinstance(op, ops.Dense) else 1
        is_shared = step.offset.size == step.multiplier.size == step.shift.size == 1
        _need(is_shared or step.axis % len(result.shape) == axis, "it scales the wrong axis")
    for values in (step.offset, step.multiplier, step.shift):
        _check_channels(values, step.axis, result.shape, "i")
    _need(step.shift.min() >= 0 and step.shift.max() <= _LONGEST_SHIFT, "a shift is out of range")
    _need(0 <= step.accumulator_bound < 2**63, "its accumulator is out of range")
    _check_levels(step.low, step.high, result.grid)
    if isinstance(op, ops.Sum):
        _need(max(map(abs, op.multipliers)) < 2**63, "a multiplier is out of range")
    if isinstance(op, ops.Weighted):
        _need(1 <= op.weight_bits <= 16, "its weights have too few or too many bits")
        _check_numbers(op.weights, "i")
        _check_numbers(op.weight_scales, "f")
    if isinstance(op, ops.Scale):
        _check_channels(op.weights.reshape(-1), step.axis, result.shape, "i")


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
