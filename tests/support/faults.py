"""Ways to stop a job where a test wants it, and to see what is left."""

import ctypes
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from npu_workbench.api.models import compile_into, pipeline_for
from npu_workbench.base.progress import Stage, silent
from npu_workbench.project.sources import open_source

PATIENCE_SECONDS = 120


def wait_until(condition):
    end = time.monotonic() + PATIENCE_SECONDS
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.02)
    return found


def is_alive(process):
    try:
        return psutil.Process(int(process)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_gone(processes):
    wait_until(lambda: not any(map(is_alive, processes)))


def descendants(process):
    return [child.pid for child in psutil.Process(process).children(recursive=True)]


def compile_held(stage, flag, project, folder, report):
    """A job that makes the file `flag` in the given stage, and goes on once that is removed."""
    from npu_workbench.compiler.bundle import writer

    def hold():
        flag.touch()
        wait_until(lambda: not flag.exists())

    def watch(step):
        report(step)
        if step.stage is stage is not Stage.BUNDLE and (step.share == 0 or step.was_cached):
            hold()

    if stage is Stage.BUNDLE:  # with the draft half written
        manifest_of = writer.manifest_of
        writer.manifest_of = lambda *parts: hold() or manifest_of(*parts)
    return compile_into(project, folder, watch)


@contextmanager
def room_for(size):
    """Like a full disk, the system takes part of a write and refuses the rest. POSIX only."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def contents(folder):
    files = (Path(root, name) for root, _, names in os.walk(folder) for name in names)
    return {path.relative_to(folder): path.read_bytes() for path in files}


def hog_with_a_board(report):
    """A job that starts a virtual board, and then holds the interpreter as a library may."""
    from npu_workbench.live.link import open_link
    from npu_workbench.live.sources.virtual_board import VirtualBoard

    board = VirtualBoard(pipeline_for(open_source("example:sine", None), silent))
    link = open_link(board.url)
    wait_until(lambda: link.read(0.05).health.samples)
    report("streaming")
    ctypes.PyDLL(None).sleep(2 * PATIENCE_SECONDS)
