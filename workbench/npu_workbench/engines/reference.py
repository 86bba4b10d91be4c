"""The program in plain NumPy and int64: slow, and easy to check against the definitions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, Shape, along
from npu_workbench.base.geometry import Window
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.program import ops
from npu_workbench.program.program import Program

Index = tuple[int | slice, ...]


class Reference:
    """Gives the outputs, and the probed buffers as they are stored."""

    def __init__(self, program: Program, probes: Sequence[str] = ()) -> None:
        self._program = program
        self._results = (*program.outputs, *probes)
        self._sessions = {
            op.outputs: OnnxSession(op.model.tobytes())
            for op in program.ops
            if isinstance(op, ops.Float)
        }

    def __call__(self, inputs: Arrays) -> dict[str, Array]:
        values = dict(inputs)
        for op in self._program.ops:
            operands = [values[name] for name in op.inputs]
            if isinstance(op, ops.Float):
                results = self._sessions[op.outputs].by_position(operands)
                values.update(zip(op.outputs, results, strict=True))
            else:
                output = self._program.buffers[op.outputs[0]]
                values[output.name] = self._run(op, operands).astype(output.dtype)
        return {name: values[name] for name in self._results}

    def _run(self, op: ops.IntegerOp, operands: list[Array]) -> Array:
        program, x = self._program, operands[0]
        shape = program.buffers[op.outputs[0]].shape
        if isinstance(op, ops.Quantize):
            offset, gain = (along(values, op.axis, x.ndim) for values in (op.offset, op.gain))
            with np.errstate(over="ignore"):
                steps = np.floor((x + offset) * gain)
            steps += program.encoding(op.outputs[0]).zero_point
            return np.asarray(steps.clip(op.low, op.high))

        source = program.encoding(op.inputs[0])
        centred = [
            operand.astype(np.int64) - program.encoding(name).zero_point
            for name, operand in zip(op.inputs, operands, strict=True)
        ]
        match op:
            case ops.Accumulating():
                zero_point = program.encoding(op.outputs[0]).zero_point
                return requantize(_accumulate(op, centred, shape), op.requantize, zero_point)
            case ops.Dequantize():
                return centred[0].astype(np.float32) * np.float32(source.scale)
            case ops.MaxPool():
                taps = [tap for _, tap in _taps(x, op.window, shape, fill=source.lowest)]
                return np.asarray(np.max(taps, axis=0))
            case ops.Lookup():
                return np.asarray(op.table[x.astype(np.int64) - source.lowest])
            case ops.Concat():
                return np.concatenate(operands, op.axis)
            case ops.Reshape():
                return x.reshape(shape)
            case ops.Transpose():
                return x.transpose(op.order)
            case ops.Take():
                return x.take(op.indices, op.axis)
            case ops.Pad():
                widths = list(zip(op.before, op.after, strict=True))
                return np.pad(x, widths, constant_values=source.zero_point)
        assert_never(op)


def requantize(accumulator: Array, step: ops.Requantize, zero_point: int) -> Array:
    offset, multiplier, rounding, shift = (
        along(values, step.axis, accumulator.ndim)
        for values in (step.offset, step.multiplier, step.rounding, step.shift)
    )
    scaled = ((accumulator + offset) * multiplier + rounding) >> shift
    return np.asarray(np.clip(scaled + zero_point, step.low, step.high))


def _accumulate(op: ops.AccumulatingOp, operands: list[Array], shape: Shape) -> Array:
    x = operands[0]
    total = np.zeros(shape, np.int64)
    match op:
        case ops.Conv():
            for position, tap in _taps(x, op.window, shape):
                total += _mix_channels(tap, op.weights[_in_plane(position)], op.groups)
        case ops.ConvTranspose():
            total += _convolve_transposed(op, x, shape)
        case ops.Dense():
            total += x @ op.weights.T
        case ops.Scale():
            total += x * along(op.weights, op.requantize.axis, x.ndim)
        case ops.Sum():
            for multiplier, operand in zip(op.multipliers, operands, strict=True):
                total += multiplier * operand
        case ops.Product():
            total += x * operands[1]
        case ops.SumPool():
            for _, tap in _taps(x, op.window, shape):
                total += tap
        case _:
            assert_never(op)
    return total


def _taps(x: Array, window: Window, shape: Shape, fill: int = 0) -> Iterator[tuple[Shape, Array]]:
    """For each kernel position, the inputs that it sees, laid out like the output."""
    widths = [(0, 0), (0, 0), *zip(window.pads_before, window.pads_after, strict=True)]
    padded = np.pad(x, widths, constant_values=fill)
    for position in np.ndindex(window.kernel):
        yield position, padded[_visited(window, position, shape[2:])]


def _visited(window: Window, position: Shape, counts: Shape) -> Index:
    axes = zip(position, window.dilations, window.strides, counts, strict=True)
    return _in_plane(slice(k * gap, k * gap + n * step, step) for k, gap, step, n in axes)


def _in_plane(spatial: Iterable[int | slice]) -> Index:
    return slice(None), slice(None), *spatial


def _mix_channels(x: Array, weights: Array, groups: int) -> Array:
    batch, channels, *plane = x.shape
    grouped = x.reshape(batch, groups, channels // groups, -1)
    mixed = weights.reshape(groups, -1, channels // groups).astype(np.int64) @ grouped
    return np.asarray(mixed.reshape(batch, -1, *plane))


def _convolve_transposed(op: ops.ConvTranspose, x: Array, shape: Shape) -> Array:
    window = op.window
    ends = np.add(window.pads_before, shape[2:])
    canvas = np.zeros((*shape[:2], *(ends + np.maximum(window.pads_after, 0))), np.int64)
    for position in np.ndindex(window.kernel):
        contribution = _mix_channels(x, op.weights[_in_plane(position)], op.groups)
        canvas[_visited(window, position, x.shape[2:])] += contribution
    return canvas[_in_plane(map(slice, window.pads_before, ends))]
