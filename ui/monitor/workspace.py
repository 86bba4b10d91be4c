"""Watch a signal go through the emulator and the float model. It runs while it is in view."""

from functools import partial

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QSpinBox

from npu_workbench.analysis.accuracy import decibels
from npu_workbench.compiler.results import Step
from npu_workbench.live.blocks import Block
from npu_workbench.live.streaming import stream
from npu_workbench.ui.monitor.scope import Scope
from npu_workbench.ui.monitor.source import StimulusForm
from npu_workbench.ui.session import Session
from npu_workbench.ui.tasks import Task
from npu_workbench.ui.theme import MARGIN, WIDE
from npu_workbench.ui.widgets import (
    Banner,
    ComboBox,
    Placeholder,
    ScrollingPanel,
    button,
    column,
    form,
    label,
)
from npu_workbench.ui.workspace import LEFT, Workspace

_CHANNELS_A_PAGE = 6


class MonitorWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        self.scope = Scope()
        self._placeholder = Placeholder(self.scope)
        super().__init__("Monitor", self._placeholder)
        self._session = session
        self.past: Block | None = None
        self._is_paused = False
        self.stream = Task[None](session.live, "stream")
        # Blocks that queue up behind a slow frame are drawn once, not each.
        self._redraw = QTimer(self, singleShot=True, interval=0)
        self.stimulus = StimulusForm(session)
        self.pause = button("Pause", self._toggle)
        self.complaint, self._late = Banner("error"), Banner("notice")
        self.seconds = QSpinBox(minimum=1, maximum=60, value=5, suffix=" s")
        self._channels = ComboBox()
        self._sqnr, self._largest = label("–", "strong"), label("–", "strong")
        self.add_panes(LEFT, 270, {"Source": self._side_panel()})

        self.stream.updated.connect(self._receive)
        self.stream.failed.connect(self._fail)
        for signal in (self._redraw.timeout, self.seconds.valueChanged, self._channels.activated):
            signal.connect(self._draw)
        session.recipe_changed.connect(self._forget)
        session.changed.connect(self._keep_running)

    def _side_panel(self) -> ScrollingPanel:
        view, figures = form(), form()
        view.addRow("Time span", self.seconds)
        view.addRow("Outputs", self._channels)
        figures.addRow("SQNR", self._sqnr)
        figures.addRow("Largest error", self._largest)
        basis = label("Emulated, over the traces in view.", "muted", wrap=True)
        sections = (
            (label("Generator", "heading"), self.stimulus, self.pause, self.complaint, self._late),
            (label("View", "heading"), view),
            (label("Against float", "heading"), figures, basis),
        )
        return ScrollingPanel(column(*(column(*s, spacing=MARGIN) for s in sections), spacing=WIDE))

    @property
    def hint(self) -> str:
        return self._placeholder.hint

    @property
    def is_full(self) -> bool:
        """Whether the traces span the plots, or are as long as a slow source will make them."""
        past = self.past
        return past is not None and (past.is_late or past.input.times[-1] >= self.seconds.value())

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._keep_running()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self.stream.stop()

    def _toggle(self) -> None:
        self._is_paused = not self._is_paused
        self._keep_running()

    def _fail(self, error: Exception) -> None:
        self._toggle()
        self.complaint.say(error)
        self._placeholder.say("" if self.past else "The model could not be run.")

    def _forget(self) -> None:
        """Traces of other settings would pass for those of the new ones."""
        self.stream.stop()
        self.past = None
        self._is_paused = False
        self.complaint.say("")

    def _keep_running(self) -> None:
        project, can_run = self._session.project, self._session.can_quantize
        self.pause.setText("Run" if self._is_paused else "Pause")
        self.pause.setEnabled(can_run)
        if self.past is None:
            missing = "Choose calibration data in Quantize, and the signals appear here."
            self._placeholder.say("Starting the emulator…" if can_run else missing)
        if project is None or self._is_paused or not (can_run and self.isVisible()):
            self.stream.stop()
        elif not self.stream.is_running or self.stream.asked != project:
            self.complaint.say("")
            after = float(self.past.input.times[-1]) if self.past else None
            self.stream.start(project, partial(stream, project, after))

    def _receive(self, update: Step | Block | None) -> None:
        if isinstance(update, Step) and self.past is None:
            self._placeholder.say(f"{update.stage}… {update.share:.0%}")
        elif isinstance(update, Block):
            if self.past is None:
                self._list_channels(update.emulated.values.shape[1])
            self.past = self.past.then(update, self.seconds.value()) if self.past else update
            self._redraw.start()

    def _list_channels(self, count: int) -> None:
        self._channels.clear()
        for first in range(0, count if count > 1 else 0, _CHANNELS_A_PAGE):
            page = list(range(first, min(first + _CHANNELS_A_PAGE, count)))
            self._channels.addItem(f"{page[0]} to {page[-1]}", page)
        for channel in range(count):
            self._channels.addItem(str(channel), [channel])
        self._channels.setEnabled(count > 1)

    def _draw(self) -> None:
        if (past := self.past) is None:
            return
        channels = self._channels.currentData()
        self._placeholder.say("")
        self.scope.draw(past, channels, self.seconds.value())
        in_float = np.nan_to_num(past.in_float.values[:, channels])
        error = np.nan_to_num(past.emulated.values[:, channels]) - in_float
        sqnr = decibels(np.square(in_float).sum(), np.square(error).sum())
        self._sqnr.setText("–" if sqnr is None else f"{sqnr:.1f} dB")
        self._largest.setText(f"{np.abs(error).max():.3g}")
        slow = "This computer cannot keep up, so the signal runs slower than the clock."
        self._late.say(slow if past.is_late else "")
