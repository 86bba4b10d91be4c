"""Quantized against float accuracy, and the confusion matrix."""

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QGridLayout, QHeaderView, QTableWidget, QTableWidgetItem

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.tasks.confusion import Confusion
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.quantize.charts import Chart, tool_row
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN, SKY, TIGHT, VERMILION
from npu_workbench_ui.widgets import (
    Banner,
    ElidedLabel,
    Panel,
    Placeholder,
    ScrollingPanel,
    button,
    column,
    label,
    row,
    tooltip,
    while_shown,
)


class AccuracyPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.metrics, self._scatter = ScrollingPanel(), Chart()
        self.metrics.setMinimumWidth(400)
        self.complaint = Banner("error", button("Try again", session.measure))
        self._stale = Banner("notice", button("Measure", session.measure))
        figures = row(self.metrics, self._scatter, spacing=0)
        figures.setStretch(0, 2)
        figures.setStretch(1, 1)
        self._placeholder = Placeholder(Panel(figures))
        super().__init__(column(self.complaint, self._stale, self._placeholder, spacing=0))
        refresh = while_shown(self, self._refresh)
        session.heavy.busy_changed.connect(refresh)
        session.recipe_changed.connect(refresh)
        appearance().changed.connect(refresh)

    def _refresh(self) -> None:
        session, task = self._session, self._session.quantization
        is_current, is_coming = task.answers(session.project), session.heavy.is_busy
        is_neglected = session.can_quantize and not (is_current or is_coming or task.error)
        self.complaint.say(task.error)
        self._stale.say("These settings have not been measured." if is_neglected else "")
        if task.result is None or task.answered is None:
            waiting = "Quantizing…" if is_coming else "No result yet."
            missing = "Choose calibration data to see what quantization costs."
            self._placeholder.say(waiting if session.can_quantize else missing)
            return
        if (accuracy := task.result.accuracy) is None:
            self._placeholder.say("The model is quantized already. Choose data to score it on.")
            return
        notices = [Banner("notice") for _ in task.result.notices]
        basis = f"Emulated on {accuracy.basis}. {task.answered.chip.numerics.basis}"
        self.metrics.fill(_table(accuracy), *notices, label(basis, "muted", wrap=True))
        for banner, notice in zip(notices, task.result.notices, strict=True):
            banner.say(notice)
        self.metrics.setEnabled(is_current)
        self._draw_pairs(accuracy)
        self._placeholder.say("")

    def _draw_pairs(self, accuracy: Accuracy) -> None:
        """Each output value against its float twin. Steps show rounding, and flat ends clipping."""
        theme, plot = appearance().theme, self._scatter.begin("Quantized output", "Float output")
        pairs = accuracy.scatter[np.isfinite(accuracy.scatter).all(axis=1)]
        ideal = pyqtgraph.mkPen(theme.muted, style=Qt.PenStyle.DashLine)
        plot.addItem(pyqtgraph.InfiniteLine(angle=45, pen=ideal), ignoreBounds=True)
        plot.addItem(pyqtgraph.ScatterPlotItem(pos=pairs, size=3, pen=None, brush=theme.accent))


def _table(accuracy: Accuracy) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(MARGIN)
    grid.setVerticalSpacing(TIGHT)
    grid.setColumnStretch(0, 1)
    right = Qt.AlignmentFlag.AlignRight
    has_truth = any(metric.float_text for metric in accuracy.metrics)
    for place, title in enumerate(("Float" * has_truth, "Quantized", "95 % interval"), start=1):
        grid.addWidget(label(title, "muted"), 0, place, right)
    for line, metric in enumerate(accuracy.metrics, start=1):
        grid.addWidget(label(metric.name, wrap=True), line, 0)
        grid.addWidget(label(metric.float_text), line, 1, right)
        grid.addWidget(label(metric.quantized_text, "strong"), line, 2, right)
        grid.addWidget(label(metric.interval_text, "muted"), line, 3, right)
    return grid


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
        refresh = while_shown(self, self._refresh)
        for signal in (session.quantization.changed, session.recipe_changed, appearance().changed):
            signal.connect(refresh)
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
