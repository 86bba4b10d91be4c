"""The runs since the model was opened, side by side, with a way back to each."""

from msgspec.structs import asdict
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from npu_workbench.base.wording import byte_text
from npu_workbench.compiler.runs import Run, differences, with_run
from npu_workbench.targets.catalog import without_prefix
from npu_workbench.tasks.metrics import TITLES, worst
from npu_workbench_ui.quantize.charts import tool_row
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import TIGHT
from npu_workbench_ui.widgets import (
    FLUSH_RIGHT,
    ElidedLabel,
    Panel,
    Placeholder,
    button,
    column,
    flat_list,
    tooltip,
)

_MOST_METRICS = 4


class RunsPane(Placeholder):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.runs: tuple[Run, ...] = ()
        self.table = flat_list()
        self.table.header().setStretchLastSection(False)
        self.restore = button("Use this run's settings", self._restore)
        self._caption = ElidedLabel("muted")
        tools = tool_row(self._caption, self.restore)
        tools.setStretch(0, 1)
        super().__init__(Panel(column(tools, self.table, spacing=TIGHT)))
        self.table.itemSelectionChanged.connect(self._follow_choice)
        self.table.itemDoubleClicked.connect(self._restore)
        session.quantization.changed.connect(self._keep)
        session.recipe_changed.connect(self._refresh)
        session.opened.connect(self._forget)
        session.reloaded.connect(self._forget)
        self._refresh()

    @property
    def _chosen(self) -> Run | None:
        items = self.table.selectedItems()
        return self.runs[self.table.indexOfTopLevelItem(items[0])] if items else None

    def _keep(self) -> None:
        task = self._session.quantization
        if task.result and task.answered and not task.is_running:
            self.table.clear()
            self.runs = with_run(self.runs, task.answered, task.result)
            self._refresh()

    def _forget(self) -> None:
        self.table.clear()
        self.runs = ()
        self._refresh()

    def _is_current(self, run: Run) -> bool:
        return bool(self._session.project and self._session.project.recipe == run.project.recipe)

    def _refresh(self) -> None:
        self.say("" if self.runs else "Each setting that you try is kept here, to be compared.")
        self.table.clear()
        scored = [run.quantization.accuracy for run in self.runs if run.quantization.accuracy]
        found = dict.fromkeys(metric.key for each in scored[::-1] for metric in each.metrics)
        keys = [key for key in found if key != "max_error"][:_MOST_METRICS]
        base = f"Against run {self.runs[0].number}" if self.runs else ""
        titles = ["Run", base, *(TITLES[key] for key in keys), "Weights"]
        self.table.setColumnCount(len(titles))
        self.table.setHeaderLabels(titles)
        self.table.addTopLevelItems([self._item(run, keys) for run in self.runs])
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setSectionResizeMode(1, QHeaderView.ResizeMode.Stretch)
        self.table.scrollToBottom()
        self._follow_choice()

    def _item(self, run: Run, keys: list[str]) -> QTreeWidgetItem:
        result, first = run.quantization, self.runs[0]
        metrics = result.accuracy.metrics if result.accuracy else ()
        known = {metric.key for metric in metrics}
        changes = differences(run.project, first.project) or [run.project.chip.title]
        # The column cuts a long list short, so what this run tried anew comes first.
        before = next((each for each in self.runs[::-1] if each.number < run.number), first)
        changes.sort(key=differences(before.project, first.project).__contains__)
        changes[:0] = ["Random calibration"] * result.is_random
        item = QTreeWidgetItem(
            [
                f"{run.number} ◀" if self._is_current(run) else str(run.number),
                ", ".join(map(without_prefix, changes)),
                *(worst(metrics, key).quantized_text if key in known else "–" for key in keys),
                byte_text(result.weight_bytes),
            ]
        )
        item.setToolTip(1, tooltip("\n".join(changes)))
        for place in range(2, item.columnCount()):
            item.setTextAlignment(place, FLUSH_RIGHT)
        return item

    def _follow_choice(self) -> None:
        run = self._chosen
        self.restore.setEnabled(run is not None and not self._is_current(run))
        if run and (accuracy := run.quantization.accuracy):
            self._caption.setText(f"Run {run.number}: emulated on {accuracy.basis}.")
        else:
            self._caption.setText("All emulated. ◀ marks the present settings.")

    def _restore(self) -> None:
        if (run := self._chosen) and (project := self._session.project):
            then, now = asdict(run.project.recipe), asdict(project.recipe)
            self._session.edit(**{key: value for key, value in then.items() if value != now[key]})
