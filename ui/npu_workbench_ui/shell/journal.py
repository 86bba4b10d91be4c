"""The log of a window: what was opened, what was refused, and every internal error."""

import faulthandler
import logging
import os
import platform
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import TracebackType
from typing import TextIO

from PySide6.QtCore import QObject, QtMsgType, Signal, qInstallMessageHandler, qVersion
from PySide6.QtGui import QGuiApplication

from npu_workbench import __version__
from npu_workbench.base.installation import IS_FROZEN
from npu_workbench.project.attachments import own_folder
from npu_workbench.workers.worker import News, Reply, WorkerError
from npu_workbench_ui.session import Session

MOST_LOGS = 20
_MOST_ENTRIES = 1000
_log = logging.getLogger("npu_workbench_ui")


class Journal(QObject):
    written = Signal()
    crashed = Signal(str)
    """An exception that nothing caught, in a line. It may come from any thread."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: deque[str] = deque(maxlen=_MOST_ENTRIES)
        self._file: TextIO | None = None
        self._last = ""
        _log.setLevel(logging.INFO)
        _log.addHandler(_Handler(self))

    def write(self, text: str) -> None:
        if text == self._last:  # A fault in drawing comes again with every frame.
            return
        self._last = text
        self.entries.append(entry := f"{time.strftime('%H:%M:%S')}  {text}")
        if self._file:
            with suppress(OSError):
                print(entry, file=self._file, flush=True)
        self.written.emit()

    def take_over(self) -> None:
        """Catch what would go to a terminal that is not there, and write to a file as well."""
        sys.excepthook = self._note_uncaught
        threading.excepthook = lambda raised: self._note_uncaught(
            raised.exc_type, raised.exc_value or raised.exc_type(), raised.exc_traceback
        )
        qInstallMessageHandler(_note_from_qt)
        try:
            self._file = _new_file()
        except OSError as error:
            _log.warning("This log is not written to disk: %s", error)
            return
        print(f"NPU Workbench {__version__}, {environment()}", file=self._file, flush=True)
        faulthandler.enable(self._file)

    def _note_uncaught(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        sys.__excepthook__(kind, error, trace)
        _log.error("Internal error", exc_info=(kind, error, trace))
        self.crashed.emit(f"{kind.__name__}: {error}")


class _Handler(logging.Handler):
    def __init__(self, journal: Journal) -> None:
        super().__init__()
        self._journal = journal

    def emit(self, record: logging.LogRecord) -> None:
        self._journal.write(self.format(record))


@cache
def journal() -> Journal:
    return Journal()


def log_folder() -> Path:
    return own_folder() / "logs"


def environment() -> str:
    return (
        f"Python {platform.python_version()}{' (desktop package)' if IS_FROZEN else ''}, "
        f"Qt {qVersion()} ({QGuiApplication.platformName()}), {platform.platform()}"
    )


def log_events_of(session: Session) -> None:
    def note_opening() -> None:
        if project := session.project:
            _log.info("Opened %s for %s", project.model, project.target)

    journal()
    session.opened.connect(note_opening)
    for signal in (session.complained, session.noticed):
        signal.connect(lambda message: _log.warning("%s", message))
    for runner in (session.resident, session.heavy, session.live):
        runner.replied.connect(_note_failure)


def _note_failure(reply: Reply) -> None:
    if reply.news is News.FAILURE:
        error = reply.content
        trace = error.trace if isinstance(error, WorkerError) else ""
        _log.warning("%s", f"{error}\n{trace}".strip())


def _note_from_qt(kind: QtMsgType, _: object, message: str) -> None:
    _log.warning("Qt: %s", message)
    if kind is not QtMsgType.QtWarningMsg:
        print(message, file=sys.stderr)


def _new_file() -> TextIO:
    log_folder().mkdir(parents=True, exist_ok=True)
    for old in sorted(log_folder().glob("*.log"), reverse=True)[MOST_LOGS - 1 :]:
        with suppress(OSError):  # Windows keeps one that another window still writes to.
            old.unlink()
    path = log_folder() / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    return path.open("a", encoding="utf-8", errors="backslashreplace")
