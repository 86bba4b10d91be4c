"""The strip of headline figures. Each says where it comes from, and greys out when stale."""

from PySide6.QtWidgets import QWidget

from npu_workbench.placement.verdicts import Placement
from npu_workbench.ui.session import Session
from npu_workbench.ui.theme import GAP, MARGIN, WIDE
from npu_workbench.ui.widgets import STRETCH, ElidedLabel, Panel, column, label, row
from npu_workbench.units import byte_text, percent_text


class Figure(QWidget):
    def __init__(self, caption: str) -> None:
        super().__init__()
        self.value, self._aside = label("–", "figure"), label(role="muted")
        self._caption = ElidedLabel("muted")
        self._caption.setText(caption)
        self.setLayout(column(row(self.value, self._aside, STRETCH), self._caption, spacing=0))

    def show_value(self, value: str, is_current: bool, aside: str = "", caption: str = "") -> None:
        self.value.setText(value)
        self._aside.setText(aside)
        self._caption.setText(caption or self._caption.text())
        self.setEnabled(is_current)


class SummaryStrip(Panel):
    def __init__(self, session: Session) -> None:
        self.offloaded = Figure("MACs offloaded · predicted")
        self.subgraphs = Figure("Subgraphs · predicted")
        self.fallbacks = Figure("Fallback nodes · predicted")
        self.accuracy = Figure("Accuracy")
        self.weights = Figure("Integer weights · emulated")
        figures = (self.offloaded, self.subgraphs, self.fallbacks, self.accuracy, self.weights)
        layout = row(*figures, STRETCH, spacing=2 * WIDE)
        layout.setContentsMargins(MARGIN, GAP, MARGIN, GAP)
        super().__init__(layout, role="strip")
        self._session = session
        for signal in (session.changed, session.inspection.changed, session.quantization.changed):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        self._show_placement()
        self._show_quantization()

    def _show_placement(self) -> None:
        task = self._session.inspection
        if inspection := task.result:
            is_current, blocked = (
                task.answers(self._session.project),
                inspection.count(Placement.BLOCKED),
            )
            self.offloaded.show_value(percent_text(inspection.offloaded_share), is_current)
            self.subgraphs.show_value(str(inspection.subgraphs), is_current)
            self.fallbacks.show_value(
                f"{blocked or inspection.count(Placement.FALLBACK):,}",
                is_current,
                aside=f"of {len(inspection.verdicts):,}",
                caption=f"{'Blocked' if blocked else 'Fallback'} nodes · predicted",
            )

    def _show_quantization(self) -> None:
        task = self._session.quantization
        result, is_current = task.result, task.answers(self._session.project)
        self.weights.show_value(byte_text(result.weight_bytes) if result else "–", is_current)
        if result is None or result.accuracy is None:
            self.accuracy.show_value("–", False, caption="Accuracy · emulated")
            return
        metric = result.accuracy.metrics[0]
        self.accuracy.show_value(
            metric.text(metric.quantized),
            is_current,
            aside="" if metric.float_model is None else f"float {metric.text(metric.float_model)}",
            caption=f"{metric.name} · emulated" + (", random calibration" * result.is_random),
        )
