"""Start Qt and the window."""

import os
import signal
import sys
from collections.abc import Callable

from PySide6.QtCore import QEvent, QLoggingCategory, Qt, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent, QFont, QFontDatabase, QIcon
from PySide6.QtWidgets import QApplication

from npu_workbench.base.errors import InputError
from npu_workbench.base.installation import DISTRIBUTION
from npu_workbench.targets.target import Target
from npu_workbench_resources import LOGO
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.preferences import recall_text
from npu_workbench_ui.shell.help import LogDialog
from npu_workbench_ui.shell.journal import journal
from npu_workbench_ui.shell.keyboard import give_name
from npu_workbench_ui.shell.window import MainWindow
from npu_workbench_ui.theme import DARK, LIGHT, THEMES

_SANS = ("Segoe UI", "DejaVu Sans", "Arial")
_ONCE = Qt.ConnectionType.SingleShotConnection


class _Application(QApplication):
    file_wanted = Signal(str)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QFileOpenEvent):  # How macOS passes on a double click.
            self.file_wanted.emit(event.file())
        return super().event(event)


def start_qt(*arguments: str) -> QApplication:
    application = QApplication.instance() or QApplication([DISTRIBUTION, *arguments])
    assert isinstance(application, QApplication)
    return application


def start_offscreen() -> QApplication:
    if sys.platform == "win32":  # There Qt finds no font of itself without a screen.
        os.environ.setdefault("QT_QPA_FONTDIR", os.path.expandvars(r"%WINDIR%\Fonts"))
    QLoggingCategory.setFilterRules("default.warning=false")  # about features of real screens
    application = start_qt("-platform", "offscreen")
    if not (families := QFontDatabase.families()):
        raise InputError("This computer has no font to draw text with. Install DejaVu Sans.")
    if sys.platform == "win32":  # Or it takes the first family there is, even one of symbols.
        application.setFont(QFont([each for each in _SANS if each in families], 9))
    return application


def run_window(first_target: Target, begin: Callable[[MainWindow], object]) -> int:
    """`begin` is called once the window is up, to open something in it."""
    application = _Application([DISTRIBUTION])
    application.setDesktopFileName(DISTRIBUTION)
    application.setWindowIcon(QIcon(str(LOGO)))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)  # Qt's loop would keep Python's handlers waiting.
    application.focusChanged.connect(lambda _, control: give_name(control) if control else None)
    journal().take_over()
    system = DARK if application.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
    appearance().apply(THEMES.get(recall_text("theme"), system))
    try:
        window = MainWindow(first_target)
        window.show_as_last_time()
    except Exception:
        sys.excepthook(*sys.exc_info())
        LogDialog(None, None).exec()  # Started from the desktop, there is no other place to say it.
        return 1

    def carry_on() -> None:
        begin(window)
        if not window.session.opening.is_running:  # Or the model would wait for the others.
            window.session.start_workers()
        window.make_first_workspace()

    window.painted.connect(lambda: QTimer.singleShot(0, carry_on), _ONCE)
    application.file_wanted.connect(window.files.open)
    return application.exec()
