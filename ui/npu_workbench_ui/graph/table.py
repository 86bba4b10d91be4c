"""The layer table, with its filter and its way out to a spreadsheet."""

from itertools import groupby
from pathlib import Path

from PySide6.QtCore import QItemSelection, QItemSelectionModel, Qt
from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit, QTableView

from npu_workbench.errors import InputError
from npu_workbench.report.spreadsheet import save_table, table_text
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.graph.table_model import LayerRows
from npu_workbench_ui.places import home_of
from npu_workbench_ui.saving import ask_where
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT, WIDE
from npu_workbench_ui.widgets import STRETCH, Panel, Placeholder, button, column, label, row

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
        self._shared.outdated.connect(self._follow_inspection)
        self._shared.figures_changed.connect(self._follow_inspection)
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
