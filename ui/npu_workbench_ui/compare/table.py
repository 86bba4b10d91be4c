"""A row for each run, and a column for each figure."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from npu_workbench.compare.measures import FIGURES, Ruling
from npu_workbench.compare.plan import can_adopt
from npu_workbench.compare.table import Row
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.theme import WIDE
from npu_workbench_ui.widgets import FLUSH_RIGHT, button, tooltip

_NAME, _FIRST_FIGURE = 1, 2
_USE = "Use"
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_SIGNS = {Ruling.MISSED: "✗ ", Ruling.NOT_JUDGED: "? "}


class RunTable(QTreeWidget):
    def __init__(self, comparer: Comparer) -> None:
        super().__init__()
        self.setAccessibleName("Runs")
        self.setRootIsDecorated(False)
        self.setUniformRowHeights(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.header().setStretchLastSection(False)
        self.header().setSectionsMovable(False)
        self._comparer = comparer
        self.itemSelectionChanged.connect(self._choose)
        comparer.changed.connect(self._refresh)
        comparer.choice_changed.connect(self._show_choice)
        appearance().changed.connect(self._refresh)

    def _choose(self) -> None:
        self._comparer.choose(sorted(self.indexOfTopLevelItem(i) + 1 for i in self.selectedItems()))

    def _show_choice(self) -> None:
        with QSignalBlocker(self):
            for place in range(self.topLevelItemCount()):
                if item := self.topLevelItem(place):
                    item.setSelected(place + 1 in self._comparer.chosen)

    def _refresh(self) -> None:
        """Items stay, so that arriving figures move neither the view nor the cursor."""
        comparison = self._comparer.comparison
        keys, rows = comparison.columns, comparison.rows
        figures = (f"{FIGURES[key].title}\n{comparison.basis(key)}" for key in keys)
        titles = ["Run\n", "\n", *figures, "Result\n", ""]
        with QSignalBlocker(self):
            if len(titles) != self.columnCount() or len(rows) != self.topLevelItemCount():
                self.clear()
                self.setColumnCount(len(titles))
                self.addTopLevelItems([QTreeWidgetItem() for _ in rows])
        self.setHeaderLabels(titles)
        for place in range(len(titles)):
            is_figure = _FIRST_FIGURE <= place < _FIRST_FIGURE + len(keys)
            self.headerItem().setTextAlignment(place, FLUSH_RIGHT if is_figure else _LEFT)
        for row in rows:
            if item := self.topLevelItem(row.number - 1):
                self._fill(item, row)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.header().setSectionResizeMode(_NAME, QHeaderView.ResizeMode.Stretch)
        self.header().setSectionResizeMode(len(titles) - 1, QHeaderView.ResizeMode.Fixed)
        self.setColumnWidth(len(titles) - 1, self.fontMetrics().horizontalAdvance(_USE) + WIDE)
        self._show_choice()

    def _fill(self, item: QTreeWidgetItem, row: Row) -> None:
        comparison, theme = self._comparer.comparison, appearance().theme

        def write(place: int, text: str, hint: str, is_bad: bool = False) -> None:
            item.setText(place, text)
            item.setToolTip(place, tooltip(hint))
            colour = theme.error if is_bad else theme.text if row.outcome else theme.muted
            item.setForeground(place, QColor(colour))

        write(0, *(("1 ◀", "The project as it is") if row.number == 1 else (str(row.number), "")))
        write(_NAME, row.name, f"{row.name}\n{row.contender.project.model}")
        judged = row.judgements if row.outcome and not row.outcome.failure else ()
        signs = {each.key: _SIGNS.get(each.finding, "") for each in judged}
        for place, key in enumerate(comparison.columns, _FIRST_FIGURE):
            sign = signs.get(key, "")
            write(place, sign + comparison.cell(row, key), row.readings[key].detail, bool(sign))
            item.setTextAlignment(place, FLUSH_RIGHT)
        last = self.columnCount() - 1
        sign = "✓ " if row.passes else "✗ " if row.outcome else ""
        write(last - 1, sign + row.result, "\n".join(row.complaints), bool(row.complaints))
        self.removeItemWidget(item, last)
        if can_adopt(comparison.rows[0].contender.project, row.contender):
            use = button(_USE, partial(self._comparer.adopt, row), "link")
            use.setToolTip("Make this run's target and settings the project's")
            use.setAccessibleName(f"Use run {row.number}")
            self.setItemWidget(item, last, use)
