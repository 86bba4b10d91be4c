"""Which layers are to blame, in words, and what to try about it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from npu_workbench.analysis.sensitivity.errors import (
    Cause,
    LayerError,
    LayerErrors,
    saturation_text,
)
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import percent_text
from npu_workbench.project.project import Project
from npu_workbench.quantize.scheme import Scheme
from npu_workbench.settings.options import REFINE, Choice, Count, LayerNames, Value

_MOST_NAMED = 3
_STANDS_OUT = 0.2
"""The share of the error from which a layer or a cause is named."""
_LOPSIDED = 8


@dataclass(frozen=True)
class Cure:
    title: str
    reason: str
    settings: dict[str, Value] | None
    """None for the search for 16-bit lists, and empty where no setting helps."""


@dataclass(frozen=True)
class _Remedy:
    causes: tuple[Cause, ...]
    helps: Callable[[Scheme, Scheme], bool] | None
    """Whether a change from one scheme to another brings it about. None for the search."""
    reason: str


def _stops_averaging(old: Scheme, new: Scheme) -> bool:
    is_own_method = not new.calibration.refines
    return is_own_method and old.calibration.averages_ranges > new.calibration.averages_ranges


def _takes_more_frames(old: Scheme, new: Scheme) -> bool:
    is_own_method = not new.calibration.refines
    return is_own_method and (new.calibration.frames or 0) > (old.calibration.frames or 0)


def _scales_channels(old: Scheme, new: Scheme) -> bool:
    return new.per_channel > old.per_channel and new.calibration.refines == old.calibration.refines


_REMEDIES = (
    _Remedy((Cause.CLIPPING,), _stops_averaging, "Wider ranges, free on the chip."),
    _Remedy((Cause.CLIPPING,), _takes_more_frames, "All the data, free on the chip."),
    _Remedy(
        (Cause.WEIGHTS, Cause.ROUNDING),
        lambda old, new: new.calibration.refines > old.calibration.refines,
        "Better rounding, free on the chip.",
    ),
    _Remedy(
        (Cause.WEIGHTS,),
        _scales_channels,
        "A scale for each channel.",
    ),
    _Remedy((Cause.WEIGHTS, Cause.ROUNDING), None, "A few layers get slower."),
    _Remedy(
        (Cause.WEIGHTS,),
        lambda old, new: new.weight_bits > old.weight_bits,
        "Every layer gets larger.",
    ),
    _Remedy(
        (Cause.ROUNDING,),
        lambda old, new: new.activation_bits > old.activation_bits,
        "Every tensor gets larger.",
    ),
)


def culprits(errors: LayerErrors) -> list[LayerError]:
    """The layers that stand out or, if none does, the worst one."""
    ranked, blame = errors.ranked()[:_MOST_NAMED], errors.blame()
    return [layer for layer in ranked if blame[layer.name] >= _STANDS_OUT] or ranked[:1]


def short_name(layer: LayerError, errors: LayerErrors) -> str:
    """Without the scopes that most layers share, as in MobilenetV1/…/Relu6."""
    scopes = Counter(part for each in errors.layers for part in set(each.label.split("/")))
    parts = layer.label.partition(";")[0].split("/")  # TFLite lists every node that it fused
    own = [part for part in parts if 2 * scopes[part] <= len(errors.layers)]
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


def cures_for(
    project: Project, errors: LayerErrors, frames_wanted: int | None = None
) -> list[Cure]:
    """The cheapest on the chip first. They are suggestions: only trying one tells its worth."""
    if project.conflicts:
        return []
    shares, before = cause_shares(errors), project.chip.numerics.scheme(project.settings)
    causes = {cause for cause in Cause if shares[cause] >= _STANDS_OUT}
    cures = []
    has_unused = frames_wanted and not before.calibration.refines
    if Cause.CLIPPING in causes and not (before.calibration.averages_ranges or has_unused):
        cures.append(Cure("More calibration data", "It lacks the values that get clipped.", {}))
    trials = list(_trials(project, frames_wanted))
    for remedy in _REMEDIES:
        if causes.isdisjoint(remedy.causes):
            continue
        if remedy.helps is None:
            is_out = before.calibration.refines or not _takes_lists(project)
            cures += [] if is_out else [Cure("16-bit search", remedy.reason, None)]
        elif found := [cure for cure, after in trials if remedy.helps(before, after)]:
            cures.append(replace(found[0], reason=remedy.reason))
    return list({cure.title: cure for cure in cures}.values())


def _takes_lists(project: Project) -> bool:
    idle = project.chip.numerics.idle_settings(project.settings)
    return any(isinstance(o, LayerNames) and o.key not in idle for o in project.chip.options)


def _trials(project: Project, frames_wanted: int | None) -> Iterator[tuple[Cure, Scheme]]:
    """Each change of one setting that the target accepts, with the scheme that it leads to."""
    for option in project.chip.options:
        titles: dict[Value, str] = {True: option.label} if option.key == REFINE.key else {}
        if isinstance(option, Choice) and not option.affects_placement:
            titles = {value: f"{option.label} {value}" for value in sorted(option.choices)}
        if isinstance(option, Count) and frames_wanted:
            titles = {frames_wanted: f"{option.label} {frames_wanted}"}
        for value, title in titles.items():
            with suppress(InputError):
                changed = project.with_settings({option.key: value})
                yield (
                    Cure(title, "", {option.key: value}),
                    changed.chip.numerics.scheme(changed.settings),
                )
