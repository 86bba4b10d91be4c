"""An open project with its history. Undo keeps settings, never graphs or results."""

from contextlib import suppress
from pathlib import Path

from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError
from npu_workbench.project.file import save_project
from npu_workbench.project.project import Project


class Document:
    def __init__(self, project: Project, path: Path | None = None) -> None:
        self.project = project
        self.path = path
        self.saved = project
        self._digest = digest_on_disk(path) if path else None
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

    def is_newer(self, path: Path) -> bool:
        """Whether this is the document's file, and something else has changed it since."""
        return path == self.path and digest_on_disk(path) not in (self._digest, None)

    def save(self, path: Path, overwrites: bool = False) -> None:
        if self.is_newer(path) and not overwrites:
            raise InputError(
                f"{path.name} has changed on disk since it was read, and was not saved."
            )
        save_project(self.project, path)
        self.path, self.saved, self._digest = path, self.project, digest_on_disk(path)

    def _become(self, project: Project, history: list[Project]) -> None:
        history.append(self.project)
        self.project = project


def digest_on_disk(path: Path) -> str | None:
    with suppress(InputError):
        return file_digest(path)
    return None
