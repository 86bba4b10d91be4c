"""The search for settings: its trials as a table and as accuracy against time, and one to apply."""

from functools import partial

import numpy as np
import pyqtgraph
from PySide6.QtCore import QObject, QPointF, Qt, Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QHeaderView, QTreeWidgetItem

from npu_workbench.api import accuracy
from npu_workbench.base.arrays import Array
from npu_workbench.compiler.accuracy_check import accuracy_limits
from npu_workbench.data.kinds import RANDOM
from npu_workbench.project.project import Project
from npu_workbench.settings.options import setting_text
from npu_workbench.tasks.metrics import FALLING, TITLES, Limit, Metric
from npu_workbench.tuning import text
from npu_workbench.tuning.curve import USUAL_FACTOR, Curve, SearchGoal, changed
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.quantize.charts import Chart, tool_row
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import ORANGE, TIGHT
from npu_workbench_ui.widgets import (
    FLUSH_RIGHT,
    Banner,
    ElidedLabel,
    Panel,
    Placeholder,
    button,
    column,
    flat_list,
    row,
    tooltip,
)

_INVITATION = (
    "Tune tries fixes, methods, scale types and 16-bit layers, and measures each on the "
    "calibration data. You can stop it at any time and use the best so far."
)


class Tuner(QObject):
    """The session's one search, which several panes start and show."""

    changed = Signal()
    started = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.job = Job[Curve](session.heavy, "build")
        self.goal = SearchGoal()
        self._curve: Curve | None = None
        self.job.updated.connect(self._take)
        self.job.succeeded.connect(self._finish)
        for signal in (session.opened, session.reloaded):
            signal.connect(self._forget)
        for signal in (self.job.changed, session.inspection.changed, session.compilation.changed):
            signal.connect(self.changed)
        session.recipe_changed.connect(self.changed)

    @classmethod
    def of(cls, session: Session) -> "Tuner":
        return session.findChild(cls) or cls(session)

    @property
    def obstacle(self) -> str:
        project, inspection = self._session.project, self._session.inspection.result
        if inspection and inspection.is_prequantized:
            return "The model is quantized already, and keeps its own scales and widths."
        if project is None or project.calibration in (None, RANDOM):
            return "Choose calibration data, on which to find the best settings."
        return project.conflicts[0].reason if project.conflicts else ""

    @property
    def can_start(self) -> bool:
        return not (self.obstacle or self.job.is_running or self._session.compilation.is_running)

    @property
    def curve(self) -> Curve | None:
        """It holds while the project is at one of its points."""
        places = range(len(self._curve.points)) if self._curve else ()
        return self._curve if any(map(self.is_applied, places)) else None

    def start(self, limit: Limit | None = None, factor: float | None = None) -> None:
        if (project := self._session.project) and self.can_start:
            limits = {each.key: each for each in (*accuracy_limits(project), limit) if each}
            self.goal, self._curve = SearchGoal(tuple(limits.values()), factor), None
            self.job.start(project, partial(accuracy.search, project, self.goal))
            self.started.emit()

    def is_applied(self, place: int) -> bool:
        project = self._session.project
        return project is not None and self._project_at(place).recipe == project.recipe

    def apply(self, place: int) -> None:
        project = self._project_at(place)
        self._session.edit(settings=project.settings, trained=project.trained)

    def _project_at(self, place: int) -> Project:
        assert self.job.asked
        assert self._curve
        return changed(self.job.asked, self._curve.points[place].settings)

    def _take(self, news: object) -> None:
        if isinstance(news, Curve):
            self._curve = news
            self.changed.emit()

    def _finish(self, curve: Curve) -> None:
        """The search has displaced whatever was under way."""
        self._take(curve)
        if self._session.quantization.answers(self._session.project):
            self._session.analyse()
        else:
            self._session.measure()

    def _forget(self) -> None:
        self._curve = None
        self.job.settle(None, None)


class TunePane(Panel):
    def __init__(self, session: Session) -> None:
        self._session, self.tuner = session, Tuner.of(session)
        self._shown: Curve | None = None
        self._metrics: dict[str, Metric] = {}
        self.goals, self.value = QComboBox(), QDoubleSpinBox()
        self.goals.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.start, self.stop = button("Tune", self.tune), button("Stop", session.cancel)
        self.apply = button("Apply", lambda: self.tuner.apply(self._place), "primary")
        self.caption, self.complaint = ElidedLabel("muted"), Banner("notice")
        self.table, self.chart = flat_list(), Chart()
        self.table.header().setStretchLastSection(False)
        results = row(self.table, self.chart, spacing=0)
        results.setStretch(0, 3)
        results.setStretch(1, 2)
        self._placeholder = Placeholder(Panel(results))
        tools = tool_row(self.goals, self.value, self.start, self.stop, self.caption, self.apply)
        tools.setStretchFactor(self.caption, 1)
        super().__init__(column(tools, self.complaint, self._placeholder, spacing=TIGHT))

        self.goals.currentIndexChanged.connect(self._follow_goal)
        self.table.itemSelectionChanged.connect(self._follow_choice)
        self.chart.clicked.connect(self._pick)
        self.tuner.changed.connect(self._refresh)
        session.quantization.succeeded.connect(self._offer_goals)
        appearance().changed.connect(self._follow_choice)
        self._offer_goals()
        self._refresh()

    def tune(self) -> None:
        key, value = self.goals.currentData(), self.value.value()
        self.tuner.start(*((Limit(key, value), None) if key else (None, value)))

    @property
    def _place(self) -> int:
        return max(self.table.currentIndex().row(), 0)

    def _offer_goals(self) -> None:
        """Those that this model and data can give."""
        result = self._session.quantization.result
        metrics = {m.key: m for m in result.accuracy.metrics} if result and result.accuracy else {}
        is_same, self._metrics = metrics.keys() == self._metrics.keys(), metrics
        if not (is_same and self.goals.count()):
            self.goals.clear()
            self.goals.addItem("Nearest to float within", "")
            for key in metrics:
                self.goals.addItem(f"{TITLES[key]} at {'most' if key in FALLING else 'least'}", key)

    def _follow_goal(self) -> None:
        if metric := self._metrics.get(self.goals.currentData()):
            self.value.setDecimals(1 if metric.unit else 4)
            self.value.setRange(0, 200 if metric.unit else 1e6)
            self.value.setSuffix(f" {metric.unit}".rstrip())
            self.value.setSingleStep(0.5 if metric.unit else 0.01)
            self.value.setValue(metric.quantized or 0)
        else:
            self.value.setDecimals(2)
            self.value.setRange(1, 10)
            self.value.setSuffix(" × the 8-bit time")
            self.value.setSingleStep(0.05)
            self.value.setValue(USUAL_FACTOR)

    def _refresh(self) -> None:
        tuner, curve = self.tuner, self.tuner.curve
        is_running = tuner.job.is_running
        self.start.setEnabled(tuner.can_start)
        self.start.setVisible(not is_running)
        self.stop.setVisible(is_running)
        self.apply.setVisible(curve is not None)
        self.complaint.say(tuner.job.error or (curve and not is_running and self._shortfall(curve)))
        waiting = "Measuring the present settings…" if is_running else _INVITATION
        self._placeholder.say("" if curve else tuner.obstacle or waiting)
        if curve is not self._shown:
            self._shown = curve
            self._fill()
        self._follow_choice()

    def _shortfall(self, curve: Curve) -> str:
        best = curve.points[curve.choice or 0]
        known = {metric.key for metric in best.metrics}
        limits = (each for each in self.tuner.goal.limits if each.key in known)
        missed = [each.verdict(best.metrics) for each in limits if not each.is_met(best.metrics)]
        faults = " ".join([*best.obstacles, *missed])
        return faults and f"The best trial falls short. {faults}"

    def _fill(self) -> None:
        self.table.clear()
        if not (curve := self._shown):
            return
        keys = text.shown_keys(curve, self.tuner.goal)
        self.table.setColumnCount(len(titles := text.headings(keys)))
        self.table.setHeaderLabels(titles)
        self.table.headerItem().setToolTip(1, tooltip(curve.time_basis))
        self.table.headerItem().setToolTip(3, tooltip(text.FIDELITY_HELP))
        for place, point in enumerate(curve.points):
            title, *figures = text.cells(point, keys)
            item = QTreeWidgetItem(self.table, [title + " ★" * (place == curve.choice), *figures])
            settings = (f"{key} = {setting_text(value)}" for key, value in point.settings.items())
            item.setToolTip(0, tooltip("\n".join([point.title, *point.obstacles, *settings])))
            for each in (item, self.table.headerItem()):
                for column_number in range(1, len(titles)):
                    each.setTextAlignment(column_number, FLUSH_RIGHT)
            if place == curve.choice:
                self.table.setCurrentItem(item)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def _follow_choice(self) -> None:
        curve = self._shown
        if curve is None or curve is not self.tuner.curve:
            self.caption.setText("")
            return
        self.apply.setEnabled(not self.tuner.is_applied(self._place))
        self.caption.setText(f"Emulated on {curve.basis}. ★ marks the best.")
        theme, places = appearance().theme, _places(curve)
        plot = self.chart.begin("Fidelity (dB)", "Time over 8-bit time, estimated")
        path = [0, *(curve.points.index(after) for _, after in curve.path_to(self._place))]
        plot.plot(places[path], pen=pyqtgraph.mkPen(theme.accent, width=2), antialias=True)
        dot = {"symbol": "o", "symbolSize": 8, "symbolPen": None, "symbolBrush": theme.accent}
        plot.plot(places, pen=None, **dot)
        ring = {"symbol": "o", "symbolSize": 16, "symbolPen": pyqtgraph.mkPen(ORANGE, width=2)}
        plot.plot(places[[self._place]], pen=None, symbolBrush=None, **ring)
        if factor := self.tuner.goal.factor:
            dashed = pyqtgraph.mkPen(theme.muted, style=Qt.PenStyle.DashLine)
            plot.addItem(pyqtgraph.InfiniteLine(factor, pen=dashed))

    def _pick(self, click: QPointF) -> None:
        if curve := self._shown:
            pixel = self.chart.plotItem.vb.viewPixelSize()
            nearest = np.hypot(*((_places(curve) - (click.x(), click.y())) / pixel).T).argmin()
            self.table.setCurrentIndex(self.table.model().index(int(nearest), 0))


def _places(curve: Curve) -> Array:
    return np.array([(point.factor, point.fidelity) for point in curve.points])
