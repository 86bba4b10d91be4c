"""Remove the adapters between two layers that were rewritten alike."""

from dataclasses import replace

from npu_workbench.model.graph import Graph, Node

# A Pad adapter feeds only channels that count for nothing, so any finite values will do there.
_UNDOES = {"Reshape": "Reshape", "Pad": "Slice"}


def without_opposed_adapters(graph: Graph) -> Graph:
    while pair := _opposed_pair(graph):
        first, second = pair
        source = first.inputs[0]
        dropped, changes = {second}, {second.output.name: source}
        if graph.sole_consumer(first.output) is second:
            # The layer gets back the name that the user knows it by.
            renamed = replace(source, name=first.output.name)
            dropped, changes = {first, second}, {source.name: renamed, second.output.name: renamed}
        nodes = (node.rewired(changes) for node in graph.nodes if node not in dropped)
        graph = replace(graph, nodes=tuple(nodes))
    return graph


def _opposed_pair(graph: Graph) -> tuple[Node, Node] | None:
    for second in graph.nodes:
        first = graph.producers.get(second.inputs[0].name) if second.is_adapter else None
        is_opposed = first and first.is_adapter and first.op == _UNDOES.get(second.op)
        if first and is_opposed and first.inputs[0].shape == second.output.shape:
            return first, second
    return None
