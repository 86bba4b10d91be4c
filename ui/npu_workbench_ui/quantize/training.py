"""Fine-tuning: its settings, its curves as it runs, and its result beside the other methods."""

from functools import partial
from math import ceil, floor, inf, log10
from textwrap import fill

import pyqtgraph
from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, QSizeF, Qt
from PySide6.QtWidgets import QDoubleSpinBox, QHeaderView, QSpinBox, QTreeWidgetItem

from npu_workbench.api.accuracy import compare_methods, train
from npu_workbench.project.project import Project
from npu_workbench.quantize.training.records import (
    MOST_EPOCHS,
    History,
    MethodTable,
    TrainingSettings,
    has_torch,
    torch_advice,
)
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.plots import dress, drop_index, new_plot
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN
from npu_workbench_ui.widgets import (
    FLUSH_RIGHT,
    STRETCH,
    Banner,
    Panel,
    Placeholder,
    ScrollingPanel,
    button,
    column,
    flat_list,
    form,
    label,
    row,
    tooltip,
)

_LEGEND_SIZE = QSizeF(230, 20)
_INVITATION = (
    "Fine-tuning trains the weights on the calibration data, under this target's arithmetic. "
    "It starts from Refine, and helps most below 8 bits."
)

_HEADING_LETTERS = 15
_COMPARISON = (
    "Put the target's own method, Refine and fine-tuning beside the float model, under a CPU's "
    "arithmetic and under this target's. Fine-tuning may take a few minutes."
)


class Curves(pyqtgraph.GraphicsLayoutWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        drop_index(self)
        self._loss, self._score = new_plot("Loss", "Epoch"), new_plot("Score", "Epoch")
        self._loss.setLogMode(y=True)
        self._training, self.validation = self._loss.plot(), self._loss.plot()
        self._legend = pyqtgraph.LegendItem(colCount=2)
        self._legend.addItem(self._training, "Training")
        self._legend.addItem(self.validation, "Validation")
        self.addItem(self._legend, row=0, col=0, colspan=2)
        self.ci.layout.setAlignment(self._legend, Qt.AlignmentFlag.AlignRight)
        self._legend.setMaximumSize(_LEGEND_SIZE)
        self._scores = self._score.plot()
        self._best = [plot.addLine(x=0) for plot in (self._loss, self._score)]
        for place, plot in enumerate((self._loss, self._score)):
            plot.setMouseEnabled(False, False)
            self.addItem(plot, row=1, col=place)
        appearance().changed.connect(self._dress)
        self._dress()

    def show_history(self, history: History) -> None:
        epochs = history.epochs
        self._training.setData([epoch.training_loss for epoch in epochs])
        self.validation.setData([epoch.validation_loss for epoch in epochs])
        losses = [loss for each in epochs for loss in (each.training_loss, each.validation_loss)]
        self._loss.getAxis("left").setTicks([_round_ticks(losses)])
        self._scores.setData([epoch.score for epoch in epochs])
        unit = f" ({history.score_unit})" if history.score_unit else ""
        self._score.setLabel("left", history.score_name + unit)
        for plot, line in zip((self._loss, self._score), self._best, strict=True):
            plot.setXRange(0, history.settings.epochs)
            line.setValue(history.best.number)

    def _dress(self) -> None:
        theme = appearance().theme
        self.setBackground(theme.panel)
        self._legend.setLabelTextColor(theme.muted)
        for _, text in self._legend.items:
            text.setText(text.text)
        self._training.setPen(theme.series[1], width=1.5, style=Qt.PenStyle.DashLine)
        for curve in (self.validation, self._scores):
            curve.setPen(theme.accent, width=1.5)
        for plot, line in zip((self._loss, self._score), self._best, strict=True):
            dress(plot, theme)
            line.setPen(theme.muted, style=Qt.PenStyle.DotLine)


def _round_ticks(losses: list[float]) -> list[tuple[float, str]]:
    """pyqtgraph's own labels on a logarithmic axis run into each other."""
    powers = [log10(loss) for loss in losses if 0 < loss < inf] or [0]
    span = max(powers) - min(powers)
    steps = (1,) if span > 2 else (1, 2, 5) if span > 0.6 else (1, 1.2, 1.5, 2, 3, 4, 5, 6, 8)
    decades = range(floor(min(powers)), ceil(max(powers)) + 1)
    return [(power + log10(step), f"{step * 10**power:g}") for power in decades for step in steps]


class TrainingForm(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(fields := form())
        self._session = session
        self.epochs = QSpinBox(minimum=1, maximum=MOST_EPOCHS)
        self.rate = QDoubleSpinBox(decimals=4, minimum=0.0001, maximum=1, singleStep=0.002)
        self.seed = QSpinBox(maximum=2**31 - 1)
        self.validation = QSpinBox(minimum=1, maximum=50, suffix=" %")
        for title, box, meaning in (
            ("Epochs", self.epochs, "Passes over the data. The best one is kept."),
            ("Learning rate", self.rate, "Lower it if the loss jumps; raise it if it is flat."),
            ("Validation", self.validation, "Kept out of training, to choose the best epoch."),
            ("Seed", self.seed, "The same seed gives the same weights."),
        ):
            fields.addRow(title, box)
            box.setToolTip(tooltip(meaning))
            box.setKeyboardTracking(False)
            box.setFixedWidth(100)
        self.epochs.valueChanged.connect(lambda count: self._edit(epochs=count))
        self.rate.valueChanged.connect(lambda rate: self._edit(learning_rate=rate))
        self.seed.valueChanged.connect(lambda seed: self._edit(seed=seed))
        self.validation.valueChanged.connect(lambda percent: self._edit(validation=percent / 100))
        session.changed.connect(self._refresh)

    def _edit(self, **change: float) -> None:
        """The other fields stay as they are, since a box may show its own rounded."""
        if project := self._session.project:
            self._session.edit(training=replace(project.training, **change))

    def _refresh(self) -> None:
        training = self._session.project.training if self._session.project else TrainingSettings()
        with QSignalBlocker(self.epochs), QSignalBlocker(self.rate), QSignalBlocker(self.seed):
            self.epochs.setValue(training.epochs)
            self.rate.setValue(training.learning_rate)
            self.seed.setValue(training.seed)
        with QSignalBlocker(self.validation):
            self.validation.setValue(round(100 * training.validation))


class TrainingPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.task = Job[Project](session.heavy, "training")
        self._live: History | None = None
        self.form, self.curves = TrainingForm(session), Curves()
        self.start = button("Fine-tune", self._start, "primary")
        self.cancel = button("Cancel", session.cancel)
        self.discard = button("Discard", lambda: session.edit(trained=None))
        self.discard.setToolTip(tooltip("Go back to the weights that Refine chooses."))
        self.complaint, self.stale = Banner("error"), Banner("notice")
        self.summary = label(role="muted", wrap=True)
        self.summary.setContentsMargins(MARGIN, GAP, MARGIN, 0)
        self._placeholder = Placeholder(Panel(column(self.summary, self.curves, spacing=0)))
        side = ScrollingPanel(row(self.start, self.cancel, self.discard, STRETCH), self.form)
        side.setFixedWidth(230)
        results = column(self.complaint, self.stale, self._placeholder, spacing=0)
        super().__init__(row(side, results, spacing=0))

        self.task.updated.connect(self._watch)
        self.task.succeeded.connect(self._adopt)
        session.opened.connect(lambda: self.task.settle(None, None))
        for signal in (self.task.changed, session.changed, session.quantization.changed):
            signal.connect(self._refresh)

    def _start(self) -> None:
        if project := self._session.project:
            self._live = None
            self.task.start(project, partial(train, project))

    def _watch(self, update: object) -> None:
        if isinstance(update, History):
            self._live = update
            self._refresh()

    def _adopt(self, trained: Project) -> None:
        """After an edit in the meantime the weights are still kept, and show as stale."""
        if project := self._session.project:
            settings = trained.settings if self.task.answers(project) else project.settings
            self._session.edit(trained=trained.trained, settings=settings)

    def _refresh(self) -> None:
        session, is_running = self._session, self.task.is_running
        project, measured = session.project, session.quantization
        has_weights = bool(project and project.trained)
        tuning = measured.result.tuning if measured.result and measured.answers(project) else None
        history = tuning.history if tuning and not is_running else None
        if is_running or (has_weights and not tuning):
            history = self._live
        has_data = bool(project and project.calibration)
        self.start.setVisible(not is_running)
        self.start.setEnabled(has_data)
        self.cancel.setVisible(is_running)
        self.discard.setVisible(has_weights and not is_running)
        self.form.setEnabled(not is_running)
        self.complaint.say(self.task.error)
        self.stale.say(tuning.stale if tuning and not is_running else "")
        if history:
            self.summary.setText(history.summary)
            self.curves.show_history(history)
        self._placeholder.say("" if history else self._hint(has_data))

    def _hint(self, has_data: bool) -> str:
        if self.task.is_running:
            return "Running Refine, to start from…"
        if not has_torch():
            return torch_advice()
        return _INVITATION if has_data else f"{_INVITATION} Choose calibration data first."


class MethodsPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.task = Job[MethodTable](session.heavy, "methods")
        self.table, self._note = flat_list(), label(role="muted", wrap=True)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setStretchLastSection(False)
        self._note.setContentsMargins(GAP, GAP, GAP, GAP)
        self.start = button("Compare methods", self._start, "primary")
        self._complaint = Banner("error")
        self._stale = Banner("notice", button("Compare again", self._start))
        content = Panel(column(self.table, self._note, spacing=0))
        self._placeholder = Placeholder(content, self.start)
        super().__init__(column(self._complaint, self._stale, self._placeholder, spacing=0))
        self.task.succeeded.connect(self._fill)
        session.opened.connect(lambda: self.task.settle(None, None))
        for signal in (self.task.changed, session.changed):
            signal.connect(self._refresh)

    def _start(self) -> None:
        if project := self._session.project:
            self.task.start(project, partial(compare_methods, project))

    def _fill(self, table: MethodTable) -> None:
        self.table.clear()
        self.table.setHeaderLabels([fill(each, _HEADING_LETTERS) for each in table.headings])
        items = [QTreeWidgetItem(self.table, list(cells)) for cells in table.rows]
        for item in (self.table.headerItem(), *items):
            for place in range(2, len(table.headings)):
                item.setTextAlignment(place, FLUSH_RIGHT)
        self._note.setText(" ".join([f"Emulated on {table.basis}.", *table.gaps]))

    def _refresh(self) -> None:
        task, project = self.task, self._session.project
        is_stale = bool(task.result and not task.is_running and not task.answers(project))
        self.start.setEnabled(bool(project and project.calibration) and not task.is_running)
        self.table.setEnabled(not is_stale)
        self._complaint.say(task.error)
        self._stale.say("The settings have changed since." if is_stale else "")
        self._placeholder.say(
            "Comparing…" if task.is_running else "" if task.result else _COMPARISON
        )
