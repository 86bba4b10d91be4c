"""Operators that rearrange a tensor: Concat, Reshape, Transpose, Pad and their kin."""

from itertools import pairwise

from npu_workbench.base.arrays import shape_text
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.site import MOST_AXES, C, H, TidlSite, W
from npu_workbench.targets.tidl.releases import LINE_11_02
from npu_workbench.targets.tidl.rules.reductions import off_axis
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS

_NARROW_INTEGERS = ("int8", "uint8", "int16", "uint16")

RULES = Rulebook[TidlSite]("tidl")


@RULES.rule(
    "Concat",
    limit="Concat runs along one of the last three axes.",
    source=OPERATORS,
    remedy="Transpose that axis to the channels, and back afterwards.",
)
def concat_axis(site: TidlSite) -> str | None:
    return off_axis(site, W, H, C)


@RULES.rule(
    "Concat",
    limit="At most one input is a constant.",
    source=IMPORTER,
    remedy="Join the constants beforehand, or use one Concat for each.",
)
def concat_constants(site: TidlSite) -> str | None:
    count = sum(tensor.is_constant for tensor in site.node.inputs)
    return f"It has {count} constant inputs." if count > 1 else None


@RULES.rule(
    "Concat",
    limit="It joins floats, or integers of 8 or 16 bits.",
    source=IMPORTER,
    remedy="Join the values as floats, or cut the model here.",
)
def concat_type(site: TidlSite) -> str | None:
    is_known = site.source.is_float or site.source.dtype in _NARROW_INTEGERS
    return None if is_known else f"The type is {site.source.dtype}."


@RULES.rule(
    "Reshape",
    "Expand",
    limit="The new shape is a constant.",
    source=OPERATORS,
    remedy="Export the model with static shapes.",
)
def constant_shape(site: TidlSite) -> str | None:
    return site.computed(1)


@RULES.rule(
    "Squeeze",
    limit="The axes are given, as a constant.",
    source=IMPORTER,
    remedy="Name the axes, or use Reshape.",
)
def squeeze_axes(site: TidlSite) -> str | None:
    return None if site.node.argument("axes") else "It has no constant axes."


@RULES.rule(
    "Transpose",
    limit=f"The last axis may not move to the outer two of TIDL's {MOST_AXES} axes, unless the "
    "Transpose comes down to four axes once those that stay together are merged.",
    source=IMPORTER,
    remedy="Merge neighbouring axes, or move it there in several Transposes.",
    tools=[LINE_11_02],
)
def transpose_width(site: TidlSite) -> str | None:
    rank, added = site.source.rank, MOST_AXES - site.source.rank
    order = site.node.argument("perm") or tuple(reversed(range(rank)))
    aligned = [*range(added), *(axis + added for axis in order)]
    together = sum(second == first + 1 for first, second in pairwise([-1, *aligned]))
    is_refused = MOST_AXES - 1 in aligned[:2] and together < 2
    return f"The permutation is {list(order)}." if is_refused else None


@RULES.rule(
    "Pad",
    limit="Pad fills with the constant 0.",
    source=OPERATORS,
    remedy="Pad with zeros and retrain, or build the border with Slice and Concat.",
)
def pad_value(site: TidlSite) -> str | None:
    return site.unless(mode="constant", value=0)


@RULES.rule(
    "Pad",
    limit="Only the last two axes are padded, by constant amounts.",
    source=OPERATORS,
    remedy="Concatenate zeros instead, or transpose the axis to the end.",
)
def pad_axes(site: TidlSite) -> str | None:
    rank = site.source.rank
    pads, axes = site.node.argument("pads", ()), site.node.argument("axes", range(rank))
    if pads is None or axes is None:
        return "Its pads are computed at run time."
    padded = {axis % rank - rank for axis, pad in zip([*axes, *axes], pads, strict=False) if pad}
    return None if padded <= {H, W} else f"It pads the axes {sorted(padded)}."


@RULES.rule(
    "SpaceToDepth",
    "DepthToSpace",
    limit="The input has four axes, and divides into whole blocks.",
    source=OPERATORS,
    remedy="Pad the input to a multiple of the block.",
)
def whole_blocks(site: TidlSite) -> str | None:
    block, shape = site.node.argument("blocksize"), site.source.shape
    sizes, divisor = (
        (shape[2:], block) if site.node.op == "SpaceToDepth" else (shape[1:2], block**2)
    )
    if len(shape) == 4 and not any(size % divisor for size in sizes):
        return None
    return f"The input is {shape_text(shape)} and the block is {block}."
