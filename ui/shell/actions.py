"""An action is declared once, with its menu, its keys and when it is enabled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow

from npu_workbench.ui.appearance import ThemedIcon


@dataclass(frozen=True)
class Command:
    id: str
    title: str
    run: Callable[[], object]
    keys: QKeySequence.StandardKey | str = ""
    is_enabled: Callable[[], bool] = lambda: True
    icon: str = ""


SEPARATOR = None
Menus = Mapping[str, Sequence[Command | None]]


class Actions:
    def __init__(self, window: QMainWindow, menus: Menus) -> None:
        self._commands = [command for entries in menus.values() for command in entries if command]
        self._actions = {command.id: _action_for(command, window) for command in self._commands}
        for title, entries in menus.items():
            menu = window.menuBar().addMenu(title)
            for entry in entries:
                if entry is None:
                    menu.addSeparator()
                else:
                    menu.addAction(self[entry.id])

    def __getitem__(self, id: str) -> QAction:
        return self._actions[id]

    def refresh(self) -> None:
        for command in self._commands:
            self[command.id].setEnabled(command.is_enabled())


def _action_for(command: Command, window: QMainWindow) -> QAction:
    action = QAction(command.title, window)
    action.setObjectName(command.id)
    if isinstance(command.keys, str):
        action.setShortcut(QKeySequence(command.keys))
    else:
        action.setShortcuts(command.keys)
    if keys := action.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
        action.setToolTip(f"{action.toolTip()} ({keys})")
    if command.icon:
        ThemedIcon(action, command.icon)
    action.triggered.connect(lambda: command.run())
    return action
