"""Estimated latency by layer: where each is placed, against the CPU alone."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor
from PySide6.QtWidgets import QWidget

from npu_workbench.analysis.cost.latency import Latency, LayerLatency, latency_text
from npu_workbench.compiler.results import Budgets, why_no_latency
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Project
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.compile.chart import BudgetPane, StepColumn, key_entry
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN, PLACEMENT_MARKS, TIGHT
from npu_workbench_ui.widgets import STRETCH, ElidedLabel, column, label, row, tooltip

_PATTERNS = {
    Placement.ACCELERATOR: Qt.BrushStyle.SolidPattern,
    Placement.SOFTWARE: Qt.BrushStyle.Dense3Pattern,
    Placement.FALLBACK: Qt.BrushStyle.DiagCrossPattern,
}
_BAR = 0.38


class LatencyPane(BudgetPane):
    def __init__(self, session: Session) -> None:
        self.total, self.comparison, self.basis = (
            label(role="strong"),
            ElidedLabel(),
            ElidedLabel("muted"),
        )
        self._key = QWidget()
        totals = row(self.total, self.comparison, spacing=TIGHT)
        totals.setStretch(1, 1)
        self._heading = column(totals, self.basis, self._key, spacing=TIGHT)
        super().__init__(session, self._heading)

    def draw(self, budgets: Budgets, project: Project) -> str:
        latency, target = budgets.latency, project.chip
        if latency is None:
            return why_no_latency(target)
        self.total.setText(latency.text)
        comparison = "as placed"
        if latency.cpu_seconds is not None:
            comparison += f", {latency_text(latency.cpu_seconds)} on the CPU alone"
        if latency.untimed:
            comparison += (
                f"; {latency.untimed:,} of {len(latency.layers):,} layers have no estimate"
            )
        self.comparison.setText(comparison)
        self.basis.setText(_basis(latency))
        self.basis.setToolTip(tooltip("\n".join(latency.notes)))
        self._show_key(self._chart_layers(latency))
        return ""

    def next_step(self) -> str:
        project = self._session.project
        if project and not project.chip.has_latency:
            return why_no_latency(project.chip)
        return super().next_step()

    def _chart_layers(self, latency: Latency) -> dict[str, QBrush]:
        """Returns the brush of each series that it drew."""
        layers = dict(enumerate(latency.layers, start=1))
        top = max(max(one.seconds or 0, one.cpu_seconds or 0) for one in latency.layers)
        scale, unit = (1e-6, "µs") if top < 1e-3 else (1e-3, "ms")
        columns = [StepColumn(one.name, _figures(one), one.origins) for one in latency.layers]
        slowest = latency.layers.index(latency.slowest)
        self.chart.show_columns(columns, slowest, f"Time, {unit}", top / scale)

        on_cpu = {n - _BAR / 2: one.cpu_seconds for n, one in layers.items() if one.cpu_seconds}
        hatching = QBrush(QColor(appearance().theme.muted), Qt.BrushStyle.BDiagPattern)
        series = [("CPU alone", hatching, on_cpu)]
        shift, width = (_BAR / 2, _BAR) if on_cpu else (0, 2 * _BAR)
        for placement, pattern in _PATTERNS.items():
            mark = PLACEMENT_MARKS[placement]
            times = {
                number + shift: one.seconds
                for number, one in layers.items()
                if one.seconds and one.placement is placement
            }
            series.append((mark.title, QBrush(QColor(mark.colour), pattern), times))
        for _, brush, times in series:
            if times:
                heights = [seconds / scale for seconds in times.values()]
                self.chart.add_bars(
                    x=list(times), height=heights, width=width, brush=brush, pen=brush.color()
                )
        return {title: brush for title, brush, times in series if times}

    def _show_key(self, brushes: dict[str, QBrush]) -> None:
        old, self._key = self._key, QWidget()
        entries = (key_entry(brush, title) for title, brush in brushes.items())
        self._key.setLayout(row(*entries, STRETCH, spacing=MARGIN))
        self._heading.replaceWidget(old, self._key)
        old.hide()
        old.deleteLater()


def _basis(latency: Latency) -> str:
    if isinstance(latency.error, str):
        return f"{latency.error}."
    if latency.is_refitted:
        return "Estimated, and refitted to the timings from your board."
    if latency.is_extrapolated:
        return "Estimated beyond the sizes in the fit, so the error is not known."
    return f"Estimated, not measured: {latency.error}."


def _figures(layer: LayerLatency) -> str:
    time = "no estimate" if layer.seconds is None else latency_text(layer.seconds)
    text = f"{time} ({layer.placement})"
    return f"{text}; {latency_text(layer.cpu_seconds)} on the CPU" if layer.cpu_seconds else text
