"""Seconds from the command to a painted window, beside an empty PySide6 window.

Run as `python -m tests.benchmarks.start_up`, or under `xvfb-run` to draw with X11.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from tests.benchmarks.measuring import heading, row

RUNS = 5
WATCH = """
import os, time
from PySide6.QtCore import QTimer

def mark(*_):
    print(time.time(), time.process_time(), flush=True)
"""
EMPTY = """
from PySide6.QtWidgets import QApplication, QMainWindow

class Window(QMainWindow):
    def paintEvent(self, _):
        QTimer.singleShot(0, lambda: (mark(), os._exit(0)))

application, window = QApplication(), Window()
window.show()
application.exec()
"""
WORKBENCH = """
import sys
from npu_workbench.cli.main import main
from npu_workbench_ui.shell.window import MainWindow

def show(window, usual=MainWindow.show_as_last_time):
    def poll():
        if {is_there}:
            mark()
            window.session.close()
            os._exit(0)

    window.painted.connect(lambda: QTimer.singleShot(0, poll))
    QTimer(window, interval=10, timeout=lambda: window.session.project and poll()).start()
    usual(window)

MainWindow.show_as_last_time = show
main()
"""
CASES = {
    "The first page": ["1.5 s", WORKBENCH.format(is_there="'onnx' not in sys.modules")],
    "The graph of `example:sine`": [
        "1.5 s",
        WORKBENCH.format(is_there="window.session.project and window.model.graph.is_ready"),
        "example:sine",
    ],
    "Peer: an empty PySide6 window": ["", EMPTY],
}


def seconds(script, *arguments, environment):
    start = time.time()
    command = [sys.executable, "-c", WATCH + script, *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, check=True, timeout=120)
    end, cpu = map(float, done.stdout.split())
    return end - start, cpu


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {
            "NPU_WORKBENCH_HOME": f"{folder}/home",
            "NPU_WORKBENCH_CACHE": f"{folder}/cache",
            "PYTHONDONTWRITEBYTECODE": "",  # An installed copy has its bytecode.
            "QT_QPA_PLATFORM": "" if os.environ.get("DISPLAY") else "offscreen",
        }
        heading("From the command to", "Target", "Time", "CPU time of the window's process")
        for title, (target, *case) in CASES.items():
            _, *runs = (seconds(*case, environment=environment) for _ in range(1 + RUNS))
            medians = map(statistics.median, zip(*runs, strict=True))
            row(title, target, *(f"{each:.2f} s" for each in medians))
