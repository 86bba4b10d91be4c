"""The way to the board: versions, checks, and what the vendor's tools said."""

from collections.abc import Iterator, Sequence

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.compare.measures import Judgement, Ruling
from npu_workbench.compiler.results import Status
from npu_workbench.report.blocks import Badge, Block, Link, Names, Paragraph, Table, Tone, facts
from npu_workbench.report.findings import Findings
from npu_workbench.report.sections.accuracy import MOST_LAYERS
from npu_workbench.report.sections.budgets import time_cells
from npu_workbench.report.sections.quantization import NO_DATA
from npu_workbench.targets.vendor.toolchain import Standing

_TONES = {
    Status.PASSED: Tone.GOOD,
    Status.WARNING: Tone.CAUTION,
    Status.FAILED: Tone.BAD,
    Ruling.MET: Tone.GOOD,
    Ruling.NOT_JUDGED: Tone.CAUTION,
    Ruling.MISSED: Tone.BAD,
    Standing.VALIDATED: Tone.GOOD,
    Standing.PATCH_NEEDED: Tone.CAUTION,
    Standing.NOT_VALIDATED: Tone.BAD,
}
_PASSES = {True: Badge("Passes", Tone.GOOD), False: Badge("Fails", Tone.BAD)}
_LOADS = {True: Badge("Loads it", Tone.GOOD), False: Badge("Does not", Tone.PLAIN)}
_UNCHECKED = Badge("Not checked", Tone.PLAIN)


def _badge(state: Status | Standing | Ruling) -> Badge:
    return Badge(state.capitalize(), _TONES.get(state, Tone.PLAIN))


def versions(findings: Findings) -> Iterator[Block]:
    if (review := findings.pairing) is None:
        return
    yield facts(
        "Tools and SDK",
        "documented",
        ("Tools", review.tools),
        ("Board's SDK", review.sdk or "not given"),
        ("Standing", _badge(review.pairing.standing) if review.sdk else None),
        ("Explanation", review.pairing.explanation),
        ("Better tools", review.pairing.better_tools),
        *((each.subject, each.text) for each in review.runtimes),
        ("Source", Link(review.source.title, review.source.url)),
    )
    rows = tuple(
        (each.subject, _UNCHECKED if each.passes is None else badges[each.passes], each.text)
        for asked, badges in ((review.model_checks, _PASSES), (review.loaders, _LOADS))
        for each in asked
    )
    if rows:
        head = ("Subject", "Result", "Detail")
        yield Table("This model, and the runtimes that load it", "documented", head, rows)
    yield from (Paragraph(note, is_aside=True) for note in review.notes)


def checks(judgements: Sequence[Judgement], findings: Findings) -> Iterator[Block]:
    judged = (check for check in findings.checks if check.status is not Status.ESTIMATED)
    rows = tuple((check.title, _badge(check.status), check.summary) for check in judged)
    yield Table("Run on this computer, for this report", "", ("Check", "Result", "Detail"), rows)
    if findings.quantization is None:
        yield Paragraph(f"{NO_DATA} and the other checks are not run.")
    if limits := tuple((_badge(each.finding), each.message) for each in judgements):
        yield Table("The project's limits", "", ("Result", "Limit"), limits)


def vendor_results(findings: Findings) -> Iterator[Block]:
    if (found := findings.read_back) is None:
        if findings.unread:
            yield Paragraph(f"The imported results are not used. {findings.unread}")
        return
    yield facts(
        "Read back from the vendor's tools",
        "measured",
        ("Files", Names(tuple(path.name for path in found.files))),
        ("Placement", found.agreement),
        ("Subgraphs", None if found.subgraphs is None else str(found.subgraphs)),
        ("Accelerator time", latency_text(found.seconds) if found.times else None),
        *found.all_facts.items(),
    )
    if found.problems:
        kinds = {True: Badge("Fatal", Tone.BAD), False: Badge("Warning", Tone.CAUTION)}
        problems = tuple((kinds[problem.is_fatal], problem.text) for problem in found.problems)
        yield Table("Problems", "measured", ("Kind", "Problem"), problems)
    if found.disagreements:
        head = ("Node", "Predicted", "Compiler", "Reason")
        differing = tuple((e.name, e.predicted, e.measured, e.reason) for e in found.disagreements)
        yield Table("Where the compiler disagrees", "measured", head, differing)
    if total := found.seconds:
        times = tuple(
            (layer.name, *time_cells(layer.seconds, total))
            for layer in sorted(found.times, key=lambda layer: -layer.seconds)
        )
        title = "The slowest layers on the board"
        yield Table(title, "measured", ("Layer", "Time", "Share"), times, MOST_LAYERS)
