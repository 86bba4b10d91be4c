"""A workspace: one pane in the centre, and dockable ones around it."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QDockWidget, QMainWindow, QStackedWidget, QTabBar, QWidget

from npu_workbench.ui.widgets import STRETCH, Panel, row

LEFT = Qt.DockWidgetArea.LeftDockWidgetArea
RIGHT = Qt.DockWidgetArea.RightDockWidgetArea
BELOW = Qt.DockWidgetArea.BottomDockWidgetArea


class Workspace(QMainWindow):
    def __init__(self, title: str, centre: QWidget) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setWindowTitle(title)
        self.setCentralWidget(centre)
        self.setCorner(Qt.Corner.BottomLeftCorner, LEFT)
        self.setCorner(Qt.Corner.BottomRightCorner, RIGHT)
        self.setDockOptions(QMainWindow.DockOption.AllowNestedDocks)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._tabs: dict[QWidget, tuple[QTabBar, int]] = {}
        self._first_sizes: dict[QDockWidget, int] = {}

    def add_panes(self, area: Qt.DockWidgetArea, size: int, panes: Mapping[str, QWidget]) -> None:
        """Several panes become tabs. `size` is their width at a side, or their height below."""
        bar, stack = self.tabbed(panes)
        dock = QDockWidget(" / ".join(panes))
        dock.setObjectName(dock.windowTitle())
        dock.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetMovable)
        dock.setWidget(stack)
        # The room beside the tabs is the handle by which the dock is dragged.
        dock.setTitleBarWidget(bar)
        self.addDockWidget(area, dock)
        self._first_sizes[dock] = size

    def tabbed(self, panes: Mapping[str, QWidget]) -> tuple[Panel, QStackedWidget]:
        """A bar of tabs, and the stack of panes that it chooses from."""
        tabs, stack = QTabBar(expanding=False), QStackedWidget()
        tabs.currentChanged.connect(stack.setCurrentIndex)
        for title, pane in panes.items():
            stack.addWidget(pane)
            self._tabs[pane] = tabs, tabs.addTab(title)
        return Panel(row(tabs, STRETCH), role="bar"), stack

    def show_pane(self, pane: QWidget, is_wanted: bool) -> None:
        """Hide a pane while it has no use, and its dock with it if no other is left."""
        tabs, index = self._tabs[pane]
        tabs.setTabVisible(index, is_wanted)
        for dock in self.findChildren(QDockWidget):
            if dock.isAncestorOf(pane):
                dock.setVisible(any(map(tabs.isTabVisible, range(tabs.count()))))

    def bring_forward(self, pane: QWidget) -> None:
        tabs, index = self._tabs[pane]
        tabs.setCurrentIndex(index)

    def retitle(self, pane: QWidget, title: str) -> None:
        tabs, index = self._tabs[pane]
        tabs.setTabText(index, title)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        while self._first_sizes:
            dock, size = self._first_sizes.popitem()
            is_below = self.dockWidgetArea(dock) == BELOW
            along = Qt.Orientation.Vertical if is_below else Qt.Orientation.Horizontal
            self.resizeDocks([dock], [size], along)
