"""The program in plain NumPy and int64: slow, and easy to check against the definitions."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, Shape, along
from npu_workbench.base.geometry import Window
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.program import ops
from npu_workbench.program.program import Program

Index = tuple[int | slice, ...]
_INT16 = np.iinfo(np.int16)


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
            elif isinstance(op, ops.Constant):
                values[op.outputs[0]] = op.values
            elif isinstance(op, ops.Recurrent):
                steps = self._program.buffers[op.outputs[0]].shape[0]
                results = _recur(op, centred(op, operands, self._program), steps)
                values.update(zip(op.outputs, results, strict=False))
            else:
                output = self._program.buffers[op.outputs[0]]
                values[output.name] = self._run(op, operands).astype(output.dtype)
        return {name: values[name] for name in self._results}

    def _run(self, op: ops.PlainOp, operands: list[Array]) -> Array:
        program, x = self._program, operands[0]
        shape = program.buffers[op.outputs[0]].shape
        if isinstance(op, ops.Quantize):
            offset, gain = (along(values, op.axis, x.ndim) for values in (op.offset, op.gain))
            with np.errstate(over="ignore"):
                steps = np.floor((x + offset) * gain)
            steps += program.encoding(op.outputs[0]).zero_point
            return np.asarray(steps.clip(op.low, op.high))

        source = program.encoding(op.inputs[0])
        match op:
            case ops.Accumulating():
                zero_point = program.encoding(op.outputs[0]).zero_point
                total = accumulate(op, centred(op, operands, program), shape)
                return requantize(total, op.requantize, zero_point)
            case ops.Dequantize():
                steps = x.astype(np.int64) - source.zero_point
                return np.asarray(steps.astype(np.float32) * np.float32(source.scale))
            case ops.MaxPool():
                taps = [tap for _, tap in _taps(x, op.window, shape, fill=source.lowest)]
                return np.asarray(np.max(taps, axis=0))
            case ops.Lookup():
                return np.asarray(op.levels[x.astype(np.int64) - source.lowest])
            case ops.Extremum():
                return np.asarray(reduce(np.maximum if op.is_largest else np.minimum, operands))
            case ops.Gather():
                return np.asarray(x[operands[1].clip(-len(x), len(x) - 1)])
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
                return np.pad(x, widths, constant_values=source.zero_point + op.fill)
        assert_never(op)


def centred(op: ops.Op, operands: Sequence[Array], program: Program) -> list[Array]:
    zero_points = (program.encoding(name).zero_point for name in op.inputs)
    return [x.astype(np.int64) - zero for x, zero in zip(operands, zero_points, strict=True)]


def requantize(accumulator: Array, step: ops.Requantize, zero_point: int) -> Array:
    offset, multiplier, rounding, nudge, shift = (
        along(values, step.axis, accumulator.ndim)
        for values in (step.offset, step.multiplier, step.rounding, step.nudge, step.shift)
    )
    product = (accumulator + offset) * multiplier
    scaled = (product + rounding + np.sign(product) * nudge) >> shift
    return np.asarray(np.clip(scaled + zero_point, step.low, step.high))


def accumulate(op: ops.AccumulatingOp, operands: Sequence[Array], shape: Shape) -> Array:
    """What an op requantizes, from its centred operands."""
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
        case ops.MatMul():
            total += x @ operands[1]
        case ops.Resample():
            for indices, weights in zip(op.indices.T, op.weights.T, strict=True):
                total += x.take(indices, op.axis) * along(weights, op.axis, x.ndim)
        case ops.PRelu():
            total += x * np.where(x < 0, operands[1], op.unit)
        case ops.Quotient():
            divisor = np.where(operands[1], 2 * operands[1], 1)
            size = np.minimum(np.abs(x << op.shift) // np.abs(divisor), op.limit)
            total += size * np.sign(x * divisor)
        case ops.Magnitude():
            terms = (m * operand for m, operand in zip(op.multipliers, operands, strict=True))
            total += _root(sum(map(np.square, terms), np.asarray(op.epsilon)))
        case ops.Normalise():
            total += _normalise(op, x)
        case ops.IntegerSoftmax():
            weights = op.exponentials[x.max(op.axis, keepdims=True) - x]
            inverse = 2**ops.EXACT_BITS // weights.sum(op.axis, keepdims=True)
            total += weights * inverse >> ops.EXACT_BITS - ops.SHARE_BITS
        case _:
            assert_never(op)
    return total


def _root(values: Array) -> Array:
    """Rounded down, which float64 does exactly below 2^52."""
    return np.asarray(np.sqrt(values).astype(np.int64))


def _normalise(op: ops.Normalise, x: Array) -> Array:
    count, spread = x.shape[op.axis], x << op.fraction_bits
    if op.centres:
        spread = spread - (spread.sum(op.axis, keepdims=True) + count // 2) // count
    inverse = 2**51 // _root(np.square(spread).sum(op.axis, keepdims=True) + op.epsilon)
    units = spread * inverse >> 51 - ops.UNIT_BITS
    return np.asarray(units * along(op.gains, op.requantize.axis, x.ndim) >> ops.GAIN_BITS)


def _recur(op: ops.Recurrent, operands: list[Array], kept_steps: int) -> list[Array]:
    """The hidden states that the op writes, and its last cell state."""
    sequence, hidden, cell = operands[0], operands[1], operands[-1] << op.cell_shift
    gates, states = ops.GATES[op.cell], []

    def project(x: Array, hidden: Array) -> list[Array]:
        sums = np.hstack([x @ op.input_weights.T, hidden @ op.hidden_weights.T])
        return np.hsplit(requantize(sums, op.requantize, 0), 2 * gates)

    def tanh(values: Array, stretch: int = 0) -> Array:
        shift = ops.TANH_SHIFT + stretch
        end = (ops.TANH_POINTS - 1) << shift
        return ops.interpolated(op.tanh, (values + end // 2).clip(0, end - 1), shift)

    def gated(gate: Array, values: Array) -> Array:
        return _rounded((tanh(gate, stretch=1) + 2**ops.STATE_BITS) * values, ops.STATE_BITS + 1)

    def stored(values: Array, shift: int) -> Array:
        return np.asarray(_rounded(values, shift).clip(_INT16.min, _INT16.max))

    for x in sequence[::-1] if op.is_reversed else sequence:
        parts = project(x, hidden)
        sums = [a + b for a, b in zip(parts[:gates], parts[gates:], strict=True)]
        match op.cell:
            case "RNN":
                fresh = tanh(sums[0])
            case "GRU":
                if op.resets_first:
                    recalled = project(x, gated(sums[1], hidden))[-1]
                else:
                    recalled = gated(sums[1], parts[-1])
                candidate = tanh(parts[2] + recalled)
                fresh = candidate + gated(sums[0], (hidden << op.hidden_shift) - candidate)
            case "LSTM":
                cell = (gated(sums[2], cell) + gated(sums[0], tanh(sums[3]))).clip(-(2**30), 2**30)
                fresh = gated(sums[1], tanh(cell))
            case _:
                assert_never(op.cell)
        states.append(hidden := stored(fresh, op.hidden_shift))
    kept = np.array(states[-kept_steps:], np.int16)
    return [kept[::-1] if op.is_reversed else kept, stored(cell, op.cell_shift).astype(np.int16)]


def _rounded(values: Array, shift: int) -> Array:
    return np.asarray(values + (1 << shift >> 1) >> shift)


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
