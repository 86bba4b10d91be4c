"""A program under construction. It converts between float and integer wherever a layer needs it."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import Residual
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program
from npu_workbench.quantize.lower.floats import float_model, program_dtype
from npu_workbench.quantize.lower.scales import (
    Accumulator,
    as_signed,
    encoding_for,
    power_of_two_above,
    reachable,
    requantize_into,
)
from npu_workbench.quantize.lower.softmax import exact_softmax
from npu_workbench.quantize.precision import HEADROOM, Precision
from npu_workbench.quantize.scheme import FLOAT_OUTPUT_OPS, WIDE_BITS
from npu_workbench.quantize.statistics import Range

TFLITE_GRIDS = {
    "Sigmoid": ops.Encoding(1 / 256, -128, 8, signed=True),
    "Softmax": ops.Encoding(1 / 256, -128, 8, signed=True),
    "Tanh": ops.Encoding(1 / 128, 0, 8, signed=True),
}


class Builder:
    def __init__(
        self,
        graph: Graph,
        ranges: Mapping[str, Range],
        precision: Precision,
        symmetric: frozenset[str],
        residuals: Sequence[Residual] = (),
    ) -> None:
        self.graph, self.precision, self.scheme = graph, precision, precision.scheme
        self._ranges, self._symmetric = ranges, symmetric
        self._skips = {each.branch.name: each.skip for each in residuals}
        self._buffers: dict[str, Buffer] = {}
        self._ops: list[ops.Op] = []
        self._floats = {tensor.name: self._float_buffer(tensor) for tensor in graph.inputs}
        self._integers: dict[str, Buffer] = {}
        self._copies: dict[str, Buffer] = {}
        self._dequantized: dict[str, Buffer] = {}

    def finish(self) -> Program:
        for tensor in self.graph.outputs:
            if tensor.is_constant:
                self.add_float([], [], [tensor], quantized=False)
        outputs = tuple(self.real(tensor).name for tensor in self.graph.outputs)
        return replace(self.so_far(), outputs=outputs)

    def so_far(self) -> Program:
        """The ops emitted until now, as a program without outputs."""
        inputs = tuple(tensor.name for tensor in self.graph.inputs)
        return Program(inputs, (), self._buffers, tuple(self._ops))

    def emit(self, op: ops.Op) -> None:
        self._ops.append(op)

    def wanted(self, tensor: Tensor) -> ops.Encoding:
        """The encoding that suits a tensor's range, before the arithmetic has its say."""
        if self.scheme.residual_bits and (skip := self._skips.get(tensor.name)):
            return replace(self.integer(skip).grid, bits=self.scheme.residual_bits, signed=True)
        producer = self.graph.producers.get(tensor.name)
        if self.scheme.follows_litert and producer and producer.op == "Resize":
            return self.integer(producer.inputs[0]).grid
        return self._own(tensor)

    def alone(self, tensor: Tensor) -> ops.Encoding:
        """What `chosen` gives a tensor that follows no other. It needs no op emitted."""
        return self._free(self._own(tensor))

    def _own(self, tensor: Tensor) -> ops.Encoding:
        producer = self.graph.producers.get(tensor.name)
        if self.scheme.follows_litert and producer and producer.op in TFLITE_GRIDS:
            return TFLITE_GRIDS[producer.op]
        return self._covering(self._ranges[tensor.name], self.precision.tensor_bits(tensor), tensor)

    def _covering(self, span: Range, bits: int, tensor: Tensor) -> ops.Encoding:
        encoding = encoding_for(span, bits, tensor.name in self._symmetric)
        return as_signed(encoding) if self.scheme.always_signed else encoding

    def chosen(self, tensor: Tensor) -> ops.Encoding:
        """The encoding for a tensor whose scale no requantize step constrains."""
        return self._free(self.wanted(tensor))

    def _free(self, wanted: ops.Encoding) -> ops.Encoding:
        if self.scheme.power_of_two_scales:
            return replace(wanted, scale=float(power_of_two_above(wanted.scale)))
        return wanted

    def scratch(self, tensor: Tensor, encoding: ops.Encoding, shape: Shape) -> Buffer:
        """An integer buffer on the way to or from a tensor."""
        name = self._unused(f"{tensor.name}:{encoding.dtype}")
        self._buffers[name] = Buffer(name, tensor.name, encoding.dtype, shape, encoding)
        return self._buffers[name]

    def result(self, tensor: Tensor, encoding: ops.Encoding) -> Buffer:
        """The integer buffer that holds a tensor from now on."""
        return self.bind(tensor, self.scratch(tensor, encoding, tensor.shape))

    def bind(self, tensor: Tensor, buffer: Buffer) -> Buffer:
        self._integers[tensor.name] = buffer
        return buffer

    def integer(self, tensor: Tensor) -> Buffer:
        """The tensor as any layer can read it."""
        source = self.finest(tensor)
        if tensor.name not in self.precision.copied_tensors or source.grid.bits < WIDE_BITS:
            return source
        if tensor.name not in self._copies:
            low, high = (end / HEADROOM for end in self._ranges[tensor.name])
            grid = self._free(self._covering((low, high), self.scheme.activation_bits, tensor))
            accumulator = Accumulator(np.array([source.grid.scale]), np.array([source.grid.reach]))
            grid = reachable(grid, accumulator.scales, self.scheme)
            step = requantize_into(grid, accumulator, (-np.inf, np.inf), self.scheme)
            copy = self._copies[tensor.name] = self.scratch(tensor, grid, tensor.shape)
            self.emit(
                ops.Sum((source.name,), (copy.name,), self._origins_around(tensor), step, (1,))
            )
        return self._copies[tensor.name]

    def finest(self, tensor: Tensor) -> Buffer:
        """The tensor with all its bits, for a layer that takes any width."""
        if tensor.name not in self._integers:
            self._quantize(self._floats[tensor.name], tensor)
        return self._integers[tensor.name]

    def constant(self, tensor: Tensor, bits: int, origins: tuple[int, ...]) -> Buffer:
        """An integer buffer for one layer's use, which covers the constant's values."""
        values = np.atleast_1d(tensor.contents)
        peak = float(np.abs(values).max())
        encoding = self._free(encoding_for((-peak - 1e-30, peak), bits, symmetric=True))
        buffer = self.scratch(tensor, encoding, values.shape)
        self.emit(ops.Constant((), (buffer.name,), origins, encoding.nearest(values)))
        return buffer

    def real(self, tensor: Tensor) -> Buffer:
        """The buffer that holds a tensor in the model's own type."""
        return self._floats.get(tensor.name) or self._dequantize(tensor)

    def add_float(
        self,
        nodes: Sequence[Node],
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        quantized: bool,
    ) -> None:
        """Run nodes in float: as they are, or between quantized tensors."""

        def is_quantized(tensor: Tensor) -> bool:
            return quantized and tensor.name in self._ranges

        def leaves_in_float(tensor: Tensor) -> bool:
            return not is_quantized(tensor) or nodes[-1].op in FLOAT_OUTPUT_OPS

        inputs = list({tensor.name: tensor for tensor in inputs}.values())
        sources = [self._dequantize(t) if is_quantized(t) else self.real(t) for t in inputs]
        results = [self._float_buffer(t, "" if leaves_in_float(t) else ":float") for t in outputs]
        is_softmax = [node.op for node in nodes] == ["Softmax"] and nodes[0].is_static
        if is_softmax and sources[0] is self._dequantized.get(inputs[0].name):
            grid = self.finest(inputs[0]).grid
            self.emit(exact_softmax(nodes[0], sources[0].name, results[0].name, grid))
        else:
            self.emit(
                ops.Float(
                    tuple(buffer.name for buffer in sources),
                    tuple(buffer.name for buffer in results),
                    tuple(origin for node in nodes for origin in node.origins),
                    operator=nodes[0].op if nodes else "Constant",
                    model=float_model(self.graph, nodes, inputs, outputs),
                )
            )
        for tensor, buffer in zip(outputs, results, strict=True):
            if leaves_in_float(tensor):
                self._floats[tensor.name] = buffer
            else:
                self._quantize(buffer, tensor)

    def _quantize(self, source: Buffer, tensor: Tensor) -> None:
        encoding = self.chosen(tensor)
        self.emit(
            ops.Quantize(
                (source.name,),
                (self.result(tensor, encoding).name,),
                self._origins_around(tensor),
                offset=np.array([encoding.scale / 2], np.float32),
                gain=np.array([1 / encoding.scale], np.float32),
                axis=0,
                low=encoding.lowest,
                high=encoding.highest,
            )
        )

    def _dequantize(self, tensor: Tensor) -> Buffer:
        if tensor.name not in self._dequantized:
            source = self.finest(tensor)
            result = self._float_buffer(tensor, ":real" if tensor.name in self._floats else "")
            self.emit(ops.Dequantize((source.name,), (result.name,), self._origins_around(tensor)))
            self._dequantized[tensor.name] = result
        return self._dequantized[tensor.name]

    def _float_buffer(self, tensor: Tensor, suffix: str = "") -> Buffer:
        name = self._unused(tensor.name + suffix) if suffix else tensor.name
        self._buffers[name] = Buffer(name, tensor.name, program_dtype(tensor), tensor.shape)
        return self._buffers[name]

    def _origins_around(self, tensor: Tensor) -> tuple[int, ...]:
        """A conversion belongs to the tensor's producer or, at an input, its first reader."""
        return (
            self.graph.producers.get(tensor.name) or self.graph.consumers[tensor.name][0]
        ).origins

    def _unused(self, name: str) -> str:
        while name in self._buffers or name in self.graph.tensors:
            name += "'"
        return name
