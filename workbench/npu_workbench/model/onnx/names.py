"""Names for what is added to an ONNX model, and renaming what is there."""

from collections.abc import Iterable, Iterator, Mapping

import onnx

from npu_workbench.model.onnx.protos import bodies_of


class FreshNames:
    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def __call__(self, wanted: str) -> str:
        """The wanted name, numbered if it is in use."""
        name, number = wanted, 1
        while name in self._taken:
            number += 1
            name = f"{wanted}_{number}"
        self._taken.add(name)
        return name


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """A graph, and the bodies of its nodes at any depth."""
    yield graph
    for node in graph.node:
        for _, body in bodies_of(node):
            yield from graphs_in(body)


def names_in(graph: onnx.GraphProto) -> Iterator[str]:
    """Of nodes and tensors alike."""
    for each in graphs_in(graph):
        yield from (port.name for port in each.input)
        yield from (tensor.name for tensor in each.initializer)
        yield from (name for node in each.node for name in (node.name, *node.output))


def name_nodes(graph: onnx.GraphProto) -> None:
    """A node without a name takes that of its first output, which an optimizer might change."""
    fresh = FreshNames(node.name for node in graph.node)
    for node in graph.node:
        node.name = node.name or fresh(next(filter(None, node.output)))


def redirect_reads(node: onnx.NodeProto, names: Mapping[str, str]) -> None:
    node.input[:] = [names.get(name, name) for name in node.input]
    for _, body in bodies_of(node):
        rename_tensors(body, names)


def rename_tensors(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for node in graph.node:
        redirect_reads(node, names)
        node.output[:] = [names.get(name, name) for name in node.output]
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = names.get(value.name, value.name)
    for tensor in graph.initializer:
        tensor.name = names.get(tensor.name, tensor.name)
