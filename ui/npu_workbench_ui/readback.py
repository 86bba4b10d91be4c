"""The results that the open project has imported, read anew whenever they or the project change."""

from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from npu_workbench.api.models import estimate_budgets
from npu_workbench.api.vendor import read_results
from npu_workbench.compiler.vendor.results import ReadBack
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.session import Session


class Imports(QObject):
    changed = Signal()
    found_changed = Signal()
    added = Signal()
    """The user has imported something."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.found: ReadBack | None = None
        """Never stale."""
        self._session = session
        self._reading = Job[ReadBack](session.resident, "read back")
        self._trial = Job[ReadBack](session.resident, "import")
        self._reading.changed.connect(self._follow_reading)
        self._trial.changed.connect(self.changed)
        self._trial.succeeded.connect(self._adopt)
        session.changed.connect(self._follow_project)
        session.opened.connect(self._read)
        session.reloaded.connect(self._read)

    @classmethod
    def of(cls, session: Session) -> "Imports":
        return session.findChild(cls) or cls(session)

    @property
    def error(self) -> Exception | None:
        return self._trial.error or self._reading.error

    @property
    def is_reading(self) -> bool:
        return self._trial.is_running or self._reading.is_running

    def add(self, *paths: Path) -> None:
        if project := self._session.project:
            self.take(*(path for path in project.results if path not in paths), *paths)

    def take(self, *paths: Path) -> None:
        """In place of the present ones. The project changes only if they can be read."""
        if project := self._session.project:
            proposed = replace(project, results=paths)
            self._trial.start(proposed, partial(read_results, proposed))

    def remove(self, path: Path) -> None:
        if project := self._session.project:
            self._session.edit(results=tuple(each for each in project.results if each != path))

    def _follow_project(self) -> None:
        old, new = self._reading.asked, self._session.project
        if not (old and new and (old.recipe, old.results) == (new.recipe, new.results)):
            self._read()

    def _follow_reading(self) -> None:
        task = self._reading
        found = None if task.is_running or task.error or task.was_stopped else task.result
        if found is not self.found:
            self.found = found
            self.found_changed.emit()
        if not task.is_running:
            self._refit()
        self.changed.emit()

    def _refit(self) -> None:
        """Results are no part of the recipe, so nothing else estimates the latency anew."""
        budgets, project = self._session.budgets, self._session.project
        asked = budgets.asked
        if (
            project
            and asked
            and asked.recipe == project.recipe
            and asked.results != project.results
        ):
            budgets.start(project, partial(estimate_budgets, project))

    def _read(self) -> None:
        project = self._session.project
        self._trial.settle(None, None)
        if project and project.results:
            self._reading.start(project, partial(read_results, project))
        else:
            self._reading.settle(project, None)

    def _adopt(self, found: ReadBack) -> None:
        proposed = self._trial.answered
        assert proposed
        self._reading.settle(proposed, found)
        self._session.edit(results=proposed.results)
        self._refit()
        self.changed.emit()
        self.added.emit()
