"""What a design review must still settle."""

from collections import Counter
from collections.abc import Iterator, Sequence
from textwrap import shorten

from npu_workbench.base.wording import counted
from npu_workbench.compare.measures import Judgement, Ruling
from npu_workbench.compiler.accuracy_check import ACCURACY, accuracy_limits
from npu_workbench.compiler.results import Status
from npu_workbench.placement.verdicts import Placement
from npu_workbench.report.blocks import OpenPoint, Tone
from npu_workbench.report.capture import BoardResult
from npu_workbench.report.findings import Findings

_LONGEST = 240
_MOST_OPERATORS = 4


def open_points(
    findings: Findings, judgements: Sequence[Judgement], on_board: BoardResult | None
) -> tuple[OpenPoint, ...]:
    found = [*_of_checks(findings), *_of_placement(findings), *_of_data(findings)]
    found += _of_vendor(findings)
    found += [(Tone.BAD, each.message) for each in judgements if each.finding is not Ruling.MET]
    if on_board is None:
        if not (findings.board_run and findings.board_run.metrics):
            found.append((Tone.PLAIN, "The model has not been validated on a board."))
    elif not on_board.has_passed:
        found.append((Tone.BAD, f"Validation on the board fails: {on_board.summary}"))
    gravity = (Tone.BAD, Tone.CAUTION, Tone.PLAIN)
    found.sort(key=lambda point: gravity.index(point[0]))
    return tuple(OpenPoint(tone, _opening(text)) for tone, text in found)


def _opening(text: str) -> str:
    """The whole sentences that fit. The sections have the rest."""
    short = shorten(text, _LONGEST, placeholder=" …")
    whole, stop, _ = short.rpartition(". ")
    return f"{whole}." if stop and short.endswith("…") else short


def _of_checks(findings: Findings) -> Iterator[tuple[Tone, str]]:
    for conflict in findings.project.conflicts:
        yield Tone.BAD, conflict.reason
    # A missed limit and random data are points of their own.
    is_told = accuracy_limits(findings.project) or (
        findings.accuracy and findings.accuracy.is_random
    )
    for check in findings.checks:
        if check.title == ACCURACY and is_told:
            continue
        if check.status is Status.FAILED:
            yield Tone.BAD, f"The check “{check.title}” fails. {check.summary}"
        elif check.status is Status.WARNING:
            yield Tone.CAUTION, f"The check “{check.title}” warns. {check.summary}"
    if pairing := findings.pairing:
        for finding in pairing.model_checks:
            if finding.passes is False:
                yield Tone.BAD, f"{finding.subject}: {finding.text}"
        if not pairing.sdk:
            yield Tone.CAUTION, "The board's SDK is not given, so the tools may not go with it."


def _of_placement(findings: Findings) -> Iterator[tuple[Tone, str]]:
    inspection = findings.inspection
    pairs = zip(inspection.nodes, inspection.verdicts, strict=True)
    operators = Counter(
        node.op_type
        for node, verdict in pairs
        if verdict.placement is Placement.FALLBACK and not verdict.intent
    )
    if operators:
        kinds = [f"{count:,} {name}" for name, count in operators.most_common(_MOST_OPERATORS)]
        listed = ", ".join(kinds) + " and others" * (len(operators) > len(kinds))
        yield Tone.CAUTION, f"The CPU runs {counted(operators.total(), 'fallback node')}: {listed}."
    if slow := sum(
        v.placement is Placement.SOFTWARE and bool(v.reasons) for v in inspection.verdicts
    ):
        yield (
            Tone.CAUTION,
            f"The accelerator leaves {counted(slow, 'node')} to software on the CPU.",
        )
    if uncertain := sum(verdict.uncertain for verdict in inspection.verdicts):
        yield Tone.CAUTION, f"The vendor's documents disagree on {counted(uncertain, 'node')}."
    if inexact := sum(not fix.is_exact for fix in inspection.fixes if fix.origins):
        yield Tone.CAUTION, f"Fixes change what {counted(inexact, 'node')} computed in training."


def _of_data(findings: Findings) -> Iterator[tuple[Tone, str]]:
    quantization, accuracy = findings.quantization, findings.accuracy
    if quantization is None:
        yield Tone.CAUTION, "The model is not quantized, since there is no calibration data."
        return
    if quantization.is_random:
        yield Tone.CAUTION, "The calibration data is random, so accuracy says nothing of real use."
    elif accuracy is None:
        yield Tone.CAUTION, "There is no data to score the model on."
    elif not accuracy.is_held_out:
        yield Tone.CAUTION, "Accuracy is scored on the calibration data, which flatters it."


def _of_vendor(findings: Findings) -> Iterator[tuple[Tone, str]]:
    if found := findings.read_back:
        if found.has_failed:
            yield Tone.BAD, f"The vendor's build cannot be used. {found.problems[0].text}"
        if warnings := sum(not problem.is_fatal for problem in found.problems):
            yield Tone.CAUTION, f"The vendor's results raise {counted(warnings, 'warning')}."
        if found.disagreements:
            yield Tone.CAUTION, found.agreement
    elif findings.unread:
        yield Tone.CAUTION, f"The imported results are not used. {findings.unread}"
    if findings.project.chip.vendor.hand_off and not is_placement_confirmed(findings):
        yield Tone.PLAIN, "The vendor's compiler has not confirmed the placement."


def is_placement_confirmed(findings: Findings) -> bool:
    found = findings.read_back
    return findings.inspection.basis == "measured" or bool(found and any(found.nodes))
