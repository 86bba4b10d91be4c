"""Operators that work along an axis: Softmax, normalizations, reductions, ArgMax and TopK."""

from npu_workbench.base.arrays import shape_text
from npu_workbench.model.operators import axis_of, reduced_axes
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.layer_table import ARG_OPS
from npu_workbench.targets.tidl.importer.site import C, H, TidlSite, W, varying_axes
from npu_workbench.targets.tidl.releases import LINE_11_00, LINE_11_02
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS, OPERATORS_11_00

_MOVE_THE_AXIS = "Transpose that axis into place, and back afterwards."
_LAST_INDEX_FROM = "11_00_07_00"

RULES = Rulebook[TidlSite]("tidl")


def off_axis(site: TidlSite, *allowed: int) -> str | None:
    axis = axis_of(site.node)
    return None if axis in allowed else f"The axis is {axis}."


@RULES.rule(
    "Softmax",
    limit="Softmax runs along the last axis or the one before it.",
    source=OPERATORS,
    remedy=_MOVE_THE_AXIS,
)
def softmax_axis(site: TidlSite) -> str | None:
    return off_axis(site, W, H)


@RULES.rule(
    "BatchNormalization",
    limit="It is in inference mode, with four constant vectors.",
    source=OPERATORS,
    remedy="Export the model in evaluation mode.",
)
def batch_norm_form(site: TidlSite) -> str | None:
    return site.unless(training_mode=0) or site.computed(1, 2, 3, 4)


@RULES.rule(
    "LayerNormalization",
    limit="It normalizes the last axis only.",
    source=OPERATORS,
    remedy="Merge the normalized axes into one.",
)
def layer_norm_axis(site: TidlSite) -> str | None:
    return off_axis(site, W)


@RULES.rule(
    "LayerNormalization",
    limit="Scale and bias are vectors.",
    source=IMPORTER,
    remedy="Store them as vectors, or apply them in a Mul and an Add.",
)
def layer_norm_vectors(site: TidlSite) -> str | None:
    odd = [t for t in site.node.reads[1:] if len(varying_axes(t)) > 1]
    return f"'{odd[0].name}' is {shape_text(odd[0].shape)}." if odd else None


@RULES.rule(
    "InstanceNormalization",
    limit="The input has at least three axes, and scale and bias one value for each channel.",
    source=OPERATORS,
    remedy="Give the input a batch, a channel and a spatial axis.",
)
def instance_norm_form(site: TidlSite) -> str | None:
    shape, vectors = site.source.shape, site.node.inputs[1:]
    if len(shape) >= 3 and all(vector.shape == shape[1:2] for vector in vectors):
        return None
    return f"Its inputs are {', '.join(shape_text(tensor.shape) for tensor in site.node.inputs)}."


@RULES.rule(
    "ReduceMax",
    "ReduceMin",
    limit="It reduces the height alone, which is axis -2.",
    source=OPERATORS,
    remedy=_MOVE_THE_AXIS,
)
def extreme_axis(site: TidlSite) -> str | None:
    return None if reduced_axes(site.node) == (H,) else _reduces(site)


@RULES.rule(
    "ReduceMax",
    "ReduceMin",
    *ARG_OPS,
    limit="keepdims is 1.",
    source=OPERATORS,
    remedy="Keep the axis, and reshape afterwards.",
)
def keepdims(site: TidlSite) -> str | None:
    return site.unless(keepdims=1)


@RULES.rule(
    "ReduceMean",
    "ReduceSum",
    limit="It reduces exactly one constant axis.",
    source=IMPORTER,
    remedy="Merge the axes first, or reduce one at a time.",
    tools=[LINE_11_02],
)
def reduction_axes(site: TidlSite) -> str | None:
    return None if len(reduced_axes(site.node) or ()) == 1 else _reduces(site)


@RULES.rule(
    *ARG_OPS,
    limit="It runs along the channels, which are axis -3.",
    source=OPERATORS,
    remedy=_MOVE_THE_AXIS,
)
def arg_axis(site: TidlSite) -> str | None:
    return off_axis(site, C)


@RULES.rule(
    *ARG_OPS,
    limit=f"Before firmware {_LAST_INDEX_FROM}, select_last_index is 0.",
    source=IMPORTER,
    remedy="Take the first of equal values, or use newer tools and firmware.",
)
def arg_last_index(site: TidlSite) -> str | None:
    return site.unless(select_last_index=0) if site.run.firmware < _LAST_INDEX_FROM else None


@RULES.rule(
    "TopK",
    limit="TopK is sorted, with a constant K, along the last axis or the one before it.",
    source=OPERATORS,
    remedy="Sort, fix K, and transpose the axis to the end.",
)
def topk_form(site: TidlSite) -> str | None:
    findings = (site.unless(sorted=1), site.computed(1), off_axis(site, W, H))
    return " ".join(filter(None, findings)) or None


@RULES.rule(
    "TopK",
    limit="TopK along the last axis came with later tools.",
    source=OPERATORS_11_00,
    remedy="Transpose that axis to the height, or use tools of the 11_02 line.",
    tools=[LINE_11_00],
)
def topk_width(site: TidlSite) -> str | None:
    return f"The axis is {W}." if axis_of(site.node) == W else None


def _reduces(site: TidlSite) -> str:
    if (axes := reduced_axes(site.node)) is None:
        return "Its axes are computed at run time."
    return f"It reduces the axes {list(axes)}."
