"""Tell the layers that the workbench's own C runs from those that need general code."""

from collections.abc import Sequence

import numpy as np

from npu_workbench.base.wording import byte_text, count_text, counted
from npu_workbench.codegen.layers.floats import has_float_kernel
from npu_workbench.model.graph import Node
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import NO_OPS, multiply_accumulates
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
        "These are `software`, as are the LayerNorm, RMSNorm, SiLU, GELU and other functions of "
        "one value that exporters spell out in several nodes. Identity, Dropout and the "
        "QuantizeLinear and DequantizeLinear nodes of a quantized model are folded.",
    )
)


@BOOK.rule(
    limit="A layer with no integer form runs as a float kernel in the generated C. Its values take "
    "4 bytes each, and a core without a floating-point unit is many times slower on it.",
    source=ONNX_OPERATORS,
    remedy="Accept the cost, or express it with layers that have an integer form.",
)
def float_kernel(layer: Layer) -> str | None:
    if not _is_float(layer) or not all(map(has_float_kernel, layer.nodes)):
        return None
    tensors = {tensor.name: tensor for tensor in layer.inputs + layer.outputs}.values()
    size = sum(t.size * (4 if t.is_float else np.dtype(t.dtype).itemsize) for t in tensors)
    macs = sum(map(multiply_accumulates, layer.nodes))
    work = f"{count_text(macs)} MACs" if macs else counted(max(t.size for t in tensors), "value")
    return f"This {layer.head.op} runs as a float kernel, on {work} in {byte_text(size)} of RAM."


@BOOK.rule(
    limit="The generated C runs the layers that have an integer form or a float kernel. With any "
    "other, the model is emulated but has no C.",
    source=ONNX_OPERATORS,
    remedy="Express it with such layers, or cut the model here and do the rest in your own code.",
)
def float_layer(layer: Layer) -> str | None:
    has_c = not _is_float(layer) or all(map(has_float_kernel, layer.nodes))
    return None if has_c else f"This {layer.head.op} has no integer form and no float kernel."


def _is_float(layer: Layer) -> bool:
    """A Softmax that a quantized model leaves in float still works on its input's integers."""
    return layer.kind is Kind.OTHER and not (layer.head.op == "Softmax" and layer.head.is_static)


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
    verdicts = (rule.verdict(found) for rule in BOOK.rules if (found := rule.breach(layer)))
    return next(verdicts, Verdict(Placement.SOFTWARE))
