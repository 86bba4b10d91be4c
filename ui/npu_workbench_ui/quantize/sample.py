"""One sample as the file has it, beside what the model gets."""

import numpy as np
import pyqtgraph
from PySide6.QtWidgets import QBoxLayout

from npu_workbench.data.preview import InputPreview, SampleView
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.plots import dress, drop_index, new_plot
from npu_workbench_ui.theme import TIGHT, WIDE
from npu_workbench_ui.widgets import ElidedLabel, Panel, column, row


class SamplePair(Panel):
    def __init__(self) -> None:
        self.raw, self.prepared = SamplePlot(), SamplePlot()
        self._box = row(self.raw, self.prepared, spacing=TIGHT)
        super().__init__(self._box, role="")

    def show_input(self, preview: InputPreview) -> None:
        before, after = preview.before, preview.after
        self.raw.setVisible(before is not None)
        if before:
            self.raw.show_view("Raw", before)
        self.prepared.show_view("Prepared" if before else "As stored", after)
        is_stacked = before is not None and not before.is_picture
        directions = QBoxLayout.Direction
        self._box.setDirection(directions.TopToBottom if is_stacked else directions.LeftToRight)
        self.setFixedHeight((9 if is_stacked else 6) * WIDE)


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
