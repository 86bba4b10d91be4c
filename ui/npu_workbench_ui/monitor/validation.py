"""Validate on board: the evaluation data through the board, against the emulator."""

from PySide6.QtWidgets import QProgressBar, QTreeWidgetItem

from npu_workbench.live.validation import Validation
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.timings import StageBars
from npu_workbench_ui.theme import GAP, TIGHT, WIDE
from npu_workbench_ui.widgets import (
    STRETCH,
    ElidedLabel,
    Panel,
    button,
    column,
    flat_list,
    label,
    row,
)


class ValidationPane(Panel):
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._shown: Validation | None = None
        self.run = button("", lambda: capture.validate(capture.validated_share is None))
        self._progress = QProgressBar(textVisible=False)
        self.verdict, self.details = label(role="strong", wrap=True), label(role="muted", wrap=True)
        self.accuracy, self._bars = flat_list("", "Float", "Board"), StageBars()
        self._basis = ElidedLabel("muted")
        control = Panel(column(self.run, self._progress, self.verdict, self.details, STRETCH))
        control.setFixedWidth(290)
        latency = column(self._basis, self._bars, spacing=TIGHT)
        latency.setStretch(1, 1)
        results = row(self.accuracy, latency, spacing=WIDE)
        results.setStretch(0, 1)
        results.setStretch(1, 1)
        self._results = Panel(results)
        layout = row(control, self._results, STRETCH, margin=GAP, spacing=WIDE)
        layout.setStretch(1, 1)
        super().__init__(layout)
        capture.changed.connect(self._refresh)

    def _refresh(self) -> None:
        capture = self._capture
        result, share = capture.validation, capture.validated_share
        self.run.setText("Validate on board" if share is None else "Cancel")
        self.run.setEnabled(capture.is_live)
        self._progress.setVisible(share is not None)
        self._progress.setValue(round(100 * (share or 0)))
        self._results.setVisible(result is not None)
        self.verdict.setVisible(result is not None)
        if result is None:
            hint = "Sends the evaluation data, and holds each output against the emulator's."
            self.details.setText(capture.validation_failure or hint)
        elif result is not self._shown:
            self._show(result)
        self._shown = result

    def _show(self, result: Validation) -> None:
        self.verdict.setText(
            f"{'Passed' if result.has_passed else 'Failed'}: {result.exact_matches:,} of "
            f"{result.samples:,} equal the emulator"
        )
        details = list(result.notices)
        if result.raw_chain:
            details.append(f"From raw samples: {result.raw_chain.text(result.samples)}.")
        if result.first_mismatch is not None:
            details.append(
                f"Sample {result.first_mismatch:,} is the first that differs. The largest "
                f"difference is {result.largest_difference:.3g}."
            )
        self.details.setText(" ".join(details) or f"On {result.accuracy.basis}.")
        self.accuracy.clear()
        for metric in result.accuracy.metrics:
            QTreeWidgetItem(self.accuracy, [metric.name, metric.float_text, metric.quantized_text])
        for place in range(self.accuracy.columnCount()):
            self.accuracy.resizeColumnToContents(place)
        self._basis.setText(f"Median latency, {result.basis}")
        self._bars.show_latencies(result.latencies)
