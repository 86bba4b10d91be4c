"""The graph viewer: time from opening a model to its coloured graph, stalls, and frame times.

    python -m tests.benchmarks.graph [NAME ...]

The peer is Graphviz's dot given the same graph whole, where it ends within seconds.
"""

import os
import sys
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from PySide6.QtCore import QEventLoop, QPointF, Qt, QTimer

from npu_workbench.project.project import Project
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.application import start_qt
from npu_workbench_ui.shell.window import MainWindow
from npu_workbench_ui.theme import LIGHT
from tests.benchmarks.measuring import heading, row
from tests.diagram.graphs import residual_chain, transformer
from tests.support.nets import Net

LIGHT_MODELS = Path(onnx.__file__).parent / "backend/test/data/light"
NODES = 10_000
MODELS = {
    "densenet": ("DenseNet-121", "1 s", lambda _: LIGHT_MODELS / "light_densenet121.onnx"),
    "residual": ("Residual chain", "5 s", lambda at: residual_chain(NODES).save(at, name="r.onnx")),
    "transformer": ("Transformer", "5 s", lambda at: transformer(NODES).save(at, name="t.onnx")),
}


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


def dot_whole(path):
    import pygraphviz

    nodes = onnx.load(path).graph.node
    producers = {name: index for index, node in enumerate(nodes) for name in node.output}
    graph = pygraphviz.AGraph(directed=True)
    for index, node in enumerate(nodes):
        graph.add_edges_from((producers[name], index) for name in node.input if name in producers)
    start = time.perf_counter()
    graph.layout("dot")
    return time.perf_counter() - start


def measure(window, title, target, path):
    seconds, stall = open_and_draw(window, path)
    pane = window.model.graph
    count, middle = len(window.session.inspection.result.nodes), pane.picture.bounds.center()
    pans = [
        [(middle + QPointF(0, 13 * step / zoom), zoom) for step in range(60)]
        for zoom in (1, 0.4, 0.1, 0.01)
    ]
    zooming = [(middle, 2 * 0.93**step) for step in range(110)]
    frame = max(slow_frame(pane, moves) for moves in (*pans, zooming))
    row(
        f"{title}, {count:,} nodes",
        target,
        f"{seconds:.2f} s",
        f"{dot_whole(path):.2f} s" if count < 2000 else "",
        f"{1000 * stall:.0f} ms",
        f"{frame:.1f} ms",
    )


def main():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    start_qt()
    appearance().apply(LIGHT)
    window = MainWindow()
    window.show()
    with TemporaryDirectory() as scratch:
        first = Net((1, 4))
        first.add("Relu")
        open_and_draw(window, first.save(Path(scratch)))  # starts the worker
        limits = "Longest stall (target 50 ms)", "Frame (target 16 ms)"
        heading("Model", "Target", "Open to coloured graph", "Peer: dot's layout alone", *limits)
        for name in sys.argv[1:] or MODELS:
            title, target, make = MODELS[name]
            measure(window, title, target, make(Path(scratch)))
    window.session.close()


if __name__ == "__main__":
    main()
