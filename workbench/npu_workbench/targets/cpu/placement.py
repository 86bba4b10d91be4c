"""Tell the layers that the workbench's own C runs from those that need general code."""

from collections.abc import Sequence

from npu_workbench.model.graph import Node
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import NO_OPS
from npu_workbench.model.quantized.integer_form import integer_form
from npu_workbench.model.quantized.qdq_form import Conversion, is_qdq, qdq_form
from npu_workbench.placement.rules import Rulebook, RuleTable
from npu_workbench.placement.verdicts import Citation, Placement, Verdict, Verdicts
from npu_workbench.targets.target import Candidate

ONNX_OPERATORS = Citation("ONNX operators", "https://onnx.ai/onnx/operators/")

BOOK = Rulebook[Layer]("cpu")
BOOK.tables.append(
    RuleTable(
        "Layers with an integer form",
        ("Kind",),
        tuple((kind,) for kind in Kind if kind is not Kind.OTHER),
        "These, and Softmax, are `software`. Identity, Dropout and the QuantizeLinear and "
        "DequantizeLinear nodes of a quantized model are folded.",
    )
)


@BOOK.rule(
    limit="The generated C runs the layers that have an integer form, and Softmax.",
    source=ONNX_OPERATORS,
    remedy="Express it with such layers, or cut the model here and do the rest in your own code.",
)
def float_layer(layer: Layer) -> str | None:
    head = layer.head
    has_kernel = layer.kind is not Kind.OTHER or (head.op == "Softmax" and head.is_static)
    return None if has_kernel else f"This {head.op} has no integer form."


def place(candidate: Candidate) -> Verdicts:
    verdicts: dict[Node, Verdict] = {}
    for layer in _layers(candidate):
        verdicts |= dict.fromkeys(layer.nodes, _verdict(layer))
    return verdicts


def _layers(candidate: Candidate) -> Sequence[Layer]:
    """What a quantized model leaves in float stays there."""
    graph = candidate.graph
    if is_qdq(graph):
        return qdq_form(graph).layers
    if exported := integer_form(graph):
        return [Layer(Kind.OTHER, one.nodes) if type(one) is Layer else one for one in exported]
    return candidate.layers


def _verdict(layer: Layer) -> Verdict:
    if isinstance(layer, Conversion) or layer.head.op in NO_OPS:
        return Verdict(Placement.FOLDED)
    found = float_layer.breach(layer)
    return float_layer.verdict(found) if found else Verdict(Placement.SOFTWARE)
