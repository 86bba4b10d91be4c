"""How long each stage takes: bars, a histogram, and the deadline with its misses."""

import numpy as np
import pyqtgraph
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.live.scope.summary import TOTAL, StageTimes
from npu_workbench.live.validation import StageTime
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import Fields
from npu_workbench_ui.monitor.plots.insets import paint_bars
from npu_workbench_ui.monitor.view import ScopeView
from npu_workbench_ui.plots import dress, drop_index, new_plot
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, VERMILION, WIDE
from npu_workbench_ui.widgets import STRETCH, Panel, Placeholder, column, label, row, while_shown

_BINS = 48
_SHORTEST = 1e-9


class StageBars(QWidget):
    """Of each stage's median."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumWidth(200)
        self.latencies: tuple[StageTime, ...] = ()

    def show_latencies(self, latencies: tuple[StageTime, ...]) -> None:
        self.latencies = latencies
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        theme = appearance().theme
        longest = max((each.median for each in self.latencies), default=0) or 1
        bars = [
            (
                each.stage,
                latency_text(each.median),
                (0.0, each.median / longest),
                theme.muted if each.stage == TOTAL else theme.accent,
            )
            for each in self.latencies
        ]
        with QPainter(self) as painter:
            paint_bars(painter, QRectF(self.rect()), bars, theme)


class Histogram(pyqtgraph.PlotWidget):  # type: ignore[misc]
    """Over the logarithm of time, as the deadline may lie decades away."""

    def __init__(self) -> None:
        super().__init__(plotItem=new_plot(""))
        drop_index(self)
        self.setMinimumSize(200, 60)
        self.plotItem.hideAxis("left")
        self.plotItem.setMouseEnabled(False, False)
        self.bars = pyqtgraph.BarGraphItem(x=[], height=0, width=1)
        pen = pyqtgraph.mkPen(VERMILION, style=Qt.PenStyle.DashLine)
        options = {"position": 0.8, "color": VERMILION}
        self.deadline = pyqtgraph.InfiniteLine(pen=pen, label="deadline", labelOpts=options)
        self.addItem(self.bars)
        self.addItem(self.deadline)

    def show_times(self, times: StageTimes) -> None:
        theme = appearance().theme
        self.setBackground(theme.panel)
        dress(self.plotItem, theme)
        powers = np.log10(times.durations.clip(_SHORTEST))
        limit = np.log10(times.deadline.seconds) if times.deadline else powers.max()
        first, last = (
            int(np.floor(min(powers.min(), limit))),
            int(max(powers.max(), limit) // 1) + 1,
        )
        counts, edges = np.histogram(powers, _BINS, (first, last))
        brushes = [VERMILION if edge > limit else theme.accent for edge in edges[:-1]]
        # By the square root, so that a single late inference can be seen.
        heights = np.sqrt(counts)
        self.bars.setOpts(
            x=edges[:-1] + np.diff(edges) / 2,
            width=0.85 * np.diff(edges),
            height=heights,
            brushes=brushes,
            pen=pyqtgraph.mkPen(None),
        )
        self.deadline.setValue(limit)
        self.deadline.setVisible(times.deadline is not None)
        ticks = [(power, latency_text(10.0**power)) for power in range(first, last + 1)]
        self.plotItem.getAxis("bottom").setTicks([ticks])
        self.setRange(xRange=(first, last), yRange=(0, heights.max()), padding=0.08)


class TimingsPane(Placeholder):
    def __init__(self, session: Session, capture: Capture, view: ScopeView) -> None:
        self._capture = capture
        self.bars, self.histogram = StageBars(), Histogram()
        self.misses, self._basis = label(role="strong", wrap=True), label(role="muted", wrap=True)
        fields = Fields(session, "monitor")
        tip = "For all stages together. Without one, the target's holds, or else the sample period."
        fields.number("deadline", "Deadline", (0.0, 1e6), "ms", tip, 1e-3).setSpecialValueText(
            "Auto"
        )
        figures = Panel(column(fields, self.misses, self._basis, STRETCH))
        figures.setFixedWidth(290)
        super().__init__(Panel(row(self.bars, self.histogram, figures, margin=GAP, spacing=WIDE)))
        refresh = while_shown(self, self._refresh)
        for signal in (view.ticked, appearance().changed):
            signal.connect(refresh)
        refresh()

    def _refresh(self) -> None:
        times = self._capture.stopwatch.times
        self.say("" if times else "The emulator and the workbench protocol time their stages.")
        if times is None:
            return
        self.bars.show_latencies(times.latencies)
        self.histogram.show_times(times)
        self._basis.setText(f"Medians of the last {len(times.durations):,}, {times.basis}.")
        deadline = times.deadline
        self.misses.setText(
            f"{times.misses:,} of {times.inferences:,} missed {latency_text(deadline.seconds)} "
            f"({deadline.origin}, for the {deadline.stage} time)"
            if deadline
            else "No deadline"
        )
