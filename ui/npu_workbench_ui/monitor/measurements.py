"""Figures of the plotted channels, and the stretch between the cursors as a labelled take."""

import math
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeWidgetItem

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.live.scope.history import Series
from npu_workbench.live.scope.measurements import measure
from npu_workbench.live.signals import PICTURE, Role
from npu_workbench.project.monitor import LARGEST_LEVEL
from npu_workbench_ui.monitor.fields import NumberBox
from npu_workbench_ui.monitor.view import ScopeView
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import (
    FLUSH_RIGHT,
    STRETCH,
    Panel,
    Placeholder,
    button,
    column,
    flat_list,
    label,
    row,
    while_shown,
)

_HEADERS = ("Channel", "Min", "Max", "Mean", "RMS", "Frequency", "At A", "At B", "B − A")
_AT_CURSORS = range(6, 9)
_COLUMN_WIDTH, _MOST_ROWS = 92, 32


class MeasurementsPane(Panel):
    def __init__(self, view: ScopeView) -> None:
        self._view = view
        self.table = flat_list(*_HEADERS)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header = self.table.header()
        header.setStretchLastSection(False)
        header.setDefaultSectionSize(_COLUMN_WIDTH)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for place in range(1, len(_HEADERS)):
            self.table.headerItem().setTextAlignment(place, FLUSH_RIGHT)
        self.stretch = StretchBar(view)
        self._placeholder = Placeholder(self.table)
        super().__init__(column(self.stretch, self._placeholder, spacing=0))
        view.ticked.connect(refresh := while_shown(self, self._refresh))
        refresh()

    def _refresh(self) -> None:
        frame, table = self._view.frame, self.table
        names = dict.fromkeys(name for plot in self._view.plots for name in plot.channels)
        picked = [s for s in frame.past.pick(names) if s.channel.role is not Role.CLASS][
            :_MOST_ROWS
        ]
        self._placeholder.say(
            "" if picked else "Channels that are plotted over time are measured here."
        )
        if len(picked) != table.topLevelItemCount():
            table.clear()
            table.addTopLevelItems([QTreeWidgetItem() for _ in picked])
        for index, series in enumerate(picked):
            item = table.topLevelItem(index)
            assert item
            for place, text in enumerate(_cells(series, frame.stretch, frame.cursors)):
                item.setText(place, text)
                if place:
                    item.setTextAlignment(place, FLUSH_RIGHT)
        for place in _AT_CURSORS:
            table.setColumnHidden(place, not frame.cursors)
        self.stretch.refresh()


class StretchBar(Panel):
    labelled = Signal(object, str)
    """A stretch, and its label."""

    def __init__(self, view: ScopeView) -> None:
        self._view = view
        self.times = [NumberBox(-LARGEST_LEVEL, LARGEST_LEVEL, "s") for _ in "AB"]
        for index, box in enumerate(self.times):
            box.setAccessibleName(f"Cursor {'AB'[index]}")
            box.setFixedWidth(120)
            box.valueChanged.connect(partial(self._move, index))
        self.distance = label()
        self.label = QLineEdit(placeholderText="Label")
        self.label.setMaximumWidth(140)
        self.label.setAccessibleName("Label of the stretch")
        self.save = button("Keep as a take", self._save)
        self.save.setToolTip("Add the input between the cursors to the takes in Collect")
        first, second = self.times
        times = (label("A"), first, label("B"), second, self.distance)
        layout = row(*times, STRETCH, self.label, self.save)
        layout.setContentsMargins(GAP, TIGHT, GAP, TIGHT)
        super().__init__(layout)
        self.label.textChanged.connect(self.refresh)

    def refresh(self) -> None:
        cursors = self._view.frame.cursors
        self.setVisible(bool(cursors))
        self.save.setEnabled(bool(self.label.text().strip()))
        for box, time in zip(self.times, cursors, strict=False):
            if self._view.is_paused or not box.hasFocus():
                box.show_value(time)
        if cursors and (seconds := abs(cursors[1] - cursors[0])):
            between = latency_text(seconds) if seconds < 1 else f"{seconds:.4g} s"
            self.distance.setText(f"{between} apart, {1 / seconds:.4g} Hz")

    def _move(self, index: int, time: float) -> None:
        self._view.pause(True)
        self._view.move_cursor(index, time)

    def _save(self) -> None:
        frame = self._view.frame
        stretch = frame.past.cropped([*frame.past.series, PICTURE], *frame.stretch)
        self.labelled.emit(stretch, self.label.text())


def _cells(series: Series, stretch: tuple[float, float], cursors: tuple[float, ...]) -> list[str]:
    def text(value: float | None, unit: str = series.channel.unit) -> str:
        return "–" if value is None or math.isnan(value) else f"{value:.4g} {unit}".strip()

    found = measure(series.between(*stretch))
    levels = (found.least, found.most, found.mean, found.rms) if found else (None,) * 4
    at = [series.at(time) for time in cursors]
    readings = [*at, at[1] - at[0]] if at else []
    frequency = text(found.frequency if found else None, "Hz")
    return [series.channel.name, *map(text, levels), frequency, *map(text, readings)]
