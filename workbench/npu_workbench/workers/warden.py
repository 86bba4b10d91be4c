"""A small process that ends a child's whole tree, even if the parent of both is killed.

It waits for the end of its standard input, which comes however the parent ends. The child cannot
do this for itself: it may be a vendor's program, or deep in a library that holds the interpreter.
"""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

from npu_workbench.base.installation import NO_CONSOLE, module_command


class Warden:
    def __init__(self, leader: int, scratch: str = "") -> None:
        """`leader` is a process with a group of its own, and `scratch` a folder to go with it."""
        self._leader, self._scratch = leader, scratch
        self._process = subprocess.Popen(
            [*module_command(__name__), str(leader), scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # out of reach of Ctrl+C and of a terminal that closes
            creationflags=NO_CONSOLE,
        )

    def end_tree(self) -> None:
        if self._process.returncode is None:
            _end_tree(self._leader)

    def close(self) -> None:
        """End whatever is left of the tree, and then the watch."""
        self.end_tree()
        _remove(self._scratch)
        with self._process:
            self._process.kill()


def _end_tree(leader: int) -> None:
    if sys.platform == "win32":
        import psutil

        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(leader)
            for process in (root, *root.children(recursive=True)):
                with suppress(psutil.Error):
                    process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of the dead.
            os.killpg(leader, signal.SIGKILL)


def _remove(scratch: str) -> None:
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    _end_tree(int(sys.argv[1]))
    _remove(sys.argv[2])
