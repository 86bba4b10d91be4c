"""Stacked, time-linked plots of the input, the two outputs and their difference."""

import html
from collections.abc import Sequence

import pyqtgraph
from PySide6.QtCore import Qt

from npu_workbench.live.blocks import Block
from npu_workbench.ui.appearance import appearance
from npu_workbench.ui.plots import dress, new_plot
from npu_workbench.ui.theme import GAP, MARGIN, ORANGE

_LONGEST_NAME = 60


class Scope(pyqtgraph.GraphicsLayoutWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.ci.setContentsMargins(GAP, GAP, 2 * MARGIN, GAP)
        self._plots = (new_plot("Input"), new_plot("Output"), new_plot("Error", "Time (s)"))
        for line, (plot, share) in enumerate(zip(self._plots, (3, 5, 3), strict=True)):
            self.addItem(plot, line, 0)
            self.ci.layout.setRowStretchFactor(line, share)
            plot.setMouseEnabled(x=False, y=False)
            plot.setDownsampling(auto=True, mode="peak")
        self.input = self._plots[0].plot()
        self.emulated: dict[int, pyqtgraph.PlotDataItem] = {}
        self.in_float: dict[int, pyqtgraph.PlotDataItem] = {}
        self._errors: dict[int, pyqtgraph.PlotDataItem] = {}
        self._names = ("", "", 0)
        appearance().changed.connect(self._dress)
        self._dress()

    def draw(self, past: Block, channels: Sequence[int], seconds: float) -> None:
        names = (past.input_name, past.output_name, past.output_size)
        if list(channels) != list(self.emulated) or names != self._names:
            self._names = names
            self._make_curves(channels)
        times = past.emulated.times
        self.input.setData(past.input.times, past.input.values[:, 0])
        for channel in channels:
            emulated, in_float = past.emulated.values[:, channel], past.in_float.values[:, channel]
            self.emulated[channel].setData(times, emulated)
            self.in_float[channel].setData(times, in_float)
            self._errors[channel].setData(times, emulated - in_float)
        end = max(times[-1], seconds)
        for plot in self._plots:
            plot.setXRange(end - seconds, end, padding=0)

    def _make_curves(self, channels: Sequence[int]) -> None:
        _, outputs, errors = self._plots
        outputs.clear()
        errors.clear()
        self.emulated = {channel: outputs.plot(stepMode="right") for channel in channels}
        self.in_float = {channel: outputs.plot(stepMode="right") for channel in channels}
        self._errors = {channel: errors.plot(stepMode="right") for channel in channels}
        self._dress()

    def _dress(self) -> None:
        theme = appearance().theme
        self.setBackground(theme.canvas)
        self.input.setPen(theme.text)
        is_single = len(self.emulated) == 1
        keys = []
        for place, channel in enumerate(self.emulated):
            colour = theme.series[place % len(theme.series)]
            self.emulated[channel].setPen(colour)
            self.in_float[channel].setPen(
                ORANGE if is_single else colour, style=Qt.PenStyle.DashLine
            )
            self._errors[channel].setPen(colour)
            keys.append(_key("■", colour, str(channel)))
        if is_single:
            keys = [_key("■", theme.accent, "emulator"), _key("■", ORANGE, "float model")]
        else:
            keys.append("emulator solid, float model dashed")
        input_name, output_name, size = self._names
        which = f"[{next(iter(self.emulated))}]" if is_single and size != 1 else ""
        titles = (
            _bold(input_name),
            "&nbsp;&nbsp;&nbsp;".join([_bold(output_name) + which, *keys]),
            "<b>emulator − float</b>",
        )
        for plot, title in zip(self._plots, titles, strict=True):
            dress(plot, theme)
            plot.setTitle(title, color=theme.text, size="9pt", justify="left")


def _bold(name: str) -> str:
    shortened = name if len(name) <= _LONGEST_NAME else f"…{name[-_LONGEST_NAME:]}"
    return f"<b>{html.escape(shortened)}</b>"


def _key(symbol: str, colour: str, text: str) -> str:
    return f"<span style='color: {colour}'>{symbol}</span>&nbsp;{text}"
