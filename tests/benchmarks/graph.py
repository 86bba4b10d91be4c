"""The graph viewer: time from opening a model to its coloured graph, stalls, and frame times.

    python -m tests.benchmarks.graph [NAME ...]

The peer is Netron in a headless Chromium. It needs playwright, and chromium on the PATH.
"""

import os
import shutil
import sys
import time
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from PySide6.QtCore import QEventLoop, QPointF, Qt, QTimer

from npu_workbench.diagram.netron import serve
from npu_workbench.project.project import Project
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.application import start_qt
from npu_workbench_ui.shell.window import MainWindow
from npu_workbench_ui.shell.workspaces import TITLES
from npu_workbench_ui.theme import LIGHT
from tests.benchmarks.measuring import heading, row
from tests.diagram.graphs import residual_chain, transformer
from tests.support.nets import Net

LIGHT_MODELS = Path(onnx.__file__).parent / "backend/test/data/light"
NODES = 10_000
MODELS = {
    "densenet": ("DenseNet-121", lambda _: LIGHT_MODELS / "light_densenet121.onnx"),
    "residual": ("Residual chain", lambda at: residual_chain(NODES).save(at, name="r.onnx")),
    "transformer": ("Transformer", lambda at: transformer(NODES).save(at, name="t.onnx")),
}
NETRON_SECONDS = 40


def run_until(condition):
    """Returns the seconds taken, and the longest that the event loop was kept from a timer."""
    loop, timer = QEventLoop(), QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
    ticks = [time.perf_counter()]

    def tick():
        ticks.append(time.perf_counter())
        if condition():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return ticks[-1] - ticks[0], max(b - a for a, b in pairwise(ticks))


def open_and_draw(window, path):
    session, pane = window.session, window.model.graph
    session.open(Project(path, "am67a"))
    timing = run_until(lambda: not session.opening.is_running and pane.is_ready)
    run_until(lambda: not session.resident.is_busy)
    return timing


def slow_frame(pane, moves):
    """Milliseconds, at the 95th percentile."""
    times = []
    for centre, zoom in moves:
        start = time.perf_counter()
        pane.canvas.look_at(centre, zoom)
        pane.canvas.repaint()
        pane.minimap.repaint()
        times.append(1000 * (time.perf_counter() - start))
    return sorted(times)[len(times) * 95 // 100]


def in_netron(path):
    """From asking for the page to the drawn graph. Nothing but its own server is reached."""
    if not (find_spec("playwright") and (chromium := shutil.which("chromium"))):
        return "not run"
    from playwright.sync_api import TimeoutError, sync_playwright

    address = serve(path.read_bytes(), path.name)
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=offline).new_page()
        page.context.add_cookies([{"name": "consent", "value": "1", "url": address}])
        start = time.perf_counter()
        page.goto(address)
        try:
            page.wait_for_selector("body.default", timeout=1000 * NETRON_SECONDS, state="attached")
        except TimeoutError:
            return f"over {NETRON_SECONDS} s"
        return f"{time.perf_counter() - start:.1f} s"


def frame_time(pane):
    middle = pane.picture.bounds.center()
    pans = [
        [(middle + QPointF(0, 13 * step / zoom), zoom) for step in range(60)]
        for zoom in (1, 0.4, 0.1, 0.01)
    ]
    zooming = [(middle, 2 * 0.93**step) for step in range(110)]
    return f"{max(slow_frame(pane, moves) for moves in (*pans, zooming)):.1f} ms"


def measure(windows, title, path):
    """The second window has made all its workspaces."""
    (seconds, stall), (_, later_stall) = (open_and_draw(each, path) for each in windows)
    session, pane = windows[0].session, windows[0].model.graph
    frames = [frame_time(pane)]
    pane.viewer.show_as_run(False)
    run_until(lambda: pane.is_ready and not session.resident.is_busy)
    frames.append(frame_time(pane))
    pane.viewer.show_overview()
    stalls = f"{1000 * stall:.0f} ms, {1000 * later_stall:.0f} ms"
    name = f"{title}, {len(session.inspection.result.nodes):,} nodes"
    row(name, f"{seconds:.2f} s", in_netron(path), stalls, ", ".join(frames))


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    start_qt()
    appearance().apply(LIGHT)
    windows = MainWindow(), MainWindow()
    for title in TITLES:
        windows[1].workspace(title)
    with TemporaryDirectory() as scratch:
        first = Net((1, 4))
        first.add("Relu")
        for window in windows:
            window.show()
            open_and_draw(window, first.save(Path(scratch)))  # starts the worker
        heading("Model", "Open to graph", "Netron", "Longest stall", "Frame: overview, file")
        for name in sys.argv[1:] or MODELS:
            title, make = MODELS[name]
            measure(windows, title, make(Path(scratch)))
    for window in windows:
        window.session.close()


if __name__ == "__main__":
    main()
