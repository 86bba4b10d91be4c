import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QAction
from PySide6.QtWidgets import QDockWidget, QWidget

from npu_workbench.project.attachments import own_folder
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.shell.help import AboutDialog, LogDialog, ShortcutsDialog
from npu_workbench_ui.shell.keyboard import FocusRing, give_name, shortcuts_of

FAULTY = """
import sys, threading
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication
from npu_workbench.targets.catalog import TARGETS
from npu_workbench_ui.application import run_window
from npu_workbench_ui.session import Session

def begin(window):
    (thread := threading.Thread(target=lambda: {}["in a thread"])).start()
    thread.join()
    end = lambda: (print(window.banners.fault.message), window.close())
    QTimer.singleShot(0, lambda: (QTimer.singleShot(50, end), 1 / 0))

Session.start_workers = lambda _: None
sys.exit(run_window(TARGETS[0], begin))
"""


@pytest.fixture
def active(user, project_file, qtbot):
    user.open(project_file)
    with qtbot.waitActive(user.window):
        user.window.activateWindow()
    return user.window


def rows_of(tree):
    items = tree.findItems("", Qt.MatchContains | Qt.MatchRecursive)
    return {item.text(0): item.text(1) for item in items}


def test_tab_and_f6_reach_everything_and_all_of_it_has_a_name(active, user, qtbot):
    def round_trip(key):
        visited = []
        while True:
            qtbot.keyClick(active.focusWidget(), key)
            if active.focusWidget() in visited:
                assert active.focusWidget() is visited[0]
                return visited
            visited.append(active.focusWidget())

    for title in ("Model", "Quantize", "Compile"):
        user.go_to(title)
        user.wait()
        active.toolbar.tabs.setFocus()
        stops = round_trip(Qt.Key_Tab)
        assert stops[0] is active.toolbar.target
        for widget in active.findChildren(QWidget):
            if widget.isVisible() and widget.isEnabled() and widget.focusPolicy() & Qt.TabFocus:
                assert widget in stops or widget.focusProxy() in stops or widget.parent() in stops
        for stop in stops:
            give_name(stop)
            assert QAccessible.queryAccessibleInterface(stop).text(QAccessible.Name), stop

        firsts = round_trip(Qt.Key_F6)
        for dock in filter(QWidget.isVisible, active.findChildren(QDockWidget)):
            assert sum(map(dock.isAncestorOf, firsts)) == 1
        rings = [ring.parent() for ring in active.findChildren(FocusRing) if ring.isVisible()]
        assert rings in ([], [active.focusWidget()])

    qtbot.keyClick(active.toolbar.tabs, Qt.Key_1, Qt.ControlModifier)
    while active.focusWidget() is not active.model.graph.canvas:
        qtbot.keyClick(active.focusWidget(), Qt.Key_Tab)
    assert any(map(QWidget.isVisible, active.model.graph.canvas.findChildren(FocusRing)))


def test_the_list_of_keys_has_menus_and_panes_and_no_key_is_taken_twice(window):
    window.commands["keys"].trigger()
    listed = rows_of(window.findChild(ShortcutsDialog).table)
    assert (listed["Fix all"], listed["Next fallback"]) == ("Ctrl+Shift+F", "N")
    assert listed["New window"] == "Ctrl+N"
    assert "" not in shortcuts_of(window)
    everywhere = (a for a in window.findChildren(QAction) if a.parent() is window)
    uses = Counter(keys.toString() for action in everywhere for keys in action.shortcuts())
    assert max(uses.values()) == 1


def test_about_has_the_installed_versions(window):
    window.commands["about"].trigger()
    assert rows_of(window.findChild(AboutDialog).table)["numpy"] == np.__version__


def test_a_workers_traceback_can_be_copied_from_the_log(user, qapp):
    task = Job(user.session.resident, "faulty")
    task.start(None, partial(divmod, 1))
    user.wait()
    user.session.complained.emit(f"Cannot read {Path.home() / 'secret.onnx'}")
    user.window.commands["log"].trigger()
    user.click(user.window.findChild(LogDialog).copy)
    copied = qapp.clipboard().text()
    for part in ("NPU Workbench 0.", "Traceback", "TypeError", "Cannot read ~/secret.onnx"):
        assert part in copied


def test_an_uncaught_exception_is_shown_and_logged_and_the_window_lives():
    done = subprocess.run(
        [sys.executable, "-c", FAULTY], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert "An internal error" in done.stdout
    (log,) = own_folder().glob("logs/*.log")
    assert "ZeroDivisionError" in log.read_text("utf-8")
    assert "KeyError: 'in a thread'" in log.read_text("utf-8")
