"""What the memory and latency panes share: a chart with a column for each step of an inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import pyqtgraph
from PySide6.QtCore import QEvent, QPointF
from PySide6.QtGui import QBrush, QColor, QPainter, QPixmap
from PySide6.QtWidgets import QBoxLayout, QLabel

from npu_workbench.compiler.results import Budgets
from npu_workbench.project.project import Project
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.plots import dress, drop_index, new_plot
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT
from npu_workbench_ui.widgets import (
    ElidedLabel,
    Panel,
    Placeholder,
    column,
    label,
    row,
    while_shown,
)

_MOST_TICKS = 12


@dataclass(frozen=True)
class StepColumn:
    name: str
    figures: str
    origins: tuple[int, ...]


class StepChart(pyqtgraph.PlotWidget):  # type: ignore[misc]
    """Column n stands at x = n + 1. A click selects its nodes, and selected columns are shaded."""

    def __init__(self, session: Session) -> None:
        plot = new_plot("")
        super().__init__(plotItem=plot)
        drop_index(self)
        self.setMinimumHeight(90)
        plot.layout.setContentsMargins(0, GAP, 0, 0)
        plot.setMouseEnabled(False, False)
        plot.showGrid(x=False)
        self.name, self.figures = ElidedLabel(), label()
        self._session = session
        self._columns: Sequence[StepColumn] = ()
        self._usual, self._top = 0, 1.0
        self._shade = pyqtgraph.BarGraphItem(x=[], height=0, width=1)
        self._shade.setZValue(1)
        self.scene().sigMouseMoved.connect(self._point_at)
        self.scene().sigMouseClicked.connect(self._click)
        session.selection_changed.connect(self._show_selection)

    def show_columns(
        self, columns: Sequence[StepColumn], usual: int, title: str, top: float
    ) -> None:
        """Clears the chart. Name and figures are of column `usual` until another is pointed at."""
        plot, theme = self.plotItem, appearance().theme
        self._columns, self._usual, self._top = columns, usual, 1.05 * top or 1.0
        plot.clear()
        plot.addItem(self._shade)
        plot.setLabel("left", title)
        self.setBackground(theme.panel)
        dress(plot, theme)
        gaps = (digit * 10**power for power in count() for digit in (1, 2, 5))
        gap = next(gap for gap in gaps if len(columns) <= gap * _MOST_TICKS)
        numbers = range(gap, len(columns) + 1, gap)
        plot.getAxis("bottom").setTicks([[(number, str(number)) for number in numbers]])
        plot.setRange(xRange=(0.5, len(columns) + 0.5), yRange=(0, self._top), padding=0)
        self._show_selection()

    def add_bars(self, **geometry: Any) -> None:
        self.plotItem.addItem(pyqtgraph.BarGraphItem(**geometry))

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._show_selection()

    def _index_at(self, position: QPointF) -> int | None:
        index = round(self.plotItem.vb.mapSceneToView(position).x()) - 1
        return index if 0 <= index < len(self._columns) else None

    def _read_out(self, index: int) -> None:
        self.name.setText(f"{index + 1}. {self._columns[index].name}")
        self.figures.setText(self._columns[index].figures)

    def _point_at(self, position: QPointF) -> None:
        if (index := self._index_at(position)) is not None:
            self._read_out(index)

    def _click(self, event: Any) -> None:
        if (index := self._index_at(event.scenePos())) is not None:
            self._session.select(self._columns[index].origins)

    def _show_selection(self) -> None:
        selection, theme = set(self._session.selection), appearance().theme
        chosen = [n for n, each in enumerate(self._columns) if selection.intersection(each.origins)]
        self._shade.setVisible(bool(chosen))
        if chosen:
            veil = QColor(theme.text)
            veil.setAlphaF(0.1)
            places = [n + 1 for n in chosen]
            self._shade.setOpts(x=places, height=self._top, brush=veil, pen=theme.text)
        if self._columns:
            self._read_out(chosen[0] if chosen else self._usual)


class BudgetPane(Placeholder):
    """Follows the session's budgets, which need no bundle. Greys out while they are stale."""

    def __init__(self, session: Session, heading: QBoxLayout) -> None:
        self.chart = StepChart(session)
        readout = row(self.chart.name, self.chart.figures)
        readout.setStretch(0, 1)
        layout = column(heading, self.chart, readout, margin=GAP, spacing=TIGHT)
        layout.setStretch(1, 1)
        self._content = Panel(layout)
        super().__init__(self._content)
        self._session = session
        self._drawn: tuple[object, ...] = ()
        refresh = while_shown(self, self._refresh)
        for signal in (session.changed, session.heavy.busy_changed, appearance().changed):
            signal.connect(refresh)

    def draw(self, budgets: Budgets, project: Project) -> str:
        """Returns why there is nothing to draw, if that is so."""
        raise NotImplementedError

    def _refresh(self) -> None:
        session, task = self._session, self._session.budgets
        self._content.setEnabled(task.answers(session.project))
        if task.error or task.result is None or task.answered is None:
            self._drawn = ()
            self.say(str(task.error or self.next_step()))
        elif (wanted := (task.result, task.answered, appearance().theme)) != self._drawn:
            self._drawn = wanted
            self.say(self.draw(task.result, task.answered))

    def next_step(self) -> str:
        if not self._session.can_quantize:
            return "Choose calibration data in Quantize to see this estimate."
        return "Estimating…" if self._session.heavy.is_busy else "Press Compile to see this."


def key_entry(brush: QBrush, text: str) -> QBoxLayout:
    swatch, picture = QLabel(), QPixmap(MARGIN, MARGIN)
    picture.fill(QColor(appearance().theme.panel))
    with QPainter(picture) as painter:
        painter.setPen(brush.color())
        painter.setBrush(brush)
        painter.drawRect(0, 0, MARGIN - 1, MARGIN - 1)
    swatch.setPixmap(picture)
    return row(swatch, label(text, "muted"), spacing=TIGHT)
