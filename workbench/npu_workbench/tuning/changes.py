"""The changes of settings that are worth a trial, found from what they do to a target's scheme."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.compiler.accuracy_check import cuts_for
from npu_workbench.compiler.fixes.export import add_every_fix
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from npu_workbench.quantize.scheme import WIDE_BITS, Scheme
from npu_workbench.settings.common import FIXES
from npu_workbench.settings.options import REFINE, Choice, Settings
from npu_workbench.tasks.tail import QUANTIZE_TAIL, find_tail
from npu_workbench.tuning.curve import list_options, why_no_lists


@dataclass(frozen=True)
class Proposal:
    title: str
    settings: Settings
    credit: float = -0.25
    """Decibels in its favour. Most changes must gain a little, or chance would decide."""


@dataclass(frozen=True)
class Situation:
    """The best settings so far."""

    pipeline: Pipeline
    is_obstructed: bool
    """They do not fit the device or the limits, so accuracy may have to give."""
    is_quick: bool
    """A trial takes so little time that long shots are worth one."""


Adviser = Callable[[Situation], Iterator[Proposal]]


def at_8_bits(project: Project) -> Proposal | None:
    """Where a search starts, if the project has wider layers."""
    lists = {each.key: () for each in list_options(project) if each.of(project.settings)}
    widths = {
        key: value
        for proposal, old, new in _choices(project)
        if new.activation_bits < old.activation_bits
        for key, value in proposal.settings.items()
    }
    return Proposal("8 bits in every layer", {**lists, **widths}) if lists or widths else None


def _exact_fixes(now: Situation) -> Iterator[Proposal]:
    project = now.pipeline.project
    fixes = add_every_fix(project, silent).setting
    if more := len(fixes) - len(FIXES.of(project.settings)):
        # What leaves the CPU is rounded from then on, and not every target has a time for it.
        yield Proposal(f"Exact fixes ({more:,})", {FIXES.key: fixes}, credit=3)


def _method(now: Situation) -> Iterator[Proposal]:
    if REFINE.key not in now.pipeline.project.effective_settings:
        return
    if not now.pipeline.scheme.calibration.refines:
        yield Proposal("Refine", {REFINE.key: True})
    elif now.is_quick:
        has_vendor = now.pipeline.project.chip.vendor.hand_off is not None
        yield Proposal("The vendor's method" if has_vendor else "Min/max", {REFINE.key: False})


def _tail(now: Situation) -> Iterator[Proposal]:
    project = now.pipeline.project
    if QUANTIZE_TAIL in project.chip.options and find_tail(now.pipeline.network).nodes:
        if QUANTIZE_TAIL.of(project.settings):
            yield Proposal("Decode tail in float", {QUANTIZE_TAIL.key: False})
        elif now.is_obstructed:
            yield Proposal("Decode tail quantized", {QUANTIZE_TAIL.key: True})


def _cuts(now: Situation) -> Iterator[Proposal]:
    pipeline = now.pipeline
    has_tail = (
        QUANTIZE_TAIL not in pipeline.project.chip.options and find_tail(pipeline.network).nodes
    )
    errors = pipeline.layer_errors if has_tail else None
    return (Proposal(cut.title, cut.settings) for cut in cuts_for(now.pipeline.accuracy, errors))


def _scales_and_weights(now: Situation) -> Iterator[Proposal]:
    for proposal, old, new in _choices(now.pipeline.project):
        if (
            new.activation_bits != old.activation_bits
            or new.calibration.refines != old.calibration.refines
        ):
            continue
        if new.weight_bits < old.weight_bits:
            is_promising = now.is_obstructed
        else:
            is_finer = new.weight_bits > old.weight_bits or new.per_channel > old.per_channel
            is_promising = is_finer or now.is_quick
        if is_promising:
            yield proposal


def wide_activations(project: Project) -> Iterator[Proposal]:
    """Where 16 bits cannot be had layer by layer."""
    for proposal, old, new in _choices(project) if why_no_lists(project) else ():
        if old.activation_bits < new.activation_bits == WIDE_BITS:
            yield proposal


ADVISERS: tuple[Adviser, ...] = (_exact_fixes, _method, _tail, _scales_and_weights, _cuts)
"""In the order in which they are asked. Each builds on the best that those before it found."""


def _choices(project: Project) -> Iterator[tuple[Proposal, Scheme, Scheme]]:
    """Each other value of each choice that changes the scheme, with the scheme before and after."""
    chip, toolchain = project.chip, project.chip.vendor.toolchain
    old = chip.numerics.scheme(project.settings)
    spared = {*chip.numerics.idle_settings(project.settings)}
    spared |= {toolchain.tools.key, toolchain.sdk.key} if toolchain else set()
    for option in chip.options:
        if not isinstance(option, Choice) or option.key in spared or option.affects_output:
            continue
        for value in sorted(option.choices, reverse=True):
            proposal = Proposal(f"{option.label} {value}", {option.key: value})
            with suppress(InputError):
                new = chip.numerics.scheme(project.with_settings(proposal.settings).settings)
                if new != old:
                    yield proposal, old, new
