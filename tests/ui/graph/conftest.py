"""The graph's panes over one session, whose worker all these tests share."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from npu_workbench.project.project import Project
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.pane import GraphPane
from npu_workbench_ui.model.inspector import Inspector
from npu_workbench_ui.model.table import LayerTable
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import LIGHT
from npu_workbench_ui.widgets import column, row
from tests.diagram.graphs import two_blocks


@pytest.fixture(scope="session")
def graph_session(qapp):
    session = Session()
    yield session
    session.close()


class Bench(QWidget):
    """The three panes, and what a user does to them."""

    def __init__(self, session, qtbot, folder):
        super().__init__()
        self.session, self.qtbot, self.folder = session, qtbot, folder
        self.pane, self.table = GraphPane(session), LayerTable(session)
        self.inspector = Inspector(session, lambda nodes: [QLabel(f"extra for {n}") for n in nodes])
        self.canvas = self.pane.canvas
        self.pane.viewer.show_as_run(False)
        self.pane.setFixedSize(800, 700)
        self.setLayout(column(row(self.pane, self.inspector), self.table))

    @property
    def boxes(self):
        return self.pane.picture.diagram.boxes

    @property
    def titles(self):
        return [box.title for box in self.boxes]

    @property
    def inspector_text(self):
        return "\n".join(each.text() for each in self.inspector.widget().findChildren(QLabel))

    def open(self, net, target="am67a", **fields):
        self.session.open(Project(net.save(self.folder), target, **fields))
        self.settle()

    def settle(self):
        self.qtbot.waitUntil(lambda: not self.session.resident.is_busy, timeout=60_000)
        assert self.pane.is_ready, self.pane.error or self.session.opening.error
        QApplication.processEvents()

    def point_of(self, name):
        """Where a box is on the canvas, once it has been brought into sight."""
        index = next(index for index, box in enumerate(self.boxes) if name in (box.name, box.title))
        self.canvas.reveal([index])
        return self.canvas.to_screen.map(self.pane.picture.area(index).center()).toPoint()

    def click(self, name, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.mouseClick(self.canvas, Qt.MouseButton.LeftButton, modifier, self.point_of(name))
        self.settle()

    def double_click(self, name):
        self.qtbot.mouseDClick(self.canvas, Qt.MouseButton.LeftButton, pos=self.point_of(name))
        self.settle()

    def press(self, key, modifier=Qt.KeyboardModifier.NoModifier):
        self.activateWindow()
        self.canvas.setFocus()
        self.qtbot.waitUntil(self.canvas.hasFocus)
        self.qtbot.keyClick(self.canvas, key, modifier)
        self.settle()

    def menu(self, name, choose=None):
        """Right-click a box. Returns whether each entry is checked, by its title."""
        point = self.point_of(name)
        reason = QContextMenuEvent.Reason.Mouse
        event = QContextMenuEvent(reason, point, self.canvas.mapToGlobal(point))
        QApplication.sendEvent(self.canvas, event)
        menu = QApplication.activePopupWidget()
        actions = {action.text(): action for action in menu.actions() if action.isEnabled()}
        entries = {title: action.isChecked() for title, action in actions.items()}
        if choose:
            actions[choose].trigger()
        menu.close()
        self.settle()
        return entries


@pytest.fixture
def bench(graph_session, qtbot, tmp_path):
    if appearance().theme is not LIGHT:
        appearance().apply(LIGHT)
    made = Bench(graph_session, qtbot, tmp_path)
    qtbot.addWidget(made)
    made.show()
    made.open(two_blocks())
    return made
