"""The ONNX models that Qualcomm's compiler is given, with names that survive its optimizer."""

import re
from dataclasses import replace

from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.layers import fuse
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.model.quantized.prequantized import is_prequantized
from npu_workbench.program.program import Program
from npu_workbench.quantize.exchange.qdq_export import export_qdq
from npu_workbench.quantize.exchange.stand_in import stand_in_program
from npu_workbench.quantize.precision import plan_precision
from npu_workbench.targets.enpu.scheme import ACTIVATION_BITS
from npu_workbench.targets.htp.scheme import htp_scheme
from npu_workbench.targets.htp.workarounds import work_around

# What is made for a node, such as the DequantizeLinear of its weights, is named after it too.
_NODE = re.compile(r"node#(\d+)#(?!.*uantizeLinear)")
_MENTION = re.compile(r"node#(\d+)#(?:_token_\d+)?")


def quantized_model(network: Graph, program: Program) -> bytes:
    model = to_onnx(network) if is_prequantized(network) else export_qdq(network, program)
    return work_around(model).SerializeToString()


def stand_in(network: Graph, activation_bits: int) -> bytes:
    """The quantized model with made-up ranges. The compiler decides by types, not by scales."""
    if is_prequantized(network):
        return work_around(to_onnx(network)).SerializeToString()
    precision = plan_precision(fuse(network), htp_scheme({ACTIVATION_BITS.key: activation_bits}))
    return quantized_model(network, stand_in_program(network, precision, lambda _: False))


def marked(graph: Graph) -> Graph:
    """Users' nodes may have no name, or share one."""
    nodes = (replace(node, name=f"node#{index}#") for index, node in enumerate(graph.nodes))
    return replace(graph, nodes=tuple(nodes))


def labelled(graph: Graph) -> Graph:
    """For a model that is deployed, and whose profile should show the user's names."""
    return replace(graph, nodes=tuple(replace(node, name=node.label) for node in graph.nodes))


def before_optimising(name: str) -> str:
    return re.sub(r"_token_\d+$", "", name)


def node_named(name: str, graph: Graph) -> Node | None:
    """None for what was inserted: a quantizer, or a Transpose into the HTP's layout."""
    return graph.nodes[int(found[1])] if (found := _NODE.match(name)) else None


def nodes_in(text: str, graph: Graph) -> list[Node]:
    return [graph.nodes[int(index)] for index in _MENTION.findall(text)]


def in_users_words(text: str, graph: Graph) -> str:
    return _MENTION.sub(lambda found: graph.nodes[int(found[1])].label, text)
