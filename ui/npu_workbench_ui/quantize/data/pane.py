"""How the data is prepared, and a look at a sample before and after."""

from functools import partial

import numpy as np
import pyqtgraph
from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QApplication, QBoxLayout, QSpinBox

from npu_workbench.data.kinds import DataKind
from npu_workbench.data.preview import DataPreview, InputPreview, SampleView
from npu_workbench.project.data_options import options_named_in
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.plots import dress, drop_index, new_plot
from npu_workbench_ui.quantize.advice import Answers
from npu_workbench_ui.quantize.data.preparation import PixelRangePicker, Preparation
from npu_workbench_ui.quantize.data.survey import FIELDS, DataSurvey
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT, WIDE
from npu_workbench_ui.widgets import (
    Banner,
    ComboBox,
    ElidedLabel,
    Panel,
    Placeholder,
    ScrollingPanel,
    column,
    label,
    row,
)


class DataPane(Placeholder):
    """The sample stays in sight while the settings scroll below it."""

    wanted = Signal()
    """The data needs a setting that is made here, so the pane should come forward."""

    def __init__(self, session: Session) -> None:
        self._surveys = [DataSurvey.of(session, field) for field in FIELDS]
        self.source, self.input = ComboBox(), ComboBox()
        self.source.addItems([field.capitalize() for field in FIELDS])
        self.number = QSpinBox(minimum=1, prefix="Sample ")
        self.number.setKeyboardTracking(False)
        for control, name in (
            (self.source, "Data"),
            (self.input, "Input"),
            (self.number, "Sample"),
        ):
            control.setAccessibleName(name)
        self.pair, self.facts = SamplePair(), label(role="muted", wrap=True)
        self.complaint, self.notices = Banner("error"), Banner("notice")
        self.answers = Answers(session)
        self.preparation = Preparation(session)
        self.pixels = PixelRangePicker(session)
        self._scroller = ScrollingPanel(self.pixels, self.notices, self.facts, self.preparation)
        top = column(row(self.source, self.number), self.input, self.pair, self.complaint)
        top.addWidget(self.answers)
        top.setContentsMargins(MARGIN, GAP, MARGIN, GAP)
        rule = Panel(role="strip")
        rule.setFixedHeight(1)
        whole = column(top, rule, self._scroller, spacing=0)
        whole.setStretch(2, 1)
        super().__init__(Panel(whole))

        self.number.valueChanged.connect(lambda number: self._survey.show_sample(number - 1))
        for survey in self._surveys:
            survey.changed.connect(self._refresh)
            survey.wanted.connect(partial(self._lead_to, survey))
        for signal in (session.changed, self.source.activated, self.input.activated):
            signal.connect(self._refresh)

    @property
    def _survey(self) -> DataSurvey:
        return self._surveys[self.source.currentIndex()]

    def _lead_to(self, survey: DataSurvey) -> None:
        """Come forward, at the first setting that the data's complaint names."""
        self.source.setCurrentIndex(self._surveys.index(survey))
        self._refresh()
        self.wanted.emit()
        named = options_named_in(survey.result.complaint if survey.result else "")
        if control := next(filter(None, map(self.preparation.reveal, named)), None):
            QApplication.sendPostedEvents()  # so that the layout has found its place
            self._scroller.ensureWidgetVisible(control, 0, 2 * WIDE)
            control.setFocus()

    def _refresh(self) -> None:
        chosen = [survey for survey in self._surveys if survey.path]
        self.say("" if chosen else "Choose data under Settings to see it here, and to prepare it.")
        if chosen and self._survey not in chosen:
            self.source.setCurrentIndex(self._surveys.index(chosen[0]))
        self.source.setEnabled(len(chosen) > 1)
        result = self._survey.result
        preview = result.preview if result else None
        self.preparation.show_for(result.kinds if result else frozenset())
        self.pixels.setVisible(result is not None and DataKind.IMAGES in result.kinds)
        self.complaint.say(result and not result.answers and result.complaint)
        self.answers.ask(result)
        self.notices.say("\n".join(preview.notices) if preview else "")
        self.facts.setText("" if result else "Reading…")
        self.facts.setVisible(bool(preview or not result))
        self.number.setVisible(preview is not None)
        self.pair.setVisible(preview is not None)
        self.input.setVisible(preview is not None and len(preview.inputs) > 1)
        if preview:
            self._show(preview)

    def _show(self, preview: DataPreview) -> None:
        names = [each.name for each in preview.inputs]
        if names != list(map(self.input.itemText, range(self.input.count()))):
            self.input.clear()
            self.input.addItems(names)
        with QSignalBlocker(self.number):
            self.number.setMaximum(preview.count)
            self.number.setSuffix(f" of {preview.count:,}")
            self.number.setValue(min(self._survey.index + 1, preview.count))
        shown = preview.inputs[self.input.currentIndex()]
        self.pair.show_input(shown)
        self.preparation.features.show_fitted([step for step, _ in shown.steps])
        self.facts.setText(_facts(preview, shown))


def _facts(preview: DataPreview, shown: InputPreview) -> str:
    extent = "all" if preview.scanned == preview.count else f"{preview.scanned} of the"
    lines = [
        f"{shown.method}.",
        f"Over {extent} samples: {shown.low:.4g} to {shown.high:.4g}, mean {shown.mean:.4g}.",
    ]
    if preview.label is None:
        return "\n".join([*lines, "No labels."])
    classes = f" ({len(preview.class_counts)} classes in all)" if preview.class_counts else ""
    return "\n".join([*lines, f"Label: {preview.label}{classes}."])


class SamplePair(Panel):
    """For a signal with features, the second plot can show the sample after any step."""

    def __init__(self) -> None:
        self.raw, self.prepared, self.step = SamplePlot(), SamplePlot(), ComboBox()
        self.step.setAccessibleName("Step")
        self._box = row(self.raw, self.prepared, spacing=TIGHT)
        super().__init__(column(self._box, self.step, spacing=TIGHT), role="")
        self._views: list[tuple[str, SampleView]] = []
        self.step.activated.connect(self._show_step)

    def show_input(self, preview: InputPreview) -> None:
        before = preview.before
        self.raw.setVisible(before is not None)
        if before:
            self.raw.show_view("Raw", before)
        self._views = [(f"After {step.partition('(')[0]}", view) for step, view in preview.steps]
        self._views.append(("Prepared" if before else "As stored", preview.after))
        titles = [f"Step {number}: {step}" for number, (step, _) in enumerate(preview.steps, 1)]
        titles.append("After all steps")
        if titles != list(map(self.step.itemText, range(self.step.count()))):
            self.step.clear()
            self.step.addItems(titles)
            self.step.setCurrentIndex(len(preview.steps))
        self.step.setVisible(bool(preview.steps))
        self._show_step()
        is_stacked = before is not None and not before.is_picture
        directions = QBoxLayout.Direction
        self._box.setDirection(directions.TopToBottom if is_stacked else directions.LeftToRight)
        self.setFixedHeight(((9 if is_stacked else 6) + bool(preview.steps)) * WIDE)

    def _show_step(self) -> None:
        self.prepared.show_view(*self._views[self.step.currentIndex()])


class SamplePlot(Panel):
    def __init__(self) -> None:
        self._caption, self._plot = ElidedLabel("muted"), new_plot("")
        self._plot.showLabel("left", False)
        self._plot.getAxis("left").setWidth(2 * WIDE)
        self._plot.setMouseEnabled(False, False)
        self._canvas = pyqtgraph.PlotWidget(plotItem=self._plot)
        drop_index(self._canvas)
        super().__init__(column(self._caption, self._canvas, spacing=0), role="")
        self.view: SampleView | None = None
        appearance().changed.connect(self._draw)

    def show_view(self, title: str, view: SampleView) -> None:
        self.view = view
        ends = dict.fromkeys(f"{end:.4g}" for end in (view.values.min(), view.values.max()))
        self._caption.setText(f"{title}: {' to '.join(ends)}")
        self._draw()

    def _draw(self) -> None:
        if (view := self.view) is None:
            return
        plot, theme = self._plot, appearance().theme
        self._canvas.setBackground(theme.panel)
        dress(plot, theme)
        plot.clear()
        plot.invertY(view.is_picture)
        plot.setAspectLocked(view.is_picture and view.values.ndim == 3)
        for side in ("left", "bottom"):
            plot.showAxis(side, not view.is_picture)
        if view.is_picture:
            low, high = float(view.values.min()), float(view.values.max())
            levels = (low, high if high > low else low + 1)
            plot.addItem(pyqtgraph.ImageItem(view.values, axisOrder="row-major", levels=levels))
        else:
            steps = np.arange(len(view.values)) * view.stride
            symbol = "o" if len(steps) == 1 else None
            for number, curve in enumerate(view.values.T):
                colour = theme.series[number % len(theme.series)]
                plot.plot(steps, curve, pen=colour, symbol=symbol, symbolBrush=colour)
        plot.enableAutoRange()
