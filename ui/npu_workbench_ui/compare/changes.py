"""The layers that differ between two runs, as a list."""

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from npu_workbench.base.wording import counted
from npu_workbench.compare.changes import NodeChange
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.quantize.charts import tool_row
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, WIDE
from npu_workbench_ui.widgets import ElidedLabel, Panel, Placeholder, column, flat_list, tooltip

_MOST_LISTED = 1000
_NODE = Qt.ItemDataRole.UserRole


class ChangeList(Panel):
    def __init__(self, session: Session) -> None:
        self.list = flat_list("Node", "Change", "")
        self.list.setAccessibleName("Changed layers")
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setColumnWidth(0, 5 * WIDE)
        self.list.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.caption = ElidedLabel("strong")
        self.caption.setMinimumHeight(WIDE + GAP)
        self.placeholder = Placeholder(self.list)
        super().__init__(column(tool_row(self.caption), self.placeholder, spacing=0))
        self._session, self._comparer = session, Comparer.of(session)
        self._items: list[QTreeWidgetItem] = []
        self.list.itemSelectionChanged.connect(self._select)
        self._comparer.changes_changed.connect(self._refresh)
        session.selection_changed.connect(self._show_selection)
        self._refresh()

    def _refresh(self) -> None:
        pair, changes = self._comparer.pair, self._comparer.changes or []
        nodes = {id(change): node for node, change in (self._comparer.marks() or {}).items()}
        with QSignalBlocker(self.list):
            self.list.clear()
        self._items = [i for c in changes[:_MOST_LISTED] for i in _items(c, nodes.get(id(c)))]
        self.list.addTopLevelItems(self._items)
        runs = f" from run {pair[0].number} to run {pair[1].number}" if pair else ""
        count = f": {counted(len(changes), 'node')}" * bool(changes)
        listed = f", the first {_MOST_LISTED:,} listed" * (len(changes) > _MOST_LISTED)
        self.caption.setText(f"Changes{runs}{count}{listed}")
        self.placeholder.say("" if changes else self._why_none())
        self._show_selection()

    def _why_none(self) -> str:
        comparer = self._comparer
        if comparer.pair is None:
            return "With a second run, the layers that differ are listed here."
        if comparer.changes is not None:
            is_whole = not any(r.outcome and r.outcome.lacks_layer_errors for r in comparer.pair)
            return "No layer differs." + " The layers' errors are not known yet." * (not is_whole)
        for row in comparer.pair:
            if row.outcome is None or row.outcome.inspection is None:
                return f"Run {row.number} has {'failed' if row.outcome else 'not run'}."
        return str(comparer.differing.error or "Pairing the layers…")

    def _select(self) -> None:
        nodes = (item.data(0, _NODE) for item in self.list.selectedItems())
        SharedGraph.of(self._session).select(node for node in nodes if node is not None)

    def _show_selection(self) -> None:
        selection = self._session.selection
        if any(item.data(0, _NODE) in selection for item in self.list.selectedItems()):
            return
        with QSignalBlocker(self.list):
            self.list.clearSelection()
            if found := next((i for i in self._items if i.data(0, _NODE) in selection), None):
                self.list.setCurrentItem(found)


def _items(change: NodeChange, node: int | None) -> list[QTreeWidgetItem]:
    items = []
    for place, difference in enumerate(change.differences):
        item = QTreeWidgetItem(["" if place else change.name, difference.title, str(difference)])
        item.setData(0, _NODE, node)
        item.setToolTip(0, tooltip(f"{change.name}\n{change.op_type}"))
        item.setToolTip(2, tooltip(str(difference)))
        items.append(item)
    return items
