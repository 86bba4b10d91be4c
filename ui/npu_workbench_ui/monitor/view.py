"""What is on the screen: the frame, and the plots that show it."""

import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from npu_workbench.api.live import read_reference
from npu_workbench.live.scope.frames import Frame, Timebase
from npu_workbench.live.scope.history import Past
from npu_workbench.live.scope.layout import arrange
from npu_workbench.live.signals import Block
from npu_workbench.project.monitor import LONGEST_SPAN, Monitoring, Plot
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import edit_within
from npu_workbench_ui.session import Session

SPANS = (
    *(float(f"{digit}e{power}") for power in range(-4, 2) for digit in (1, 2, 5)),
    *(100.0, 200.0, LONGEST_SPAN),
)
_READING_MS, _READING_SHARE = 250, 0.05


class ScopeView(QObject):
    moved = Signal()
    """There is a new frame. Blocks that queue up behind a slow one are drawn once, not each."""
    rearranged = Signal()
    """The plots or the channels have changed."""
    ticked = Signal()
    """Time for figures to change, at a pace that can be read."""

    def __init__(self, session: Session, capture: Capture) -> None:
        super().__init__(capture)
        self._session, self._capture = session, capture
        self._timebase = Timebase()
        self.plots: tuple[Plot, ...] = ()
        self._arranged_for: object = None
        self._redraw = QTimer(self, singleShot=True, interval=0)
        self._tick = QTimer(self, singleShot=True, interval=_READING_MS)
        self._redraw.timeout.connect(self._publish)
        self._tick.timeout.connect(self._update_figures)
        self._reference = Job[Past](session.resident, "reference")
        self._reference_path: Path | None = None
        self._reference.changed.connect(self._annotate)
        self._reference.failed.connect(lambda error: session.complained.emit(str(error)))
        capture.changed.connect(self._annotate)
        capture.received.connect(self._advance)
        capture.cleared.connect(self._reset)
        session.changed.connect(self._configure)

    @property
    def frame(self) -> Frame:
        return self._timebase.frame

    @property
    def is_paused(self) -> bool:
        return self._timebase.is_paused

    @property
    def monitor(self) -> Monitoring:
        project = self._session.project
        return project.monitor if project else Monitoring()

    def pause(self, is_paused: bool) -> None:
        self._timebase.pause(is_paused)
        self._publish()

    def scroll_to(self, start: float) -> None:
        self._timebase.scroll_to(start)
        self._redraw.start()

    def zoom(self, is_closer: bool, pivot: float) -> None:
        span = self.monitor.span
        beyond = (
            [s for s in SPANS if s < span][::-1] if is_closer else [s for s in SPANS if s > span]
        )
        if beyond:
            self._timebase.zoom(beyond[0], pivot)
            self.edit(span=beyond[0])

    def show_cursors(self, are_shown: bool) -> None:
        self._timebase.show_cursors(are_shown)
        self._publish()

    def move_cursor(self, index: int, instant: float) -> None:
        self._timebase.move_cursor(index, instant)
        self._redraw.start()

    def move_trigger(self, level: float) -> None:
        edit_within(self._session, "monitor.trigger", level=float(f"{level:.4g}"))

    def lay_out(self, plots: Iterable[Plot]) -> None:
        """With none, the channels' roles decide again."""
        source, wanted = self.monitor.connection.name, tuple(plots)
        layouts = {**self.monitor.plots, source: wanted}
        self.edit(plots={each: layout for each, layout in layouts.items() if layout})

    def edit(self, **changes: Any) -> None:
        edit_within(self._session, "monitor", **changes)

    def _reset(self) -> None:
        self._timebase = Timebase()
        self._configure()

    def _configure(self) -> None:
        self._timebase.configure(self.monitor)
        if (path := self.monitor.reference) != self._reference_path:
            self._reference_path = path
            self._reference.settle(None, None)
            if path:
                self._reference.start(None, partial(read_reference, path))
        self._publish()

    def _annotate(self) -> None:
        capture, before = self._capture, self.frame
        self._timebase.annotate(capture.status.classes, capture.markers, self._reference.result)
        if self.frame is not before:
            self._redraw.start()

    def _advance(self, block: Block) -> None:
        before = self.frame
        self._annotate()
        if block.traces or block.images:
            self._timebase.follow(self._capture.history.past)
        if self.frame is not before:
            self._redraw.start()
        self._tick_soon()

    def _publish(self) -> None:
        past, monitor = self.frame.past, self.monitor
        fed = past.feed and past.feed.channels
        key = (tuple(past.series), tuple(past.images), monitor.plots, monitor.probes, fed)
        if key != self._arranged_for:
            self._arranged_for = key
            self.plots = arrange(past, monitor) if past.series else ()
            self.rearranged.emit()
        self.moved.emit()
        self._tick_soon()

    def _update_figures(self) -> None:
        """Measuring a million points is done more rarely, so that it costs the plots few frames."""
        start = time.thread_time()
        self.ticked.emit()
        spent_ms = 1000 * (time.thread_time() - start)
        self._tick.setInterval(max(_READING_MS, round(spent_ms / _READING_SHARE)))

    def _tick_soon(self) -> None:
        if not self._tick.isActive():
            self._tick.start()
