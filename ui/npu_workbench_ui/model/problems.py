"""One row for each cause of a fallback or a warning, the costliest first."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
)

from npu_workbench.analysis.cost.latency import Latency
from npu_workbench.compiler.results import Inspection
from npu_workbench.placement.verdicts import Placement, Reason
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.model.fixer import Fixer
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, ORANGE, PLACEMENT_MARKS, Mark
from npu_workbench_ui.widgets import Placeholder, flat_list, tooltip, while_shown

Index = QModelIndex | QPersistentModelIndex
_NODES = Qt.ItemDataRole.UserRole
_LONGEST_LEAD = 110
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


@dataclass
class _Cause:
    placement: Placement | None
    """None for a warning."""
    reason: Reason
    """That of its first node. The others break the same rule."""
    nodes: list[int] = field(default_factory=list)


class ProblemList(Placeholder):
    """A click selects a cause's nodes, and the inspector then has the full reason and the fix."""

    def __init__(self, session: Session, fixer: Fixer) -> None:
        self.tree = flat_list("Verdict", "Nodes", "Why", "Fix")
        super().__init__(self.tree)
        self._session, self._fixer, self._shared = session, fixer, SharedGraph.of(session)
        self._shown: list[tuple[Mark, str, str, str, list[int]]] = []
        header = self.tree.header()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)
        header.setStretchLastSection(False)
        self.tree.setColumnWidth(1, 150)
        self.tree.setColumnWidth(3, 300)
        self.tree.setItemDelegateForColumn(2, _Wrapping(self.tree))
        self.tree.itemClicked.connect(self._select)
        self.tree.itemActivated.connect(self._select)
        refresh = while_shown(self, self._refresh)
        for signal in (self._shared.outdated, self._shared.figures_changed, fixer.changed):
            signal.connect(refresh)
        refresh()

    def _select(self, item: QTreeWidgetItem) -> None:
        self._session.select(item.data(0, _NODES))

    def _refresh(self) -> None:
        if (inspection := self._shared.inspection) is None:
            return
        latency = self._shared.budgets.latency if self._shared.budgets else None
        rows = [self._row(inspection, cause) for cause in _causes(inspection, latency)]
        rows += [(_NOTICE, "", notice, "", []) for notice in inspection.notices]
        self.say("" if rows else "No fallbacks and no warnings. Next, quantize the model.")
        if rows == self._shown:
            return
        self._shown = rows
        self.tree.clear()
        self.tree.setColumnHidden(3, not any(fix for *_, fix, _ in rows))
        for mark, who, why, fix, nodes in rows:
            item = QTreeWidgetItem(self.tree, [f"{mark.symbol} {mark.title}", who, why, fix])
            item.setForeground(0, QColor(mark.colour))
            item.setData(0, _NODES, nodes)
            item.setToolTip(1, tooltip(who))
            item.setToolTip(3, tooltip(fix))

    def _row(self, inspection: Inspection, cause: _Cause) -> tuple[Mark, str, str, str, list[int]]:
        first, count = inspection.nodes[cause.nodes[0]], len(cause.nodes)
        who = f"{first.op_type}  {first.label}" if count == 1 else f"{count} × {first.op_type}"
        if cause.reason.part:
            who = f"{cause.reason.part} ({count})"
        offers = [each for each in self._fixer.offers if set(each.origins) & set(cause.nodes)]
        fix = _lead(cause.reason.remedy)
        if offers:
            helped = len({node for offer in offers for node in offer.origins} & set(cause.nodes))
            fix = f"✓ {offers[0].title}" + f" ({helped} of {count})" * (helped < count)
        mark = PLACEMENT_MARKS[cause.placement] if cause.placement else _WARNING
        return mark, who, _lead(cause.reason.message), fix, cause.nodes


def _lead(text: str) -> str:
    """The first sentence, with the second if that is short enough for the line."""
    first, *rest = re.split(r"(?<=\.) (?=[A-Z])", text)
    both = " ".join([first, *rest[:1]])
    return both if len(both) <= _LONGEST_LEAD else first


def _causes(inspection: Inspection, latency: Latency | None) -> list[_Cause]:
    """The worst placement first; then by the estimated time, the MACs and the count of nodes."""
    causes: dict[object, _Cause] = {}
    for index, verdict in enumerate(inspection.verdicts):
        refusals = verdict.deciding_reasons
        for placement, reasons in ((verdict.placement, refusals), (None, verdict.warnings)):
            for reason in {reason.rule: reason for reason in reasons}.values():
                key = (placement, reason.rule, reason.part or inspection.nodes[index].op_type)
                causes.setdefault(key, _Cause(placement, reason)).nodes.append(index)
    seconds: dict[int, float] = defaultdict(float)
    for layer in latency.layers if latency else ():
        for origin in layer.origins:
            seconds[origin] += (layer.seconds or 0) / len(layer.origins)

    def cost(cause: _Cause) -> tuple[float, ...]:
        macs = sum(inspection.nodes[node].macs for node in cause.nodes)
        severity = cause.placement.severity if cause.placement else 0
        return severity, sum(seconds[node] for node in cause.nodes), macs, len(cause.nodes)

    return sorted(causes.values(), key=cost, reverse=True)
