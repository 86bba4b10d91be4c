"""The Help menu's dialogs: the keys, the log and About."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication, QIcon
from PySide6.QtWidgets import (
    QDialog,
    QLabel,
    QMainWindow,
    QPlainTextEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from npu_workbench import __version__
from npu_workbench.base.installation import IS_FROZEN, components
from npu_workbench.project.project import Project
from npu_workbench_resources import LOGO
from npu_workbench_ui.shell.journal import environment, journal, log_folder
from npu_workbench_ui.shell.keyboard import shortcuts_of
from npu_workbench_ui.theme import MARGIN, TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    Panel,
    Part,
    button,
    column,
    fixed_font,
    flat_list,
    label,
    row,
)

_TERMS = (
    "Free software under the MIT licence, © The NPU Workbench authors. It is not a product of "
    "Texas Instruments or Qualcomm. Qt and libsndfile are used under the LGPL, and Graphviz under "
    "the EPL. "
) + (
    "The full texts are in THIRD-PARTY-NOTICES.txt, which comes with the program."
    if IS_FROZEN
    else "Each library's own project has the full text."
)


class _Dialog(QDialog):
    def __init__(self, parent: QWidget | None, title: str, *parts: Part, buttons: Part) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        close = button("Close", self.reject)
        close.setDefault(True)
        self.setLayout(column(*parts, row(buttons, STRETCH, close), margin=MARGIN, spacing=MARGIN))


class ShortcutsDialog(_Dialog):
    def __init__(self, window: QMainWindow) -> None:
        self.table = flat_list("Action", "Keys")
        for group, shortcuts in shortcuts_of(window).items():
            heading = QTreeWidgetItem(self.table, [group])
            font = heading.font(0)
            font.setBold(True)
            heading.setFont(0, font)
            heading.addChildren([QTreeWidgetItem(list(each)) for each in shortcuts.items()])
        self.table.expandAll()
        super().__init__(window, "Keyboard shortcuts", _framed(self.table, "Keys"), buttons=STRETCH)
        self.resize(560, 640)


class AboutDialog(_Dialog):
    def __init__(self, window: QWidget) -> None:
        self.table = flat_list("Library", "Version", "Licence")
        for each in components():
            QTreeWidgetItem(self.table, [each.name, each.version, each.licence])
        title = label(f"NPU Workbench {__version__}", "title")
        titles = column(title, label(environment(), "muted", wrap=True), spacing=TIGHT)
        heading = row(QLabel(pixmap=QIcon(str(LOGO)).pixmap(64)), titles, spacing=MARGIN)
        heading.setStretch(1, 1)
        self.copy = button("Copy versions", lambda: _copy(_versions()))
        parts = (heading, label(_TERMS, wrap=True), _framed(self.table, "Libraries"))
        super().__init__(window, "About NPU Workbench", *parts, buttons=self.copy)
        self.resize(720, 640)


class LogDialog(_Dialog):
    """Shows exactly what Copy takes."""

    def __init__(self, window: QWidget | None, project: Project | None) -> None:
        self._heading = [_versions(), *_settings_of(project)]
        self.text = QPlainTextEdit(readOnly=True)
        self.text.setAccessibleName("Log")
        self.text.setFont(fixed_font())
        self.copy = button("Copy for a bug report", lambda: _copy(self.text.toPlainText()))
        earlier = button("Earlier logs…", _open_log_folder)
        note = "Nothing is sent anywhere. The log names files and layers: read it before sharing."
        parts = (Panel(column(self.text, margin=TIGHT), "card"), label(note, "muted", wrap=True))
        super().__init__(window, "Log", *parts, buttons=row(self.copy, earlier))
        self.resize(860, 560)
        journal().written.connect(self._refresh, Qt.ConnectionType.QueuedConnection)
        self._refresh()

    def _refresh(self) -> None:
        text = "\n".join([*self._heading, "", *journal().entries])
        self.text.setPlainText(_without_home(text))
        self.text.moveCursor(self.text.textCursor().MoveOperation.End)


def _framed(table: QTreeWidget, name: str) -> Panel:
    table.setAccessibleName(name)
    table.header().setSectionResizeMode(table.header().ResizeMode.ResizeToContents)
    return Panel(column(table, margin=TIGHT), "card")


def _versions() -> str:
    libraries = ", ".join(f"{each.name} {each.version}" for each in components())
    return f"NPU Workbench {__version__}, {environment()}\n{libraries}"


def _settings_of(project: Project | None) -> Iterable[str]:
    return [f"Project: {msgspec.to_builtins(project, enc_hook=Path.as_posix)}"] if project else []


def _without_home(text: str) -> str:
    """The home folder would give the user's name away."""
    home = Path.home()
    return (
        text.replace(str(home / "_")[:-1], "~/").replace(f"{home.as_posix()}/", "~/")
        if home.name
        else text
    )


def _copy(text: str) -> None:
    QGuiApplication.clipboard().setText(text)


def _open_log_folder() -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(log_folder()))
