"""The three answers: what the chip does to accuracy, which layers are to blame, what to try."""

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Signal

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.sensitivity.errors import LayerError, LayerErrors
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.accuracy_check import check_accuracy, cuts_for
from npu_workbench.compiler.cures import Cure, culprits, cures_for, finding, short_name
from npu_workbench.compiler.results import Status
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.quantize.charts import why_no_errors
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
)


class DiagnosisPane(ScrollingPanel):
    layer_wanted = Signal(object)
    search_wanted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._shared = session, SharedGraph.of(session)
        for signal in (session.heavy.busy_changed, self._shared.figures_changed, session.changed):
            signal.connect(self._refresh)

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
        frames_wanted = task.result.frames_wanted if task.result else None
        cuts = cuts_for(task.result.accuracy if task.result else None)
        if cures := cuts + cures_for(session.project, errors, frames_wanted):
            offers = (self._cure(cure, cure is cures[0]) for cure in cures)
            yield column(label("To try, the cheapest first", "strong"), *offers)

    def _culprit(self, layer: LayerError, errors: LayerErrors) -> Part:
        name = ElidedLabel()
        name.setText(short_name(layer, errors))
        name.setToolTip(tooltip(f"{layer.operator or 'Input'} {layer.label}"))
        share = label(percent_text(errors.blame()[layer.name]), "strong")
        share.setToolTip(f"Of the output's error, emulated on {errors.basis}")
        title = row(share, name, button("Show", partial(self._show, layer), "link"))
        title.setStretch(1, 1)
        return column(title, label(finding(layer).capitalize(), "muted", wrap=True), spacing=0)

    def _cure(self, cure: Cure, is_first: bool) -> Part:
        if cure.settings == {}:
            return label(f"{cure.title}. {cure.reason}", wrap=True)
        act = button(cure.title, partial(self._try, cure), "primary" * is_first)
        return column(row(act, STRETCH), label(cure.reason, "muted", wrap=True), spacing=TIGHT)

    def _show(self, layer: LayerError) -> None:
        self._shared.select(layer.origins)
        self.layer_wanted.emit(layer)

    def _try(self, cure: Cure) -> None:
        if cure.settings is None:
            self.search_wanted.emit()
        else:
            self._session.change_settings(cure.settings)


def _outcome(accuracy: Accuracy) -> Part:
    metric = accuracy.metrics[0]
    change = " → ".join(filter(None, (metric.float_text, metric.quantized_text)))
    basis = label(f"{metric.name}, emulated on {accuracy.basis}", "muted", wrap=True)
    return column(label(change, "figure"), basis, spacing=0)
