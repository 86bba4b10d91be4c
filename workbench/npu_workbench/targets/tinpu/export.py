"""A program as the float32 graph of whole numbers that TI's compiler matches.

A layer is a bare sum of products followed by Add, Mul, Mul, Floor and Clip, as in section 4 of
TI's compiler guide. Ops that the NPU lacks are spelled with the same exact arithmetic.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any, assert_never

import numpy as np
import onnx
from numpy.typing import ArrayLike

from npu_workbench.base.arrays import Array, Shape, along
from npu_workbench.base.geometry import Window
from npu_workbench.engines.emulator import op_model
from npu_workbench.model.graph import Graph
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.exchange.rounded import input_channel_first
from npu_workbench.targets.tinpu.writer import Writer, only_adds, scale_and_shift

_PlanarSum = ops.Conv | ops.ConvTranspose | ops.Scale | ops.Sum | ops.Product | ops.SumPool
_PlanarOp = _PlanarSum | ops.Lookup | ops.MaxPool | ops.Concat | ops.Take | ops.Pad
_OwnOp = _PlanarOp | ops.Quantize | ops.Dequantize | ops.Reshape | ops.Transpose | ops.Dense
"""Any other op is spliced in as the emulator runs it."""


@dataclass(frozen=True)
class _Value:
    """A buffer's centred values. They are reshaped only when a reader needs another shape."""

    name: str
    shape: Shape


def export_integer_form(
    network: Graph, program: Program, labels: Mapping[str, str], output_int: bool
) -> onnx.ModelProto:
    """`labels` names the layer that writes each tensor. `output_int` drops the output scales."""
    return _Export(network, program, labels).model(output_int)


class _Export:
    def __init__(self, network: Graph, program: Program, labels: Mapping[str, str]) -> None:
        self._program, self._labels, self._writer = program, labels, Writer(network)
        self._values = {each.name: _Value(each.name, each.shape) for each in program.input_buffers}

    def model(self, output_int: bool) -> onnx.ModelProto:
        program, writer = self._program, self._writer
        for op in program.ops:
            buffers = [program.buffers[name] for name in op.outputs]
            writer.layer = self._labels.get(buffers[0].tensor, buffers[0].tensor)
            if not isinstance(op, _OwnOp):
                names = writer.inline(
                    op_model(op, program), [self._read(n).name for n in op.inputs]
                )
                for name, buffer in zip(names, buffers, strict=True):
                    value = _Value(name, buffer.shape)
                    if buffer.encoding and not isinstance(op, ops.Float):
                        value = self._as_integers(value, buffer.encoding)
                    self._values[buffer.name] = value
            elif output_int and isinstance(op, ops.Dequantize) and op.outputs[0] in program.outputs:
                self._values[op.outputs[0]] = self._read(op.inputs[0])
            else:
                self._values[op.outputs[0]] = self._integer_op(op, buffers[0].shape)
        return writer.finish([self._read(name).name for name in program.outputs])

    def _read(self, buffer: str, shape: Shape | None = None) -> _Value:
        value, writer = self._values[buffer], self._writer
        shape = self._program.buffers[buffer].shape if shape is None else shape
        if value.shape == shape:
            return value
        sizes = writer.constant("shape", shape, np.int64)
        return _Value(writer.node("Reshape", value.name, sizes), shape)

    def _planes(self, op: ops.BaseOp) -> list[str]:
        """The operands of an op that works as well on a time series with a width of 1."""
        rank = len(self._program.buffers[op.outputs[0]].shape)
        shapes = (self._program.buffers[name].shape for name in op.inputs)
        planar = ((*shape, 1) if rank == 3 else shape for shape in shapes)
        return [self._read(name, shape).name for name, shape in zip(op.inputs, planar, strict=True)]

    def _integer_op(self, op: _OwnOp, shape: Shape) -> _Value:
        writer, source = self._writer, op.inputs[0]
        match op:
            case ops.Quantize():
                return self._normalise(op, self._read(source))
            case ops.Dequantize():
                scale = writer.constant("output_scale", self._program.encoding(source).scale)
                return _Value(writer.node("Mul", self._read(source).name, scale), shape)
            case ops.Reshape():
                return self._values[source]
            case ops.Transpose():
                name = writer.head("Transpose", self._read(source).name, perm=op.order)
                return _Value(name, shape)
            case ops.Dense():
                rows = self._read(source, (prod(shape[:-1]), op.weights.shape[1]))
                total = writer.head("MatMul", rows.name, writer.constant("weights", op.weights.T))
                return self._requantize(op, _Value(total, (rows.shape[0], shape[-1])), axis=1)
        return self._planar_op(op, (*shape, 1) if len(shape) == 3 else shape)

    def _planar_op(self, op: _PlanarOp, shape: Shape) -> _Value:
        writer, operands = self._writer, self._planes(op)
        x = operands[0]
        match op:
            case ops.Sum() if only_adds(op):
                return self._clip(op, _Value(self._add(op, operands), shape), op.requantize)
            case ops.SumPool() if self._is_global(op):
                total = writer.head("ReduceSum", x, self._sizes("axes", (2, 3)), keepdims=0)
                return self._requantize(op, _Value(writer.node("Round", total), shape[:2]), axis=1)
            case ops.Accumulating():
                total = self._accumulate(op, operands, shape)
                return self._requantize(op, _Value(total, shape), op.requantize.axis)
            case ops.Lookup():
                return self._look_up(op, _Value(x, shape))
            case ops.MaxPool():
                name = writer.head("MaxPool", x, **_attributes(op.window))
            case ops.Concat():
                name = writer.head("Concat", *operands, axis=op.axis)
            case ops.Take():
                name = self._take(op, x)
            case ops.Pad():
                extra = (0,) * (len(shape) - len(op.before))
                pads = self._sizes("pads", op.before + extra + op.after + extra)
                name = writer.head(
                    "Pad", x, pads, *[writer.constant("fill", op.fill)] * bool(op.fill)
                )
            case _:
                assert_never(op)
        return _Value(name, shape)

    def _accumulate(self, op: _PlanarSum, operands: list[str], shape: Shape) -> str:
        writer, x = self._writer, operands[0]
        match op:
            case ops.Conv():
                return self._convolve(x, op.weights, op.window, op.groups)
            case ops.ConvTranspose():
                attributes = _attributes(op.window)
                pads = np.array(attributes.pop("pads"))
                attributes |= {
                    "pads": pads.clip(0).tolist(),
                    "output_padding": (-pads[2:]).clip(0).tolist(),
                }
                weights = writer.constant("weights", _with_width(input_channel_first(op)))
                return writer.head("ConvTranspose", x, weights, group=op.groups, **attributes)
            case ops.SumPool() if op.window.is_dilated:
                ones = np.ones((shape[1], 1, *op.window.kernel))
                return self._convolve(x, ones, op.window, groups=shape[1])
            case ops.SumPool():
                attributes = _attributes(op.window)
                del attributes["dilations"]
                mean = writer.head("AveragePool", x, count_include_pad=1, **attributes)
                area = writer.constant("area", prod(op.window.kernel))
                return writer.node("Round", writer.node("Mul", mean, area))
            case ops.Scale():
                gains = along(op.weights, op.requantize.axis, len(shape))
                return writer.head("Mul", x, writer.constant("weights", gains))
            case ops.Product():
                return writer.head("Mul", *operands)
            case ops.Sum():
                factors = (writer.constant("multiplier", each) for each in op.multipliers)
                terms = [writer.node("Mul", *pair) for pair in zip(operands, factors, strict=True)]
                return self._add(op, terms)
        assert_never(op)

    def _convolve(self, x: str, weights: Array, window: Window, groups: int) -> str:
        kernel = self._writer.constant("weights", _with_width(weights))
        return self._writer.head("Conv", x, kernel, group=groups, **_attributes(window))

    def _add(self, op: ops.Sum, terms: list[str]) -> str:
        """Before 2.1.3, TI's compiler crashes unless a residual's convolution comes first."""

        def is_branch(position: int) -> bool:
            return self._program.encoding(op.inputs[position]).bits > 8

        ordered = [terms[i] for i in sorted(range(len(terms)), key=is_branch, reverse=True)]
        return reduce(lambda a, b: self._writer.head("Add", a, b), ordered)

    def _take(self, op: ops.Take, x: str) -> str:
        first, last = op.indices[0], op.indices[-1]
        if not np.array_equal(op.indices, np.arange(first, last + 1)):
            return self._writer.head("Gather", x, self._sizes("indices", op.indices), axis=op.axis)
        limits = {"starts": first, "ends": last + 1, "axes": op.axis}
        return self._writer.head("Slice", x, *(self._sizes(k, [v]) for k, v in limits.items()))

    def _look_up(self, op: ops.Lookup, x: _Value) -> _Value:
        writer = self._writer
        source, result = (self._program.encoding(name) for name in op.inputs + op.outputs)
        first = writer.constant("first", source.lowest - source.zero_point)
        index = writer.node("Cast", writer.node("Sub", x.name, first), to=onnx.TensorProto.INT32)
        table = writer.constant("table", op.levels.astype(np.int64) - result.zero_point)
        return self._as_integers(_Value(writer.head("Gather", table, index), x.shape), result)

    def _as_integers(self, x: _Value, encoding: ops.Encoding) -> _Value:
        """This changes nothing, but tells the next layer that it reads integers."""
        one = np.ones(1, np.int64)
        same = self._rescale(x, 0 * one, 2 * one, one, axis=0)
        return self._bounded(same, encoding, encoding.lowest, encoding.highest)

    def _normalise(self, op: ops.Quantize, x: _Value) -> _Value:
        steps = self._rescale(x, op.offset, *scale_and_shift(op.gain), op.axis)
        return self._clip(op, steps, op)

    def _requantize(self, op: ops.Accumulating, total: _Value, axis: int) -> _Value:
        step = op.requantize
        assert not step.rounds, "the NPU's rounding lies in the offset"
        offset, scale, shift = step.offset, step.multiplier, step.shift
        if isinstance(op, ops.SumPool):
            axis = 1
            offset, scale, shift = (np.full(total.shape[1], k) for k in (offset, scale, shift))
        return self._clip(op, self._rescale(total, offset, scale, shift, axis), step)

    def _rescale(self, x: _Value, offset: Array, scale: Array, shift: Array, axis: int) -> _Value:
        """The constants have the operand's own rank: a higher one hides a dense layer."""
        writer, name = self._writer, x.name
        steps = (("Add", "offset", offset), ("Mul", "scale", scale), ("Mul", "shift", 0.5**shift))
        for op_type, role, values in steps:
            constant = writer.constant(role, along(values, axis, len(x.shape)))
            name = writer.node(op_type, name, constant)
        return _Value(writer.node("Floor", name), x.shape)

    def _clip(self, op: ops.BaseOp, x: _Value, ends: ops.Quantize | ops.Requantize) -> _Value:
        """TI's pattern clips to a whole integer type, so a narrower clip is a step of its own."""
        grid = self._program.encoding(op.outputs[0])
        x = self._bounded(x, grid, grid.lowest, grid.highest)
        if (ends.low, ends.high) == (grid.lowest, grid.highest):
            return x
        apart = _Value(self._writer.node("Identity", x.name), x.shape)
        return self._bounded(apart, grid, ends.low, ends.high)

    def _bounded(self, x: _Value, grid: ops.Encoding, low: int, high: int) -> _Value:
        ends = {"low": low - grid.zero_point, "high": high - grid.zero_point}
        constants = (self._writer.constant(*end) for end in ends.items())
        return _Value(self._writer.node("Clip", x.name, *constants), x.shape)

    def _is_global(self, op: ops.SumPool) -> bool:
        plane = self._program.buffers[op.inputs[0]].shape[2:]
        return op.window.kernel == plane and not any(op.window.pads)

    def _sizes(self, role: str, values: ArrayLike) -> str:
        return self._writer.constant(role, values, np.int64)


def _with_width(weights: Array) -> Array:
    return weights[..., None] if weights.ndim == 3 else weights


def _attributes(window: Window) -> dict[str, Any]:
    """A time series lies along the height."""
    one, zero = ((1,), (0,)) if len(window.kernel) == 1 else ((), ())
    return {
        "kernel_shape": window.kernel + one,
        "strides": window.strides + one,
        "dilations": window.dilations + one,
        "pads": window.pads_before + zero + window.pads_after + zero,
    }
