"""An ONNX model under construction in TI's spelling, in which every integer is a float32."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper, shape_inference

from npu_workbench.base.arrays import Array
from npu_workbench.engines.draft import FLOAT32_EXACT
from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.model.onnx.names import FreshNames, names_in, rename_tensors
from npu_workbench.model.onnx.protos import value_info
from npu_workbench.program import ops
from npu_workbench.quantize.lower.floats import program_dtype
from npu_workbench.targets.tinpu.patterns import LARGEST_SCALE, LONGEST_SHIFT

# What TI's own exporter writes.
_OPSET, _IR_VERSION = 17, 8


class Writer:
    def __init__(self, network: Graph) -> None:
        inputs, outputs = ([*map(_port, ports)] for ports in (network.inputs, network.outputs))
        graph = helper.make_graph([], "main", inputs, outputs)
        self._model = helper.make_model(
            graph, ir_version=_IR_VERSION, producer_name="npu-workbench", opset_imports=[]
        )
        self._graph = self._model.graph
        self._opsets = {"": _OPSET}
        self._fresh = FreshNames(tensor.name for tensor in network.inputs + network.outputs)
        self._fresh_node = FreshNames([])
        self.layer = ""
        """What new nodes and tensors are named after."""

    def constant(self, role: str, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = self._fresh(f"{self.layer}/{role}")
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        return self._add(f"{self.layer}/{op_type}", op_type, inputs, attributes)

    def head(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """The node that takes the layer's own name."""
        return self._add(self.layer, op_type, inputs, attributes)

    def inline(self, encoded: bytes, inputs: Sequence[str]) -> list[str]:
        """Splice in a model. All such models of one program share their opsets."""
        model = onnx.ModelProto.FromString(encoded)
        graph = model.graph
        names = {port.name: source for port, source in zip(graph.input, inputs, strict=True)}
        own = (name for name in dict.fromkeys(names_in(graph)) if name and name not in names)
        rename_tensors(graph, names | {name: self._fresh(name) for name in own})
        for node in graph.node:
            node.name = self._fresh_node(node.name or node.output[0])
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        self._opsets |= {opset.domain: opset.version for opset in model.opset_import}
        self._model.ir_version = max(self._model.ir_version, model.ir_version)
        if not self._model.functions:
            self._model.functions.extend(model.functions)
        return [port.name for port in graph.output]

    def finish(self, results: Sequence[str]) -> onnx.ModelProto:
        """Takes the tensor that becomes each output."""
        computed = {name for node in self._graph.node for name in node.output}
        names: dict[str, str] = {}
        for result, port in zip(results, self._graph.output, strict=True):
            if result != port.name:
                is_taken = result in names or result not in computed
                names[self.node("Identity", result) if is_taken else result] = port.name
        rename_tensors(self._graph, names)
        self._model.opset_import.extend(helper.make_opsetid(*item) for item in self._opsets.items())
        return shape_inference.infer_shapes(self._model)

    def _add(self, name: str, op_type: str, inputs: Sequence[str], attributes: Any) -> str:
        output = self._fresh(f"{self.layer}/{op_type}_output")
        node = helper.make_node(op_type, inputs, [output], self._fresh_node(name), **attributes)
        self._graph.node.append(node)
        return output


def _port(tensor: Tensor) -> onnx.ValueInfoProto:
    return value_info(replace(tensor, dtype=program_dtype(tensor)))


def scale_and_shift(gain: Array) -> tuple[Array, Array]:
    """gain = scale / 2^shift, exactly. The shift is never 0, and the scale whole if it can be."""
    shift = np.floor(np.log2(LARGEST_SCALE / np.abs(gain))).clip(1, LONGEST_SHIFT).astype(np.int64)
    while (pending := (np.ldexp(gain, shift) % 1 != 0) & (shift < LONGEST_SHIFT)).any():
        shift += pending
    return np.ldexp(gain, shift), shift


def only_adds(op: ops.Sum) -> bool:
    """Whether the operands are added as they are, so that requantizing does no more than clip."""
    step = op.requantize
    unit = 1 << step.shift
    remainder = step.offset * step.multiplier + step.rounding
    is_unscaled = all((each * step.multiplier == unit).all() for each in op.multipliers)
    return is_unscaled and bool(((remainder >= 0) & (remainder < unit)).all())


def is_exact_in_float32(step: ops.Requantize) -> bool:
    """Whether no input makes float32 round. A product that will be clipped may."""
    unclipped = (max(-step.low, step.high) + 1) << step.shift
    products = np.minimum(unclipped, step.accumulator_bound * step.multiplier)
    is_power_of_two = step.multiplier & (step.multiplier - 1) == 0
    fits = is_power_of_two | (products <= FLOAT32_EXACT)
    return step.accumulator_bound < FLOAT32_EXACT and bool(fits.all())
