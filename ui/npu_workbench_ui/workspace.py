"""A workspace: one pane in the centre, and dockable ones around it."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QSize, Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import (
    QDockWidget,
    QMainWindow,
    QMenu,
    QStackedWidget,
    QTabBar,
    QToolButton,
    QWidget,
)

from npu_workbench_ui.preferences import forget, recall_state, remember
from npu_workbench_ui.widgets import STRETCH, Panel, row

if TYPE_CHECKING:
    from npu_workbench.live.scope.summary import CaptureSummary
    from npu_workbench_ui.printing import Drawing

LEFT = Qt.DockWidgetArea.LeftDockWidgetArea
RIGHT = Qt.DockWidgetArea.RightDockWidgetArea
BELOW = Qt.DockWidgetArea.BottomDockWidgetArea


class _Tabs(QTabBar):
    """A folded tab waits in a menu, and is in sight only while it is the current one."""

    def __init__(self, titles: Sequence[str], folded: Collection[str]) -> None:
        super().__init__(expanding=False)
        self.setAccessibleName(" / ".join(titles))
        self._unwanted: set[int] = set()
        self._entries: dict[int, QAction] = {}
        self.more = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.more.setText("More")
        self.more.setProperty("role", "more")
        self.more.setMenu(menu := QMenu(self.more))
        for index, title in enumerate(titles):
            self.addTab(title)
            if title in folded:
                self._entries[index] = menu.addAction(title, partial(self.choose, index))
        self.currentChanged.connect(self.arrange)

    @property
    def is_empty(self) -> bool:
        return len(self._unwanted) == self.count()

    def choose(self, index: int) -> None:
        if index not in self._unwanted:
            self._show(index, True)
            self.setCurrentIndex(index)

    def want(self, index: int, is_wanted: bool) -> None:
        if is_wanted == (index in self._unwanted):
            self._unwanted ^= {index}
            self.arrange()

    def arrange(self) -> None:
        for index in range(self.count()):
            is_folded = index in self._entries and index != self.currentIndex()
            self._show(index, not is_folded and index not in self._unwanted)
        for index, entry in self._entries.items():
            entry.setVisible(index not in self._unwanted)
        self.more.setVisible(bool(self._entries.keys() - self._unwanted))

    def _show(self, index: int, is_shown: bool) -> None:
        if self.isTabVisible(index) != is_shown:  # Or Qt would call off a layout that is due.
            self.setTabVisible(index, is_shown)
            self.updateGeometry()


class Workspace(QMainWindow):
    def __init__(self, title: str, centre: QWidget) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setWindowTitle(title)
        self.setAccessibleName(title)
        self.setCentralWidget(centre)
        centre.setAccessibleName(centre.accessibleName() or title)
        centre.setFocus()  # For when it comes forward, or the first dock would have the keys.
        self.setCorner(Qt.Corner.BottomLeftCorner, LEFT)
        self.setCorner(Qt.Corner.BottomRightCorner, RIGHT)
        self.setDockOptions(QMainWindow.DockOption.AllowNestedDocks)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._tabs: dict[QWidget, tuple[_Tabs, int]] = {}
        self._first_sizes: dict[QDockWidget, int] = {}
        self._first_state: QByteArray | None = None
        """Known from the time that the workspace is first shown."""

    def add_panes(
        self,
        area: Qt.DockWidgetArea,
        size: int,
        panes: Mapping[str, QWidget],
        folded: Collection[str] = (),
    ) -> None:
        """Several panes become tabs. `size` is their width at a side, or their height below."""
        bar, stack = self.tabbed(panes, folded)
        dock = QDockWidget(" / ".join(panes))
        dock.setObjectName(dock.windowTitle())
        dock.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetMovable)
        dock.setWidget(stack)
        # The room beside the tabs is the handle by which the dock is dragged.
        dock.setTitleBarWidget(bar)
        self.addDockWidget(area, dock)
        self._first_sizes[dock] = size

    def tabbed(
        self, panes: Mapping[str, QWidget], folded: Collection[str] = ()
    ) -> tuple[Panel, QStackedWidget]:
        """A bar of tabs, and the stack of panes that it chooses from."""
        tabs, stack = _Tabs(list(panes), folded), QStackedWidget()
        tabs.currentChanged.connect(stack.setCurrentIndex)
        for title, pane in panes.items():
            pane.setAccessibleName(title)
            self._tabs[pane] = tabs, stack.addWidget(pane)
        bar = Panel(row(tabs, tabs.more, STRETCH, spacing=0), role="bar")
        tabs.arrange()
        return bar, stack

    @property
    def panes_in_sight(self) -> list[QWidget]:
        """The one in the centre first."""
        centre, panes = self.centralWidget(), [pane for pane in self._tabs if pane.isVisible()]
        assert centre
        central = [pane for pane in panes if centre.isAncestorOf(pane)] or [centre]
        return list(dict.fromkeys([*central, *panes]))

    @property
    def current_pane(self) -> QWidget:
        """The one that has the keys, or else the one in the centre."""
        panes, focused = self.panes_in_sight, self.window().focusWidget()
        return next((pane for pane in panes if focused and pane.isAncestorOf(focused)), panes[0])

    def drawing(self, size: QSize) -> "Drawing | None":
        """Of the centre, where that can be drawn better than a picture of its widget."""
        return None

    def summary(self) -> "CaptureSummary | None":
        """The figures that go with a snapshot."""
        return None

    def show_pane(self, pane: QWidget, is_wanted: bool) -> None:
        """Hide a pane while it has no use, and its dock with it if no other is left."""
        tabs, index = self._tabs[pane]
        tabs.want(index, is_wanted)
        for dock in self.findChildren(QDockWidget):
            if dock.isAncestorOf(pane):
                dock.setVisible(not tabs.is_empty)

    def bring_forward(self, pane: QWidget) -> None:
        tabs, index = self._tabs[pane]
        tabs.choose(index)

    def retitle(self, pane: QWidget, title: str) -> None:
        tabs, index = self._tabs[pane]
        tabs.setTabText(index, title)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._first_state is None:
            self._first_state = self.saveState(self._edition)
            if not self._restore(recall_state(self._key)):
                self._give_first_sizes()

    def remember_layout(self) -> None:
        if self._first_state is not None:
            remember(self._key, self.saveState(self._edition))

    def reset_layout(self) -> None:
        """One that is hidden gets its sizes when it is shown, since they depend on the room."""
        forget(self._key)
        if self._first_state is not None:
            self._restore(self._first_state)
            if self.isVisible():
                self._give_first_sizes()
            else:
                self._first_state = None

    @property
    def _key(self) -> str:
        return f"layout/{self.windowTitle()}"

    @property
    def _edition(self) -> int:
        """A layout that was remembered for other docks than these is not used."""
        names = "\n".join(dock.objectName() for dock in self._first_sizes)
        return zlib.crc32(names.encode()) >> 1

    def _restore(self, state: QByteArray) -> bool:
        """Which docks are hidden is up to the project, and not to the layout."""
        hidden = {dock: dock.isHidden() for dock in self._first_sizes}
        is_restored = self.restoreState(state, self._edition)
        for dock, is_hidden in hidden.items():
            dock.setHidden(is_hidden)
        return is_restored

    def _give_first_sizes(self) -> None:
        for dock, size in reversed(self._first_sizes.items()):
            is_below = self.dockWidgetArea(dock) == BELOW
            along = Qt.Orientation.Vertical if is_below else Qt.Orientation.Horizontal
            self.resizeDocks([dock], [size], along)
