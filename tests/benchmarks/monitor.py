"""What Monitor costs: drawing, 1 MB/s into the window, the sine emulator, and memory over time.

Run as `python -m tests.benchmarks.monitor [SECONDS]`, on Linux, with a display or with
QT_QPA_PLATFORM=offscreen. 600 seconds show that memory is flat.
"""

import multiprocessing
import os
import resource
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pyqtgraph
from PySide6.QtCore import QEvent, QEventLoop, QObject, QTimer

from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.history import SignalHistory
from npu_workbench.live.signals import Block, Channel, Health, State, Trace
from npu_workbench.project.connections import PortConnection
from npu_workbench.project.monitor import Plot, PlotKind
from npu_workbench.project.sources import open_source
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.application import start_qt
from npu_workbench_ui.monitor.fields import edit_within
from npu_workbench_ui.monitor.plots.figure import Look
from npu_workbench_ui.monitor.plots.scope import Scope
from npu_workbench_ui.shell.window import MainWindow
from npu_workbench_ui.theme import LIGHT
from tests.benchmarks.link import send
from tests.support.boards import Terminal

CHANNELS, POINTS, FRAMES, SIZE = 8, 1_000_000, 60, (1100, 500)


class PaintCounter(QObject):
    count = 0

    def eventFilter(self, _, event):
        self.count += event.type() == QEvent.Paint
        return False


def wait(seconds=0.02, until=lambda: True):
    loop = QEventLoop()
    while True:
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()
        if until():
            return


def time_frames(title, widget, draw):
    widget.resize(*SIZE)
    widget.show()
    wait(0.2)
    start = time.process_time()
    for frame in range(FRAMES):
        draw(frame / FRAMES / 5)
        wait(0)
    seconds = (time.process_time() - start) / FRAMES
    print(f"{title}: {1000 * seconds:.1f} CPU ms a frame, {1 / seconds:.0f} frames a second")
    widget.hide()


def drawing():
    """Noisy sines roll by, with a million points of each in view."""
    times, names = np.arange(1.2 * POINTS) / POINTS, [f"channel {n}" for n in range(CHANNELS)]
    values = np.sin(20 * times[:, None] + np.arange(CHANNELS))
    values += np.random.default_rng(0).normal(0, 0.05, values.shape)
    history = SignalHistory()
    history.add(Block(Health(State.STREAMING), (Trace(tuple(map(Channel, names)), times, values),)))
    for title, groups in (("one plot", [names]), ("a plot each", [[name] for name in names])):
        scope, plots = Scope(), [Plot(PlotKind.TRACES, tuple(group)) for group in groups]
        scope.build(plots, Frame(history.past), Look(LIGHT))
        time_frames(title, scope, lambda at, s=scope: s.draw(Frame(history.past, at, at + 1)))

    peer = pyqtgraph.PlotWidget()
    peer.setDownsampling(auto=True, mode="peak")
    curves = [peer.plot() for _ in names]

    def draw(at):
        rows = slice(int(at * POINTS), int(at * POINTS) + POINTS)
        for curve, column in zip(curves, values.T, strict=True):
            curve.setData(times[rows], column[rows])

    time_frames("pyqtgraph's peak downsampling, one plot", peer, draw)


def megabytes(process):
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
    return pages * resource.getpagesize() / 1e6


def watch(title, window, seconds):
    capture, counter = window.monitor.capture, PaintCounter()
    wait(until=lambda: window.monitor.view.plots)
    window.monitor.scope.viewport().installEventFilter(counter)
    processes, memory = (os.getpid(), window.session.live.worker.process_id), []
    start, cpu, first = time.monotonic(), time.process_time(), capture.health
    for _ in range(10):
        wait(seconds / 10)
        memory.append(f"{sum(map(megabytes, processes)):.0f}")
    elapsed, last = time.monotonic() - start, capture.health
    print(
        f"{title}: {(last.samples - first.samples) / elapsed:,.0f} samples/s, "
        f"{(last.received_bytes - first.received_bytes) / elapsed / 1e6:.2f} MB/s, "
        f"{last.lost_samples + capture.status.unplotted} lost, {counter.count / elapsed:.0f} "
        f"frames a second at {1000 * (time.process_time() - cpu) / counter.count:.1f} CPU ms each, "
        f"{last.state}\n  resident MB of window and worker, by tenths: {' '.join(memory)}"
    )


def streaming(folder, seconds):
    window = MainWindow()
    window.show()
    with closing(window.session) as session, closing(Terminal(folder)) as board:
        session.open(open_source("example:sine", None))
        wait(until=lambda: session.project and not session.heavy.is_busy)
        edit_within(session, "stimulus", rate=100_000)
        window.go_to(window.monitor)
        watch("Sine emulator", window, min(seconds, 30))

        edit_within(session, "monitor", connection=PortConnection(board.port))
        window.monitor.capture.start()
        wait(until=lambda: window.monitor.capture.health)
        wait(1)
        sender = multiprocessing.get_context("fork").Process(
            target=send, args=(board, seconds + 60)
        )
        sender.start()
        watch("Pseudo-terminal", window, seconds)
        sender.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["NPU_WORKBENCH_HOME"] = scratch
        application = start_qt()
        appearance().apply(LIGHT)
        drawing()
        streaming(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 3)
