"""Jobs in worker processes, as objects that panes can watch."""

import gc
from functools import cache
from typing import Generic, TypeVar

from PySide6.QtCore import QCoreApplication, QObject, Qt, QTimer, Signal

from npu_workbench.api.models import warm_up
from npu_workbench.project.project import Project
from npu_workbench.workers.worker import News, Reply, Work, Worker

_PERIOD_MS = 200

Result = TypeVar("Result")


@cache
def collect_between_events() -> None:
    """Left to itself the collector runs in any thread that allocates, such as one that listens to
    a worker. Qt crashes if it destroys a widget or a plot's item there."""
    gc.disable()
    timer = QTimer(QCoreApplication.instance(), interval=_PERIOD_MS)
    timer.timeout.connect(_collect_what_is_due)
    timer.start()


def _collect_what_is_due() -> None:
    counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
    if due := [generation for generation, (count, most) in enumerate(counts) if count > most]:
        gc.collect(due[-1])


class Runner(QObject):
    """One worker process. Tasks that share a lane in it displace each other."""

    replied = Signal(object)
    displaced = Signal(str)
    killed = Signal()
    busy_changed = Signal()
    updated = Signal(object)
    """A report from any of its tasks."""
    _received = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        collect_between_events()
        self.worker = worker = Worker(self._received.emit, warm_up)
        self.destroyed.connect(lambda: worker.kill())
        self._received.connect(self.replied, Qt.ConnectionType.QueuedConnection)

    @property
    def is_busy(self) -> bool:
        return any(task.is_running for task in self.findChildren(Job))

    def submit(self, lane: str, job: Work) -> int:
        self.displaced.emit(lane)
        return self.worker.submit(lane, job)

    def kill(self) -> None:
        self.worker.kill()
        self.killed.emit()


class Job(QObject, Generic[Result]):
    """The latest run of a job. A late reply to an earlier run is dropped."""

    changed = Signal()
    """It started, ended or was cleared."""
    updated = Signal(object)
    succeeded = Signal(object)
    failed = Signal(object)

    def __init__(self, runner: Runner, lane: str) -> None:
        super().__init__(runner)
        self.result: Result | None = None
        """The last success. It stays while a newer run is under way, or has failed."""
        self.error: Exception | None = None
        self.asked: Project | None = None
        """The project of the latest run."""
        self.answered: Project | None = None
        """The project that `result` is about."""
        self.was_stopped = False
        """Whether the latest run was cancelled or displaced."""
        self._runner, self._lane = runner, lane
        self._ticket: int | None = None
        self._is_outdated = False
        runner.replied.connect(self._receive)
        runner.displaced.connect(self._give_way)
        runner.killed.connect(self._abandon)
        self.changed.connect(runner.busy_changed)
        self.updated.connect(runner.updated)

    @property
    def is_running(self) -> bool:
        return self._ticket is not None

    def answers(self, project: Project | None) -> bool:
        """Whether the result is current, and not stale."""
        return bool(project and self.answered and self.answered.recipe == project.recipe)

    def start(self, project: Project | None, job: Work) -> None:
        self._ticket, self._is_outdated = None, False
        self.asked, self.error, self.was_stopped = project, None, False
        self._ticket = self._runner.submit(self._lane, job)
        self.changed.emit()

    def tell(self, order: object) -> None:
        """Pass an order to the job, if it is running."""
        if self._ticket is not None:
            self._runner.worker.tell(self._ticket, order)

    def stop(self) -> None:
        """Let the job end at its next report. To end it at once, kill the runner."""
        if self.is_running:
            self._runner.submit(self._lane, warm_up)

    def outdate(self) -> None:
        """The project's files have changed, so neither the result nor a run under way holds."""
        self.answered, self._is_outdated = None, True

    def settle(self, project: Project | None, result: Result | None) -> None:
        """Take a result that came from elsewhere, or none."""
        self.stop()
        self.asked, self.answered, self.result, self.error = project, project, result, None
        self.was_stopped = False
        self.changed.emit()

    def _give_way(self, lane: str) -> None:
        if lane == self._lane:
            self._abandon()

    def _abandon(self) -> None:
        if self.is_running:
            self._ticket, self.was_stopped = None, True
            self.changed.emit()

    def _receive(self, reply: Reply) -> None:
        if reply.ticket != self._ticket:
            return
        if reply.news is News.UPDATE:
            self.updated.emit(reply.content)
            return
        self._ticket = None
        if reply.news is News.RESULT:
            self.result, self.answered = reply.content, None if self._is_outdated else self.asked
        else:
            self.error = reply.content
        self.changed.emit()
        (self.succeeded if reply.news is News.RESULT else self.failed).emit(reply.content)
