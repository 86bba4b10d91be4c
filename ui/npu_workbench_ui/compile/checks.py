"""The checks of the last compile. Choosing one selects the nodes that it is about."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from npu_workbench.base.wording import counted
from npu_workbench.compiler.results import Check, Compilation, Status
from npu_workbench_ui.appearance import icon
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GREEN, GREY, ORANGE, SKY, VERMILION
from npu_workbench_ui.widgets import (
    STRETCH,
    Panel,
    Placeholder,
    ScrollingPanel,
    button,
    column,
    flat_list,
    label,
    row,
)

_ICONS = {
    Status.FAILED: ("close-circle", VERMILION),
    Status.WARNING: ("alert", ORANGE),
    Status.NOT_RUN: ("minus-circle-outline", GREY),
    Status.ESTIMATED: ("approximately-equal-box", SKY),
    Status.PASSED: ("check-circle", GREEN),
}
"""The most urgent first."""


class ChecksPane(Placeholder):
    graph_wanted = Signal()

    def __init__(self, session: Session) -> None:
        self.list = flat_list("Result", "Check", "Finding")
        self.details = ScrollingPanel()
        layout = column(self.list, Panel(column(self.details), role="footer"), spacing=0)
        layout.setStretch(0, 2)
        layout.setStretch(1, 1)
        super().__init__(Panel(layout))
        self._session = session
        self._checks: tuple[Check, ...] = ()
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)
        self.list.currentItemChanged.connect(self._explain)
        self.list.itemClicked.connect(self._select_nodes)
        self.list.itemActivated.connect(self._select_nodes)
        self.show_checks(None)

    def show_checks(self, compilation: Compilation | None) -> None:
        self.list.clear()
        self._checks = compilation.checks if compilation else ()
        self.say("" if compilation else "Press Compile to write a bundle and check it.")
        for check in self._checks:
            texts = [check.status.capitalize(), check.title, check.summary]
            QTreeWidgetItem(self.list, texts).setIcon(0, icon(*_ICONS[check.status]))
        if self._checks:
            worst = min(self._checks, key=lambda check: list(_ICONS).index(check.status))
            self.list.setCurrentIndex(self.list.model().index(self._checks.index(worst), 0))

    @property
    def _current(self) -> Check:
        return self._checks[self.list.currentIndex().row()]

    def _explain(self, item: QTreeWidgetItem | None) -> None:
        if item is None:
            return
        check = self._current
        heading = row(label(check.title, "strong"), STRETCH)
        if count := len(check.origins):
            text = f"Show {counted(count, 'node')} in the graph"
            heading.addWidget(button(text, self._show_in_graph, role="link"))
        self.details.fill(heading, label(check.detail, wrap=True))

    def _select_nodes(self) -> None:
        # A model that was reloaded since may have fewer nodes.
        inspection = self._session.inspection.result
        count = len(inspection.nodes) if inspection else 0
        self._session.select(node for node in self._current.origins if node < count)

    def _show_in_graph(self) -> None:
        self.graph_wanted.emit()
        self._select_nodes()
