"""Models that bring their own scales, in QuantizeLinear and DequantizeLinear nodes."""

from npu_workbench.model.graph import QUANTIZERS, Node, Tensor
from npu_workbench.model.operators import CONVOLUTIONS, RESHAPES
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.layer_table import ELEMENT_WISE, LAYERS, RESIZES
from npu_workbench.targets.tidl.importer.site import Import, TidlSite
from npu_workbench.targets.tidl.options import PREQUANTIZED
from npu_workbench.targets.tidl.socs import SOCS
from npu_workbench.targets.tidl.sources import OPERATORS, QUANTIZATION

_WEIGHTED = (*CONVOLUTIONS, "Gemm", "MatMul")
_BYTES = ("int8", "uint8")
_KEEPING_SCALES = RESHAPES | {"Split", "Slice", "Pad", "Transpose", "Cast"}
_REQUANTIZE = "Quantize the float model again with these settings, or let TIDL calibrate it."
_AXIS_ONE = "The axis is 1, except for weights."
_PER_TENSOR = "Quantize activations per tensor, and leave the axis out."

RULES = Rulebook[TidlSite]("tidl")


@RULES.rule(
    *QUANTIZERS,
    limit="These nodes are offloaded only in a model that is declared pre-quantized.",
    source=OPERATORS,
    remedy=f"Set {PREQUANTIZED.key} to 1.",
)
def prequantized(site: TidlSite) -> str | None:
    return None if site.run.is_prequantized else f"{PREQUANTIZED.key} is 0."


@RULES.rule("QuantizeLinear", limit=_AXIS_ONE, source=OPERATORS, remedy=_PER_TENSOR)
def quantize_axis(site: TidlSite) -> str | None:
    return site.unless(axis=1)


@RULES.rule(
    "DequantizeLinear",
    limit=_AXIS_ONE,
    source=OPERATORS,
    remedy=_PER_TENSOR,
    outcome=None,
)
def dequantize_axis(site: TidlSite) -> str | None:
    return None if site.node.is_constant else site.unless(axis=1)


@RULES.rule(
    "QuantizeLinear",
    limit="A pre-quantized model has 8 bits.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
)
def qdq_bits(site: TidlSite) -> str | None:
    dtype = site.node.output.dtype
    return None if dtype in _BYTES else f"It quantizes to {dtype}."


@RULES.rule(
    *QUANTIZERS,
    limit="The model's input is quantized symmetrically, per tensor.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
)
def qdq_input(site: TidlSite) -> str | None:
    if site.source.name in site.run.graph.producers or site.source.is_constant:
        return None
    if site.node.inputs[1].size > 1:
        return "It has a scale for each channel."
    return "It has a zero point." if _has_zero_point(site.node) else None


@RULES.rule(
    *_WEIGHTED,
    limit="Weights are stored as 8-bit integers, and they and the biases have no zero point.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
)
def qdq_weights(site: TidlSite) -> str | None:
    weights = site.node.input(1)
    if site.run.has_scales and weights.is_constant:
        stored = site.run.producer(weights, "DequantizeLinear")
        if (dtype := (stored.inputs[0] if stored else weights).dtype) not in _BYTES:
            return f"'{weights.name}' is stored as {dtype}."
    shifted = [each.output.name for each in _stored_operands(site) if _has_zero_point(each)]
    return f"'{shifted[0]}' has a zero point." if shifted else None


@RULES.rule(
    *_WEIGHTED,
    *ELEMENT_WISE,
    *("BatchNormalization", "PRelu"),
    limit="The constants of a Conv, Gemm or MatMul may have a scale for each output channel. "
    "Those of any other layer have one scale.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
)
def qdq_weight_axis(site: TidlSite) -> str | None:
    for dequantizer in _stored_operands(site):
        stored, scales = dequantizer.output, dequantizer.inputs[1].size
        axis = dequantizer.argument("axis", 1) % max(stored.rank, 1)
        if scales > 1 and axis != _channel_axis(site, stored):
            return f"'{stored.name}' has {scales} scales along axis {axis}."
    return None


@RULES.rule(
    *("AveragePool", "GlobalAveragePool", "BatchNormalization", "ConvTranspose", "PRelu"),
    *RESIZES,
    limit="These layers read and write symmetric tensors. A nearest Resize passes a zero point on.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
)
def qdq_symmetric_layer(site: TidlSite) -> str | None:
    node, run = site.node, site.run
    if node.op in RESIZES and node.argument("mode", "nearest") == "nearest":
        return None
    before = run.producer(site.source, "DequantizeLinear")
    if before and _has_zero_point(before):
        return "Its input has a zero point."
    after = _quantizers_of(node, run) if before else []
    return "Its result has a zero point." if any(map(_has_zero_point, after)) else None


@RULES.rule(
    "QuantizeLinear",
    limit="This SoC has no asymmetric quantization.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
    devices=[soc.name for soc in SOCS if not soc.has_asymmetric_quantization],
)
def qdq_zero_point(site: TidlSite) -> str | None:
    return "It has a zero point." if _has_zero_point(site.node) else None


@RULES.rule(
    *sorted(LAYERS.keys() - _KEEPING_SCALES - QUANTIZERS),
    limit="In a pre-quantized model a layer's result is quantized: at once, or after the bias, "
    "BatchNormalization or Relu that it takes in. LayerNorm, GELU and SiLU need that only at "
    "their end.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
)
def qdq_result(site: TidlSite) -> str | None:
    node, run = site.node, site.run
    if not run.has_scales or not node.output.is_float:
        return None
    is_settled = _quantizers_of(node, run) or _is_continued(node, run)
    return None if is_settled else f"'{node.output.name}' has no scale."


def _quantizers_of(node: Node, run: Import) -> list[Node]:
    readers = run.graph.consumers.get(node.output.name, [])
    return [reader for reader in readers if reader.op == "QuantizeLinear"]


def _is_continued(node: Node, run: Import) -> bool:
    """Whether the importer makes one layer of the node and what reads it."""
    if node in run.blocks and node is not run.blocks[node][-1]:
        return True
    if (reader := run.graph.sole_consumer(node.output)) is None:
        return False
    match reader.op:
        case "Relu" | "Clip":
            return node.op in (*_WEIGHTED, *ELEMENT_WISE, "BatchNormalization")
        case "BatchNormalization":
            return node.op in CONVOLUTIONS
        case "Add" | "Mul" if len(reader.variables) == 1:
            return (reader.op == "Add" and node.op in _WEIGHTED) or _normalizes(node, run)
        case "Mul":
            return node.op == "Sigmoid" and node.inputs[0].name in (t.name for t in reader.inputs)
    return False


def _normalizes(node: Node, run: Import) -> bool:
    """It ends the pattern of a LayerNorm, or applies the gamma after that."""
    ends = (node, run.graph.producers.get(node.variables[0].name) if node.op == "Mul" else None)
    return any(end and end.op == "Div" and end in run.blocks for end in ends)


def _stored_operands(site: TidlSite) -> list[Node]:
    constants = (tensor for tensor in site.node.reads if tensor.is_constant)
    return list(filter(None, (site.run.producer(each, "DequantizeLinear") for each in constants)))


def _channel_axis(site: TidlSite, stored: Tensor) -> int | None:
    node = site.node
    if node.op == "Conv" or (node.op == "Gemm" and node.argument("transB") and stored.rank > 1):
        return 0
    is_bias = node.op == "Add" and any(site.run.producer(t, "MatMul") for t in node.variables)
    return stored.rank - 1 if is_bias or node.op in ("Gemm", "MatMul") else None


def _has_zero_point(quantizer: Node) -> bool:
    zero_point = quantizer.input(2)
    return zero_point.is_constant and bool(zero_point.contents.any())
