"""The strip of headline figures. Each says where it comes from, and greys out when stale."""

from PySide6.QtWidgets import QWidget

from npu_workbench.analysis.cost.latency import Latency, latency_text
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.accuracy_check import check_accuracy
from npu_workbench.compiler.results import Status, why_no_latency
from npu_workbench.compiler.vendor.results import Measurement
from npu_workbench.placement.verdicts import Placement
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, WIDE
from npu_workbench_ui.widgets import STRETCH, ElidedLabel, Panel, column, label, row, tooltip


class Headline(QWidget):
    def __init__(self, caption: str) -> None:
        super().__init__()
        self.value, self._aside = label("–", "figure"), label(role="muted")
        self._caption = ElidedLabel("muted")
        self._caption.setText(caption)
        self.setLayout(column(row(self.value, self._aside, STRETCH), self._caption, spacing=0))

    def show_value(
        self,
        value: str,
        is_current: bool,
        aside: str = "",
        caption: str = "",
        has_failed: bool = False,
    ) -> None:
        self.value.setText(value)
        self.value.setProperty("failed", has_failed)
        self.value.style().polish(self.value)
        self._aside.setText(aside)
        self._caption.setText(caption or self._caption.text())
        self.setEnabled(is_current)


class SummaryStrip(Panel):
    def __init__(self, session: Session) -> None:
        self.offloaded = Headline("MACs offloaded · predicted")
        self.subgraphs = Headline("Subgraphs · predicted")
        self.fallbacks = Headline("Fallback nodes · predicted")
        self.accuracy = Headline("Accuracy")
        self.memory = Headline("RAM · estimated")
        self.latency = Headline("Latency · estimated")
        placement = (self.offloaded, self.subgraphs, self.fallbacks)
        layout = row(*placement, self.accuracy, self.memory, self.latency, STRETCH, spacing=WIDE)
        layout.setContentsMargins(MARGIN, GAP, MARGIN, GAP)
        super().__init__(layout, role="strip")
        self._session = session
        self._imports = Imports.of(session)
        self._imports.found_changed.connect(self._refresh)
        session.changed.connect(self._refresh)
        for task in (session.inspection, session.quantization, session.budgets):
            task.changed.connect(self._refresh)

    def _refresh(self) -> None:
        """What was read back takes the place of what was predicted."""
        found = self._imports.found
        run = found.run if found and found.run and found.run.is_current else None
        self._show_placement()
        if run and run.metrics:
            self._show_measured_accuracy(run)
        else:
            self._show_quantization()
        self._show_memory()
        if run and run.time:
            self._show_measured_latency(run.time.total, f"measured on {run.place}")
        elif found and found.seconds and not (found.run and found.run.time):
            self._show_measured_latency(found.seconds, "measured, accelerator only")
        else:
            self._show_latency()

    def _show_placement(self) -> None:
        task, found = self._session.inspection, self._imports.found
        if inspection := task.result:
            if found and task.answers(self._session.project):
                inspection = found.applied_to(inspection) or inspection
            is_current, blocked = (
                task.answers(self._session.project),
                inspection.count(Placement.BLOCKED),
            )
            share, basis = percent_text(inspection.offloaded_share), inspection.basis
            doubt = "; reported not to run" * any(v.foretells_failure for v in inspection.verdicts)
            doubt = "; the build failed" if found and found.has_failed else doubt
            caption = f"MACs offloaded · {basis}{doubt}"
            self.offloaded.show_value(share, is_current, caption=caption, has_failed=bool(doubt))
            if found and found.subgraphs is not None:
                self.subgraphs.show_value(str(found.subgraphs), True, "", "Subgraphs · measured")
            else:
                count = str(inspection.subgraphs)
                self.subgraphs.show_value(count, is_current, caption=f"Subgraphs · {basis}")
            self.fallbacks.show_value(
                f"{blocked or inspection.count(Placement.FALLBACK):,}",
                is_current,
                aside=f"of {len(inspection.verdicts):,}",
                caption=f"{'Blocked' if blocked else 'Fallback'} nodes · {basis}",
            )

    def _show_quantization(self) -> None:
        task = self._session.quantization
        result, is_current = task.result, task.answers(self._session.project)
        if result is None or result.accuracy is None:
            lacks_data = result is not None or not self._session.can_quantize
            basis = "see Quantize" if task.error else "needs data" if lacks_data else "emulated"
            self.accuracy.show_value("–", False, caption=f"Accuracy · {basis}")
            return
        assert self._session.project
        metric, check = (
            result.accuracy.metrics[0],
            check_accuracy(self._session.project, result.accuracy),
        )
        has_failed = check.status is Status.FAILED
        verdict = "emulated" + "; fails the check" * has_failed
        self.accuracy.setToolTip(tooltip(check.summary))
        self.accuracy.show_value(
            metric.quantized_text,
            is_current,
            aside="" if metric.float_model is None else f"float {metric.text(metric.float_model)}",
            caption=f"{metric.name} · {verdict}" + (", random calibration" * result.is_random),
            has_failed=has_failed,
        )

    def _show_measured_accuracy(self, run: Measurement) -> None:
        metric = run.metrics[0]
        self.accuracy.setToolTip(tooltip(f"Measured on {run.place}, with {run.samples}."))
        self.accuracy.show_value(
            metric.quantized_text,
            True,
            aside=metric.float_text and f"float {metric.float_text}",
            caption=f"{metric.name} · measured" + "; fails the check" * run.is_ruined,
            has_failed=run.is_ruined,
        )

    def _show_measured_latency(self, seconds: float, basis: str) -> None:
        self.latency.show_value(latency_text(seconds), True, caption=f"Latency · {basis}")
        self.latency.setToolTip(tooltip("From the results under Compile, Vendor."))

    def _show_memory(self) -> None:
        task = self._session.budgets
        if task.result is None or task.answered is None:
            self.memory.show_value("–", False, caption="RAM · estimated")
            return
        memory = task.result.memory
        constants = "flash" if task.answered.chip.device.memory else "weights"
        self.memory.show_value(
            memory.unit.text(memory.ram.used),
            task.answers(self._session.project),
            aside=f"{constants} {memory.unit.text(memory.flash.used)}",
            caption="RAM · estimated" + "; the model does not fit" * memory.overflows,
            has_failed=memory.overflows,
        )
        self.memory.setToolTip(tooltip(memory.basis))

    def _show_latency(self) -> None:
        task = self._session.budgets
        if (latency := task.result.latency if task.result else None) is None:
            project = self._session.project
            is_to_come = task.result is None and project and project.chip.has_latency
            basis = "estimated" if is_to_come else "no estimate"
            self.latency.show_value("–", False, caption=f"Latency · {basis}")
            reason = why_no_latency(task.answered.chip) if task.answered else ""
            self.latency.setToolTip(tooltip(reason))
            return
        on_cpu = latency.cpu_seconds
        self.latency.show_value(
            latency.text,
            task.answers(self._session.project),
            aside="" if on_cpu is None else f"CPU alone {latency_text(on_cpu)}",
            caption=f"Latency · {_basis(latency)}",
        )
        self.latency.setToolTip(tooltip("\n".join(latency.notes)))


def _basis(latency: Latency) -> str:
    if isinstance(latency.error, str):
        return "the compiler's estimate"
    if latency.is_refitted or latency.is_extrapolated:
        return f"estimated, {'refitted to your board' if latency.is_refitted else 'extrapolated'}"
    return f"estimated, median error {100 * latency.error.median:.0f} %"
