"""Take over a model that is quantized already."""

from collections.abc import Callable

from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.layers import Layer
from npu_workbench.model.quantized.integer_form import integer_form
from npu_workbench.model.quantized.qdq_form import is_qdq
from npu_workbench.program.program import Program
from npu_workbench.quantize.exchange.integer_import import import_integer_form
from npu_workbench.quantize.exchange.qdq_import import import_qdq
from npu_workbench.quantize.scheme import Scheme


def adopt(graph: Graph, scheme: Scheme, falls_back: Callable[[Node], bool]) -> Program:
    """The program with the model's own numbers."""

    def in_float(layer: Layer) -> bool:
        return scheme.falls_back_in_float and any(map(falls_back, layer.nodes))

    if is_qdq(graph):
        return import_qdq(graph, in_float, scheme.follows_litert or graph.tflite is not None)
    layers = integer_form(graph)
    assert layers, "a float model has no numbers to adopt"
    return import_integer_form(graph, layers, in_float)
