"""Models that bring their own scales, in QuantizeLinear and DequantizeLinear nodes."""

from npu_workbench.model.graph import QUANTIZERS, Node
from npu_workbench.model.operators import CONVOLUTIONS, POOLS
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.layer_table import ELEMENT_WISE
from npu_workbench.targets.tidl.importer.site import TidlSite
from npu_workbench.targets.tidl.options import PREQUANTIZED
from npu_workbench.targets.tidl.sources import OPERATORS, QUANTIZATION

_WEIGHTED = (*CONVOLUTIONS, "Gemm", "MatMul")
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
    return None if dtype in ("int8", "uint8") else f"It quantizes to {dtype}."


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
    limit="Weights and biases are quantized symmetrically.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
)
def qdq_weights(site: TidlSite) -> str | None:
    for tensor in site.node.inputs:
        dequantizer = site.run.producer(tensor, "DequantizeLinear")
        if dequantizer and tensor.is_constant and _has_zero_point(dequantizer):
            return f"'{tensor.name}' has a zero point."
    return None


@RULES.rule(
    *_WEIGHTED,
    *ELEMENT_WISE,
    *POOLS,
    *("GlobalAveragePool", "BatchNormalization", "Concat", "Relu", "Resize", "Softmax"),
    limit="In a pre-quantized model a layer's result is quantized: at once, or after the Relu or "
    "BatchNormalization that it takes in.",
    source=QUANTIZATION,
    remedy=_REQUANTIZE,
    outcome=None,
)
def qdq_result(site: TidlSite) -> str | None:
    node, run = site.node, site.run
    if not run.is_prequantized or not run.producer(site.source, "DequantizeLinear"):
        return None
    # Element-wise nodes may be the start of GELU, SiLU or LayerNorm, which need a scale only once.
    continuations = {"QuantizeLinear", "Relu", "Clip", "BatchNormalization", "Erf", *ELEMENT_WISE}
    readers = run.graph.consumers.get(node.output.name, [])
    if any(reader.op in continuations for reader in readers):
        return None
    return f"'{node.output.name}' has no scale."


def _has_zero_point(quantizer: Node) -> bool:
    zero_point = quantizer.input(2)
    return zero_point.is_constant and bool(zero_point.contents.any())
