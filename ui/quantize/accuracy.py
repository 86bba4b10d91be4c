"""Quantized against float accuracy."""

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout

from npu_workbench.analysis.accuracy import Accuracy
from npu_workbench.ui.appearance import appearance
from npu_workbench.ui.plots import dress, new_plot
from npu_workbench.ui.session import Session
from npu_workbench.ui.theme import GAP, TIGHT, WIDE
from npu_workbench.ui.widgets import (
    Banner,
    Panel,
    Placeholder,
    ScrollingPanel,
    button,
    column,
    label,
    row,
)


class Scatter(pyqtgraph.PlotWidget):  # type: ignore[misc]
    """Each output value against its float twin. Steps show rounding, and flat ends clipping."""

    def __init__(self) -> None:
        plot = new_plot("Quantized output", "Float output")
        super().__init__(plotItem=plot)
        self.setMinimumSize(220, 120)
        plot.layout.setContentsMargins(0, GAP, GAP, TIGHT)
        plot.setMouseEnabled(False, False)
        self._ideal = pyqtgraph.InfiniteLine(angle=45)
        self._points = pyqtgraph.ScatterPlotItem(size=3, pen=None)
        plot.addItem(self._ideal, ignoreBounds=True)
        plot.addItem(self._points)
        appearance().changed.connect(self._dress)
        self._dress()

    def show_pairs(self, accuracy: Accuracy) -> None:
        self._points.setData(pos=accuracy.scatter[np.isfinite(accuracy.scatter).all(axis=1)])

    def _dress(self) -> None:
        theme = appearance().theme
        self.setBackground(theme.panel)
        dress(self.plotItem, theme)
        self._ideal.setPen(theme.muted, style=Qt.PenStyle.DashLine)
        self._points.setBrush(theme.accent)


class AccuracyPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.metrics, self._scatter = ScrollingPanel(), Scatter()
        self.metrics.setMinimumWidth(330)
        self.complaint = Banner("error", button("Try again", session.measure))
        self._stale = Banner("notice", button("Measure", session.measure))
        figures = row(self.metrics, self._scatter, spacing=0)
        figures.setStretch(0, 1)
        figures.setStretch(1, 1)
        self._placeholder = Placeholder(Panel(figures))
        super().__init__(column(self.complaint, self._stale, self._placeholder, spacing=0))
        session.quantization.changed.connect(self._refresh)
        session.compilation.changed.connect(self._refresh)
        session.recipe_changed.connect(self._refresh)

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
        basis = f"Emulated on {accuracy.basis}. {task.answered.chip.emulation_basis}"
        self.metrics.fill(_table(accuracy), *notices, label(basis, "muted", wrap=True))
        for banner, notice in zip(notices, task.result.notices, strict=True):
            banner.say(notice)
        self.metrics.setEnabled(is_current)
        self._scatter.show_pairs(accuracy)
        self._placeholder.say("")


def _table(accuracy: Accuracy) -> QGridLayout:
    grid = QGridLayout()
    grid.setHorizontalSpacing(WIDE)
    grid.setVerticalSpacing(TIGHT)
    grid.setColumnStretch(0, 1)
    right = Qt.AlignmentFlag.AlignRight
    for place, title in enumerate(("Float", "Quantized"), start=1):
        grid.addWidget(label(title, "muted"), 0, place, right)
    for line, metric in enumerate(accuracy.metrics, start=1):
        grid.addWidget(label(metric.name, wrap=True), line, 0)
        grid.addWidget(label(metric.text(metric.float_model)), line, 1, right)
        grid.addWidget(label(metric.text(metric.quantized), "strong"), line, 2, right)
    return grid
