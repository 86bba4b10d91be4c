"""A builder for models whose encodings are given, so that nothing is calibrated."""

from collections.abc import Mapping
from dataclasses import replace

from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.precision import Precision
from npu_workbench.quantize.scheme import WIDE_BITS, Scheme

# Whatever the target: a narrower multiplier could not reach the model's scales, and narrower
# constants would round what an Add or Mul of the model has rounded already.
_FAITHFUL = Scheme(multiplier_bits=31, per_channel=True, weight_bits=WIDE_BITS)


class KeepingBuilder(Builder):
    def __init__(
        self, graph: Graph, encodings: Mapping[str, ops.Encoding], follows_litert: bool = False
    ) -> None:
        scheme = replace(_FAITHFUL, follows_litert=follows_litert)
        super().__init__(graph, {}, Precision(scheme, frozenset(), frozenset()), frozenset())
        self._encodings = encodings

    def wanted(self, tensor: Tensor) -> ops.Encoding:
        """A tensor that was dequantized is on the grid of its integers."""
        return self._encodings.get(tensor.name) or self._integers[tensor.name].grid

    def held(self, tensor: Tensor) -> Buffer | None:
        """The tensor's integer buffer, if it has one already."""
        return self._integers.get(tensor.name)

    def quantize(self, source: Tensor, result: Tensor) -> None:
        self._quantize(self.real(source), result)

    def port(self, tensor: Tensor) -> Buffer:
        """The buffer of an input or output that is an integer in the model itself."""
        buffer = Buffer(tensor.name, tensor.name, tensor.dtype, tensor.shape, self.wanted(tensor))
        self._buffers[tensor.name] = self._floats[tensor.name] = buffer
        return self.bind(tensor, buffer)
