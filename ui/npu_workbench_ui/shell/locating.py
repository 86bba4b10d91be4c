"""Say which of a project's files is missing, and let the user point to it."""

from pathlib import Path

from msgspec.structs import asdict
from PySide6.QtWidgets import QFileDialog

from npu_workbench.project.project import Project
from npu_workbench.project.relocating import is_there, missing_files, relocated
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import Banner, button


class Locator(Banner):
    def __init__(self, session: Session) -> None:
        self.locate = button("Locate…", self._locate, "primary")
        super().__init__("error", self.locate, button("Dismiss", self._dismiss))
        self._session = session
        self._unopened: Project | None = None
        """A project that did not open, for want of its model."""
        self._dismissed: set[Path] = set()
        self._lost: list[Path] = []
        session.opening.changed.connect(self._follow_opening)
        session.opened.connect(self._dismissed.clear)
        session.reloaded.connect(self._dismissed.clear)
        session.changed.connect(self._refresh)

    def _follow_opening(self) -> None:
        self._unopened = project_without_model(self._session)
        self._refresh()

    def _refresh(self) -> None:
        if self._unopened:
            self._lost = [self._unopened.model]
        else:
            missing = missing_files(self._session.project) if self._session.project else []
            self._lost = [path for path in missing if path not in self._dismissed]
        if not self._lost:
            self.say("")
            return
        first, *others = self._lost
        rest = f" Also missing: {', '.join(path.name for path in others)}." if others else ""
        self.say(f"{first.name} is not in {first.parent}.{rest}")

    def _dismiss(self) -> None:
        self._dismissed.update(self._lost)
        self._unopened = None
        self._refresh()

    def _locate(self) -> None:
        lost = self._lost[0]
        if not (found := self._ask_for(lost)):
            return
        if self._unopened:
            self._session.open_amended(relocated(self._unopened, lost, found))
        elif project := self._session.project:
            self._session.edit(**asdict(relocated(project, lost, found)))
            if found == lost:  # It has come back, so nothing was edited.
                self._session.reload()

    def _ask_for(self, lost: Path) -> Path | None:
        title, start = f"Locate {lost.name}", str(next(filter(is_there, lost.parents), ""))
        # Nothing but its name is left to tell a file from a folder, such as "run-1.2".
        if lost.suffix[1:2].isalpha():
            kinds = f"{lost.suffix} files (*{lost.suffix});;All files (*)"
            name = QFileDialog.getOpenFileName(self, title, start, kinds)[0]
        else:
            name = QFileDialog.getExistingDirectory(self, title, start)
        return Path(name).resolve() if name else None


def project_without_model(session: Session) -> Project | None:
    """The project that has just failed to open, if that was because its model is missing."""
    asked = session.opening.asked
    return asked if session.opening.error and asked and not is_there(asked.model) else None
