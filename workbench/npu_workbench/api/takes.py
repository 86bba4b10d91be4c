"""Collected takes: keep them, and calibrate or fine-tune on them."""

from pathlib import Path

from msgspec.structs import replace

from npu_workbench.api.models import pipeline_for
from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import NO_LABELS
from npu_workbench.data.state import fixed_values
from npu_workbench.live import takes
from npu_workbench.live.scope.history import Past
from npu_workbench.live.takes import CALIBRATION, EVALUATION, Take
from npu_workbench.project.project import NO_MODEL, Project
from npu_workbench.workers.worker import Report


def list_takes(folder: Path, _: Report) -> list[Take]:
    return takes.takes_in(folder)


def add_take(project: Project, stretch: Past, label: str, folder: Path, report: Report) -> Take:
    if project.model == NO_MODEL:
        return takes.save_take(stretch, (), label, folder)
    pipeline = pipeline_for(project, report)
    ports = pipeline.network.inputs
    fixed = fixed_values(pipeline.data.wiring.added_to(project.preprocessing), ports)
    return takes.save_take(stretch, [p for p in ports if p.name not in fixed], label, folder)


def hold_out(take: Take, is_held_out: bool, _: Report) -> None:
    takes.hold_out(take, is_held_out)


def delete_take(take: Take, _: Report) -> None:
    takes.delete_take(take)


def play_aloud(take: Take, _: Report) -> None:
    from npu_workbench.live.sources.microphone import play_sound

    play_sound(take.files[0])


def calibrated_on(project: Project, folder: Path, report: Report) -> Project:
    """Labels that are not the model's classes are not used, since nothing has taught it them."""
    project, labels = _with_takes(project, folder, report)
    known = project.preprocessing.classes
    return project.with_settings({"labels": NO_LABELS if known and labels - {*known} else ""})


def trained_on(project: Project, folder: Path, report: Report) -> Project:
    """A label that is not one of the model's classes takes the place of one that has no takes."""
    from npu_workbench.live.relabelling import with_labels
    from npu_workbench.tuning.training import with_trained_weights

    project, labels = _with_takes(project, folder, report)
    return with_trained_weights(with_labels(project, sorted(labels), report), report)


def _with_takes(project: Project, folder: Path, report: Report) -> tuple[Project, set[str]]:
    """What the former data has told about the model becomes settings, and so outlasts it."""
    found = takes.takes_in(folder)
    if all(take.is_held_out for take in found):
        raise InputError("Record some takes first, that are not kept for evaluation.")
    settings: dict[str, object] = {"label_column": "", "columns": ""}
    if project.calibration not in (None, folder / CALIBRATION):
        data = pipeline_for(project, report).data
        steps = data.preprocessing
        settings |= {**data.findings, "classes": list(steps.classes or steps.like.classes)}
        if rate := steps.sample_rate or steps.like.sample_rate:
            settings["sample_rate"] = rate
    evaluation = folder / EVALUATION if any(take.is_held_out for take in found) else None
    project = replace(project, calibration=folder / CALIBRATION, evaluation=evaluation)
    return project.with_settings(settings), {take.label for take in found}
