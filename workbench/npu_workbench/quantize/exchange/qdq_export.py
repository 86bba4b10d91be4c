"""A program as a QDQ model: its network, between QuantizeLinear and DequantizeLinear nodes.

Such a model states scales and leaves the arithmetic to whoever runs it. It has the program's
integer weights, but a result may be rounded to the neighbouring step.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, shape_inference

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.conversion import at_opset, make_float32, opset_of
from npu_workbench.model.onnx.names import FreshNames, names_in, redirect_reads
from npu_workbench.model.onnx.protos import captured_names
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.exchange.rounded import BIAS_BITS, Parameter, nodes_of, rounded_network

_OPSET_FOR_CHANNELS, _OPSET_FOR_16_BITS = 13, 21


def export_qdq(
    network: Graph, program: Program, further: Mapping[str, ops.Encoding] | None = None
) -> onnx.ModelProto:
    """`further` quantizes tensors that the program leaves in float."""
    rounded = rounded_network(network, program)
    activations = {**(further or {}), **rounded.activations}
    model = to_onnx(rounded.network)
    make_float32(model)
    widths = {each.bits for each in activations.values()}
    widths |= {each.bits for each in rounded.weights.values()}
    needed = _OPSET_FOR_16_BITS if max(widths, default=8) > 8 else _OPSET_FOR_CHANNELS
    model = at_opset(model, max(opset_of(model), needed))

    floats = _unquantized(program) & rounded.activations.keys()
    quantizers = _Quantizers(model.graph, activations)
    quantizers.store({**rounded.weights, **rounded.biases})
    quantizers.insert(floats, float_reads(network, program))
    return shape_inference.infer_shapes(model)


def _unquantized(program: Program) -> set[str]:
    """The tensors that the program holds as they were given or computed in float."""
    computed = (name for op in program.ops if isinstance(op, ops.Float) for name in op.outputs)
    return {*program.inputs, *computed}


def float_reads(network: Graph, program: Program) -> dict[str, set[str]]:
    """What each node that falls back reads before it is quantized, by the node's output."""
    quantized = {name for name, holder in program.holders.items() if holder.encoding}
    floats = _unquantized(program) & quantized
    return {
        node.output.name: floats.intersection(op.inputs)
        for op in program.ops
        if isinstance(op, ops.Float)
        for node in nodes_of(op, program, network)
    }


class _Quantizers:
    def __init__(self, graph: onnx.GraphProto, activations: Mapping[str, ops.Encoding]) -> None:
        self._graph, self._activations = graph, activations
        self._fresh = FreshNames(names_in(graph))
        self._nodes: list[onnx.NodeProto] = []

    def store(self, parameters: Mapping[str, Parameter]) -> None:
        """Replace float constants by their integers."""
        kept = [tensor for tensor in self._graph.initializer if tensor.name not in parameters]
        self._graph.ClearField("initializer")
        self._graph.initializer.extend(kept)
        for name, parameter in parameters.items():
            dtype = np.int32 if parameter.bits == BIAS_BITS else parameter.integers.dtype
            scales = parameter.scales.astype(np.float32).squeeze()
            inputs = (
                self._constant(f"{name}/quantized", parameter.integers.astype(dtype)),
                *self._grid(name, scales, np.zeros(scales.shape, dtype)),
            )
            axis = {"axis": parameter.axis} if scales.ndim else {}
            self._add("DequantizeLinear", name, inputs, name, **axis)

    def insert(self, floats: set[str], unrounded: Mapping[str, set[str]]) -> None:
        """Put a pair after each tensor with an encoding, and let its readers read that."""
        graph = self._graph
        outputs = {port.name for port in graph.output} - floats
        rounded: dict[str, str] = {}
        for name in self._encoded(port.name for port in graph.input):
            rounded[name] = self._pair(name, name, self._fresh(f"{name}/dequantized"))
        for node in graph.node:
            spared = unrounded.get(node.output[0], ())
            reads = (name for name in (*node.input, *captured_names(node)) if name not in spared)
            redirect_reads(node, {name: rounded[name] for name in reads if name in rounded})
            self._nodes.append(node)
            for name in self._encoded(node.output):
                if name in outputs:
                    self._pair(name, self._step_aside(node, name), name)
                else:
                    rounded[name] = self._pair(name, name, self._fresh(f"{name}/dequantized"))
        graph.ClearField("node")
        graph.node.extend(self._nodes)

    def _encoded(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self._activations]

    def _step_aside(self, node: onnx.NodeProto, output: str) -> str:
        """The name of a model's output goes to the node that dequantizes it."""
        node.name = node.name or node.output[0]
        exact = self._fresh(f"{output}/float")
        node.output[list(node.output).index(output)] = exact
        return exact

    def _pair(self, tensor: str, source: str, result: str) -> str:
        encoding = self._activations[tensor]
        scale = np.array(encoding.scale, np.float32)
        grid = self._grid(tensor, scale, np.array(encoding.zero_point, encoding.dtype))
        integers = self._fresh(f"{tensor}/quantized")
        self._add("QuantizeLinear", tensor, (source, *grid), integers)
        self._add("DequantizeLinear", tensor, (integers, *grid), result)
        return result

    def _grid(self, tensor: str, scale: Array, zero_point: Array) -> tuple[str, str]:
        return (
            self._constant(f"{tensor}/scale", scale),
            self._constant(f"{tensor}/zero_point", zero_point),
        )

    def _constant(self, wanted: str, values: Array) -> str:
        name = self._fresh(wanted)
        self._graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    def _add(
        self, op_type: str, tensor: str, inputs: tuple[str, ...], output: str, **attributes: Any
    ) -> None:
        name = self._fresh(f"{tensor}/{op_type}")
        self._nodes.append(helper.make_node(op_type, inputs, [output], name, **attributes))
