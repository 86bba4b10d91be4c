"""What a project's data holds. The panes that show it share one reading."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from npu_workbench.api.data import Survey, survey_data
from npu_workbench.project.data_options import states_range
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.session import Session

FIELDS = ("calibration", "evaluation")


class DataSurvey(QObject):
    changed = Signal()
    wanted = Signal()
    """The user should see this data's settings."""

    def __init__(self, session: Session, field: str) -> None:
        """`field` is the project's: one of FIELDS."""
        super().__init__(session, objectName=field)
        self.field, self._session = field, session
        self._task = Job[Survey](session.resident, f"survey {field}")
        self.index = 0
        self._question: object = None
        self._is_new = False
        self._task.changed.connect(self.changed)
        self._task.succeeded.connect(self._greet)
        session.inspection.changed.connect(self._refresh)
        session.reloaded.connect(self.read_again)

    @classmethod
    def of(cls, session: Session, field: str) -> "DataSurvey":
        return session.findChild(cls, field) or cls(session, field)

    @property
    def path(self) -> Path | None:
        return getattr(self._session.project, self.field, None)

    @property
    def result(self) -> Survey | None:
        """It may be for earlier settings, but never for other data."""
        if self._task.error:
            return Survey(frozenset(), complaint=str(self._task.error))
        is_about_path = getattr(self._task.answered, self.field, None) == self.path
        return self._task.result if is_about_path else None

    def choose(self, path: Path | None) -> None:
        self.index, self._is_new, self._question = 0, True, None
        self._session.edit(**{self.field: path})
        self._refresh()

    def show_sample(self, index: int) -> None:
        self.index = index
        self._refresh()

    def read_again(self) -> None:
        self._question = None
        self._refresh()

    def _refresh(self) -> None:
        project, inspection = self._session.project, self._session.inspection.result
        if project is None or inspection is None:
            return
        ports = (project.model, inspection.inputs, inspection.outputs)
        # Each set of data can tell the other's range and classes.
        data = (project.calibration, project.evaluation, states_range(project.settings))
        question = (self.path, data, project.preprocessing, ports, self.index)
        if question == self._question and not self._task.was_stopped:
            return
        self._question = question
        if self.path:
            self._task.start(project, partial(survey_data, project, self.path, self.index))
        else:
            self._task.settle(None, None)

    def _greet(self, survey: Survey) -> None:
        is_new, self._is_new = self._is_new, False
        if is_new and survey.complaint:
            self.wanted.emit()
