"""The user's snapshots, and what Monitor knew when it was the subject."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import counted, time_text
from npu_workbench.project.review import MOST_SNAPSHOTS, Snapshot
from npu_workbench.report.blocks import Badge, Block, Image, Number, Paragraph, Table, Tone, facts
from npu_workbench.report.capture import BoardResult, SavedCapture, Stages, read_capture
from npu_workbench.report.conditions import conditions_of, why_dated
from npu_workbench.report.findings import Findings
from npu_workbench.report.sections.accuracy import metrics_table
from npu_workbench.report.svg import read_svg

_LONGEST_BASIS = 60
_read_attachment = lru_cache(MOST_SNAPSHOTS)(read_svg)


@dataclass(frozen=True)
class Shot:
    snapshot: Snapshot
    dated: str
    """Why it does not show the project as it is now. Empty if it does."""
    capture: SavedCapture | None = None
    unread: str = ""
    """Why a snapshot of Monitor has no capture."""

    @property
    def on_hardware(self) -> BoardResult | None:
        return self.capture.on_hardware if self.capture and not self.dated else None


def look_at(snapshots: Sequence[Snapshot], findings: Findings) -> list[Shot]:
    now = conditions_of(findings.project, findings.inspection.digest)
    return [_shot(snapshot, why_dated(snapshot.conditions, now)) for snapshot in snapshots]


def _shot(snapshot: Snapshot, dated: str) -> Shot:
    try:
        return Shot(snapshot, dated, read_capture(snapshot.capture) if snapshot.capture else None)
    except InputError as error:
        return Shot(snapshot, dated, unread=str(error))


def of_panes(shots: Sequence[Shot]) -> Iterator[Block]:
    for shot in shots:
        if shot.snapshot.capture is None:
            yield from _picture(shot)


def of_monitor(shots: Sequence[Shot]) -> Iterator[Block]:
    for shot in (shot for shot in shots if shot.snapshot.capture):
        yield from _picture(shot, _basis(shot.capture) if shot.capture else "")
        if shot.capture is None:
            yield Paragraph(f"Its timings and results cannot be shown. {shot.unread}")
            continue
        for table in _tables(shot.capture):
            yield replace(table, basis=_labelled(table.basis, shot))


def _basis(capture: SavedCapture) -> str:
    is_timed_elsewhere = capture.kind.is_board and capture.stages and not capture.stages.is_measured
    return "emulated" if is_timed_elsewhere else capture.kind.basis


def _labelled(basis: str, shot: Shot) -> str:
    return ", ".join(filter(None, (basis, "other settings" if shot.dated else "")))


def _tables(capture: SavedCapture) -> Iterator[Table]:
    faults = f"{capture.lost_samples:,} lost, {counted(capture.damaged_frames, 'damaged frame')}"
    compared = f"{capture.mismatches:,} of {counted(capture.compared, 'inference')} differ"
    missed = f"missed by {capture.misses:,} of {counted(capture.inferences, 'inference')}"
    yield facts(
        "The capture",
        _basis(capture),
        ("Source", ": ".join(filter(None, (capture.kind.title, capture.device)))),
        ("Length", f"{time_text(capture.seconds)}, {counted(capture.samples, 'sample')}"),
        ("Link", faults if capture.kind.is_board or not capture.kind.runs_model else None),
        ("Emulator", compared if capture.compared else None),
        ("Deadline", f"{latency_text(capture.deadline)}, {missed}" if capture.deadline else None),
    )
    if capture.stages:
        yield _stages("Stage timings", capture.stages)
    if result := capture.validation:
        basis, gap = (
            "measured" if result.stages.is_measured else "emulated",
            result.largest_difference,
        )
        yield facts(
            "Validation on the board",
            basis,
            (
                "Result",
                Badge("Passed", Tone.GOOD) if result.has_passed else Badge("Failed", Tone.BAD),
            ),
            ("Outputs", result.summary + (f" The largest difference is {gap:.3g}." if gap else "")),
            ("Notices", " ".join(result.notices)),
        )
        yield metrics_table(f"The board's accuracy on {result.data}", basis, result.metrics)
        yield _stages("Timings of the validation", result.stages)


def _stages(title: str, stages: Stages) -> Table:
    def time(seconds: float) -> Number:
        return Number(latency_text(seconds), seconds)

    rows = tuple((e.stage, time(e.median), time(e.least), time(e.most)) for e in stages.latencies)
    return Table(title, stages.basis[:_LONGEST_BASIS], ("Stage", "Median", "Least", "Most"), rows)


def _picture(shot: Shot, basis: str = "") -> Iterator[Block]:
    snapshot = shot.snapshot
    title = snapshot.caption or "Snapshot"
    try:
        svg = _read_attachment(snapshot.picture)
    except InputError as error:
        yield Paragraph(f"“{title}” cannot be shown. {error}")
        return
    yield Image(title, _labelled(basis, shot), svg)
    taken = f"Taken on {when.day} {when:%B %Y at %H:%M}." if (when := snapshot.taken) else ""
    if remark := f"{taken} {shot.dated}".strip():
        yield Paragraph(remark, is_aside=not shot.dated)
