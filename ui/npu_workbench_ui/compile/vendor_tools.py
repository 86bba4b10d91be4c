"""Where the vendor's tools are installed, and the buttons that run them."""

import os
from functools import partial

from PySide6.QtWidgets import QFileDialog, QLayout, QLineEdit

from npu_workbench.compiler.tool_locations import PROGRAMS, save_locations, saved_locations
from npu_workbench.errors import InputError
from npu_workbench.targets.handoff import Build
from npu_workbench_ui.compile.vendor_run import VendorRun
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
