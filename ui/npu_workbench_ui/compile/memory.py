"""Flash and RAM against the device, and the arena over the steps of an inference."""

from PySide6.QtWidgets import QGridLayout, QProgressBar

from npu_workbench.analysis.cost.memory import Memory, Need, Unit
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.results import Budgets
from npu_workbench.project.project import Project
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.compile.chart import BudgetPane, StepColumn
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import column, label

_GAUGE_STEPS = 1000


class Gauge:
    def __init__(self, grid: QGridLayout, line: int) -> None:
        self._title, self.figures = label(role="strong"), label()
        self._bar = QProgressBar(textVisible=False, maximum=_GAUGE_STEPS)
        for place, part in enumerate((self._title, self.figures, self._bar)):
            grid.addWidget(part, line, place)

    def show_need(self, title: str, need: Need, unit: Unit) -> None:
        self._title.setText(title)
        self._bar.setVisible(need.share is not None)
        if need.share is None:
            self.figures.setText(f"{need.used:,} {unit}")
            return
        verdict = "✗ too large" if need.share > 1 else percent_text(need.share)
        self.figures.setText(f"{need.used:,} of {need.available:,} {unit} · {verdict}")
        self._bar.setValue(round(_GAUGE_STEPS * min(need.share, 1)))
        self._bar.setProperty("role", "overrun" if need.share > 1 else "")
        self._bar.style().polish(self._bar)


class MemoryPane(BudgetPane):
    def __init__(self, session: Session) -> None:
        grid = QGridLayout()
        grid.setHorizontalSpacing(GAP)
        grid.setVerticalSpacing(TIGHT)
        grid.setColumnStretch(2, 1)
        self.flash, self.ram = Gauge(grid, 0), Gauge(grid, 1)
        self._basis = label(role="muted", wrap=True)
        super().__init__(session, column(grid, self._basis, spacing=TIGHT))

    def draw(self, budgets: Budgets, project: Project) -> str:
        memory = budgets.memory
        if not memory.moments:
            return "This model computes nothing, so it needs no memory of its own."
        self.flash.show_need(
            "Flash" if project.chip.device.memory else "Weights", memory.flash, memory.unit
        )
        self.ram.show_need("RAM", memory.ram, memory.unit)
        self._basis.setText(f"Estimated. {memory.basis}")
        self._chart_steps(memory)
        return ""

    def _chart_steps(self, memory: Memory) -> None:
        theme, moments, blocks = appearance().theme, memory.moments, memory.blocks
        in_use = [moment.in_use for moment in moments]
        top = max(in_use + [block.offset + block.size for block in blocks])
        scale, unit = memory.unit.scaled(top)
        columns = [
            StepColumn(moment.name, f"{moment.in_use:,} {memory.unit} in use", moment.origins)
            for moment in moments
        ]
        title = f"{'Arena' if blocks else 'Tensors'}, {unit}"
        self.chart.show_columns(columns, in_use.index(max(in_use)), title, top / scale)
        fill = theme.tint(theme.accent, 0.45)
        if not blocks:
            heights = [size / scale for size in in_use]
            steps = list(range(1, len(moments) + 1))
            self.chart.add_bars(x=steps, height=heights, width=0.8, brush=fill, pen=theme.accent)
            return
        self.chart.add_bars(
            x0=[block.first + 0.55 for block in blocks],
            x1=[block.last + 1.45 for block in blocks],
            y0=[block.offset / scale for block in blocks],
            height=[block.size / scale for block in blocks],
            brushes=[fill if block.tensor else theme.panel for block in blocks],
            pen=theme.accent,
        )
