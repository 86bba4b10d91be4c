"""Where the vendor's tools are installed, and a run of them from their folder to their results."""

import os
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtWidgets import QFileDialog, QLayout, QLineEdit

from npu_workbench.api.vendor import stage_build
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.bundle.folder import recover_folder
from npu_workbench.compiler.vendor.tools import (
    POLLING_SECONDS,
    PROGRAMS,
    Invocation,
    ToolRun,
    save_locations,
    saved_locations,
)
from npu_workbench.targets.vendor.handoff import Build
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    Banner,
    ScrollingPanel,
    button,
    column,
    label,
    row,
    tooltip,
)

_OWN_SETTING = "These folders are saved on this computer, not in the project."


class VendorRun(QObject):
    changed = Signal()
    started = Signal()
    printed = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.outcome = self.failure = ""
        self._session = session
        self._folder = Path()
        self._run: ToolRun | None = None
        self._staging = Job[Invocation](session.heavy, "vendor")
        self._timer = QTimer(self, interval=round(1000 * POLLING_SECONDS))
        self._timer.timeout.connect(self._poll)
        self._staging.changed.connect(self._follow_staging)
        self._staging.succeeded.connect(self._launch)
        session.heavy.killed.connect(self.cancel)  # as when the window closes
        session.opened.connect(self._forget)

    @property
    def is_running(self) -> bool:
        return self._staging.is_running or self._run is not None

    def start(self) -> None:
        """Each run has a folder of its own, so none can spoil the results of an earlier one."""
        project, home = self._session.project, home_of(self._session.document)
        assert project
        folders = (home / f"{project.model.stem}-{project.target}.build-{n}" for n in count(1))
        self._folder = next(folder for folder in folders if not folder.exists())
        self._say(f"Working in {self._folder.name}…")
        self._staging.start(project, partial(stage_build, project, self._folder))

    def cancel(self) -> None:
        self._staging.stop()
        if self._run:
            self._run.cancel()
            self.printed.emit(self._run.poll())
            self._end("Cancelled.")

    def _follow_staging(self) -> None:
        if self._staging.error:
            self._say(failure=str(self._staging.error))
        elif self._staging.was_stopped:
            recover_folder(self._folder)
            self._say("Cancelled.")
        self.changed.emit()

    def _launch(self, invocation: Invocation) -> None:
        try:
            self._run = ToolRun(invocation, self._folder)
        except InputError as error:
            self._end(failure=str(error))
            return
        self._timer.start()
        self.started.emit()
        self.changed.emit()

    def _poll(self) -> None:
        run = self._run
        assert run
        try:
            self.printed.emit(run.poll())
        except InputError as error:
            run.cancel()
            self._end(failure=str(error))
            return
        if run.failure:
            self._end(failure=run.failure)
        elif run.has_ended:
            self._import(run.folder)

    def _import(self, folder: Path) -> None:
        built = self._staging.answered
        if not self._staging.answers(self._session.project):
            self._end(f"Built {folder.name}, but the project has changed since.")
            return
        self._end(f"Built {folder.name}.")
        if built and built.chip.vendor.reader:
            Imports.of(self._session).take(folder)

    def _forget(self) -> None:
        self.cancel()
        self._say()

    def _end(self, outcome: str = "", failure: str = "") -> None:
        self._timer.stop()
        self._run = None
        self._say(outcome, failure)

    def _say(self, outcome: str = "", failure: str = "") -> None:
        self.outcome, self.failure = outcome, failure
        self.changed.emit()


class ToolsPane(ScrollingPanel):
    def __init__(self, session: Session, run: VendorRun) -> None:
        super().__init__()
        self._session, self._run = session, run
        self._shown: tuple[str, Build | None] | None = None
        self.fields: dict[str, QLineEdit] = {}
        for signal in (session.changed, session.compilation.changed, run.changed):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        project, task = self._session.project, self._session.compilation
        if project is None:
            return
        is_current = task.result is not None and task.answers(project)
        build = task.result.build if task.result and is_current else None
        if self._shown != (project.chip.family, build):
            self._shown = (project.chip.family, build)
            self._lay_out(project.chip.family, build)
        self.start.setEnabled(build is not None and not self._run.is_running)
        self.cancel.setEnabled(self._run.is_running)
        self.failure.say(self._run.failure)
        lacking = "The bundle has no vendor folder." if is_current else "Press Compile first."
        self.outcome.setText(self._run.outcome or ("" if build else lacking))
        self.outcome.setVisible(bool(self.outcome.text()))

    def _lay_out(self, family: str, build: Build | None) -> None:
        self.start = button("Run the tools", self._run.start, "primary", icon="play")
        self.cancel = button("Cancel", self._run.cancel)
        self.outcome = label(role="muted", wrap=True)
        self.failure, self.complaint = Banner("error"), Banner("error")
        self.fields = {}
        meanings = {} if build is None else {PROGRAMS: _programs(build), **build.variables}
        self.fill(
            row(self.start, self.cancel, STRETCH),
            self.outcome,
            self.failure,
            self.complaint,
            *(self._field(family, name, meaning) for name, meaning in meanings.items()),
            label(_OWN_SETTING if build else "", "muted", wrap=True),
        )
        for name, field in self.fields.items():
            self._show_saved(family, name, field)

    def _field(self, family: str, name: str, meaning: str) -> QLayout:
        field = self.fields[name] = QLineEdit()
        field.setAccessibleName(name)
        field.setToolTip(tooltip(meaning))
        field.setPlaceholderText("As on PATH" if name == PROGRAMS else os.environ.get(name, ""))
        field.editingFinished.connect(partial(self._save, family, name, field))
        choose = button("Choose…", partial(self._browse, family, name, field))
        return column(label(f"{name}: {meaning}", wrap=True), row(field, choose), spacing=TIGHT)

    def _browse(self, family: str, name: str, field: QLineEdit) -> None:
        if folder := QFileDialog.getExistingDirectory(self, name, field.text()):
            field.setText(folder)
            self._save(family, name, field)

    def _save(self, family: str, name: str, field: QLineEdit) -> None:
        try:
            save_locations(family, {name: field.text()})
        except InputError as error:
            self.complaint.say(error)
        else:
            self.complaint.say("")
        self._show_saved(family, name, field)

    def _show_saved(self, family: str, name: str, field: QLineEdit) -> None:
        try:
            field.setText(saved_locations(family).get(name, ""))
        except InputError as error:
            self.complaint.say(error)


def _programs(build: Build) -> str:
    return f"the folder that holds the vendor's {build.commands[0][0]}"
