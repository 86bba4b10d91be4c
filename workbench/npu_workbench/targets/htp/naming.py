"""Names by which a node is found again, whatever onnxruntime's optimizer appends to them."""

import re
from dataclasses import replace

from npu_workbench.model.graph import Graph, Node

# What is made for a node, such as the DequantizeLinear of its weights, is named after it too.
_NODE = re.compile(r"node#(\d+)#(?!.*uantizeLinear)")
_MENTION = re.compile(r"node#(\d+)#(?:_token_\d+)?")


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
