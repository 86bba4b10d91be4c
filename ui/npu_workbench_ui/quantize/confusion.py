"""The confusion matrix, with what quantizing has changed in each cell."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from npu_workbench.tasks.confusion import Confusion
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.quantize.charts import tool_row
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import SKY, VERMILION
from npu_workbench_ui.widgets import ElidedLabel, Panel, Placeholder, column, tooltip


class ConfusionPane(Placeholder):
    def __init__(self, session: Session) -> None:
        self._session, self._caption = session, ElidedLabel("muted")
        self.table = QTableWidget()
        self.table.setShowGrid(False)
        self.table.setWordWrap(False)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.table.setStyleSheet("QHeaderView::section { padding: 0 4px; }")
        self.table.verticalHeader().setMaximumWidth(140)
        for header in (self.table.horizontalHeader(), self.table.verticalHeader()):
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
            header.setTextElideMode(Qt.TextElideMode.ElideRight)
            header.setDefaultAlignment(Qt.AlignmentFlag.AlignCenter)
        super().__init__(Panel(column(tool_row(self._caption), self.table, spacing=2)))
        for signal in (session.quantization.changed, session.recipe_changed, appearance().changed):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        task = self._session.quantization
        accuracy = task.result.accuracy if task.result else None
        if accuracy is None or (confusion := accuracy.confusion) is None:
            self.say("A confusion matrix needs a classifier, and data to score it on.")
            return
        axes = "Rows: labels. Columns: answers (change from float)."
        if confusion.float_model is None:
            axes = "Rows: float answers. Columns: quantized answers."
        self._caption.setText(f"{axes} Emulated on {accuracy.basis}.")
        self._fill(confusion)
        self.table.setEnabled(task.answers(self._session.project))
        self.say("")

    def _fill(self, confusion: Confusion) -> None:
        table, names, counts = self.table, confusion.classes, confusion.quantized
        table.clear()
        table.setRowCount(len(names))
        table.setColumnCount(len(names))
        table.setHorizontalHeaderLabels(names)
        table.setVerticalHeaderLabels(names)
        before = counts if confusion.float_model is None else confusion.float_model
        for line, place in np.argwhere(counts | before).tolist():
            count, change = counts[line, place], counts[line, place] - before[line, place]
            cell = QTableWidgetItem(f"{count} ({change:+})" if change else str(count))
            share = float(np.sqrt(count / max(counts[line].sum(), 1)))
            colour = SKY if line == place else VERMILION
            cell.setBackground(QColor(appearance().theme.tint(colour, 0.55 * share)))
            cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
            cell.setToolTip(tooltip(f"{names[line]} taken for {names[place]}: {cell.text()}"))
            table.setItem(line, place, cell)
        metrics = table.fontMetrics()
        widest = (
            f"{np.diag(counts).max()} (+9) " if (counts != before).any() else f"{counts.max()}  "
        )
        table.horizontalHeader().setMinimumSectionSize(metrics.horizontalAdvance(widest))
        table.verticalHeader().setMinimumSectionSize(metrics.height())
