"""The layer table's rows, sorted and filtered. A proxy model would ask for each cell in turn."""

import re
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor

from npu_workbench.analysis.layer_errors import LayerErrors
from npu_workbench.compiler.results import Inspection
from npu_workbench.placement.verdicts import Placement
from npu_workbench.report.graph.table import fields_of
from npu_workbench.report.spreadsheet import Cell, Field
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.theme import PLACEMENT_MARKS
from npu_workbench_ui.widgets import FLUSH_RIGHT, tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT = QModelIndex()
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_UNSORTED = -1
_PLACEMENT = "Placement"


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
