"""Monitor in a window of its own, for a serial port or a recording, with no model."""

from contextlib import suppress
from pathlib import Path

import msgspec
from PySide6.QtGui import QCloseEvent, QIcon
from PySide6.QtWidgets import QMainWindow

from npu_workbench.project.connections import PortConnection
from npu_workbench.project.document import Document
from npu_workbench.project.monitor import Monitoring
from npu_workbench.project.project import NO_MODEL, Project
from npu_workbench.targets.catalog import TARGETS
from npu_workbench_resources import LOGO
from npu_workbench_ui.monitor.workspace import MonitorWorkspace
from npu_workbench_ui.preferences import recall_text, remember
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import Banner, Panel, button, column

_KEY = "plotter"


class Plotter(QMainWindow):
    """Its set-up is remembered as a preference, since there is no project to save."""

    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Monitor – NPU Workbench")
        self.setWindowIcon(QIcon(str(LOGO)))
        self.resize(1200, 680)
        self.session = session = Session(self)
        session.document = Document(Project(NO_MODEL, TARGETS[0].name, monitor=_last_set_up()))
        self.monitor = MonitorWorkspace(session, has_model=False)
        self.error, self.notice = _dismissible("error"), _dismissible("notice")
        self.setCentralWidget(Panel(column(self.error, self.notice, self.monitor, spacing=0)))
        session.complained.connect(self.error.say)
        session.noticed.connect(self.notice.say)
        session.changed.emit()

    def closeEvent(self, event: QCloseEvent) -> None:
        remember(_KEY, msgspec.json.encode(self.monitor.view.monitor, enc_hook=str).decode())
        self.monitor.capture.stop()
        self.session.close()
        super().closeEvent(event)


def _last_set_up() -> Monitoring:
    with suppress(msgspec.DecodeError, TypeError):
        text = recall_text(_KEY)
        return msgspec.json.decode(text, type=Monitoring, dec_hook=lambda _, name: Path(name))
    return Monitoring(PortConnection(protocol="text"))


def _dismissible(role: str) -> Banner:
    banner: Banner = Banner(role, button("Dismiss", lambda: banner.say("")))
    return banner
