"""The three answers: what the chip does to accuracy, which layers are to blame, what to try."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Signal

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.sensitivity.errors import LayerError, LayerErrors
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.accuracy_check import check_accuracy
from npu_workbench.compiler.culprits import culprits, finding, short_name
from npu_workbench.compiler.results import Status
from npu_workbench.tuning.text import gains, shown_keys
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.quantize.charts import why_no_errors
from npu_workbench_ui.quantize.tune import Tuner
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    ElidedLabel,
    Panel,
    Part,
    ScrollingPanel,
    button,
    column,
    label,
    row,
    tooltip,
    while_shown,
)


class DiagnosisPane(ScrollingPanel):
    layer_wanted = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._shared = session, SharedGraph.of(session)
        self._tuner = Tuner.of(session)
        refresh = while_shown(self, self._refresh)
        for signal in (session.heavy.busy_changed, self._shared.figures_changed, session.changed):
            signal.connect(refresh)
        self._tuner.changed.connect(refresh)

    def _refresh(self) -> None:
        self.fill(*self._parts())

    def _parts(self) -> Iterator[Part]:
        session, errors, task = self._session, self._shared.errors, self._session.quantization
        is_current = task.answers(session.project)
        if is_current and task.result and task.result.accuracy:
            yield _outcome(task.result.accuracy)
            assert session.project
            check = check_accuracy(session.project, task.result.accuracy, errors)
            if check.status is Status.FAILED:
                yield Panel(
                    column(label(check.summary.partition(". ")[0] + ".", wrap=True), margin=GAP),
                    "error",
                )
        yield from self._cures()
        if errors is None or session.project is None:
            yield label(why_no_errors(session), "muted", wrap=True)
            if is_current and session.analysis.asked and not session.heavy.is_busy:
                yield row(button("Find the layers to blame", session.analyse), STRETCH)
            return
        if not errors.total:
            yield label("No layer's error reaches the output.", "muted", wrap=True)
            return
        guilty = (self._culprit(layer, errors) for layer in culprits(errors))
        yield column(label("Most to blame", "strong"), *guilty, spacing=TIGHT)

    def _culprit(self, layer: LayerError, errors: LayerErrors) -> Part:
        name = ElidedLabel()
        name.setText(short_name(layer, errors))
        name.setToolTip(tooltip(f"{layer.operator or 'Input'} {layer.label}"))
        share = label(percent_text(errors.blame()[layer.name]), "strong")
        share.setToolTip(f"Of the output's error, emulated on {errors.basis}")
        title = row(share, name, button("Show", partial(self._show, layer), "link"))
        title.setStretch(1, 1)
        return column(title, label(finding(layer).capitalize(), "muted", wrap=True), spacing=0)

    def _cures(self) -> Iterator[Part]:
        """Only what has been measured is offered."""
        tuner, curve = self._tuner, self._tuner.curve
        if tuner.obstacle:
            return
        if curve is None or curve.choice is None:
            start = button("Tune", tuner.start, "primary")
            start.setEnabled(tuner.can_start)
            hint = label("Tries the settings, and measures what each gains.", "muted", wrap=True)
            yield column(row(start, STRETCH), hint, spacing=TIGHT)
            return
        found = gains(curve, curve.choice, shown_keys(curve, tuner.goal))
        cures = [column(label(t), label(gain, "muted", wrap=True), spacing=0) for t, gain in found]
        title = "The best so far" if tuner.job.result is not curve else "Tuning found"
        heading = row(label(title, "strong"), STRETCH)
        if not tuner.is_applied(curve.choice):
            heading.addWidget(button("Apply", partial(tuner.apply, curve.choice), "primary"))
        nothing = label("No better settings than these.", "muted", wrap=True)
        yield column(heading, *cures, spacing=TIGHT) if cures else nothing

    def _show(self, layer: LayerError) -> None:
        self._shared.select(layer.origins)
        self.layer_wanted.emit(layer)


def _outcome(accuracy: Accuracy) -> Part:
    metric = accuracy.metrics[0]
    change = " → ".join(filter(None, (metric.float_text, metric.quantized_text)))
    basis = label(f"{metric.name}, emulated on {accuracy.basis}", "muted", wrap=True)
    return column(label(change, "figure"), basis, spacing=0)
