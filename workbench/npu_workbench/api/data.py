"""Look at data, and at how it fits the model."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from npu_workbench.api.models import pipeline_for
from npu_workbench.base.errors import InputError, Question
from npu_workbench.data.kinds import DataKind
from npu_workbench.data.preview import DataPreview, preview_of
from npu_workbench.data.state import LikelyWiring
from npu_workbench.project.data_options import options_named_in
from npu_workbench.project.project import Project
from npu_workbench.settings.advice import Change
from npu_workbench.workers.worker import Report


@dataclass(frozen=True)
class Survey:
    """Either a preview, or why the data does not fit the model as it is set up."""

    kinds: frozenset[DataKind]
    preview: DataPreview | None = None
    complaint: str = ""
    wiring: LikelyWiring | None = None
    """The state and the constants that were found, beyond the settings."""
    answers: tuple[Change, ...] = ()
    """If the complaint is a question."""


def data_kinds(project: Project, path: Path, report: Report) -> frozenset[DataKind]:
    """Which options apply. It answers even while the settings do not yet fit the data."""
    from npu_workbench.data.readers.files import kinds_in

    ports = pipeline_for(project, report).network.inputs
    return frozenset(kinds_in(path, ports, project.preprocessing).values())


def preview_data(project: Project, path: Path, index: int, report: Report) -> DataPreview:
    """An index past the end shows the last sample."""
    if path == project.evaluation != project.calibration:
        return preview_of(pipeline_for(project, report).evaluation, index)
    if path != project.calibration:  # It is only on offer, and so far like no other data.
        project = replace(project, calibration=path, evaluation=None)
    return preview_of(pipeline_for(project, report).calibration, index)


def survey_data(project: Project, path: Path, index: int, report: Report) -> Survey:
    kinds: frozenset[DataKind] = frozenset()
    wiring = None
    try:
        kinds = data_kinds(project, path, report)
        fed = replace(project, calibration=project.calibration or path)
        wiring = pipeline_for(fed, report).data.wiring
        return Survey(kinds, preview_data(project, path, index, report), wiring=wiring)
    except Question as question:
        answers = tuple(Change(*answer) for answer in question.answers.items())
        return Survey(kinds, None, question.text, answers=answers)
    except InputError as error:
        return Survey(kinds, None, str(error), wiring)


def vet_data(project: Project, path: Path, report: Report) -> None:
    """Refuse data that no setting can make fit. Arrays are the kind that is never reshaped."""
    if data_kinds(project, path, report) == {DataKind.ARRAYS}:
        complaint = survey_data(project, path, 0, report).complaint
        if complaint and not options_named_in(complaint):
            raise InputError(complaint)
