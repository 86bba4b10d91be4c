"""An action is declared once, with its menu, its keys and when it is enabled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from npu_workbench_ui.appearance import ThemedIcon


@dataclass(frozen=True)
class Command:
    id: str
    title: str
    run: Callable[[], object]
    keys: QKeySequence.StandardKey | str = ""
    is_enabled: Callable[[], bool] = lambda: True
    icon: str = ""
    tip: str = ""
    """What it does, where the title is not enough."""


SEPARATOR = None
Menus = Mapping[str, Sequence[Command | QMenu | None]]


class Actions:
    def __init__(self, window: QMainWindow, menus: Menus) -> None:
        everything = (entry for entries in menus.values() for entry in entries)
        self._commands = [entry for entry in everything if isinstance(entry, Command)]
        self._actions = {command.id: _action_for(command, window) for command in self._commands}
        for title, entries in menus.items():
            menu = window.menuBar().addMenu(title)
            menu.setToolTipsVisible(True)
            for entry in entries:
                if entry is None:
                    menu.addSeparator()
                elif isinstance(entry, QMenu):
                    menu.addMenu(entry)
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
    action.setToolTip(command.tip)
    if keys := action.shortcut().toString(QKeySequence.SequenceFormat.NativeText):
        action.setToolTip(f"{action.toolTip()} ({keys})")
    if command.icon:
        ThemedIcon(action, command.icon)
    action.triggered.connect(lambda: command.run())
    return action
