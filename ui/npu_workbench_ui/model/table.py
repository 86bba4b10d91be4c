"""The layer table, with its filter and its way out to a spreadsheet."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
)
from PySide6.QtGui import QColor, QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QTableView

from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.base.errors import InputError
from npu_workbench.base.spreadsheet import Cell, Field, save_table, table_text
from npu_workbench.compiler.results import Inspection
from npu_workbench.diagram.table import fields_of
from npu_workbench.placement.verdicts import Placement
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.dialogs import ask_where, home_of
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, PLACEMENT_MARKS, TIGHT, WIDE
from npu_workbench_ui.widgets import (
    FLUSH_RIGHT,
    STRETCH,
    Panel,
    Placeholder,
    button,
    column,
    label,
    row,
    tooltip,
    while_shown,
)

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_UNSORTED = -1
_PLACEMENT = "Placement"

_TYPICAL_CELLS = {
    "#": "9999",
    "Name": "/backbone/stage2/conv1",
    "Operator": "ConvTranspose",
    "Placement": "● Accelerator",
    "Input": "1×256×112×112",
    "Output": "1×256×112×112",
    "MACs": "999,999,999",
    "Reasons": "A sentence that gives the limit and the value",
}
"""Columns take their widths from these, as measuring the real cells would stall the window."""


class LayerRows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.fields: tuple[Field, ...] = ()
        self.nodes: list[int] = []
        """The node in each row."""
        self.total = 0
        self._words: list[str] = []
        self._column, self._is_descending = _UNSORTED, False

    def show(self, inspection: Inspection | None, errors: LayerErrors | None = None) -> None:
        self.beginResetModel()
        self.fields = fields_of(inspection, errors) if inspection else ()
        self.total = len(inspection.nodes) if inspection else 0
        self._arrange()

    def filter(self, text: str) -> None:
        """Keep the rows that hold every word."""
        self.beginResetModel()
        self._words = _plain(text).split()
        self._arrange()

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self.beginResetModel()
        self._column, self._is_descending = column, order == Qt.SortOrder.DescendingOrder
        self._arrange()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.nodes)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.fields)

    def headerData(self, section: int, _: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if section >= len(self.fields):
            return None
        if role == Role.TextAlignmentRole:
            return FLUSH_RIGHT if self.fields[section].is_number else _LEFT
        return self.fields[section].title if role == Role.DisplayRole else None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        field = self.fields[index.column()]
        if role == Role.TextAlignmentRole:
            return FLUSH_RIGHT if field.is_number else _LEFT
        if role == Role.DisplayRole:
            return _text(field, field.cell(self.nodes[index.row()]))
        if role == Role.ToolTipRole:
            return tooltip(self.data(index))
        if role == Role.ForegroundRole and field.title == _PLACEMENT:
            is_refusal = Placement(str(field.cell(self.nodes[index.row()]))).is_refusal
            return QColor(appearance().theme.error) if is_refusal else None
        return None

    def _arrange(self) -> None:
        nodes = list(range(self.total))
        if self._words:
            texts = [field.cell for field in self.fields if not field.is_number]
            rows = (_plain(" ".join([str(cell(node)) for cell in texts])) for node in nodes)
            nodes = [n for n, row in enumerate(rows) if all(word in row for word in self._words)]
        if self.fields and self._column != _UNSORTED:
            field = self.fields[self._column]
            nodes.sort(
                key=lambda node: _order(field, field.cell(node)), reverse=self._is_descending
            )
        self.nodes = nodes
        self.endResetModel()


def _plain(text: str) -> str:
    """Shapes are typed with an x."""
    return text.casefold().replace("×", "x")


def _text(field: Field, cell: Cell) -> str:
    if field.title == _PLACEMENT:
        mark = PLACEMENT_MARKS[Placement(str(cell))]
        return f"{mark.symbol} {mark.title}"
    return f"{cell:,}" if isinstance(cell, int | float) else cell or ""


def _order(field: Field, cell: Cell) -> float | str:
    if field.is_number:
        return cell or 0
    if field.title == _PLACEMENT:
        return Placement(str(cell)).severity
    return re.sub(r"\d+", lambda number: number[0].zfill(12), str(cell).casefold())  # 2 before 10


class LayerTable(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._shared = session, SharedGraph.of(session)
        self._is_syncing = False
        self.rows = LayerRows()
        self.view = _table_view(self.rows)
        self.filter = QLineEdit(placeholderText="Filter by name, operator, placement or shape")
        self.filter.setClearButtonEnabled(True)
        self.tally = label(role="muted")
        tools = row(
            self.filter,
            self.tally,
            STRETCH,
            button("Copy", self.copy, icon="content-copy"),
            button("Export CSV…", self._ask_where, icon="tray-arrow-down"),
        )
        tools.setStretchFactor(self.filter, 1)
        tools.setContentsMargins(GAP, TIGHT, GAP, TIGHT)
        self.filter.setMaximumWidth(360)
        self._placeholder = Placeholder(Panel(column(tools, self.view, spacing=0)))
        self.setLayout(column(self._placeholder))
        copying = QShortcut(QKeySequence.StandardKey.Copy, self.view, self.copy)
        copying.setContext(Qt.ShortcutContext.WidgetShortcut)
        self.filter.textChanged.connect(self.rows.filter)
        self.rows.modelReset.connect(self._follow_rows)
        self.view.selectionModel().selectionChanged.connect(self._select)
        session.selection_changed.connect(self._follow_selection)
        follow = while_shown(self, self._follow_inspection)
        self._shared.outdated.connect(follow)
        self._shared.figures_changed.connect(follow)
        self._follow_inspection()

    def copy(self) -> None:
        """The selected rows or, without any, all that the filter leaves."""
        nodes = self._selected_nodes() or self.rows.nodes
        QGuiApplication.clipboard().setText(table_text(self.rows.fields, nodes, "\t"))

    def export_csv(self, path: Path) -> None:
        """The rows as they are shown."""
        text = table_text(self.rows.fields, self.rows.nodes)
        try:
            save_table(text, path)
        except InputError as error:
            self._session.complained.emit(str(error))

    def _ask_where(self) -> None:
        if project := self._session.project:
            offered = home_of(self._session.document) / f"{project.model.stem}-layers.csv"
            if path := ask_where(self._session, self, "Export layers", offered, {".csv": "CSV"}):
                self.export_csv(path)

    def _follow_inspection(self) -> None:
        is_first, place = not self.rows.fields, self.view.verticalScrollBar().value()
        self.rows.show(self._shared.inspection, self._shared.errors)
        self.view.verticalScrollBar().setValue(place)
        self._placeholder.say("" if self.rows.fields else "Open a model to list its layers.")
        width_of = self.view.fontMetrics().horizontalAdvance
        for index, field in enumerate(self.rows.fields if is_first else ()):
            typical = _TYPICAL_CELLS.get(field.title, field.title)
            self.view.setColumnWidth(index, width_of(typical) + WIDE)

    def _follow_rows(self) -> None:
        shown, total = len(self.rows.nodes), self.rows.total
        self.tally.setText(
            f"{total:,} nodes" if shown == total else f"{shown:,} of {total:,} nodes"
        )
        self._follow_selection()

    def _selected_nodes(self) -> list[int]:
        selection = self.view.selectionModel().selection()
        spans = map(selection.at, range(selection.count()))
        rows = {row for span in spans for row in range(span.top(), span.bottom() + 1)}
        return [self.rows.nodes[row] for row in sorted(rows)]

    def _select(self) -> None:
        if not self._is_syncing:
            self._is_syncing = True
            self._session.select(self._selected_nodes())
            self._is_syncing = False

    def _follow_selection(self) -> None:
        if self._is_syncing:
            return
        chosen, selection = set(self._session.selection), QItemSelection()
        rows = [row for row, node in enumerate(self.rows.nodes) if node in chosen]
        for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
            span = [row for _, row in run]
            selection.select(self.rows.index(span[0], 0), self.rows.index(span[-1], 0))
        flags, model = QItemSelectionModel.SelectionFlag, self.view.selectionModel()
        self._is_syncing = True
        model.select(selection, flags.ClearAndSelect | flags.Rows)
        if rows:
            model.setCurrentIndex(self.rows.index(rows[0], 0), flags.NoUpdate)
            self.view.scrollTo(model.currentIndex())
        self._is_syncing = False


def _table_view(rows: LayerRows) -> QTableView:
    view = QTableView(showGrid=False, wordWrap=False)
    view.setAlternatingRowColors(True)
    view.setModel(rows)
    view.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    view.setTextElideMode(Qt.TextElideMode.ElideMiddle)
    view.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
    view.setTabKeyNavigation(False)
    view.verticalHeader().hide()
    view.verticalHeader().setDefaultSectionSize(view.fontMetrics().height() + GAP)
    header = view.horizontalHeader()
    header.setStretchLastSection(True)
    header.setHighlightSections(False)
    header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
    header.setSortIndicatorClearable(True)
    view.setSortingEnabled(True)
    return view
