"""An oscilloscope for the signal chain of the emulator, a board or any other source."""

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QDockWidget, QMenu, QWidget

from npu_workbench.live.scope.summary import CaptureSummary
from npu_workbench.live.signals import State
from npu_workbench.project.connections import PortConnection
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.monitor.bars import HealthStrip, TimeBar, Transport, TriggerPane
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.collect import CollectPane
from npu_workbench_ui.monitor.console import Console
from npu_workbench_ui.monitor.derived import DerivedPane
from npu_workbench_ui.monitor.measurements import MeasurementsPane
from npu_workbench_ui.monitor.menus import PlotMenus
from npu_workbench_ui.monitor.plots.figure import Look
from npu_workbench_ui.monitor.plots.scope import SLIDE, Scope, drawing_of
from npu_workbench_ui.monitor.sources.frames import FramesPane
from npu_workbench_ui.monitor.sources.pane import SourcePane
from npu_workbench_ui.monitor.timings import TimingsPane
from npu_workbench_ui.monitor.validation import ValidationPane
from npu_workbench_ui.monitor.view import ScopeView
from npu_workbench_ui.printing import Drawing
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import Banner, Panel, Placeholder, button, column
from npu_workbench_ui.workspace import BELOW, LEFT, Workspace

_FRAMES_HEIGHT = 270
_UNPLUGGED = "The virtual board is unplugged. Plug it in, and the link resumes by itself."


class MonitorWorkspace(Workspace):
    data_wanted = Signal()
    """The user wants to choose calibration data."""

    def __init__(self, session: Session, has_model: bool = True) -> None:
        super().__init__("Monitor", centre := Panel())
        self._has_model = has_model
        self.capture = capture = Capture(session)
        self.view = view = ScopeView(session, capture)
        self.menus, self.scope = PlotMenus(session, view, self), Scope()
        self.transport = Transport(session, capture, view, self.menus)
        self.transport.snapshot.setVisible(has_model)
        self.time_bar, self.health = TimeBar(view), HealthStrip(capture, view)
        self.complaint, self.notice = Banner("error"), Banner("notice")
        self.choose_data = button("Choose data…", self.data_wanted.emit, "primary")
        plots = Panel(column(self.scope, self.time_bar, spacing=0))
        self._placeholder = Placeholder(plots, self.choose_data)
        parts = (self.transport, self.complaint, self.notice, self._placeholder, self.health)
        centre.setLayout(layout := column(*parts, spacing=0))
        layout.setStretchFactor(self._placeholder, 1)

        self.source = SourcePane(session, capture, has_model)
        self.trigger = TriggerPane(session, view)
        self.measurements = MeasurementsPane(view)
        self.timings = TimingsPane(session, capture, view)
        self.validation, self.console = ValidationPane(capture), Console(capture)
        self.collect = CollectPane(session, capture, has_model)
        self.frames, self.derived = FramesPane(session, capture, view), DerivedPane(session, view)
        self._shows_frames = False
        beside = {"Source": self.source, "Trigger": self.trigger, "Collect": self.collect}
        self.add_panes(LEFT, 270, beside)
        below: dict[str, QWidget] = {"Measurements": self.measurements, "Timings": self.timings}
        below |= {"Validate": self.validation, "Console": self.console}
        below |= {"Frames": self.frames, "Derived": self.derived}
        self.add_panes(BELOW, 160, below, folded=["Derived"])

        self.measurements.stretch.labelled.connect(self.collect.keep)
        self.scope.scrolled.connect(view.scroll_to)
        self.scope.zoomed.connect(view.zoom)
        self.scope.cursor_moved.connect(view.move_cursor)
        self.scope.level_moved.connect(view.move_trigger)
        self.scope.menu_wanted.connect(self._show_menu)
        view.rearranged.connect(self._build)
        appearance().changed.connect(self._build)
        view.moved.connect(self._draw)
        capture.changed.connect(self._show_panes)
        for signal in (capture.changed, view.rearranged, view.ticked):
            signal.connect(self._explain)

    @property
    def hint(self) -> str:
        return self._placeholder.hint

    @property
    def is_full(self) -> bool:
        """Whether the traces span the plots, or are as long as this source will make them."""
        health, frame = self.capture.health, self.view.frame
        is_late = health is not None and health.state is State.LATE
        has_ended = health is not None and health.state in (State.SILENT, State.DISCONNECTED)
        return has_ended or frame.past.end >= frame.end or (is_late and bool(self.view.plots))

    def drawing(self, size: QSize = SLIDE) -> Drawing | None:
        """The plots as they are now, in the light theme."""
        return drawing_of(self.view.plots, self.view.frame, size) if self.view.plots else None

    def summary(self) -> CaptureSummary | None:
        return self.capture.summary

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.capture.set_in_view(True)
        self._draw()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self.capture.set_in_view(False)

    def _build(self) -> None:
        self.scope.build(self.view.plots, self.view.frame, Look(appearance().theme))

    def _draw(self) -> None:
        if self.isVisible():
            self.scope.draw(self.view.frame)

    def _show_menu(self, index: int, place: QPoint) -> None:
        menu = QMenu(self.scope)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.menus.fill_for(menu, index)
        menu.popup(place)

    def _show_panes(self) -> None:
        connection = self.capture.connection
        self.show_pane(self.validation, connection.speaks_ours and self._has_model)
        self.show_pane(self.console, connection.is_board and connection.is_device)
        is_binary = isinstance(connection, PortConnection) and connection.protocol == "binary"
        self.show_pane(self.frames, is_binary)
        if is_binary and not self._shows_frames and not self.capture.frames.fields:
            self.bring_forward(self.frames)
            docks = [
                each for each in self.findChildren(QDockWidget) if each.isAncestorOf(self.frames)
            ]
            self.resizeDocks(docks, [_FRAMES_HEIGHT], Qt.Orientation.Vertical)
        self._shows_frames = is_binary

    def _explain(self) -> None:
        capture = self.capture
        self.complaint.say(capture.stream.error or capture.complaint)
        health = capture.health if capture.is_live else None
        notice = " ".join((health.advice, *health.notices)).strip() if health else ""
        self.notice.say(_UNPLUGGED if health and capture.status.is_unplugged else notice)
        self.choose_data.setVisible(capture.needs_data)
        self._placeholder.say("" if self.view.plots else capture.obstacle or self._why_empty())

    def _why_empty(self) -> str:
        capture = self.capture
        if capture.stream.error:
            return "The source could not be started."
        if not capture.stream.is_running:
            return f"Press {self.transport.run.text()}, and the signals appear here."
        if capture.health:
            return "Waiting for samples…"
        if (step := capture.step) is None or step.share == 1:
            return "Starting…"
        return f"{step.stage}… {step.share:.0%}" if step.share else f"{step.stage}…"
