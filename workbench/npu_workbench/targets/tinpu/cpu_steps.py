"""Why a node is in none of the NPU's layers, from the most to the least specific reason."""

from npu_workbench.model.layers import Kind
from npu_workbench.model.quantized.integer_form import Normalisation, OutputScaling
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tinpu.patterns import EXPORT_AGAIN
from npu_workbench.targets.tinpu.sites import RESIDUAL_SPAN, Form, NpuSite, npu_kind
from npu_workbench.targets.tinpu.sources import C2000WARE, COMPILER_GUIDE

CPU_STEPS = Rulebook[NpuSite]("tinpu")


@CPU_STEPS.rule(
    limit="The CPU does that. It is shown as folded into the copying by which the CPU fills and "
    "empties the NPU's buffers.",
    source=C2000WARE,
    remedy="Give the layer this shape in the model itself, and no such step is needed.",
    outcome=None,
)
def channel_copy(site: NpuSite) -> str | None:
    found = f"A {site.layer.head.op} fits the channels where the NPU's work begins or ends."
    return found if site.is_copy else None


@CPU_STEPS.rule(
    limit="TI's compiler turns a model with QuantizeLinear and DequantizeLinear nodes into "
    "integer code for the CPU, and leaves the NPU idle.",
    source=COMPILER_GUIDE,
    remedy=EXPORT_AGAIN,
)
def qdq(site: NpuSite) -> str | None:
    return "The model is in QDQ form." if site.form is Form.QDQ else None


@CPU_STEPS.rule(
    limit="The NPU takes integers, so the CPU scales and rounds each input value first.",
    source=COMPILER_GUIDE,
    remedy="Nothing is wrong: every NPU model starts with this step. With skip_normalize=true it "
    "moves from TI's library to your own code.",
)
def input_normalisation(site: NpuSite) -> str | None:
    is_scaling = site.form is Form.FLOAT and site.layer.kind is Kind.SCALE
    if is_scaling or isinstance(site.layer, Normalisation):
        return None if site.source.name in site.graph.producers else "This normalises an input."
    return None


@CPU_STEPS.rule(
    limit="The NPU gives integers, so the CPU multiplies them by the output's scale.",
    source=COMPILER_GUIDE,
    remedy="Nothing is wrong. A model exported with output_int=true has no such step.",
)
def output_scaling(site: NpuSite) -> str | None:
    return "This dequantizes an output." if isinstance(site.layer, OutputScaling) else None


@CPU_STEPS.rule(
    limit="In an integer export a layer reads integers, has whole weights and is followed by "
    "Add, Mul, Mul or Div, Floor and Clip.",
    source=COMPILER_GUIDE,
    remedy=EXPORT_AGAIN,
)
def integer_pattern(site: NpuSite) -> str | None:
    is_float = site.form is Form.INTEGER and not site.kind and npu_kind(site.layer)
    return f"This {site.layer.head.op} computes in float." if is_float else None


@CPU_STEPS.rule(
    limit="The NPU adds two tensors only as the residual of a 1×1 convolution that has no ReLU "
    f"and no other reader. In an integer export that clips to {RESIDUAL_SPAN[0]} … "
    f"{RESIDUAL_SPAN[1]}.",
    source=COMPILER_GUIDE,
    remedy="End the branch with such a convolution, or accept the CPU's time for the sum.",
)
def residual(site: NpuSite) -> str | None:
    return "This sum is no part of a PWCONVRES." if site.layer.kind is Kind.SUM else None


@CPU_STEPS.rule(
    limit="The NPU averages by scaling a sum, so every window has the same count.",
    source=COMPILER_GUIDE,
    remedy="Drop the padding, or count it (count_include_pad=1), and retrain.",
)
def average_count(site: NpuSite) -> str | None:
    head = site.layer.head
    is_padded = head.op == "AveragePool" and head.is_static and any(site.window.pads)
    return "Windows at the edge count fewer values." if is_padded and not site.kind else None


@CPU_STEPS.rule(
    limit="The NPU runs convolutions, dense layers and pools, with their scaling and ReLU.",
    source=COMPILER_GUIDE,
    remedy="Build the network from those layers, or accept the CPU's time for this one.",
)
def layer_kind(site: NpuSite) -> str | None:
    return None if site.kind else f"This {site.layer.head.op} matches none of the NPU's patterns."
