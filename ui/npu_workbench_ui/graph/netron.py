"""Open in Netron: the resident worker serves the model, and the user's browser shows it."""

from functools import partial

from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QMenu, QWidget

from npu_workbench.api import diagrams
from npu_workbench.api.diagrams import NetronForm
from npu_workbench.settings.common import COMMON_OPTIONS
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import tooltip

_TITLES = {
    NetronForm.ORIGINAL: "The original file",
    NetronForm.FIXED: "With cuts and fixes",
    NetronForm.QUANTIZED: "The quantized program",
}
_CAUTION = "The model is served to this machine only, but Netron's page contacts outside services."


class NetronLauncher(QObject):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.serving = Job[str](session.resident, "netron")
        self.serving.succeeded.connect(lambda address: QDesktopServices.openUrl(QUrl(address)))
        self.serving.failed.connect(lambda error: session.complained.emit(str(error)))
        self.menu = QMenu("Open in Netron", parent, toolTipsVisible=True)
        self.actions = {form: self.menu.addAction(title) for form, title in _TITLES.items()}
        for form, action in self.actions.items():
            action.setToolTip(tooltip(_CAUTION))
            action.triggered.connect(partial(self._serve, form))
        self.menu.aboutToShow.connect(self._refresh)

    def _refresh(self) -> None:
        project = self._session.project
        is_edited = project is not None and any(o.of(project.settings) for o in COMMON_OPTIONS)
        self.actions[NetronForm.ORIGINAL].setEnabled(project is not None)
        self.actions[NetronForm.FIXED].setEnabled(is_edited)
        self.actions[NetronForm.QUANTIZED].setEnabled(self._session.quantization.answers(project))

    def _serve(self, form: NetronForm) -> None:
        if project := self._session.project:
            self.serving.start(project, partial(diagrams.serve_in_netron, project, form))
