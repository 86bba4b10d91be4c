"""Element-wise operators, activations and matrix products."""

from itertools import product

from npu_workbench.base.arrays import shape_text
from npu_workbench.model.graph import Tensor
from npu_workbench.model.operators import clip_bounds
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.layer_table import ELEMENT_WISE
from npu_workbench.targets.tidl.importer.site import (
    C,
    Import,
    TidlSite,
    W,
    varying_axes,
)
from npu_workbench.targets.tidl.placement_options import DATA_CONVERSION
from npu_workbench.targets.tidl.releases import LINE_11_00
from npu_workbench.targets.tidl.socs import TDA4VM
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS, OPERATORS_11_00

_NEVER_NEGATIVE = frozenset({"Relu", "Sigmoid", "HardSigmoid", "Softmax"})
_MIXED_SIGNS_FROM = "10_00_06_00"

RULES = Rulebook[TidlSite]("tidl")


@RULES.rule(
    *ELEMENT_WISE,
    limit="An element-wise layer has exactly two inputs.",
    source=OPERATORS,
    remedy="Chain nodes of two inputs.",
)
def two_operands(site: TidlSite) -> str | None:
    return None if len(site.node.inputs) == 2 else f"It has {len(site.node.inputs)} inputs."


@RULES.rule(
    *ELEMENT_WISE,
    limit="A constant vector along the channels has one value for each of them.",
    source=IMPORTER,
    remedy="Expand the input to that many channels first.",
)
def channel_vector(site: TidlSite) -> str | None:
    for constant, variable in product(_constants(site), site.node.variables):
        is_vector = varying_axes(constant) == {C} and variable.rank >= 3
        if is_vector and variable.shape[C] != constant.size:
            return f"The constant has {constant.size} channels and the input {variable.shape[C]}."
    return None


@RULES.rule(
    *(op for op in ELEMENT_WISE if op != "Sum"),
    limit="A scalar constant is float.",
    source=IMPORTER,
    remedy="Compute in float, or cut the model before its integer arithmetic.",
)
def float_constant(site: TidlSite) -> str | None:
    scalars = (t for t in _constants(site) if not t.rank or (t.size == 1 and site.node.op == "Sub"))
    odd = [scalar.dtype for scalar in scalars if not scalar.is_float]
    return f"The constant is {odd[0]}." if odd else None


@RULES.rule(
    "Sub",
    limit="Sub needs a constant that is a scalar or a vector.",
    source=OPERATORS_11_00,
    remedy="Multiply by -1 and add, or use tools of the 11_02 line.",
    tools=[LINE_11_00],
)
def sub_operand(site: TidlSite) -> str | None:
    has_one = any(len(varying_axes(constant)) <= 1 for constant in _constants(site))
    return None if has_one else "Neither operand is a constant scalar or vector."


@RULES.rule(
    "Clip",
    limit="Clip needs constant bounds with min ≤ 0 < max.",
    source=OPERATORS,
    remedy="Shift the values so that the range holds zero.",
)
def clip_range(site: TidlSite) -> str | None:
    if (bounds := clip_bounds(site.node)) is None:
        return "Its bounds are computed at run time."
    return None if bounds[0] <= 0 < bounds[1] else f"It clips to {bounds[0]:g} … {bounds[1]:g}."


@RULES.rule(
    "PRelu",
    limit="The slope is a constant: one number, or one for each channel.",
    source=OPERATORS,
    remedy="Write it as Relu(x) − slope·Relu(−x).",
)
def prelu_slope(site: TidlSite) -> str | None:
    slope = site.node.inputs[1]
    if not varying_axes(slope) <= {C}:
        return f"The slope is {shape_text(slope.shape)}."
    return site.computed(1)


@RULES.rule(
    "Pow",
    limit="The exponent is one constant number, with at most one axis.",
    source=OPERATORS,
    remedy="Write it as Exp(exponent·Log(x)).",
)
def pow_exponent(site: TidlSite) -> str | None:
    shape = site.node.inputs[1].shape
    return site.computed(1) if shape in ((), (1,)) else f"The exponent is {shape_text(shape)}."


@RULES.rule(
    "Cast",
    limit="A Cast is offloaded only at an input or output of the model.",
    source=OPERATORS,
    remedy="Keep one type throughout the model.",
)
def cast_position(site: TidlSite) -> str | None:
    ends = {tensor.name for tensor in site.run.graph.inputs + site.run.graph.outputs}
    is_inside = ends.isdisjoint((site.source.name, site.node.output.name))
    return "The Cast is inside the model." if is_inside else None


@RULES.rule(
    "Cast",
    limit="A Cast becomes part of the C7x's data conversion, which must be on.",
    source=IMPORTER,
    remedy=f"Set {DATA_CONVERSION.key} to 3.",
)
def cast_conversion(site: TidlSite) -> str | None:
    return None if DATA_CONVERSION.of(site.run.settings) else f"{DATA_CONVERSION.key} is 0."


@RULES.rule(
    "Gemm",
    limit="Gemm needs alpha = beta = 1 and transA = 0.",
    source=OPERATORS,
    remedy="Multiply alpha into the weights and beta into the bias.",
)
def gemm_form(site: TidlSite) -> str | None:
    return site.unless(alpha=1, beta=1, transA=0)


@RULES.rule(
    "Gemm",
    limit="Gemm has one variable input.",
    source=OPERATORS,
    remedy="Use MatMul and Add. If the weights are dequantized, declare the model pre-quantized.",
)
def gemm_operands(site: TidlSite) -> str | None:
    count = sum(not site.run.is_stored(tensor) for tensor in site.node.reads)
    return f"It has {count} variable inputs." if count > 1 else None


@RULES.rule(
    "Gemm",
    limit="The bias is N or 1×N, where N is the output's width.",
    source=OPERATORS,
    remedy="Expand the bias to one row, or add it in a node of its own.",
)
def gemm_bias(site: TidlSite) -> str | None:
    bias, width = site.node.input(2), site.node.output.shape[W]
    if not bias.name or bias.shape in ((width,), (1, width)):
        return None
    return f"The bias is {shape_text(bias.shape)} and the width is {width}."


@RULES.rule(
    "MatMul",
    limit="It needs two axes or more.",
    source=OPERATORS,
    remedy="Make it a column, and reshape the result.",
)
def matmul_vector(site: TidlSite) -> str | None:
    return "The second operand is a vector." if site.node.inputs[1].rank < 2 else None


@RULES.rule(
    "MatMul",
    limit="Two signed operands cannot give an unsigned result.",
    source=OPERATORS,
    remedy="Quantize the result as a signed type.",
)
def matmul_unsigned_result(site: TidlSite) -> str | None:
    # In a float model, signs are settled only by calibration, after placement.
    reader = site.run.graph.sole_consumer(site.node.output)
    if not reader or reader.op != "QuantizeLinear" or not reader.output.dtype.startswith("uint"):
        return None
    is_signed = not any(_is_unsigned(tensor, site.run) for tensor in site.node.inputs)
    return f"Its result is quantized to {reader.output.dtype}." if is_signed else None


@RULES.rule(
    "MatMul",
    limit=f"Before firmware {_MIXED_SIGNS_FROM}, two variable operands have the same signedness.",
    source=IMPORTER,
    remedy="Use newer tools and firmware.",
    devices=[TDA4VM.name],
)
def matmul_mixed_signs(site: TidlSite) -> str | None:
    signs = {_is_unsigned(tensor, site.run) for tensor in site.node.variables}
    is_refused = len(signs) > 1 and site.run.firmware < _MIXED_SIGNS_FROM
    return "One operand is unsigned and the other is not." if is_refused else None


def _constants(site: TidlSite) -> list[Tensor]:
    return [tensor for tensor in site.node.inputs if tensor.is_constant]


def _is_unsigned(tensor: Tensor, run: Import) -> bool:
    if dequantizer := run.producer(tensor, "DequantizeLinear"):
        return dequantizer.inputs[0].dtype.startswith("uint")
    producer = run.graph.producers.get(tensor.name)
    return producer is not None and producer.op in _NEVER_NEGATIVE
