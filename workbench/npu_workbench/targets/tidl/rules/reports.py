"""What is offloaded, yet known or reported to go wrong afterwards."""

from npu_workbench.model.operators import CONVOLUTIONS
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.optimizer import applies_attention
from npu_workbench.targets.tidl.importer.site import TidlSite
from npu_workbench.targets.tidl.options import TENSOR_BITS, WIDE_OUTPUTS
from npu_workbench.targets.tidl.socs import AM62A, AM67A
from npu_workbench.targets.tidl.sources import AM62A_REPORT, AM67A_REPORT, OPERATORS

REPORTED_TAG = "11_02_17_00"
"""The tools with which the failures on the AM62A were seen."""

RULES = Rulebook[TidlSite]("tidl")


@RULES.rule(
    *("Sigmoid", "LeakyRelu", "Mish", "Exp", "Log", "Tan", "Acos", "Asin", "Asinh"),
    limit=f"With tools {REPORTED_TAG} it is reported to compile, and then to fail on the board. "
    "Nearly all such activations pass at 16 bits.",
    source=AM62A_REPORT,
    remedy=f"Add its output to {WIDE_OUTPUTS.key}, deny the node, or retrain with Relu.",
    outcome=None,
    devices=[AM62A.name],
    foretells_failure=True,
)
def table_activation(site: TidlSite) -> str | None:
    return f"{site.node.op} runs at 8 bits." if site.bits == 8 else None


@RULES.rule(
    "MatMul",
    limit="The transformers DeiT-tiny and Swin-tiny are reported to compile and not to run.",
    source=AM62A_REPORT,
    remedy="Try the model on the board early, or choose a convolutional one.",
    outcome=None,
    devices=[AM62A.name],
    foretells_failure=True,
)
def attention(site: TidlSite) -> str | None:
    return "It applies attention weights." if applies_attention(site.node, site.run.graph) else None


@RULES.rule(
    *CONVOLUTIONS,
    *("Gemm", "MatMul"),
    limit="YOLOX-nano at 16 bits is reported to compile, and then to hang while it loads.",
    source=AM62A_REPORT,
    remedy="Widen single layers instead, and try the model on the board early.",
    outcome=None,
    devices=[AM62A.name],
    foretells_failure=True,
)
def wide_model(site: TidlSite) -> str | None:
    return f"{TENSOR_BITS.key} is 16." if TENSOR_BITS.of(site.run.settings) == 16 else None


@RULES.rule(
    *CONVOLUTIONS,
    *("Gemm", "MatMul"),
    limit="With tools 11_01_06_00, float16 weights are reported to prevent import.",
    source=AM67A_REPORT,
    remedy="Give TI's tools the hand-off's model, which is float32.",
    outcome=None,
    devices=[AM67A.name],
)
def half_precision(site: TidlSite) -> str | None:
    is_half = any(tensor.is_constant and tensor.dtype == "float16" for tensor in site.node.inputs)
    return "Its weights are float16." if is_half else None


@RULES.rule(
    "GridSample",
    limit="In nearest mode TIDL rounds unlike ONNX, so results can differ.",
    source=OPERATORS,
    remedy="Sample bilinearly, or compare the outputs on the board.",
    outcome=None,
)
def grid_sample_rounding(site: TidlSite) -> str | None:
    return "Its mode is nearest." if site.node.argument("mode") == "nearest" else None


@RULES.rule(
    "TopK",
    limit="Equal values may come in another order on the board than on the PC.",
    source=OPERATORS,
    remedy="Do not rely on the order of ties.",
    outcome=None,
)
def topk_ties(site: TidlSite) -> str | None:
    return "It sorts quantized values, among which ties are common."
