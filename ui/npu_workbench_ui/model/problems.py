"""Every reason and warning of the model, with the nodes that it is about."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

from npu_workbench.compiler.results import Inspection
from npu_workbench.placement.verdicts import Placement, Reason
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, ORANGE, PLACEMENT_MARKS, Mark
from npu_workbench_ui.widgets import Placeholder, flat_list, tooltip

Index = QModelIndex | QPersistentModelIndex
_NODES = Qt.ItemDataRole.UserRole
_WARNING = Mark(ORANGE, "!", "Warning")
_NOTICE = Mark(ORANGE, "i", "Note")


class _Wrapping(QStyledItemDelegate):
    """A tree asks for its rows' heights as if its columns had no end."""

    def __init__(self, tree: QTreeWidget) -> None:
        super().__init__(tree)
        self._tree = tree
        tree.setUniformRowHeights(False)
        tree.setWordWrap(True)
        tree.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        tree.header().sectionResized.connect(tree.scheduleDelayedItemsLayout)

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        room = QRect(0, 0, self._tree.columnWidth(index.column()) - MARGIN, 0)
        text = self._tree.fontMetrics().boundingRect(room, Qt.TextFlag.TextWordWrap, index.data())
        return QSize(room.width(), text.height() + GAP)


class ProblemList(Placeholder):
    """One line for each distinct reason. A click selects all of its nodes."""

    def __init__(self, session: Session) -> None:
        self.tree = flat_list("Verdict", "Nodes", "Why")
        super().__init__(self.tree)
        self._session = session
        self._shown: Inspection | None = None
        self.tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.tree.setColumnWidth(1, 190)
        self.tree.setItemDelegateForColumn(2, _Wrapping(self.tree))
        self.tree.itemClicked.connect(self._select)
        self.tree.itemActivated.connect(self._select)
        session.inspection.changed.connect(self._refresh)

    def _select(self, item: QTreeWidgetItem) -> None:
        self._session.select(item.data(0, _NODES))

    def _refresh(self) -> None:
        inspection = self._session.inspection.result
        if inspection is None or inspection is self._shown:
            return
        self._shown = inspection
        self.tree.clear()
        for (placement, reason), indices in _grouped(inspection):
            nodes = [inspection.nodes[index] for index in indices]
            kinds = ", ".join(dict.fromkeys(node.op_type for node in nodes))
            who = f"{kinds}  {nodes[0].label}" if len(nodes) == 1 else f"{len(nodes)} × {kinds}"
            mark = PLACEMENT_MARKS[placement] if placement else _WARNING
            self._add(mark, who, reason.message, indices)
        for notice in inspection.notices:
            self._add(_NOTICE, "", notice, [])
        self.say("" if self.tree.topLevelItemCount() else "No fallbacks and no warnings.")

    def _add(self, mark: Mark, who: str, why: str, indices: list[int]) -> None:
        item = QTreeWidgetItem(self.tree, [f"{mark.symbol} {mark.title}", who, why])
        item.setForeground(0, QColor(mark.colour))
        item.setData(0, _NODES, indices)
        item.setToolTip(1, tooltip(who))


def _grouped(inspection: Inspection) -> list[tuple[tuple[Placement | None, Reason], list[int]]]:
    """The worst first, and warnings last."""
    groups: dict[tuple[Placement | None, Reason], list[int]] = {}
    for index, verdict in enumerate(inspection.verdicts):
        for reason in verdict.reasons:
            groups.setdefault((verdict.placement, reason), []).append(index)
        for warning in verdict.warnings:
            groups.setdefault((None, warning), []).append(index)
    return sorted(groups.items(), key=lambda group: -group[0][0].severity if group[0][0] else 0)
