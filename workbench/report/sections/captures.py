"""The user's snapshots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from npu_workbench.errors import InputError
from npu_workbench.project.reviewing import MOST_SNAPSHOTS, Snapshot
from npu_workbench.report.blocks import Block, Image, Paragraph
from npu_workbench.report.conditions import conditions_of, why_dated
from npu_workbench.report.findings import Findings
from npu_workbench.report.svg import read_svg

_read_attachment = lru_cache(MOST_SNAPSHOTS)(read_svg)


@dataclass(frozen=True)
class Shot:
    snapshot: Snapshot
    dated: str
    """Why it does not show the project as it is now. Empty if it does."""


def look_at(snapshots: Sequence[Snapshot], findings: Findings) -> list[Shot]:
    now = conditions_of(findings.project, findings.inspection.digest)
    return [Shot(snapshot, why_dated(snapshot.conditions, now)) for snapshot in snapshots]


def of_panes(shots: Sequence[Shot]) -> Iterator[Block]:
    if not (shots := [shot for shot in shots if shot.snapshot.capture is None]):
        yield Paragraph("No snapshot has been taken.")
    for shot in shots:
        yield from _picture(shot)


def of_monitor(shots: Sequence[Shot]) -> Iterator[Block]:
    if not (shots := [shot for shot in shots if shot.snapshot.capture]):
        yield Paragraph("Nothing has been captured in Monitor.")
    for shot in shots:
        yield from _picture(shot)


def _picture(shot: Shot) -> Iterator[Block]:
    snapshot = shot.snapshot
    title = snapshot.caption or "Snapshot"
    try:
        svg = _read_attachment(snapshot.picture)
    except InputError as error:
        yield Paragraph(f"“{title}” cannot be shown. {error}")
        return
    yield Image(title, "other settings" if shot.dated else "", svg)
    taken = f"Taken on {when.day} {when:%B %Y at %H:%M}." if (when := snapshot.taken) else ""
    if remark := f"{taken} {shot.dated}".strip():
        yield Paragraph(remark, is_aside=not shot.dated)
