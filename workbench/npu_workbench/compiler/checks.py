"""What is proved of a bundle before it reaches a board."""

import os
from collections.abc import Iterator
from pathlib import Path

from npu_workbench.analysis.cost.latency import Latency, latency_text
from npu_workbench.analysis.cost.memory import Memory, Need
from npu_workbench.base.wording import percent_text, some_of
from npu_workbench.codegen.host import CFailure, NoCompiler, find_compiler, run_self_test
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.compiler.cache import cache_key, cached
from npu_workbench.compiler.results import TIGHT_SHARE, Check, Inspection, Status, why_no_latency
from npu_workbench.compiler.stages.code import NoC
from npu_workbench.placement.verdicts import Placement
from npu_workbench.quantize.training.records import Tuning
from npu_workbench.settings.options import Settings
from npu_workbench.targets.settings import FLASH_KIB, RAM_KIB
from npu_workbench.targets.target import Target
from npu_workbench.targets.vendor.toolchain import Finding, Standing

PLACEMENT = "No node is blocked"
WEIGHTS = "The fine-tuned weights are in use"
C_CODE = "The C builds and equals the emulator"
FLASH = "Flash fits the device"
RAM = "RAM fits the device"
PAIRING = "The tools go with the board's SDK"
LATENCY = "Latency"

_MOST_NAMED = 5
_STANDINGS = {
    Standing.VALIDATED: Status.PASSED,
    Standing.PATCH_NEEDED: Status.WARNING,
    Standing.NOT_VALIDATED: Status.FAILED,
}


def check_placement(inspection: Inspection) -> Check:
    def placed(placement: Placement) -> tuple[int, ...]:
        return tuple(n for n, each in enumerate(inspection.verdicts) if each.placement is placement)

    basis = inspection.basis.capitalize()
    if not (blocked := placed(Placement.BLOCKED)):
        fallbacks, total = placed(Placement.FALLBACK), len(inspection.nodes)
        detail = f"{basis}: {len(fallbacks):,} of {total:,} nodes fall back to the CPU."
        return Check(PLACEMENT, Status.PASSED, detail, fallbacks)
    names = some_of((inspection.nodes[index].label for index in blocked), _MOST_NAMED)
    detail = f"{basis}: the target cannot run {names}."
    return Check(PLACEMENT, Status.FAILED, detail, blocked)


def check_pairing(target: Target, settings: Settings) -> Iterator[Check]:
    if target.vendor.toolchain and target.vendor.toolchain.sdk.of(settings):
        pairing = target.vendor.toolchain.review(settings, None).pairing
        yield Check(PAIRING, _STANDINGS[pairing.standing], pairing.explanation)


def check_of(finding: Finding) -> Check:
    status = {True: Status.PASSED, False: Status.FAILED, None: Status.WARNING}[finding.passes]
    return Check(finding.subject, status, finding.text)


def check_weights(tuning: Tuning | None) -> Iterator[Check]:
    if tuning:
        status = Status.FAILED if tuning.stale else Status.PASSED
        yield Check(WEIGHTS, status, tuning.stale or "They fit the model, settings and data.")


def check_c(code: GeneratedC | NoC, target: Target) -> Check:
    if isinstance(code, NoC):
        is_missed = code.is_refusal and target.device.memory is not None
        status = Status.WARNING if is_missed else Status.NOT_RUN
        return Check(C_CODE, status, code.reason, code.origins)
    try:
        return _self_test(code)
    except NoCompiler as absence:
        return Check(C_CODE, Status.NOT_RUN, str(absence))
    except CFailure as failure:
        return Check(C_CODE, Status.FAILED, str(failure))


def _self_test(code: GeneratedC) -> Check:
    """A pass holds for as long as the sources and the compiler stay the same."""
    compiler = find_compiler()
    stamp = Path(compiler[0]).stat().st_mtime
    key = cache_key(code.files, compiler, stamp, os.environ.get("CFLAGS"))

    def passed() -> Check:
        verdict = run_self_test(code).removeprefix(f"{code.module}: ")
        return Check(C_CODE, Status.PASSED, f"Self-test on this computer: {verdict}.")

    return cached(key, Check, passed)


def check_memory(memory: Memory, target: Target) -> Iterator[Check]:
    if target.device.memory is None:
        return
    peak = max(memory.moments, key=lambda moment: moment.in_use, default=None)
    yield Check(FLASH, *_fit(memory.flash, memory, FLASH_KIB.key, is_certain=True))
    # Without a plan, code that works in place could make do with less.
    status, detail = _fit(memory.ram, memory, RAM_KIB.key, is_certain=memory.is_planned)
    yield Check(RAM, status, detail, peak.origins if peak else ())


def _fit(need: Need, memory: Memory, key: str, is_certain: bool) -> tuple[Status, str]:
    used = f"{'' if memory.is_planned else 'About '}{need.used:,}"
    if need.available is None:
        return Status.NOT_RUN, f"{used} {memory.unit}. Set {key} to what your chip has."
    share = need.used / need.available
    figures = f"{used} of {need.available:,} {memory.unit}"
    if share > 1:
        status = Status.FAILED if is_certain else Status.WARNING
        return status, f"{figures}: {need.used - need.available:,} too many. {memory.basis}"
    figures += f" ({percent_text(share)})"
    if share > TIGHT_SHARE:
        return Status.WARNING, f"{figures}, which leaves little for code, stack and firmware."
    return Status.PASSED, f"{figures}, without code or stack."


def check_latency(latency: Latency | None, target: Target) -> Check:
    if latency is None:
        return Check(LATENCY, Status.NOT_RUN, why_no_latency(target))
    detail = f"{'At least' if latency.untimed else 'About'} {latency_text(latency.seconds)}"
    if latency.cpu_seconds is not None:
        detail += f", against {latency_text(latency.cpu_seconds)} on the {target.device.cpu} alone"
    error = f"extrapolated; otherwise {latency.error}" if latency.is_extrapolated else latency.error
    error = "refitted to your board" if latency.is_refitted else error
    detail += f" ({error}). The slowest layer is '{latency.slowest.name}'."
    return Check(
        LATENCY, Status.ESTIMATED, " ".join([detail, *latency.notes]), latency.slowest.origins
    )
