"""The controls above the plots and of the trigger, and the source's health below them."""

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QInputDialog, QMenu, QScrollBar, QWidget

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.base.wording import byte_text, count_text
from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.measurements import Measures, measure
from npu_workbench.live.scope.triggers import watched
from npu_workbench.live.signals import MOST_ELEMENTS, Marker, Role, State
from npu_workbench.project.monitor import LARGEST_LEVEL, MISMATCH, Trigger
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.dialogs import ask_where, home_of
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import Fields, edit_within
from npu_workbench_ui.monitor.menus import PlotMenus
from npu_workbench_ui.monitor.view import SPANS, ScopeView
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, GREEN, MARGIN, TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    ComboBox,
    ElidedLabel,
    Panel,
    ScrollingPanel,
    button,
    label,
    row,
)

_STEPS_A_SPAN = 100
_MOST_STEPS = 2**30

_EDGES = {"rising": "Rising", "falling": "Falling", "either": "Either"}


class Transport(Panel):
    snapshot_wanted = Signal()

    def __init__(
        self, session: Session, capture: Capture, view: ScopeView, menus: PlotMenus
    ) -> None:
        self._session, self._capture, self._view = session, capture, view
        self.run = button("Start", self._start_or_stop, icon="power")
        self.pause = button("Pause", lambda: view.pause(not view.is_paused), icon="play-pause")
        self.pause.setToolTip("Hold the plots, and scroll back. The capture goes on.")
        self.record = button("Record…", self._record, icon="record-circle-outline")
        self.snapshot = button("Add to report…", self._ask_for_snapshot, icon="camera-outline")
        self.snapshot.setToolTip("The plots as they are now, with the counts and the timings")
        self.cursors = button(
            "Cursors",
            lambda: view.show_cursors(not view.frame.cursors),
            icon="arrow-expand-horizontal",
        )
        self.cursors.setCheckable(True)
        self.mark = button("Mark…", self._mark, icon="flag-outline")
        self.mark.setToolTip("Set a note at cursor A, or else at the latest sample")
        self.span = ComboBox()
        self.span.setAccessibleName("Span")
        self.span.setToolTip("The time across a plot. The mouse wheel changes it too.")
        self.span.setMinimumWidth(90)
        self.span.activated.connect(lambda index: view.edit(span=self.span.itemData(index)))
        self.plots = button("Plots", lambda: None, icon="chart-line")
        self.plots.setMenu(menu := QMenu(self.plots))
        menu.aboutToShow.connect(lambda: menus.fill_for_all(menu))
        parts = (self.run, self.pause, self.record, self.snapshot, STRETCH, label("Span"))
        layout = row(*parts, self.span, self.cursors, self.mark, self.plots)
        layout.setContentsMargins(GAP, TIGHT, GAP, TIGHT)
        super().__init__(layout, "bar")
        capture.changed.connect(self._refresh)
        view.moved.connect(self._show_view)
        session.changed.connect(self._list_spans)

    def _start_or_stop(self) -> None:
        (self._capture.stop if self._capture.stream.is_running else self._capture.start)()

    def _ask_for_snapshot(self) -> None:
        self.snapshot_wanted.emit()

    def _mark(self) -> None:
        """With the cursor on a marker, its note is changed, or taken away if it is emptied."""
        frame, markers = self._view.frame, self._capture.markers
        time = frame.cursors[0] if frame.cursors else min(frame.end, frame.past.end)
        reach = (frame.end - frame.start) / _STEPS_A_SPAN if frame.cursors else 0
        old = next((m for m in markers if abs(m.time - time) <= reach), Marker(time, ""))
        note, is_given = QInputDialog.getText(self, "Mark", f"At {old.time:.3f} s:", text=old.note)
        if is_given:
            new = [Marker(old.time, note.strip())] if note.strip() else []
            self._capture.mark([*(each for each in markers if each != old), *new])

    def _record(self) -> None:
        if self._capture.status.recording:
            self._capture.record(None)
            return
        start = home_of(self._session.document) / "recording.csv"
        if path := ask_where(self._session, self, "Record to", start, {".csv": "Recordings"}):
            self._capture.record(path.resolve())

    def _list_spans(self) -> None:
        spans = sorted({*SPANS, self._view.monitor.span})
        self.span.clear()
        for span in spans:
            self.span.addItem(latency_text(span) if span < 1 else f"{span:g} s", span)
        self.span.setCurrentIndex(spans.index(self._view.monitor.span))

    def _refresh(self) -> None:
        capture, source = self._capture, self._capture.connection
        verbs = ("Connect", "Disconnect") if source.is_device else ("Start", "Stop")
        self.run.setText(verbs[capture.stream.is_running])
        self.run.setEnabled(capture.stream.is_running or not capture.obstacle)
        self.record.setText("End recording" if capture.status.recording else "Record…")
        self.record.setEnabled(capture.is_live and not source.files)

    def _show_view(self) -> None:
        view = self._view
        self.pause.setText("Resume" if view.is_paused else "Pause")
        self.cursors.setChecked(bool(view.frame.cursors))
        for control in (self.pause, self.snapshot, self.cursors, self.mark, self.plots):
            control.setEnabled(bool(view.plots))


class TimeBar(QScrollBar):
    """Scrolls through the past while the plots are held."""

    def __init__(self, view: ScopeView) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setAccessibleName("Time")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._view, self._first, self._step = view, 0.0, 1.0
        self.valueChanged.connect(lambda steps: view.scroll_to(self._first + steps * self._step))
        self.sliderPressed.connect(lambda: view.pause(True))
        view.moved.connect(self._refresh)

    def _refresh(self) -> None:
        frame = self._view.frame
        span, first = frame.end - frame.start, min(frame.past.start, frame.start)
        beyond = max(frame.past.end, frame.end) - span - first
        if not self.isSliderDown():
            self._first, self._step = first, max(span / _STEPS_A_SPAN, beyond / _MOST_STEPS)
            with QSignalBlocker(self):
                self.setRange(0, round(beyond / self._step))
                self.setPageStep(round(span / self._step))
                self.setSingleStep(_STEPS_A_SPAN // 10)
                self.setValue(round((frame.start - first) / self._step))


class HealthStrip(Panel):
    def __init__(self, capture: Capture, view: ScopeView) -> None:
        self._capture = capture
        self.state, self._device = label(), ElidedLabel("muted")
        names = ("rate", "bytes", "damaged", "lost", "mismatches", "skipped", "misses", "recorded")
        self.counts = {name: label() for name in names}
        self.counts["damaged"].setToolTip("Frames that failed their CRC or lost their form")
        self.counts["misses"].setToolTip("Inferences that missed the deadline. See Timings.")
        layout = row(self.state, self._device, *self.counts.values(), spacing=MARGIN + TIGHT)
        layout.setContentsMargins(MARGIN, TIGHT, MARGIN, TIGHT)
        layout.setStretch(1, 1)
        super().__init__(layout, "footer")
        for signal in (capture.changed, view.ticked, appearance().changed):
            signal.connect(self._refresh)

    def _refresh(self) -> None:
        capture, theme = self._capture, appearance().theme
        health, status, is_running = capture.health, capture.status, capture.stream.is_running
        if health and (is_running or health.state is State.ENDED):
            colours = {
                State.STREAMING: GREEN,
                State.CONNECTING: theme.muted,
                State.ENDED: theme.muted,
            }
            state, colour = str(health.state), colours.get(health.state, theme.error)
        else:
            state, colour = "Starting" if is_running else "Stopped", theme.muted
        self.state.setText(f"● {state}")
        self._device.setText(health.device if health else "")
        shown: dict[str, tuple[str, int]] = {}
        if health:
            samples, octets = capture.rates
            shown["rate"] = f"{count_text(samples)} samples/s", 0
            damaged, lost = health.damaged_frames, health.lost_samples + status.unplotted
            if capture.connection.is_board:
                shown["bytes"] = f"{byte_text(octets)}/s", 0
            if capture.connection.is_board or damaged:
                flaw = "CRC error" if capture.connection.speaks_ours else "damaged frame"
                shown["damaged"] = f"{damaged:,} {flaw}{'s' * (damaged != 1)}", damaged
            shown["lost"] = f"{lost:,} lost", lost
            if health.compared:
                text = f"{health.mismatches:,} of {health.compared:,} differ"
                shown["mismatches"] = text, health.mismatches
            if health.skipped:
                shown["skipped"] = f"{health.skipped:,} not inferred", health.skipped
            if misses := capture.stopwatch.misses:
                shown["misses"] = f"{misses:,} late", misses
            if status.recording:
                shown["recorded"] = f"Recording {count_text(status.recorded_rows)} rows", 1
        _style(self.state, f"color: {colour}; font-weight: 600")
        for name, count in self.counts.items():
            text, faults = shown.get(name, ("", 0))
            count.setText(text)
            count.setVisible(bool(text))
            _style(count, f"color: {theme.error}; font-weight: 600" if faults else "")


def _style(widget: QWidget, sheet: str) -> None:
    if sheet != widget.styleSheet():
        widget.setStyleSheet(sheet)


class _TriggerFields(Fields):
    def __init__(self, session: Session, view: ScopeView) -> None:
        super().__init__(session, "monitor.trigger")
        self._view = view

    def change(self, field: str, value: object) -> None:
        """A channel that never crosses the level brings one of its own, in the same edit."""
        changes, frame = {field: value}, self._view.frame
        found = _levels_of(str(value), frame) if field == "channel" else None
        if found and not found.least < frame.trigger.level < found.most:
            middle = float(f"{(found.least + found.most) / 2:.4g}")
            changes["level"] = min(max(middle, -LARGEST_LEVEL), LARGEST_LEVEL)
        edit_within(self._session, self._path, **changes)


def _levels_of(channel: str, frame: Frame) -> Measures | None:
    series = frame.past.series.get(channel)
    has_levels = series and series.channel.role is not Role.CLASS
    return measure(series.between(frame.start, frame.end)) if series and has_levels else None


class TriggerPane(ScrollingPanel):
    def __init__(self, session: Session, view: ScopeView) -> None:
        self._view, self._fields = view, _TriggerFields(session, view)
        self._fields.choice("channel", "Channel", {"": "None"})
        self._fields.choice("winner", "Class", {}, "It fires when this class begins to win.")
        self._fields.number("level", "Level", tip="Or drag its line in the plot.")
        self._fields.choice("edge", "Edge", _EDGES)
        self._fields.number("pre_roll", "Pre-roll", (0.0, 100.0), "%", "Of the span")
        self._fields.switch("single", "Single", "Pause at the first edge. Resume arms it again.")
        self.state = label(role="muted", wrap=True)
        super().__init__(self._fields, self.state)
        view.rearranged.connect(self._list_channels)
        view.ticked.connect(self._refresh)
        session.changed.connect(self._list_channels)

    def _list_channels(self) -> None:
        frame, channel = self._view.frame, self._view.monitor.trigger.channel
        can_differ = len(watched(frame.past, Trigger(MISMATCH))) > 0
        special = {"": "None"} | ({MISMATCH: "A mismatch"} if can_differ else {})
        self._fields.offer("channel", special | {name: name for name in frame.past.series})
        count = len(frame.classes) or MOST_ELEMENTS
        self._fields.offer("winner", {index: frame.class_name(index) for index in range(count)})
        picks = any(each.channel.role is Role.CLASS for each in frame.past.pick([channel]))
        has_level = not picks and channel != MISMATCH
        self._fields.hide_only([*["winner"] * (not picks), *["level", "edge"] * (not has_level)])

    def _refresh(self) -> None:
        frame = self._view.frame
        if not frame.trigger.channel:
            self.state.setText("Choose a channel, and the plots hold still at its edges.")
        elif frame.triggered_at is None:
            found = _levels_of(frame.trigger.channel, frame) if self.isVisible() else None
            levels = f" The signal is at {found.least:.4g} to {found.most:.4g}." if found else ""
            self.state.setText(f"Waiting for it to fire, and for the span after it.{levels}")
        else:
            self.state.setText(f"Triggered at {frame.triggered_at:.6f} s.")
