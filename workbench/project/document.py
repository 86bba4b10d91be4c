"""An open project with its history. Undo keeps settings, never graphs or results."""

from pathlib import Path

from npu_workbench.project.file import save_project
from npu_workbench.project.project import Project


class Document:
    def __init__(self, project: Project, path: Path | None = None) -> None:
        self.project = project
        self.path = path
        self.saved = project
        self._past: list[Project] = []
        self._future: list[Project] = []

    @property
    def is_modified(self) -> bool:
        return self.project != self.saved

    @property
    def can_undo(self) -> bool:
        return bool(self._past)

    @property
    def can_redo(self) -> bool:
        return bool(self._future)

    def edit(self, project: Project) -> None:
        if project != self.project:
            self._future.clear()
            self._become(project, self._past)

    def correct(self, project: Project) -> None:
        """Mend the present state without a step of history, which would only lead back to it."""
        self.project = project

    def undo(self) -> None:
        if self._past:
            self._become(self._past.pop(), self._future)

    def redo(self) -> None:
        if self._future:
            self._become(self._future.pop(), self._past)

    def save(self, path: Path) -> None:
        save_project(self.project, path)
        self.path, self.saved = path, self.project

    def _become(self, project: Project, history: list[Project]) -> None:
        history.append(self.project)
        self.project = project
