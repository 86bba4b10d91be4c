import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox

from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.shell.window import MainWindow
from npu_workbench_ui.theme import LIGHT

PATIENCE_MS = 120_000


class User:
    """Works the real window with mouse and keys. Only the system's own dialogs are stood in for."""

    def __init__(self, window, qtbot, monkeypatch):
        self.window, self.session = window, window.session
        self._qtbot, self._monkeypatch = qtbot, monkeypatch

    def wait_for(self, condition):
        self._qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def wait(self):
        """Until the workers have nothing left to do."""
        self.wait_for(lambda: not (self.session.resident.is_busy or self.session.heavy.is_busy))

    def click(self, widget, position=None):
        assert widget.isVisible()
        assert widget.isEnabled()
        self._qtbot.mouseClick(widget, Qt.LeftButton, pos=position or widget.rect().center())

    def press(self, command):
        self.click(self.window.toolbar.widgetForAction(self.window.commands[command]))

    def go_to(self, title):
        tabs = self.window.toolbar.tabs
        index = [tabs.tabText(each) for each in range(tabs.count())].index(title)
        self.click(tabs, tabs.tabRect(index).center())

    def pick(self, box, text):
        assert box.isVisible()
        index = box.findText(text, Qt.MatchStartsWith)
        assert index >= 0
        box.showPopup()
        box.view().setCurrentIndex(box.model().index(index, 0))
        self._qtbot.keyClick(box.view(), Qt.Key_Return)

    def type(self, field, text):
        field.selectAll()
        self._qtbot.keyClicks(field, str(text))
        self._qtbot.keyClick(field, Qt.Key_Return)

    def will_choose(self, path):
        for dialog in ("getOpenFileName", "getSaveFileName"):
            self._monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))
        self._monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    def will_answer(self, button):
        self._monkeypatch.setattr(QMessageBox, "question", lambda *_: button)

    def open(self, path):
        self.will_choose(path)
        self.press("open")
        self.wait()

    def control(self, key):
        (found,) = (w for w in self.window.findChildren(object, key) if w.isVisible())
        return found


@pytest.fixture
def window(qapp):
    if appearance().theme is not LIGHT or not qapp.styleSheet():  # Restyling takes long.
        appearance().apply(LIGHT)
    window = MainWindow()
    window.show()
    yield window
    window.session.close()
    window.hide()
    window.deleteLater()
    qapp.sendPostedEvents(None, QEvent.DeferredDelete)  # or the next test restyles it too


@pytest.fixture
def user(window, qtbot, monkeypatch):
    user = User(window, qtbot, monkeypatch)
    user.will_answer(QMessageBox.Discard)
    return user
