"""What is proved of a bundle before it reaches a board."""

import os
from collections.abc import Iterator
from pathlib import Path

from npu_workbench.analysis.memory import Memory, Need
from npu_workbench.codegen.host import CFailure, NoCompiler, find_compiler, run_self_test
from npu_workbench.codegen.sources import GeneratedC
from npu_workbench.compiler.cache import cache_key, recall, remember
from npu_workbench.compiler.compilation import Check, Status
from npu_workbench.compiler.generating import NoC
from npu_workbench.compiler.results import Inspection
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.memory import FLASH_KIB, RAM_KIB
from npu_workbench.targets.target import Target
from npu_workbench.units import percent_text

PLACEMENT = "No node is blocked"
C_CODE = "The C builds and equals the emulator"
FLASH = "Flash fits the device"
RAM = "RAM fits the device"

TIGHT_SHARE = 0.8
"""Code, stack and the rest of the firmware need room too."""
_MOST_NAMED = 5


def check_placement(inspection: Inspection) -> Check:
    placements = [verdict.placement for verdict in inspection.verdicts]
    blocked = tuple(index for index, each in enumerate(placements) if each is Placement.BLOCKED)
    if not blocked:
        fallbacks = inspection.count(Placement.FALLBACK)
        detail = f"Predicted: {fallbacks:,} of {len(placements):,} nodes fall back to the CPU."
        return Check(PLACEMENT, Status.PASSED, detail)
    names = ", ".join(f"'{inspection.nodes[index].label}'" for index in blocked[:_MOST_NAMED])
    more = f" and {len(blocked) - _MOST_NAMED:,} more" * (len(blocked) > _MOST_NAMED)
    detail = f"The vendor's tools are predicted to refuse {names}{more}."
    return Check(PLACEMENT, Status.FAILED, detail, blocked)


def check_c(code: GeneratedC | NoC, target: Target) -> Check:
    if isinstance(code, NoC):
        is_missed = code.is_refusal and target.memory is not None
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
    if (check := recall(key, Check)) is None:
        verdict = run_self_test(code).removeprefix(f"{code.module}: ")
        check = Check(C_CODE, Status.PASSED, f"Self-test on this computer: {verdict}.")
        remember(key, check)
    return check


def check_memory(memory: Memory, target: Target) -> Iterator[Check]:
    if target.memory is None:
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
