"""The running source, kept in step with the project, and all that it has sent."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec.structs import replace as amend
from PySide6.QtCore import QObject, Signal

from npu_workbench.api.live import acquire
from npu_workbench.base.progress import Step
from npu_workbench.live import orders
from npu_workbench.live.scope.history import SignalHistory
from npu_workbench.live.scope.summary import CaptureSummary, Stopwatch
from npu_workbench.live.signals import Health, Marker, State
from npu_workbench.live.validation import Validation
from npu_workbench.project.connections import Connection, EmulatorConnection, PortConnection
from npu_workbench.project.frames import FrameLayout
from npu_workbench.project.project import Project
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.monitor.fields import edit_within
from npu_workbench_ui.session import Session

_RATE_SECONDS = 2.0


class Capture(QObject):
    """A source starts when Monitor comes into view. A port is opened only when the user asks."""

    received = Signal(object)
    """A block, which is in the history by now."""
    cleared = Signal()
    changed = Signal()
    """Anything but the samples and their counts."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.stream = Job[None](session.live, "stream")
        self.connection: Connection = EmulatorConnection()
        self._setup: object = None
        self._is_in_view, self._is_wanted = False, True
        self.validation: Validation | None = None
        self.validated_share: float | None = None
        self._told: dict[type, orders.Order] = {}
        self.markers: tuple[Marker, ...] = ()
        self._completed: set[FrameLayout] = set()
        self._clear()
        self.stream.updated.connect(self._receive)
        self.stream.failed.connect(self._end_recording)
        self.stream.changed.connect(self.changed)
        session.opened.connect(self._forget_project)
        session.reloaded.connect(self._forget_model)
        session.changed.connect(self._follow)
        session.inspection.changed.connect(self._follow)
        session.quantization.changed.connect(self._follow)

    @property
    def needs_data(self) -> bool:
        return self.connection.runs_model and not self._session.can_quantize

    @property
    def obstacle(self) -> str:
        """What the user must do before the source can start."""
        if self.needs_data:
            return "Choose calibration data for the model, and the signals appear here."
        is_video = self.connection.gives_pictures and self.connection.files
        if is_video and self._session.quantization.is_running:
            return "The video starts once the model is quantized."
        return self.connection.lack

    @property
    def frames(self) -> FrameLayout:
        """The description of binary frames, as far as the bytes have completed it."""
        described = self.connection.frames if isinstance(self.connection, PortConnection) else None
        return self.status.frames or described or FrameLayout()

    @property
    def is_live(self) -> bool:
        return self.stream.is_running and self.health is not None

    @property
    def rates(self) -> tuple[float, float]:
        """Samples and bytes a second, of late."""
        if len(self._arrivals) < 2 or not self.stream.is_running:
            return 0.0, 0.0
        (start, first), (end, last) = self._arrivals[0], self._arrivals[-1]
        seconds = max(end - start, 1e-3)
        samples, octets = last.samples - first.samples, last.received_bytes - first.received_bytes
        return samples / seconds, octets / seconds

    @property
    def summary(self) -> CaptureSummary | None:
        if self.health is None:
            return None
        source, seconds = self.connection.name, self.history.past.end
        return CaptureSummary(source, seconds, self.health, self.stopwatch.times, self.validation)

    def set_in_view(self, is_in_view: bool) -> None:
        self._is_in_view = is_in_view
        self._follow()

    def start(self) -> None:
        self._is_wanted = True
        self.stream.settle(None, None)
        self._follow()

    def stop(self) -> None:
        """What was captured stays."""
        self._is_wanted, self.validated_share = False, None
        self._end_recording()
        self.stream.settle(None, None)

    def record(self, path: Path | None) -> None:
        self.complaint = ""
        self.stream.tell(orders.Record(path))

    def mark(self, markers: Iterable[Marker]) -> None:
        """These take the place of the markers so far."""
        self.markers = tuple(sorted(markers))
        self.stream.tell(orders.Mark(self.markers))
        self.changed.emit()

    def validate(self, is_wanted: bool) -> None:
        if is_wanted:
            self.validation, self.validation_failure, self.validated_share = None, "", 0.0
        self.stream.tell(orders.Validate(is_wanted))
        self.changed.emit()

    def _clear(self) -> None:
        self.history, self.stopwatch, self.status = (
            SignalHistory(),
            Stopwatch(),
            orders.SourceStatus(),
        )
        self.health: Health | None = None
        self._arrivals: deque[tuple[float, Health]] = deque()
        self.step: Step | None = None
        self.markers = ()
        self.validation = self.validated_share = None
        self.complaint = self.validation_failure = ""
        self.cleared.emit()

    def _forget_project(self) -> None:
        self.stop()
        self._setup, self.connection, self._is_wanted = None, EmulatorConnection(), True

    def _forget_model(self) -> None:
        self._told.pop(orders.UseModel, None)
        if self.connection.runs_model:
            self._setup = None

    def _follow(self) -> None:
        if (project := self._session.project) is None:
            return
        if (setup := _setup_of(project)) != self._setup:
            self._change_over(setup, project.monitor.connection)
        has_failed = self.stream.error is not None and self.stream.asked == project
        is_due = self._is_wanted and self._is_in_view and not (self.obstacle or has_failed)
        if is_due and not self.stream.is_running:
            self._clear()
            self._told = {type(order): order for order in self._orders_for(project)}
            self.stream.start(project, partial(acquire, project, list(self._told.values())))
        for order in self._orders_for(project) if self.stream.is_running else ():
            self._tell_once(order)
        self.changed.emit()

    def _change_over(self, setup: object, connection: Connection) -> None:
        """Traces of other settings would pass for those of the new ones, and so go."""
        former, was_wanted = self.connection, self._is_wanted
        self._setup, self.connection = setup, connection
        self.stop()
        self._clear()
        is_same_device = connection.address == former.address
        self._is_wanted = not connection.is_device or (was_wanted and is_same_device)

    def _orders_for(self, project: Project) -> Iterator[orders.Order]:
        """What can change while the source runs."""
        monitor, session = project.monitor, self._session
        yield orders.Derive(monitor.derived)
        if isinstance(self.connection, EmulatorConnection):
            yield orders.Adjust(project.stimulus, monitor.probes)
            yield orders.Hold(not self._is_in_view)
        elif not self.connection.runs_model:
            yield orders.Assign(monitor.inputs)
            wanted = orders.UseModel(project.recipe if session.can_quantize else None)
            # The source would stand still while it quantized, so it waits for the cache.
            is_ready = self._is_in_view and not session.quantization.is_running
            is_in_use = wanted == self._told.get(orders.UseModel)
            yield wanted if is_ready or is_in_use else orders.UseModel(None)

    def _tell_once(self, order: orders.Order) -> None:
        if order != self._told.get(type(order)):
            self._told[type(order)], self.complaint = order, ""
            if isinstance(order, orders.UseModel):
                self.validation = None
            self.stream.tell(order)

    def _receive(self, update: object) -> None:
        match update:
            case orders.Delivery():
                self._take(update)
                return
            case Step():
                self.step = update
            case orders.Complaint(message):
                self.complaint = message
            case orders.Validating(share):
                self.validated_share = share
            case orders.Validated(result, failure):
                self.validation, self.validation_failure = result, failure
                self.validated_share = None
        self.changed.emit()

    def _take(self, delivery: orders.Delivery) -> None:
        self.stream.tell(orders.Taken())
        block, before, project = delivery.block, self.health, self._session.project
        self.history.add(block)
        self._arrivals.append((now := time.perf_counter(), block.health))
        while len(self._arrivals) > 2 and now - self._arrivals[1][0] > _RATE_SECONDS:
            self._arrivals.popleft()
        if block.timings and project:
            targets = project.chip.runtime.deadline(project.effective_settings)
            self.stopwatch.add(block.timings, project.monitor.deadline, targets)
        is_news = delivery.status != self.status
        if delivery.status.recording != self.status.recording:
            self._end_recording()
        self.health, self.status = block.health, delivery.status
        self.markers += block.markers
        self.received.emit(block)
        if is_news:
            self._keep_completed_frames()
        if block.health.state is State.ENDED and not self.connection.is_board:
            self.stop()
        elif is_news or before is None or before.state is not block.health.state:
            self.changed.emit()

    def _keep_completed_frames(self) -> None:
        """The source goes on. Each draft is replaced only once, so that this can be undone."""
        connection, frames = self.connection, self.frames
        if not isinstance(connection, PortConnection) or frames == connection.frames:
            return
        if connection.frames not in self._completed:
            self._completed.add(connection.frames)
            self._setup = self.connection = amend(connection, frames=frames)
            edit_within(self._session, "monitor", connection=self.connection)

    def _end_recording(self) -> None:
        if path := self.status.recording:
            self._session.noticed.emit(f"The recording has ended, and is in {path}.")
            self.status = replace(self.status, recording=None)


def _setup_of(project: Project) -> object:
    """All that cannot change while the source runs."""
    connection = project.monitor.connection
    if not connection.runs_model:
        return connection
    # Firmware has the stimulus built in.
    return connection, project.recipe, project.stimulus if connection.is_board else None
