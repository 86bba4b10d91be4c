"""Each layer's error along the network. A click selects the layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyqtgraph
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QBrush, QColor
from PySide6.QtWidgets import QComboBox

from npu_workbench.analysis.sensitivity.errors import (
    Cause,
    LayerError,
    LayerErrors,
    saturation_text,
    sqnr_of,
    sqnr_text,
)
from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.culprits import finding
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.quantize.charts import Chart, coloured, tool_row, why_no_errors
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GREEN, ORANGE, SKY, TIGHT, VERMILION, Mark
from npu_workbench_ui.widgets import STRETCH, Panel, Placeholder, column, label, row

_BARS = {
    Cause.WEIGHTS: (Mark(VERMILION, "■", "Weights"), Qt.BrushStyle.SolidPattern),
    Cause.ROUNDING: (Mark(SKY, "▨", "Activation rounding"), Qt.BrushStyle.Dense4Pattern),
    Cause.CLIPPING: (Mark(ORANGE, "□", "Clipping"), Qt.BrushStyle.Dense7Pattern),
}
_LINES: dict[str, tuple[Mark, Callable[[LayerError], float | None]]] = {
    "s": (Mark(VERMILION, "■", "Weights"), lambda x: x.weights.local if x.weights else None),
    "t1": (Mark(SKY, "▲", "Activations"), lambda x: x.activations.local if x.activations else None),
    "o": (Mark(GREEN, "●", "Accumulated"), lambda x: x.accumulated),
}
"""By pyqtgraph's names for the symbols."""


def _draw_shares(plot: pyqtgraph.PlotItem, errors: LayerErrors) -> None:
    base = np.zeros(len(errors.layers))
    for cause, (mark, pattern) in _BARS.items():
        shares = np.array([100 * x.causes[cause] / (errors.total or 1) for x in errors.layers])
        _add_bars(plot, base, shares, QBrush(QColor(mark.colour), pattern))
        base = base + shares


def _draw_sqnr(plot: pyqtgraph.PlotItem, errors: LayerErrors) -> None:
    for symbol, (mark, error_of) in _LINES.items():
        values = np.array([sqnr_of(error_of(layer)) for layer in errors.layers], float)
        known = np.flatnonzero(np.isfinite(values))
        line = pyqtgraph.mkPen(mark.colour, width=2) if symbol == "o" else None
        look = {"symbolSize": 7, "symbolPen": None, "symbolBrush": mark.colour}
        plot.plot(known + 1, values[known], pen=line, symbol=symbol, antialias=True, **look)


def _draw_saturation(plot: pyqtgraph.PlotItem, errors: LayerErrors) -> None:
    shares = np.array([100 * (layer.saturation or 0) for layer in errors.layers])
    _add_bars(plot, np.zeros_like(shares), shares, QBrush(QColor(ORANGE)))
    plot.setYRange(0, shares.max(initial=0) or 1)


def _add_bars(plot: pyqtgraph.PlotItem, base: Array, heights: Array, brush: QBrush) -> None:
    if len(seen := np.flatnonzero(heights > heights.max(initial=0) / 1000)):
        shape = {"x": seen + 1, "y0": base[seen], "height": heights[seen], "width": 0.7}
        plot.addItem(pyqtgraph.BarGraphItem(**shape, brush=brush, pen=brush.color()))


@dataclass(frozen=True)
class _View:
    axis: str
    draw: Callable[[pyqtgraph.PlotItem, LayerErrors], None]
    marks: Sequence[Mark] = ()


_VIEWS = {
    "Share of the output's error": _View("Share (%)", _draw_shares, [m for m, _ in _BARS.values()]),
    "SQNR at each layer": _View("SQNR (dB)", _draw_sqnr, [mark for mark, _ in _LINES.values()]),
    "Clipped values": _View("Clipped (%)", _draw_saturation),
}


class ErrorChartPane(Placeholder):
    picked = Signal(object)
    """A LayerError. The selection alone cannot tell an input from the layer that reads it."""

    def __init__(self, session: Session) -> None:
        self._session, self._shared = session, SharedGraph.of(session)
        self.views, self.chart = QComboBox(), Chart(self._hint_at)
        self.views.addItems(list(_VIEWS))
        self._keys = [_key(view.marks) for view in _VIEWS.values()]
        tools = tool_row(self.views, STRETCH, *self._keys)
        super().__init__(Panel(column(tools, self.chart, spacing=0)))
        self.chart.clicked.connect(self._pick)
        session.heavy.busy_changed.connect(self._explain)
        for signal in (
            self._shared.figures_changed,
            session.selection_changed,
            self.views.currentIndexChanged,
            appearance().changed,
        ):
            signal.connect(self._draw)
        self._draw()

    def _explain(self) -> None:
        self.say("" if self._shared.errors else why_no_errors(self._session))

    def _draw(self) -> None:
        self._explain()
        if (errors := self._shared.errors) is None:
            return
        view, theme = _VIEWS[self.views.currentText()], appearance().theme
        for place, key in enumerate(self._keys):
            key.setVisible(place == self.views.currentIndex())
        plot = self.chart.begin(view.axis, f"Layer, in running order · emulated on {errors.basis}")
        count, chosen = len(errors.layers), set(self._session.selection)
        selected = [
            n for n, x in enumerate(errors.layers, 1) if x.operator and chosen & {*x.origins}
        ]
        for place in selected:
            band = pyqtgraph.LinearRegionItem(
                (place - 0.5, place + 0.5), brush=theme.tint(theme.accent), pen=theme.accent
            )
            band.setMovable(False)
            band.setZValue(-10)
            plot.addItem(band, ignoreBounds=True)
        view.draw(plot, errors)
        plot.setXRange(0.4, count + 0.6, padding=0)
        ticks = range(1, count + 1, max(count // 10, 1))
        plot.getAxis("bottom").setTicks([[(place, str(place)) for place in ticks]])

    def _layer_at(self, point: QPointF) -> LayerError | None:
        errors, place = self._shared.errors, round(point.x()) - 1
        return errors.layers[place] if errors and 0 <= place < len(errors.layers) else None

    def _pick(self, point: QPointF) -> None:
        if layer := self._layer_at(point):
            self._shared.select(layer.origins)
            self.picked.emit(layer)

    def _hint_at(self, point: QPointF) -> str:
        if not (self._shared.errors and (layer := self._layer_at(point))):
            return ""
        share = percent_text(self._shared.errors.blame()[layer.name])
        return (
            f"{layer.operator or 'Input'} {layer.label}\n"
            + (f"{share} of the error, {finding(layer)}\n" if layer.at_output else "")
            + f"Local {sqnr_text(layer.local)}, accumulated {sqnr_text(layer.accumulated)}, "
            f"clipped {saturation_text(layer.saturation)}"
        )


def _key(marks: Sequence[Mark]) -> Panel:
    entries = (row(coloured(m.symbol, m.colour), label(m.title), spacing=TIGHT) for m in marks)
    return Panel(row(*entries))
