"""A graph as an ONNX model again, and as something to run."""

from collections.abc import Iterable
from dataclasses import replace

import onnx
from onnx import helper, numpy_helper

from npu_workbench.base.runtime import OnnxSession
from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.model.onnx.protos import node_proto, value_info

# Before this version every initializer had to be listed as an input too.
_OLDEST_IR_VERSION = 4


def to_onnx(graph: Graph) -> onnx.ModelProto:
    outputs = {tensor.name for tensor in graph.outputs}
    nodes = [node_proto(node) for node in graph.nodes]
    _clear_repeated_names(nodes)
    stored = [
        numpy_helper.from_array(tensor.value, name)
        for name, tensor in graph.tensors.items()
        if tensor.value is not None and name not in graph.producers
    ]
    inner = [
        value_info(tensor)
        for node in graph.nodes
        for tensor in node.writes
        if tensor.dtype and tensor.name not in outputs
    ]
    return helper.make_model(
        helper.make_graph(
            nodes,
            "main",
            inputs=[value_info(tensor) for tensor in graph.inputs],
            outputs=[value_info(tensor) for tensor in graph.outputs],
            initializer=stored,
            value_info=inner,
        ),
        opset_imports=[helper.make_opsetid(*item) for item in graph.opsets.items()],
        functions=[onnx.FunctionProto.FromString(function) for function in graph.functions],
        ir_version=max(graph.ir_version, _OLDEST_IR_VERSION),
        producer_name="npu-workbench",
    )


def float_session(graph: Graph, probes: Iterable[Tensor] = ()) -> OnnxSession:
    """The graph in onnxruntime, giving the probed tensors after its outputs."""
    outputs = {tensor.name: tensor for tensor in (*graph.outputs, *probes)}
    return OnnxSession(to_onnx(replace(graph, outputs=tuple(outputs.values()))).SerializeToString())


def _clear_repeated_names(nodes: list[onnx.NodeProto]) -> None:
    """onnxruntime refuses two nodes of one name, but any number without."""
    seen = set()
    for node in nodes:
        if node.name in seen:
            node.ClearField("name")
        seen.add(node.name)
