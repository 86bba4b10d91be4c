"""Start Qt and the window."""

import signal
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QApplication

from npu_workbench.project.project import Project
from npu_workbench.targets.target import Target
from npu_workbench.ui.appearance import appearance
from npu_workbench.ui.shell.window import MainWindow
from npu_workbench.ui.theme import DARK, LIGHT, THEMES


def start_qt(*arguments: str) -> QApplication:
    application = QApplication.instance() or QApplication(["npu-workbench", *arguments])
    assert isinstance(application, QApplication)
    return application


def run_window(project: Project | None, path: Path | None, first_target: Target) -> int:
    application = start_qt()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Qt's loop would swallow Ctrl+C
    preferences = QSettings("npu-workbench", "npu-workbench")
    system = DARK if application.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
    appearance().apply(THEMES.get(str(preferences.value("theme")), system))
    appearance().changed.connect(lambda: preferences.setValue("theme", appearance().theme.name))

    window = MainWindow(first_target)
    room = window.screen().availableSize()
    if room.width() <= window.width() or room.height() <= window.height():
        window.showMaximized()
    else:
        window.resize(window.size().expandedTo(room * 0.8))
        window.show()
    window.session.start_workers()
    if project:
        window.session.open(project, path)
    return application.exec()
