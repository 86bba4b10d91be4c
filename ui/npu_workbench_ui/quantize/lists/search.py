"""The search for 16-bit lists: a curve of accuracy against time, on which a point is picked."""

from functools import partial

import numpy as np
import pyqtgraph
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox

from npu_workbench.api import accuracy
from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import byte_text
from npu_workbench.tasks.metrics import TITLES, Limit, Metric, worst
from npu_workbench.tuning.curve import (
    COST_BASIS,
    Curve,
    SearchGoal,
    why_no_search,
    with_lists,
    without_lists,
)
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.quantize.charts import Chart, tool_row
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import ORANGE, TIGHT
from npu_workbench_ui.widgets import (
    Banner,
    ComboBox,
    Panel,
    Placeholder,
    button,
    column,
    tooltip,
)

_WHOLE_CURVE, _FACTOR = "", "factor"
_GOALS = {
    _WHOLE_CURVE: ("The whole curve", "", 0.0),
    _FACTOR: ("Time at most", " × 8-bit", 1.2),
    "sqnr": ("SQNR at least", " dB", 30.0),
    "agreement": ("Agreement at least", " %", 95.0),
}
"""Each with its title, its unit and a first value."""
_INVITATION = "Search for the layers that gain most from 16 bits. Only calibration data is used."


class SearchPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.task = Job[Curve](session.heavy, "build")
        self._curve: Curve | None = None
        self._goal = SearchGoal()
        self.goals, self.value, self.points = QComboBox(), QDoubleSpinBox(), ComboBox()
        for key, (title, _, _) in _GOALS.items():
            self.goals.addItem(title, key)
        self.start, self.stop = button("Search", self.search), button("Cancel", session.cancel)
        self.apply = button("Use these lists", self._apply, "primary")
        self.complaint = Banner("notice")
        self.chart = Chart()
        self.chart.setToolTip(tooltip(COST_BASIS))
        self._placeholder = Placeholder(self.chart)
        tools = tool_row(self.goals, self.value, self.start, self.stop, self.points, self.apply)
        tools.setStretchFactor(self.points, 100)
        tools.addStretch(1)
        super().__init__(column(tools, self.complaint, self._placeholder, spacing=TIGHT))
        self.goals.currentIndexChanged.connect(self._follow_goal)
        self.points.currentIndexChanged.connect(self._refresh)
        self.chart.clicked.connect(self._pick)
        self.task.updated.connect(self._take)
        self.task.succeeded.connect(self._finish)
        self.task.changed.connect(self._refresh)
        session.compilation.changed.connect(self._refresh)
        session.inspection.changed.connect(self._refresh)
        session.recipe_changed.connect(self._refresh)
        session.opened.connect(self._forget)
        session.reloaded.connect(self._forget)
        appearance().changed.connect(self._refresh)
        self._follow_goal()
        self._refresh()

    def search(self) -> None:
        if (project := self._session.project) and self.start.isEnabled():
            key, value = self.goals.currentData(), self.value.value()
            goal = None if key in (_WHOLE_CURVE, _FACTOR) else Limit(key, value)
            self._goal, self._curve = SearchGoal(goal, value if key == _FACTOR else None), None
            self.task.start(project, partial(accuracy.search, project, self._goal))

    @property
    def curve(self) -> Curve | None:
        """It holds for any lists, and for no other change of the settings."""
        project, asked = self._session.project, self.task.asked
        if project and asked and without_lists(project).recipe == without_lists(asked).recipe:
            return self._curve
        return None

    def _follow_goal(self) -> None:
        key = self.goals.currentData()
        _, unit, first = _GOALS[key]
        self.value.setVisible(key != _WHOLE_CURVE)
        self.value.setSuffix(unit)
        self.value.setRange(1.01 if key == _FACTOR else 0, 100)
        self.value.setSingleStep(0.05 if key == _FACTOR else 1)
        self.value.setToolTip("TIDL's mixed_precision_factor" * (key == _FACTOR))
        self.value.setValue(first)

    def _forget(self) -> None:
        self._curve = None
        self.task.settle(None, None)

    def _take(self, news: object) -> None:
        if not isinstance(news, Curve):
            return
        self._curve = news
        self.points.blockSignals(True)
        self.points.clear()
        for point in news.points:
            figures = (self._metric(point.metrics).quantized_text, byte_text(point.weight_bytes))
            self.points.addItem(f"{point.layers} listed, {point.factor:.3f}×, {', '.join(figures)}")
        self.points.setCurrentIndex(len(news.points) - 1 if news.choice is None else news.choice)
        self.points.blockSignals(False)
        self._refresh()

    def _finish(self, curve: Curve) -> None:
        """The search has displaced whatever was under way."""
        self._take(curve)
        if self._session.quantization.answers(self._session.project):
            self._session.analyse()
        else:
            self._session.measure()

    def _metric(self, metrics: tuple[Metric, ...]) -> Metric:
        return worst(metrics, self._goal.limit.key if self._goal.limit else "sqnr")

    def _obstacle(self) -> str:
        project, inspection = self._session.project, self._session.inspection.result
        if inspection and inspection.is_prequantized:
            return "The model is quantized already, and keeps its own widths."
        if project is None or not self._session.can_quantize:
            return "Choose calibration data to search for 16-bit layers."
        return why_no_search(project)

    def _refresh(self) -> None:
        curve, obstacle, is_running = self.curve, self._obstacle(), self.task.is_running
        self.start.setEnabled(not obstacle and not self._session.compilation.is_running)
        self.start.setVisible(not is_running)
        self.stop.setVisible(is_running)
        self.points.setVisible(curve is not None)
        self.apply.setVisible(curve is not None)
        is_missed = (
            curve and self._goal.limit and curve is self.task.result and curve.choice is None
        )
        self.complaint.say(self.task.error or (is_missed and "No lists meet the goal."))
        self._placeholder.say(
            "" if curve else obstacle or ("Ranking the layers…" if is_running else _INVITATION)
        )
        if curve and (project := self._session.project):
            point = curve.points[self.points.currentIndex()]
            self.apply.setEnabled(with_lists(project, point) != project)
            self._draw(curve)

    def _places(self, curve: Curve) -> Array:
        """An exact result has no place on the axis."""
        return np.array(
            [(p.factor, self._metric(p.metrics).quantized) for p in curve.points], float
        )

    def _draw(self, curve: Curve) -> None:
        theme, metric = appearance().theme, self._metric(curve.points[0].metrics)
        plot = self.chart.begin(
            f"{TITLES[metric.key]} ({metric.unit})",
            f"Time over 8-bit time, estimated · accuracy emulated on {curve.basis}",
        )
        places, line = self._places(curve), pyqtgraph.mkPen(theme.accent, width=2)
        look = {"symbol": "o", "symbolSize": 8, "symbolPen": None, "symbolBrush": theme.accent}
        plot.plot(places, pen=line, antialias=True, **look)
        ring = {"symbol": "o", "symbolSize": 16, "symbolPen": pyqtgraph.mkPen(ORANGE, width=2)}
        plot.plot(places[[self.points.currentIndex()]], pen=None, symbolBrush=None, **ring)
        dashed = pyqtgraph.mkPen(theme.muted, style=Qt.PenStyle.DashLine)
        if goal := self._goal.limit:
            plot.addItem(pyqtgraph.InfiniteLine(goal.value, angle=0, pen=dashed))
        if self._goal.factor:
            plot.addItem(pyqtgraph.InfiniteLine(self._goal.factor, pen=dashed))

    def _pick(self, click: QPointF) -> None:
        if curve := self.curve:
            pixel = self.chart.plotItem.vb.viewPixelSize()
            distances = np.hypot(*((self._places(curve) - (click.x(), click.y())) / pixel).T)
            self.points.setCurrentIndex(int(np.nan_to_num(distances, nan=np.inf).argmin()))

    def _apply(self) -> None:
        if (curve := self.curve) and (project := self._session.project):
            point = curve.points[self.points.currentIndex()]
            self._session.edit(settings=with_lists(project, point).settings)
