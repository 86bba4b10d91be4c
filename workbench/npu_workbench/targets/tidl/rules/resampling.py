"""Resize, Upsample and GridSample."""

from math import log2

from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.layer_table import RESIZES
from npu_workbench.targets.tidl.importer.site import H, TidlSite
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS

LARGEST_STEP = 4
_CENTRED = ("linear", "round_prefer_ceil", "round_prefer_floor")
_INTERPOLATIONS = {
    "half_pixel": _CENTRED,
    "pytorch_half_pixel": _CENTRED,
    "asymmetric": ("floor",),
    "align_corners": (*_CENTRED, "floor", "ceil"),
}
"""By coordinate mode. A rounding mode stands for nearest."""
_SAMPLINGS = (
    "It samples "
    + "; ".join(f"{mode} with {' or '.join(ways)}" for mode, ways in _INTERPOLATIONS.items())
    + ". A rounding mode means nearest. pytorch_half_pixel gives more than one row and column."
)
_RESAMPLE = "Export it with half_pixel coordinates, linear or nearest."

RULES = Rulebook[TidlSite]("tidl")


@RULES.rule(
    *RESIZES,
    limit="Only the last two axes are scaled, both by the same constant power of two, at least 1.",
    source=OPERATORS,
    remedy="Choose an input size that makes the factor a power of two, or resize after the model.",
)
def resize_scale(site: TidlSite) -> str | None:
    if computed := site.computed(1, 2, 3):
        return computed
    scales = _scales(site)
    plane = set(scales[H:])
    if set(scales[:H]) <= {1} and len(plane) == 1 and _is_power_of_two(plane.pop()):
        return None
    return f"The scales are {', '.join(f'{scale:.4g}' for scale in scales)}."


@RULES.rule(
    *RESIZES,
    limit=f"Above {LARGEST_STEP}×, TIDL resizes in several steps, which is slower.",
    source=IMPORTER,
    remedy="If time is short, resize less, or after the model.",
    outcome=None,
)
def resize_steps(site: TidlSite) -> str | None:
    scale = max(_scales(site), default=1)
    return f"The scale is {scale:g}." if scale > LARGEST_STEP else None


@RULES.rule(
    "Resize",
    limit="antialias and exclude_outside are 0, and the aspect ratio policy is stretch.",
    source=OPERATORS,
    remedy="Export it without these options.",
)
def resize_options(site: TidlSite) -> str | None:
    return site.unless(antialias=0, exclude_outside=0, keep_aspect_ratio_policy="stretch")


@RULES.rule(*RESIZES, limit=_SAMPLINGS, source=IMPORTER, remedy=_RESAMPLE, has_long_limit=True)
def resize_sampling(site: TidlSite) -> str | None:
    coordinates, interpolation = _sampling(site)
    if coordinates not in _INTERPOLATIONS:
        return f"Its coordinates are {coordinates}; TIDL has {', '.join(_INTERPOLATIONS)}."
    if coordinates == "pytorch_half_pixel" and 1 in site.node.output.shape[H:]:
        return "It gives a single row or column, which pytorch_half_pixel cannot."
    if interpolation in (taken := _INTERPOLATIONS[coordinates]):
        return None
    return f"It has {coordinates} with {interpolation}; TIDL has that with {' or '.join(taken)}."


@RULES.rule(
    "Resize",
    limit="TIDL offloads this with a warning that it is not optimal, and its numbers may differ.",
    source=IMPORTER,
    remedy="Compare the outputs with the hand-off's infer.py. In PyTorch: align_corners=False.",
    outcome=None,
)
def resize_tolerated_sampling(site: TidlSite) -> str | None:
    coordinates, interpolation = _sampling(site)
    is_tolerated = coordinates == "align_corners" or interpolation == "round_prefer_floor"
    return f"It has {coordinates} with {interpolation}." if is_tolerated else None


@RULES.rule(
    "GridSample",
    limit="It samples a plane, nearest or bilinear, with zeros outside.",
    source=OPERATORS,
    remedy="Use these modes, and clip the grid to stand in for a border.",
)
def grid_sample_form(site: TidlSite) -> str | None:
    if site.source.rank != 4:
        return f"It samples {site.source.rank - 2} axes."
    if (mode := site.node.argument("mode", "linear")) not in ("nearest", "linear", "bilinear"):
        return f"Its mode is {mode}."
    return site.unless(padding_mode="zeros")


def _scales(site: TidlSite) -> tuple[float, ...]:
    """As stated if they are, since a size that is rounded down can hide an odd factor."""
    stated = site.node.argument("scales") or ()
    sizes = zip(site.node.output.shape, site.source.shape, strict=True)
    return stated if len(stated) == site.source.rank else tuple(new / old for new, old in sizes)


def _is_power_of_two(scale: float) -> bool:
    return scale >= 1 and log2(scale).is_integer()


def _sampling(site: TidlSite) -> tuple[str, str]:
    """The coordinate mode, then the interpolation: a rounding mode stands for nearest."""
    node = site.node
    coordinates, rounding = "asymmetric", "floor"
    if node.op == "Resize" and node.opset >= 11:
        coordinates = node.argument("coordinate_transformation_mode", "half_pixel")
        rounding = node.argument("nearest_mode", "round_prefer_floor")
    mode = node.argument("mode", "nearest")
    return coordinates, rounding if mode == "nearest" else mode
