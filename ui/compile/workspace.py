"""Compile, follow the stages, and look at the bundle."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit

from npu_workbench.ui.compile.files import BundlePane
from npu_workbench.ui.compile.stages import StageList
from npu_workbench.ui.compile.toolchain import ToolchainPane
from npu_workbench.ui.places import home_of
from npu_workbench.ui.session import Session
from npu_workbench.ui.theme import MARGIN, WIDE
from npu_workbench.ui.widgets import STRETCH, Banner, ScrollingPanel, button, column, label, row
from npu_workbench.ui.workspace import LEFT, RIGHT, Workspace


class CompileWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        self.bundle = BundlePane()
        super().__init__("Compile", self.bundle)
        self._session = session
        self.folder = QLineEdit()
        self.folder.setAccessibleName("Bundle folder")
        self.stages = StageList()
        self.outcome = label(wrap=True)
        self.complaint = Banner("error")
        self._start = button("Compile", self.start, "primary", icon="play")
        self.cancel = button("Cancel", session.cancel)
        folder = column(
            label("Bundle folder", "heading"), row(self.folder, button("Choose…", self._browse))
        )
        stages = column(label("Stages", "heading"), self.stages, spacing=MARGIN)
        ending = column(
            row(self._start, self.cancel, STRETCH), self.complaint, self.outcome, spacing=MARGIN
        )
        self.add_panes(
            LEFT, 400, {"Build": ScrollingPanel(column(folder, stages, ending, spacing=WIDE))}
        )
        self.toolchain = ToolchainPane(session)
        self.add_panes(RIGHT, 340, {"Toolchain": self.toolchain})

        session.compilation.updated.connect(self.stages.advance)
        session.compilation.changed.connect(self._follow)
        session.changed.connect(self._refresh)
        session.opened.connect(self._start_afresh)

    @property
    def usual_folder(self) -> Path:
        project = self._session.project
        assert project
        return home_of(self._session.document) / f"{project.model.stem}-{project.target}.bundle"

    def start(self) -> None:
        self.stages.reset()
        chosen = Path(self.folder.text().strip() or self.usual_folder).expanduser()
        self._session.compile(home_of(self._session.document) / chosen)

    def _browse(self) -> None:
        start = str(home_of(self._session.document))
        if name := QFileDialog.getExistingDirectory(self, "A bundle, or an empty folder", start):
            self.folder.setText(name)

    def _start_afresh(self) -> None:
        self.folder.clear()
        self.stages.reset()

    def _follow(self) -> None:
        task = self._session.compilation
        if task.error or task.was_stopped:
            self.stages.halt("failed" if task.error else "cancelled")
        self.bundle.show_bundle(task.result)
        self._refresh()

    def _refresh(self) -> None:
        session, task = self._session, self._session.compilation
        if project := session.project:
            self.folder.setPlaceholderText(str(self.usual_folder))
            self.show_pane(self.toolchain, project.chip.toolchain is not None)
        self._start.setEnabled(not task.is_running)
        self.cancel.setEnabled(task.is_running)
        self.complaint.say(task.error)
        self.outcome.setText(self._outcome())

    def _outcome(self) -> str:
        task = self._session.compilation
        if task.was_stopped:
            return "Cancelled. Any earlier bundle is as it was."
        if task.is_running or task.error or task.result is None:
            return ""
        if task.answers(self._session.project):
            return f"Wrote {task.result.bundle.name}."
        return "The project has changed since this bundle was written. Compile again."
