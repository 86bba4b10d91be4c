"""The emulator: a program lowered to one onnxruntime graph.

Between ops an integer buffer travels centred and as float32, which holds 16 bits exactly.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, assert_never

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, along
from npu_workbench.base.geometry import Window
from npu_workbench.base.runtime import MACS_WORTH_THREADS, OnnxSession
from npu_workbench.engines import formulas
from npu_workbench.engines.draft import FLOAT32_EXACT, GraphDraft, weighted_sum
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program
from npu_workbench.program.work import multiply_accumulates

Precision = type[np.floating]


class Emulator:
    """Gives the outputs, and the probed buffers as they are stored."""

    def __init__(self, program: Program, probes: Sequence[str] = ()) -> None:
        self._inputs = program.inputs
        self._names = (*program.outputs, *probes)
        # Optimising would change how float ops round, but leaves a Softmax as it is.
        is_exact = all(op.operator == "Softmax" for op in program.ops if isinstance(op, ops.Float))
        is_light = is_exact and _multiply_accumulates(program) < MACS_WORTH_THREADS
        model = Lowering(program).model(self._names)
        # onnxruntime 1.32 can crash as it optimises a Scan.
        may_reorder = is_exact and not any(isinstance(op, ops.Recurrent) for op in program.ops)
        self._session = OnnxSession(model, may_reorder=may_reorder, one_thread=is_light)

    def __call__(self, inputs: Arrays) -> dict[str, Array]:
        results = self._session.by_position([inputs[name] for name in self._inputs])
        return dict(zip(self._names, results, strict=True))


def op_model(op: ops.Op, program: Program) -> bytes:
    """One op as the emulator runs it, between centred float32 values, to splice into a model."""
    return op.model.tobytes() if isinstance(op, ops.Float) else Lowering(program).fragment(op)


class Lowering:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._draft = GraphDraft()

    def model(self, results: Sequence[str]) -> bytes:
        draft = self._draft
        values = {buffer.name: self._input(buffer) for buffer in self._program.input_buffers}
        for op in self._program.ops:
            operands = [values[name] for name in op.inputs]
            if isinstance(op, ops.Float):
                outputs = draft.inline(op.model.tobytes(), operands, len(op.outputs))
            else:
                outputs = self._results(op, operands)
            values.update(zip(op.outputs, outputs, strict=True))
        for name in results:
            value = values[name]
            if encoding := self._program.buffers[name].encoding:
                value = draft.cast(self._with("Add", value, encoding.zero_point), encoding.dtype)
            draft.output(value)
        return draft.encoded()

    def fragment(self, op: ops.IntegerOp) -> bytes:
        buffers = (self._program.buffers[name] for name in op.inputs)
        operands = [self._draft.input("float32" if b.encoding else b.dtype) for b in buffers]
        for result in self._results(op, operands):
            self._draft.output(result)
        return self._draft.fragment()

    def _input(self, buffer: Buffer) -> str:
        """A part of a program may start from quantized buffers."""
        value = self._draft.input(buffer.dtype)
        if buffer.encoding is None:
            return value
        return self._with("Sub", self._draft.cast(value, np.float32), buffer.grid.zero_point)

    def _results(self, op: ops.IntegerOp, operands: list[str]) -> list[str]:
        result = self._program.buffers[op.outputs[0]]
        if isinstance(op, ops.Constant):
            values = op.values.astype(np.float32) - result.grid.zero_point
            return [self._draft.constant(values, np.float32)]
        if isinstance(op, ops.Recurrent):
            return formulas.recur(op, self._draft, operands, result.shape)[: len(op.outputs)]
        return [self._lower(op, operands)]

    def _lower(self, op: ops.PlainOp, operands: list[str]) -> str:
        draft, program, x = self._draft, self._program, operands[0]
        shape = program.buffers[op.outputs[0]].shape
        match op:
            case ops.Accumulating():
                return self._requantize(op, *self._accumulate(op, operands))
            case ops.Quantize():
                x = self._with("Add", x, along(op.offset, op.axis, len(shape)))
                x = self._with("Mul", x, along(op.gain, op.axis, len(shape)))
                return self._clamp(op, draft.node("Floor", x), op.low, op.high, np.float32)
            case ops.Dequantize():
                return self._with("Mul", x, program.encoding(op.inputs[0]).scale)
            case ops.MaxPool():
                source, window = program.encoding(op.inputs[0]), op.window
                if any(window.pads):
                    widths = (0, 0, *window.pads_before, 0, 0, *window.pads_after)
                    fill = draft.constant(source.lowest - source.zero_point, np.float32)
                    x = draft.node("Pad", x, draft.constant(widths, np.int64), fill)
                return draft.node("MaxPool", x, **_attributes(window))
            case ops.Lookup():
                source = program.encoding(op.inputs[0])
                table = op.levels.astype(np.float32) - program.encoding(op.outputs[0]).zero_point
                index = self._with("Add", x, source.zero_point - source.lowest)
                return draft.look_up(draft.constant(table, np.float32), index)
            case ops.Extremum():
                return draft.node("Max" if op.is_largest else "Min", *operands)
            case ops.Gather():
                rows = program.buffers[op.inputs[0]].shape[0]
                ends = (draft.constant(end, np.int64) for end in (-rows, rows - 1))
                inside = draft.node("Clip", draft.cast(operands[1], np.int64), *ends)
                return draft.node("Gather", x, inside)
            case ops.Concat():
                return draft.node("Concat", *operands, axis=op.axis)
            case ops.Reshape():
                return draft.node("Reshape", x, draft.constant(shape, np.int64))
            case ops.Transpose():
                return draft.node("Transpose", x, perm=op.order)
            case ops.Take():
                return draft.node("Gather", x, draft.constant(op.indices, np.int64), axis=op.axis)
            case ops.Pad():
                widths = op.before + op.after
                fill = draft.constant(op.fill, np.float32)
                return draft.node("Pad", x, draft.constant(widths, np.int64), fill)
        assert_never(op)

    def _accumulate(self, op: ops.AccumulatingOp, operands: list[str]) -> tuple[str, Precision]:
        draft = self._draft
        shape = self._program.buffers[op.outputs[0]].shape

        def linear(weights: Array, apply: Callable[[str, Array], str]) -> tuple[str, Precision]:
            reach = self._program.encoding(op.inputs[0]).reach
            return weighted_sum(draft, operands[0], reach, weights, apply)

        match op:
            case ops.Conv():
                return linear(op.weights, self._convolution(op.window, op.groups))
            case ops.ConvTranspose():
                return linear(op.weights, self._transposed_convolution(op.window, op.groups))
            case ops.Dense():
                return linear(op.weights, lambda x, weights: self._with("MatMul", x, weights.T))
            case ops.SumPool():
                ones = np.ones((shape[1], 1, *op.window.kernel), np.int8)
                return linear(ones, self._convolution(op.window, groups=shape[1]))
        if isinstance(op, formulas.FormulaOp):
            return formulas.accumulate(op, draft, operands, shape), np.float64

        kind: Precision = np.float32
        if op.requantize.accumulator_bound >= FLOAT32_EXACT:
            kind, operands = np.float64, [draft.cast(x, np.float64) for x in operands]
        match op:
            case ops.Scale():
                weights = along(op.weights, op.requantize.axis, len(shape))
                return self._with("Mul", operands[0], weights, kind), kind
            case ops.Product():
                return draft.node("Mul", *operands), kind
            case ops.MatMul():
                return draft.node("MatMul", *operands), kind
            case ops.Resample():
                terms = []
                for indices, weights in zip(op.indices.T, op.weights.T, strict=True):
                    taken = draft.constant(indices, np.int64)
                    tap = draft.node("Gather", operands[0], taken, axis=op.axis)
                    terms.append(self._with("Mul", tap, along(weights, op.axis, len(shape)), kind))
                return reduce(lambda a, b: draft.node("Add", a, b), terms), kind
            case ops.Sum():
                pairs = zip(operands, op.multipliers, strict=True)
                terms = [self._with("Mul", x, multiplier, kind) for x, multiplier in pairs]
                return reduce(lambda a, b: draft.node("Add", a, b), terms), kind
        assert_never(op)

    def _convolution(self, window: Window, groups: int) -> Callable[[str, Array], str]:
        def apply(x: str, weights: Array) -> str:
            kernel = self._draft.constant(weights, np.float32)
            attributes = _attributes(window) | {"pads": window.pads, "group": groups}
            return self._draft.node("Conv", x, kernel, **attributes)

        return apply

    def _transposed_convolution(self, window: Window, groups: int) -> Callable[[str, Array], str]:
        draft = self._draft

        def apply(x: str, weights: Array) -> str:
            input_first = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
            kernel = draft.constant(input_first.reshape(-1, *input_first.shape[2:]), np.float32)
            whole = draft.node("ConvTranspose", x, kernel, group=groups, **_attributes(window))
            crops = np.negative((0, 0, *window.pads_before, 0, 0, *window.pads_after))
            return draft.node("Pad", whole, draft.constant(crops, np.int64))

        return apply

    def _requantize(self, op: ops.Accumulating, total: str, kind: Precision) -> str:
        """Scaling by a power of two is exact, so the shift folds into the other constants."""
        draft, step = self._draft, op.requantize
        rank = len(self._program.buffers[op.outputs[0]].shape)
        if kind is np.float32 and step.product_bound >= FLOAT32_EXACT:
            total, kind = draft.cast(total, np.float64), np.float64
        unit = np.ldexp(1.0, -step.shift)
        addend = (step.offset * step.multiplier + step.rounding + step.nudge) * unit
        addends = draft.constant(along(addend, step.axis, rank), kind)
        is_rectified = step.low >= self._program.encoding(op.outputs[0]).zero_point
        if step.rounds_twice and not is_rectified:
            is_negative = self._with("Less", total, along(-step.offset, step.axis, rank), kind)
            lower = along(addend - 2 * step.nudge * unit, step.axis, rank)
            addends = draft.node("Where", is_negative, draft.constant(lower, kind), addends)
        total = self._with("Mul", total, along(step.multiplier * unit, step.axis, rank), kind)
        total = draft.node("Add", total, addends)
        total = self._clamp(op, total, step.low, step.high, kind)
        # A cast truncates, which is much faster than Floor and the same from zero upwards.
        if is_rectified:
            return draft.cast(draft.cast(total, np.int32), np.float32)
        return draft.cast(draft.node("Floor", total), np.float32)

    def _clamp(self, op: ops.BaseOp, x: str, low: int, high: int, kind: Precision) -> str:
        zero_point = self._program.encoding(op.outputs[0]).zero_point
        bounds = (self._draft.constant(bound - zero_point, kind) for bound in (low, high))
        return self._draft.node("Clip", x, *bounds)

    def _with(
        self, op_type: str, x: str, constant: Array | float, kind: Precision = np.float32
    ) -> str:
        return self._draft.node(op_type, x, self._draft.constant(constant, kind))


def _multiply_accumulates(program: Program) -> int:
    integer_ops = (op for op in program.ops if not isinstance(op, ops.Float))
    return sum(multiply_accumulates(op, program) for op in integer_ops)


def _attributes(window: Window) -> dict[str, Any]:
    return {"kernel_shape": window.kernel, "strides": window.strides, "dilations": window.dilations}
