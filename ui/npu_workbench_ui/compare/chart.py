"""Accuracy against cost, with a numbered point for each run."""

from collections import defaultdict
from collections.abc import Sequence
from math import hypot

import numpy as np
import pyqtgraph
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QComboBox

from npu_workbench.compare.measures import COSTS, FIGURES, axis_unit
from npu_workbench.compare.table import Row
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.quantize.charts import Chart, tool_row
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT
from npu_workbench_ui.widgets import STRETCH, Panel, Placeholder, column, label

_REACH = 14
"""Pixels within which a click or the pointer means a point."""
Point = tuple[float, float]


class TradeOff(Panel):
    def __init__(self, comparer: Comparer) -> None:
        self.chart = Chart(self._hint_at)
        self.chart.setAccessibleName("Accuracy against cost")
        self.accuracy, self.cost = QComboBox(), QComboBox()
        self.chart.plotItem.layout.setContentsMargins(TIGHT, GAP, MARGIN, GAP)
        self.points: dict[int, Point] = {}
        """By the runs' numbers, in the units of the axes."""
        self._key = label(role="muted", wrap=True)
        self._key.setContentsMargins(MARGIN, 0, MARGIN, TIGHT)
        drawn = column(self.chart, self._key, spacing=0)
        drawn.setStretch(0, 1)
        self.placeholder = Placeholder(Panel(drawn))
        tools = tool_row(self.accuracy, label("against", "muted"), self.cost, STRETCH)
        super().__init__(column(tools, self.placeholder, spacing=0))
        self._comparer = comparer
        self._picked: set[str] = set()
        for name, picker in (("Accuracy", self.accuracy), ("Cost", self.cost)):
            picker.setAccessibleName(name)
            picker.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            picker.activated.connect(self._pick)
        self.chart.clicked.connect(lambda point: comparer.choose(self._near(point)[:1]))
        comparer.changed.connect(self._offer_axes)
        comparer.choice_changed.connect(self._draw)
        appearance().changed.connect(self._draw)

    def _pick(self) -> None:
        self._picked = {self.accuracy.currentData(), self.cost.currentData()}
        self._draw()

    def _offer_axes(self) -> None:
        comparison = self._comparer.comparison
        metrics = comparison.metrics or ["sqnr"]
        self._offer(self.accuracy, metrics, metrics[0])
        self._offer(self.cost, COSTS, comparison.telling_cost)
        self._draw()

    def _offer(self, picker: QComboBox, keys: Sequence[str], usual: str) -> None:
        picker.clear()
        for key in keys:
            picker.addItem(FIGURES[key].title, key)
        picker.setCurrentIndex(keys.index(next((k for k in keys if k in self._picked), usual)))

    def _draw(self) -> None:
        metric, cost = self.accuracy.currentData(), self.cost.currentData()
        rows = self._comparer.comparison.rows
        known = self._comparer.comparison.points(metric, cost)
        if not known:
            self.points = {}
            self.placeholder.say(
                "No run has both of these figures."
                if any(r.outcome for r in rows)
                else "The runs appear here as they finish."
            )
            return
        self.placeholder.say("")
        multiple, unit = axis_unit(cost, max(x for x, _ in known.values()))
        self.points = {number: (x / multiple, y) for number, (x, y) in known.items()}
        plot = self.chart.begin(self._title(metric, FIGURES[metric].unit), self._title(cost, unit))
        self._draw_front(plot, metric, cost)
        self._draw_points(plot, metric, cost)
        limits = rows[0].contender.project.limits
        for key, angle, divisor in ((cost, 90, multiple), (metric, 0, 1)):
            if key in limits:
                _draw_limit(plot, limits[key] / divisor, angle)
        plot.vb.autoRange(padding=0.14)
        self._key.setText(self._legend(rows, metric, cost))

    def _title(self, key: str, unit: str) -> str:
        basis = self._comparer.comparison.basis(key).partition(",")[0]
        return f"{FIGURES[key].title} ({', '.join(filter(None, (unit, basis)))})"

    def _legend(self, rows: Sequence[Row], metric: str, cost: str) -> str:
        absent = [str(row.number) for row in rows if row.outcome and row.number not in self.points]
        shown = [rows[number - 1] for number in self.points]
        parts = (
            "random data" * any(row.readings[metric].is_meaningless for row in shown),
            "line: best trades" * (len(self._comparer.comparison.front(metric, cost)) > 1),
            "bars: 95 %" * any(bool(row.readings[metric].interval) for row in shown),
            "× does not pass" * (not all(row.passes for row in shown)),
            "▶ at least" * any(row.readings[cost].is_partial for row in shown),
            f"not shown: {', '.join(absent)}" * bool(absent),
        )
        return " · ".join(filter(None, parts))

    def _draw_front(self, plot: pyqtgraph.PlotItem, metric: str, cost: str) -> None:
        front = self._comparer.comparison.front(metric, cost)
        if corners := [self.points[row.number] for row in front if row.number in self.points]:
            theme = appearance().theme
            plot.plot(
                np.array(corners), pen=pyqtgraph.mkPen(theme.tint(theme.accent, 0.5), width=2)
            )

    def _draw_points(self, plot: pyqtgraph.PlotItem, metric: str, cost: str) -> None:
        theme, rows = appearance().theme, self._comparer.comparison.rows
        together: dict[Point, list[str]] = defaultdict(list)
        for number, (x, y) in self.points.items():
            row = rows[number - 1]
            colour = theme.accent if row.passes else theme.error
            if interval := row.readings[metric].interval:
                plot.plot([x, x], interval, pen=pyqtgraph.mkPen(theme.tint(colour, 0.55)))
            symbol = "x" if not row.passes else "t2" if row.readings[cost].is_partial else "o"
            plot.addItem(
                pyqtgraph.ScatterPlotItem([x], [y], symbol=symbol, size=11, brush=colour, pen=None)
            )
            if number in self._comparer.chosen:
                plot.addItem(
                    pyqtgraph.ScatterPlotItem([x], [y], size=19, brush=None, pen=theme.text)
                )
            together[x, y].append(str(number))
        for point, numbers in together.items():
            text = pyqtgraph.TextItem(" " + ", ".join(numbers), theme.text, anchor=(0, 1))
            text.setPos(*point)
            plot.addItem(text, ignoreBounds=True)

    def _near(self, point: QPointF) -> list[int]:
        width, height = self.chart.plotItem.vb.viewPixelSize()
        distances = {
            number: hypot((x - point.x()) / width, (y - point.y()) / height)
            for number, (x, y) in self.points.items()
        }
        return sorted((n for n in distances if distances[n] <= _REACH), key=distances.__getitem__)

    def _hint_at(self, point: QPointF) -> str:
        rows = (self._comparer.comparison.rows[number - 1] for number in self._near(point))
        keys = (self.accuracy.currentData(), self.cost.currentData())
        return "\n".join(
            f"{row.number}  {row.name}: {', '.join(row.readings[key].text for key in keys)}"
            for row in rows
        )


def _draw_limit(plot: pyqtgraph.PlotItem, value: float, angle: int) -> None:
    colour = appearance().theme.error
    pen = pyqtgraph.mkPen(colour, style=Qt.PenStyle.DashLine)
    caption = {"color": colour, "position": 0.08, "anchors": [(0, 1), (0, 1)]}
    plot.addItem(pyqtgraph.InfiniteLine(value, angle, pen, label="limit", labelOpts=caption))
