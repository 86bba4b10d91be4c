"""Which layers are to blame, in words, and what to try about it."""

from collections import Counter
from dataclasses import dataclass

from npu_workbench.analysis.layer_errors import Cause, LayerError, LayerErrors, saturation_text
from npu_workbench.compiler.curve import why_no_search, without_lists
from npu_workbench.errors import InputError
from npu_workbench.project.project import Project
from npu_workbench.quantize.scheme import WIDE_BITS
from npu_workbench.targets.options import REFINE, Choice, Value
from npu_workbench.units import percent_text

_MOST_NAMED = 3
_STANDS_OUT = 0.2
"""The share of the error from which a layer or a cause is named."""
_LOPSIDED = 8


@dataclass(frozen=True)
class Cure:
    title: str
    reason: str
    settings: dict[str, Value] | None
    """None for the search for 16-bit lists."""


def culprits(errors: LayerErrors) -> list[LayerError]:
    """The layers that stand out or, if none does, the worst one."""
    ranked, blame = errors.ranked()[:_MOST_NAMED], errors.blame()
    return [layer for layer in ranked if blame[layer.name] >= _STANDS_OUT] or ranked[:1]


def short_name(layer: LayerError, errors: LayerErrors) -> str:
    """Without the scopes that most layers share, as in MobilenetV1/…/Relu6."""
    scopes = Counter(part for each in errors.layers for part in set(each.label.split("/")))
    own = [part for part in layer.label.split("/") if 2 * scopes[part] <= len(errors.layers)]
    return "/".join(filter(None, own)) or layer.label


def finding(layer: LayerError) -> str:
    """What mainly goes wrong in a layer."""
    if layer.cause is Cause.WEIGHTS and (spread := layer.weight_spread):
        if len(spread.limits) == 1 and spread.imbalance >= _LOPSIDED:
            return f"one weight scale, and a channel {spread.imbalance:.0f}× the median"
        return f"weights rounded to {spread.bits} bits"
    side = "output" if layer.operator else "input"
    if layer.cause is Cause.CLIPPING:
        return f"{side} clipped in {saturation_text(layer.saturation)} of its values"
    return f"{side} rounded" + (f" to {s.bits} bits" if (s := layer.output_spread) else "")


def cause_shares(errors: LayerErrors) -> dict[Cause, float]:
    total = errors.total or 1.0
    return {cause: sum(each.causes[cause] for each in errors.layers) / total for cause in Cause}


def cause_text(errors: LayerErrors) -> str:
    return ", ".join(f"{cause} {percent_text(s)}" for cause, s in cause_shares(errors).items())


def cures_for(project: Project, errors: LayerErrors) -> list[Cure]:
    """The cheapest at run time first. They are suggestions: only trying one tells its worth."""
    if not errors.total:
        return []
    shares, scheme, cures = cause_shares(errors), project.chip.scheme(project.settings), []
    is_narrow = scheme.weight_bits < WIDE_BITS
    has_lists = without_lists(project) != project
    if (
        is_narrow
        and not has_lists
        and REFINE in project.chip.options
        and not scheme.calibration.refines
    ):
        reason = "Better rounding, at no cost on the chip."
        cures.append(Cure("Refine", reason, {REFINE.key: True}))
    if not why_no_search(project) and shares[Cause.CLIPPING] < 1 - _STANDS_OUT:
        cures.append(Cure("16-bit search", "Only the layers that gain most get slower.", None))
    for option in project.chip.options:
        if isinstance(option, Choice):
            cures += _wider_choices(project, option, shares)
    return cures


def _wider_choices(
    project: Project, option: Choice[Value], shares: dict[Cause, float]
) -> list[Cure]:
    """The next value of a setting that gives more bits where the error is."""
    before, current = project.chip.scheme(project.settings), option.of(project.settings)
    if not isinstance(current, int) or current not in (before.weight_bits, before.activation_bits):
        return []
    for value in sorted(
        each for each in option.choices if isinstance(each, int) and each > current
    ):
        try:
            after = project.chip.scheme(project.with_settings({option.key: value}).settings)
        except InputError:
            continue
        cured = shares[Cause.WEIGHTS] * (after.weight_bits > before.weight_bits)
        cured += shares[Cause.ROUNDING] * (after.activation_bits > before.activation_bits)
        if cured >= _STANDS_OUT:
            reason = f"For {percent_text(cured)} of the error. Every layer pays."
            return [Cure(f"{option.label}: {value}", reason, {option.key: value})]
    return []
