"""Exact rewrites of a QDQ model, for forms that Qualcomm's compiler fails on."""

from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from npu_workbench.model.onnx.names import FreshNames, names_in
from npu_workbench.model.onnx.protos import tensor_from
from npu_workbench.model.operators import RESHAPES


def work_around(model: onnx.ModelProto) -> onnx.ModelProto:
    for rewrite in (_Editor.reshape_between_quantizers, _Editor.widen_single_input):
        editor = _Editor(model.graph)
        nodes = [new for node in model.graph.node for new in rewrite(editor, node) or [node]]
        model.graph.ClearField("node")
        model.graph.node.extend(nodes)
    return model


class _Editor:
    """Each rewrite returns the nodes that take a node's place, or None."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._fresh = graph, FreshNames(names_in(graph))
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._sizes = {
            value.name: tensor_from(value.name, value.type).size
            for value in (*graph.input, *graph.value_info)
        }
        dequantizers = [node for node in graph.node if node.op_type == "DequantizeLinear"]
        self._writing = {node.output[0]: node for node in dequantizers}
        self._reading = {node.input[0]: node for node in dequantizers}

    def reshape_between_quantizers(self, node: NodeProto) -> list[NodeProto] | None:
        """Converters from TensorFlow Lite reshape bare integers. The compiler refuses that, and
        then the layer that follows."""
        reader = self._reading.get(node.output[0])
        if node.op_type not in RESHAPES | {"Transpose"} or not reader or not self._is_plain(reader):
            return None
        grid, integers = reader.input[1:], node.output[0]
        before = self._node("DequantizeLinear", integers, node.input[0], *grid)
        node.input[0], node.output[0] = before.output[0], self._fresh(f"{integers}/float")
        after = self._node("QuantizeLinear", integers, node.output[0], *grid)
        after.output[0] = integers
        return [before, node, after]

    def widen_single_input(self, node: NodeProto) -> list[NodeProto] | None:
        """The compiler never ends on a quantized dense layer that reads a single value.

        So the layer reads it twice, and the weights of the second are zero.
        """
        if node.op_type not in ("Gemm", "MatMul") or self._sizes.get(node.input[0]) != 1:
            return None
        source, weights = (self._writing.get(name) for name in node.input[:2])
        attributes = {each.name: each.i for each in node.attribute}
        if not source or not weights or attributes.get("transA") or not self._is_plain(source):
            return None
        if len(weights.input) < 3 or not set(weights.input) <= self._constants.keys():
            return None
        integers, _, zeros = (numpy_helper.to_array(self._constants[n]) for n in weights.input)
        if integers.ndim != 2:
            return None
        idle = np.broadcast_to(zeros.ravel(), integers.size).reshape(integers.shape)
        padded = np.concatenate([integers, idle], axis=attributes.get("transB", 0))
        stored = numpy_helper.from_array(padded, self._fresh(f"{weights.input[0]}/padded"))
        self._graph.initializer.append(stored)
        wider = self._node("DequantizeLinear", stored.name, stored.name, *weights.input[1:])
        wider.attribute.extend(weights.attribute)

        name, grid = node.input[0], source.input[1:]
        twice = self._node("Concat", name, name, name, axis=-1)
        quantize = self._node("QuantizeLinear", name, twice.output[0], *grid)
        dequantize = self._node("DequantizeLinear", name, quantize.output[0], *grid)
        node.input[:2] = [dequantize.output[0], wider.output[0]]
        return [wider, twice, quantize, dequantize, node]

    def _is_plain(self, quantizer: NodeProto) -> bool:
        """Whether it has one scale, and a zero point to give a QuantizeLinear its type."""
        scale = self._constants.get(quantizer.input[1])
        return scale is not None and not scale.dims and len(quantizer.input) == 3

    def _node(self, op_type: str, after: str, *inputs: str, **attributes: Any) -> NodeProto:
        name = self._fresh(f"{after}/{op_type}")
        return helper.make_node(op_type, inputs, [self._fresh(f"{name}/out")], name, **attributes)
