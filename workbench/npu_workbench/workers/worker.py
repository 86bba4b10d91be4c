"""A child process that runs jobs, so that its parent neither waits for them nor dies with them."""

import gc
import io
import itertools
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from multiprocessing.connection import Connection
from typing import Any

from npu_workbench.base.errors import InputError, system_refusal
from npu_workbench.base.progress import Step
from npu_workbench.workers.warden import Warden

Report = Callable[[Any], None]
Work = Callable[["Line"], Any]
"""Must pickle: a module's function, or a partial of one."""

_SPARES: list["_Child"] = []
_PROGRESS_SECONDS = 0.05
"""Between two reports from within a stage. Its start and its end are always sent."""


class News(Enum):
    UPDATE = auto()
    RESULT = auto()
    FAILURE = auto()


@dataclass(frozen=True)
class Reply:
    ticket: int
    news: News
    content: Any
    """For a failure, an InputError or a WorkerError."""


@dataclass(frozen=True)
class _Order:
    ticket: int
    content: object


@dataclass(frozen=True)
class Line:
    """A job's line to whoever started it. Most jobs only call it, as their Report."""

    report: Report
    orders: Callable[[], list[object]]
    """What the job has been told since it last asked. Like a report, this may stop it."""

    def __call__(self, update: Any) -> None:
        self.report(update)


class WorkerError(Exception):
    """A job ended through no fault of its input."""

    trace = ""
    """The traceback in the worker, for the log."""


class Worker:
    """Runs one job at a time. A new job in a lane stops the earlier one at its next report.

    `deliver` is called on a background thread.
    """

    def __init__(self, deliver: Callable[[Reply], None], warm_up: Work) -> None:
        self._deliver, self._warm_up = deliver, warm_up
        self._tickets = itertools.count(1)
        self._child: _Child | None = None

    @property
    def process_id(self) -> int | None:
        return self._child.process.pid if self._child else None

    def start(self) -> "_Child":
        if self._child is None or self._child.has_ended:
            if not _SPARES:
                start_ahead(self._warm_up)
            self._child = _SPARES.pop()
            self._child.deliver = self._deliver
        return self._child

    def submit(self, lane: str, job: Work) -> int:
        ticket = next(self._tickets)
        self.start().send(lane, ticket, job)
        return ticket

    def tell(self, ticket: int, order: object) -> None:
        """Only for a job that asks for its orders. It gets them in turn, even before it runs."""
        if self._child:
            self._child.tell(_Order(ticket, order))

    def kill(self) -> None:
        """Stop every job at once, without replies. The next job starts a new process."""
        if self._child:
            self._child.kill()
            self._child = None


def start_ahead(warm_up: Work) -> None:
    """Start the next worker's process now, so that it warms up while this one does."""
    _SPARES.append(child := _Child())
    child.send("warm-up", 0, warm_up)


class _Child:
    def __init__(self) -> None:
        # Forking a process that has Qt and threads in it is unsafe, and Windows cannot.
        context = multiprocessing.get_context("spawn")
        self._pipe, their_end = context.Pipe()
        scratch = ""
        with suppress(OSError):  # Most jobs need none, and the others will say so.
            scratch = tempfile.mkdtemp(prefix="npu-workbench-")
        self.process = context.Process(target=_serve, args=(their_end, scratch), daemon=True)
        self.process.start()
        assert self.process.pid
        self._warden = Warden(self.process.pid, scratch)
        their_end.close()
        self.has_ended = False
        self.deliver: Callable[[Reply], None] = lambda _: None
        self._latest: dict[str, int] = {}
        self._lock = threading.Lock()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def send(self, lane: str, ticket: int, job: Work) -> None:
        with self._lock:
            self._latest[lane] = ticket
            with suppress(OSError):
                self._pipe.send((lane, ticket, job))
            if self.has_ended:
                self._fail_all()

    def tell(self, order: _Order) -> None:
        with self._lock, suppress(OSError):
            self._pipe.send(order)

    def kill(self) -> None:
        self.deliver = lambda _: None
        self._warden.end_tree()
        self.process.kill()  # It may not have its own group yet.
        self._listener.join()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                lane, reply = pickle.load(_Yielding(self._pipe.recv_bytes()))
                with self._lock:
                    if reply.news is not News.UPDATE and self._latest.get(lane) == reply.ticket:
                        del self._latest[lane]
                self.deliver(reply)
        self.process.join()
        self._warden.close()
        with self._lock:
            self.has_ended = True
            self._pipe.close()
            self._fail_all()

    def _fail_all(self) -> None:
        error = WorkerError(
            f"The worker process ended unexpectedly (exit code {self.process.exitcode}). "
            "Your project is unchanged: try again, or reload the model. If it happens again, the "
            "model may need more memory than there is, or crash onnxruntime."
        )
        while self._latest:
            self.deliver(Reply(self._latest.popitem()[1], News.FAILURE, error))


class _Yielding(io.BytesIO):
    """Unpickling holds the interpreter's lock, except while it runs this for each frame."""

    def read(self, size: int | None = -1) -> bytes:
        return super().read(size)


class _Superseded(BaseException):
    """Not an Exception, so that no stage can mistake it for an error of its own."""


def _serve(pipe: Connection, scratch: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle.
    if sys.platform != "win32":
        os.setsid()  # The compilers and boards that jobs start then end with this process.
    if scratch:
        os.environ.update(TMPDIR=scratch, TMP=scratch, TEMP=scratch)
    gc.set_threshold(10_000)  # A large graph is many objects, and none of them is garbage.
    waiting: dict[str, tuple[int, Work]] = {}
    inboxes: dict[str, tuple[int, deque[object]]] = {}
    arrival = threading.Condition()

    def receive() -> None:
        try:
            while True:
                if isinstance(message := pipe.recv(), _Order):
                    for ticket, inbox in inboxes.values():
                        if ticket == message.ticket:
                            inbox.append(message.content)
                    continue
                lane, ticket, job = message
                with arrival:
                    waiting[lane], inboxes[lane] = (ticket, job), (ticket, deque())
                    arrival.notify()
        except (EOFError, OSError):
            os._exit(0)  # The parent is gone, perhaps in the middle of a job.
        finally:
            os._exit(1)

    threading.Thread(target=receive, daemon=True).start()
    while True:
        with arrival:
            arrival.wait_for(lambda: waiting)
            lane = next(iter(waiting))
            ticket, job = waiting.pop(lane)
            _, inbox = inboxes[lane]
        tempfile.tempdir = None  # Look again: the system clears away folders that lie unused.
        _run(job, pipe, lane, ticket, inbox, is_superseded=waiting.__contains__)


def _run(
    job: Work,
    pipe: Connection,
    lane: str,
    ticket: int,
    inbox: deque[object],
    is_superseded: Callable[[str], bool],
) -> None:
    due, stage = 0.0, None

    def answer(news: News, content: Any) -> None:
        pipe.send((lane, Reply(ticket, news, content)))

    def report(update: Any) -> None:
        nonlocal due, stage
        if is_superseded(lane):
            raise _Superseded
        if isinstance(update, Step):
            if update.stage is stage and 0 < update.share < 1 and time.monotonic() < due:
                return
            due, stage = time.monotonic() + _PROGRESS_SECONDS, update.stage
        answer(News.UPDATE, update)

    def orders() -> list[object]:
        if is_superseded(lane):
            raise _Superseded
        return [inbox.popleft() for _ in range(len(inbox))]

    try:
        answer(News.RESULT, job(Line(report, orders)))
    except _Superseded:
        pass
    except InputError as error:
        answer(News.FAILURE, error)
    except OSError as error:
        answer(News.FAILURE, system_refusal(error))
    except Exception as error:
        traceback.print_exc()
        failure = WorkerError(f"An internal error stopped the job: {error!r}")
        failure.trace = traceback.format_exc()
        answer(News.FAILURE, failure)
