"""The settings that shape the bundle, and the import of a vendor's configuration."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QFileDialog

from npu_workbench.api.vendor import SettingsImport, read_settings
from npu_workbench.base.wording import counted
from npu_workbench.project.project import Project
from npu_workbench.settings.options import Option
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.options import OptionForm
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import STRETCH, Banner, Fold, ScrollingPanel, button, column, row

_KINDS = "Configurations (*.yaml *.yml *.json *.py);;All files (*)"


class OutputPane(ScrollingPanel):
    def __init__(self, session: Session) -> None:
        self._session = session
        usual, self._rare = (
            OptionForm(session, partial(_options, folded=folded)) for folded in (False, True)
        )
        self.advanced = Fold("The compiler's other options", self._rare)
        self.import_button = button("Import a configuration…", self._browse)
        self.outcome, self.complaint = Banner("notice"), Banner("error")
        parts = (usual, row(self.import_button, STRETCH), self.outcome, self.complaint)
        super().__init__(column(*parts, self.advanced, spacing=MARGIN))
        self._import = Job[SettingsImport](session.resident, "import settings")
        self._import.changed.connect(lambda: self.complaint.say(self._import.error))
        self._import.succeeded.connect(self._adopt)
        session.changed.connect(self._refresh)
        self._refresh()

    def take(self, path: Path) -> None:
        if project := self._session.project:
            self._import.start(project, partial(read_settings, project, path))

    def _browse(self) -> None:
        start, title = str(home_of(self._session.document)), "A configuration of the vendor's tools"
        if name := QFileDialog.getOpenFileName(self, title, start, _KINDS)[0]:
            self.take(Path(name))

    def _adopt(self, found: SettingsImport) -> None:
        if self._import.answers(self._session.project):
            self._session.edit(settings=found.project.settings)
            self.outcome.say(f"Imported {counted(len(found.keys), 'setting')}. {found.notice}")

    def _refresh(self) -> None:
        self.outcome.say("")
        self.complaint.say("")
        if project := self._session.project:
            toolchain = project.chip.vendor.toolchain
            self.import_button.setVisible(bool(toolchain and toolchain.read_configuration))
            self.advanced.setVisible(not self._rare.is_empty)
            self.advanced.count(sum(o.key in project.settings for o in _options(project, True)))


def _options(project: Project, folded: bool) -> list[Option[Any]]:
    """Less the SDK, which the toolchain's pane has."""
    toolchain = project.chip.vendor.toolchain
    sdk = toolchain.sdk if toolchain else None
    options = project.chip.options
    return [o for o in options if o.affects_output and o.is_advanced == folded and o != sdk]
