"""A process for a library that prints to the console and may crash.

A worker is a daemon, which multiprocessing allows no children, so this one is a plain subprocess.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeVar, cast

from npu_workbench.base.errors import InputError
from npu_workbench.base.installation import NO_CONSOLE, module_command

Result = TypeVar("Result")

_CONSOLE = "console.log"


class LibraryError(InputError):
    """The library threw or crashed."""

    console = ""
    """What it had printed."""


class Process:
    """Works in a temporary folder. Both go when it is closed, or no longer referred to."""

    def __init__(self) -> None:
        resources = ExitStack()
        self.close = weakref.finalize(self, resources.close)
        self.folder = Path(resources.enter_context(TemporaryDirectory(prefix="npu-workbench-")))
        search_path = os.pathsep.join(str(Path(each).resolve()) for each in sys.path)
        with (self.folder / _CONSOLE).open("wb") as console:
            self._child = subprocess.Popen(
                module_command(__name__),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=console,
                cwd=self.folder,
                env=os.environ | {"PYTHONPATH": search_path},
                creationflags=NO_CONSOLE,
            )
        resources.callback(_stop, self._child)

    def call(
        self, function: Callable[..., Result], *arguments: Any, seconds: float | None = None
    ) -> Result:
        """Raises TimeoutError if it takes more than `seconds`."""
        assert self._child.stdin
        assert self._child.stdout
        start = time.monotonic()
        try:
            _send(self._child.stdin, (function, arguments, seconds))
            result, complaint = pickle.load(self._child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            if seconds and time.monotonic() - start >= seconds:
                raise TimeoutError from error
            result, complaint = (
                None,
                f"Qualcomm's library crashed (exit code {self._child.wait()}).",
            )
        if complaint:
            failure = LibraryError(complaint)
            failure.console = (self.folder / _CONSOLE).read_text("utf-8", errors="replace")
            raise failure
        return cast(Result, result)


def _stop(child: subprocess.Popen[bytes]) -> None:
    # Closing the pipe flushes it, which fails if the child died in the middle of a request.
    with suppress(OSError), child:
        child.kill()


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    with suppress(EOFError):
        while True:
            function, arguments, seconds = pickle.load(sys.stdin.buffer)
            if seconds:
                # This timer needs neither the interpreter, which the library holds, nor a parent.
                faulthandler.dump_traceback_later(seconds, exit=True)
            try:
                _send(replies, (function(*arguments), ""))
            except Exception as error:  # onnxruntime's errors share no narrower base
                _send(replies, (None, str(error) or repr(error)))
            faulthandler.cancel_dump_traceback_later()


def _limit_memory() -> None:
    """A compiler that never ends also never stops growing."""
    if sys.platform == "linux":
        import resource

        half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_DATA, (half, half))


if __name__ == "__main__":
    _limit_memory()
    _serve()
