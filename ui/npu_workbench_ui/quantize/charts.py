"""What the workspace's charts have in common."""

from collections.abc import Callable

import pyqtgraph
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QHelpEvent, QMouseEvent
from PySide6.QtWidgets import QBoxLayout, QLabel, QToolTip

from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.plots import dress, drop_index, new_plot
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT
from npu_workbench_ui.widgets import Part, label, row, tooltip


class Chart(pyqtgraph.PlotWidget):  # type: ignore[misc]
    """Its owner draws it anew whenever the data or the theme changes."""

    clicked = Signal(QPointF)
    """In the units of the axes."""

    def __init__(self, hint_at: Callable[[QPointF], str] = lambda _: "") -> None:
        plot = new_plot("")
        super().__init__(plotItem=plot)
        drop_index(self)
        self._hint_at = hint_at
        self.setMinimumSize(180, 110)
        plot.layout.setContentsMargins(GAP, GAP, MARGIN, TIGHT)
        plot.setMouseEnabled(False, False)
        plot.showGrid(x=False, y=True, alpha=0.2)

    def begin(self, left: str, bottom: str) -> pyqtgraph.PlotItem:
        theme, plot = appearance().theme, self.plotItem
        plot.clear()
        plot.setLabels(left=left, bottom=bottom)
        plot.enableAutoRange()
        self.setBackground(theme.panel)
        dress(plot, theme)
        return plot

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            scene_point = self.mapToScene(event.position().toPoint())
            self.clicked.emit(self.plotItem.vb.mapSceneToView(scene_point))

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            point = self.plotItem.vb.mapSceneToView(self.mapToScene(event.pos()))
            QToolTip.showText(event.globalPos(), tooltip(self._hint_at(point)), self)
            return True
        return bool(super().viewportEvent(event))


def tool_row(*parts: Part) -> QBoxLayout:
    tools = row(*parts)
    tools.setContentsMargins(MARGIN, TIGHT, MARGIN, 0)
    return tools


def coloured(text: str, colour: str) -> QLabel:
    made = label(text)
    made.setStyleSheet(f"color: {colour}")
    return made


def why_no_errors(session: Session) -> str:
    """What a pane says while the layers' errors are not known."""
    inspection = session.inspection.result
    if inspection and inspection.is_prequantized:
        return "The model is quantized already, so it has no float layers to compare with."
    if not session.can_quantize:
        return "Choose calibration data to see which layers lose accuracy."
    if session.quantization.is_running:
        return "Quantizing…"
    if session.heavy.is_busy:
        return "Finding each layer's error…"
    if session.quantization.error:
        return "Quantizing failed. The Accuracy pane says why."
    return str(session.analysis.error or "The layers' errors were not found for these settings.")
