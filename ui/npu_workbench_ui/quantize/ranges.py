"""One layer's values against what its integers can hold: a histogram, and each channel's range."""

import numpy as np
import pyqtgraph
from PySide6.QtCore import Qt
from PySide6.QtGui import QPen
from PySide6.QtWidgets import QComboBox

from npu_workbench.analysis.sensitivity.errors import (
    Cause,
    LayerError,
    Spread,
    saturation_text,
    sqnr_text,
)
from npu_workbench.base.wording import count_text
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.quantize.charts import Chart, tool_row, why_no_errors
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import VERMILION
from npu_workbench_ui.widgets import ComboBox, ElidedLabel, Panel, Placeholder, column, row

_OUTPUT, _WEIGHTS = "Output", "Weights"


class RangesPane(Placeholder):
    def __init__(self, session: Session) -> None:
        self._session, self._shared = session, SharedGraph.of(session)
        self._layers: list[LayerError] = []
        self.layers, self.parts, self.facts = ComboBox(), QComboBox(), ElidedLabel("muted")
        self.parts.addItems([_OUTPUT, _WEIGHTS])
        self.histogram, self.channels = Chart(), Chart()
        tools = tool_row(self.layers, self.parts)
        tools.setStretch(0, 1)
        charts = row(self.histogram, self.channels, spacing=0)
        super().__init__(Panel(column(tools, tool_row(self.facts), charts, spacing=0)))
        self.layers.activated.connect(self._choose)
        self.parts.activated.connect(self._draw)
        appearance().changed.connect(self._draw)
        self._shared.figures_changed.connect(self._follow_errors)
        session.selection_changed.connect(self._follow_selection)
        session.heavy.busy_changed.connect(self._explain)
        self._explain()

    def show_layer(self, layer: LayerError) -> None:
        """It opens on the part that is most to blame."""
        if layer.output_spread:
            self.layers.setCurrentIndex([each.name for each in self._layers].index(layer.name))
            is_weights = layer.weight_spread and layer.cause is Cause.WEIGHTS
            self.parts.setCurrentText(_WEIGHTS if is_weights else _OUTPUT)
            self._draw()

    def _explain(self) -> None:
        if self._shared.errors is None:
            self.say(why_no_errors(self._session))
        else:
            self.say("" if self._layers else "No layer is quantized.")

    def _follow_errors(self) -> None:
        errors = self._shared.errors
        self._layers = [each for each in errors.layers if each.output_spread] if errors else []
        self.layers.clear()
        self.layers.addItems([f"{x.operator or 'Input'}  {x.label}" for x in self._layers])
        self._explain()
        if self._layers:
            self.show_layer(max(self._layers, key=lambda layer: layer.at_output))
            self._follow_selection()

    def _follow_selection(self) -> None:
        selected = set(self._session.selection)
        if found := [x for x in self._layers if x.operator and selected.intersection(x.origins)]:
            self.show_layer(max(found, key=lambda layer: layer.at_output))

    def _choose(self, index: int) -> None:
        layer = self._layers[index]
        self._shared.select(layer.origins)
        self.show_layer(layer)

    def _draw(self) -> None:
        if not (self._layers and self._shared.errors):
            return
        layer = self._layers[self.layers.currentIndex()]
        self.parts.setEnabled(layer.weight_spread is not None)
        is_weights = self.parts.currentText() == _WEIGHTS
        spread = layer.weight_spread if is_weights else layer.output_spread
        share = layer.weights if is_weights else layer.activations
        assert spread
        facts = [f"{spread.bits} bits", f"SQNR {sqnr_text(share.local if share else 0)}"]
        facts += [f"{saturation_text(layer.saturation)} clipped"] * (not is_weights)
        facts += [f"widest channel {spread.imbalance:.1f}× the median"] * (len(spread.ranges) > 1)
        facts += ["equalised"] * spread.is_equalised
        self.facts.setText(" · ".join([*facts, f"emulated on {self._shared.errors.basis}"]))
        quantity = "Weight" if is_weights else "Float value"
        _draw_histogram(self.histogram.begin("Count", f"{quantity} (dashed: clip limits)"), spread)
        _draw_channels(self.channels.begin(quantity, "Channel"), spread)
        self.channels.setVisible(len(spread.ranges) > 1)


def _limit_pen() -> QPen:
    pen: QPen = pyqtgraph.mkPen(VERMILION, width=1.5, style=Qt.PenStyle.DashLine)
    return pen


def _draw_histogram(plot: pyqtgraph.PlotItem, spread: Spread) -> None:
    """On a log scale, since the few values at the ends decide the range."""
    theme, edges = appearance().theme, spread.edges
    heights = np.where(spread.counts > 0, np.log10(spread.counts.clip(1)) + 0.5, 0)
    fill = theme.tint(theme.accent, 0.7)
    plot.plot(edges, heights, stepMode="center", fillLevel=0, brush=fill, pen=fill)
    decades = range(0, int(heights.max()) + 1, 1 + int(heights.max()) // 5)
    plot.getAxis("left").setTicks([[(n + 0.5, count_text(10**n)) for n in decades]])
    low, high = float(spread.limits.min()), float(spread.limits.max())
    for limit in (low, high):
        plot.addItem(pyqtgraph.InfiniteLine(limit, pen=_limit_pen()))
    plot.setXRange(min(low, edges[0]), max(high, edges[-1]), padding=0.04)


def _draw_channels(plot: pyqtgraph.PlotItem, spread: Spread) -> None:
    theme, (low, high) = appearance().theme, spread.ranges.T
    fill, places = theme.tint(theme.accent, 0.7), np.arange(len(low))
    plot.addItem(pyqtgraph.BarGraphItem(x=places, y0=low, y1=high, width=0.7, brush=fill, pen=fill))
    for limits in spread.limits.T:
        edges = np.linspace(-0.5, len(low) - 0.5, len(limits) + 1)
        plot.plot(np.repeat(edges, 2)[1:-1], np.repeat(limits, 2), pen=_limit_pen())
    ticks = places[:: -(-len(places) // 8)].tolist()
    plot.getAxis("bottom").setTicks([[(place, str(place)) for place in ticks]])
