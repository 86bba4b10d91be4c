"""How to get the same results again, and what they do not show."""

import shlex
from collections.abc import Iterator, Sequence
from enum import StrEnum

from npu_workbench.project.project import Project
from npu_workbench.report.blocks import Block, Code, Paragraph, Row, Table, facts
from npu_workbench.report.conditions import changed_settings
from npu_workbench.report.findings import Findings
from npu_workbench.report.open_points import is_placement_confirmed
from npu_workbench.report.sections.captures import Shot
from npu_workbench.settings.options import setting_text

_LABELS = (
    ("Measured", "On a board, or by the vendor's own tools."),
    ("Emulated", "Computed on this computer, by running the model with the target's arithmetic."),
    ("Estimated", "From a count or a fitted model, whose method and error are given with it."),
    ("Predicted", "From the vendor's published rules, without running its compiler."),
    ("Documented", "Stated in the vendor's documents."),
)


class Measurable(StrEnum):
    ACCURACY = "Accuracy"
    LATENCY = "Latency"


def reproduction(findings: Findings) -> Iterator[Block]:
    project = findings.project
    files = {
        "calibration": project.calibration,
        "evaluation": project.evaluation,
        "trained": project.trained,
    }
    rows: list[Row] = [("Model", project.model.name, Code(findings.inspection.digest))]
    rows += [
        (role.capitalize(), path.name, Code(findings.digests[role]))
        for role, path in files.items()
        if path and role in findings.digests
    ]
    yield Table("Inputs", "", ("Role", "File", "SHA-256"), tuple(rows))
    yield Paragraph(
        "The hashes are those of a bundle's manifest. The model's takes in its external weights, "
        "and that of data is of the samples as they were read.",
        is_aside=True,
    )
    versions = ", ".join(f"{name}\u00a0{number}" for name, number in findings.versions.items())
    needs = "The fine-tuned weights come only with the project file." if project.trained else None
    yield facts(
        "To make this report again",
        "",
        ("Versions", versions),
        ("Command", Code(_command(project))),
        ("Note", needs),
    )


def _command(project: Project) -> str:
    """Files go by their names, so that the report does not give away its author's folders."""
    words = ["npu-workbench", "report", project.model.name, "--target", project.target]
    for flag, path in (
        ("--calibration", project.calibration),
        ("--evaluation", project.evaluation),
    ):
        words += [flag, path.name] if path else []
    for name, shape in project.shapes.items():
        words += ["--shape", f"{name}={','.join(map(str, shape))}"]
    for key, value in changed_settings(project).items():
        words += ["--set", f"{key}={setting_text(value)}"]
    return shlex.join([*words, "-o", "report.pdf"])


def on_hardware(findings: Findings, shots: Sequence[Shot]) -> dict[Measurable, str]:
    """What a board has shown under the present settings, and of what."""
    measured = {}
    if findings.read_back and findings.read_back.times:
        measured[Measurable.LATENCY] = "the accelerator's layers"
    if run := findings.board_run:
        measured[Measurable.LATENCY] = "whole inferences"
        measured |= {Measurable.ACCURACY: run.samples} if run.metrics else {}
    for result in filter(None, (shot.on_hardware for shot in shots)):
        measured[Measurable.ACCURACY] = result.data
        if result.stages.latencies:
            measured[Measurable.LATENCY] = "the firmware's stages"
    return measured


def unmeasured(findings: Findings, shots: Sequence[Shot]) -> Iterator[Block]:
    captures = (shot.capture for shot in shots if shot.capture)
    if measured := on_hardware(findings, shots):
        listed = "; ".join(f"{name.lower()} ({what})" for name, what in measured.items())
        yield Paragraph(f"A board has measured: {listed}. The rest has not been measured.")
    elif any(capture.kind.is_device for capture in captures):
        yield Paragraph(
            "No capture is of a validation on a real board with this model and the present "
            "settings, so none settles anything here."
        )
    else:
        yield Paragraph("Nothing in this report has been measured on hardware.")
    rows = tuple(row for row in _gaps(findings) if row[0] not in measured)
    yield Table(
        "What remains to be measured", "", ("Subject", "In this report", "To measure it"), rows
    )
    yield facts("What the labels mean", "", *_LABELS)


def _gaps(findings: Findings) -> Iterator[tuple[str, str, str]]:
    budgets, unknown = findings.budgets, "Not known"
    if not is_placement_confirmed(findings) and findings.project.chip.vendor.hand_off:
        yield "Placement", "Predicted", "Compile the hand-off with the vendor's tools."
    yield (
        Measurable.ACCURACY,
        "Emulated" if findings.accuracy else unknown,
        "Run the evaluation data on a board, and compare with the emulator.",
    )
    yield (
        Measurable.LATENCY,
        "Estimated" if budgets and budgets.latency else unknown,
        "Time an inference on a board, with its pre- and postprocessing.",
    )
    yield (
        "Memory",
        "Estimated" if budgets else unknown,
        "Read the linker's map or the runtime's figures, with code, stack and scratch.",
    )
    yield "Power", unknown, "Measure the board's supply while the model runs."
