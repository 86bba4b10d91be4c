"""Pictures of the real window, taken without a screen."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PySide6.QtCore import QEventLoop, QPoint, QSizeF, QTimer

from npu_workbench.base.errors import InputError
from npu_workbench.project.project import Project
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.application import start_offscreen
from npu_workbench_ui.graph.drawing.export import export_graph
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.printing import Drawing, picture_format
from npu_workbench_ui.shell.window import MainWindow
from npu_workbench_ui.theme import THEMES

_POLL_MS = 20


def take_screenshot(project: Project, view: str, theme: str, path: Path) -> None:
    picture_format(path)
    os.environ["QT_SCALE_FACTOR"] = "2"  # so that icons are as sharp as the text
    start_offscreen()
    appearance().apply(THEMES[theme])
    with TemporaryDirectory() as scratch, _own_folder_at(Path(scratch, "home")):
        window = MainWindow()
        window.show()
        window.setFocus()
        try:
            _stage(window, project, view, Path(scratch))
            if view == "graph":
                export_graph(window.model.graph.picture, path)
            else:
                _drawing_of(window).save(path)
        finally:
            window.session.close()
            window.hide()


@contextmanager
def _own_folder_at(folder: Path) -> Iterator[None]:
    """A picture neither shows nor changes what the user's own windows remember."""
    usual = os.environ.get("NPU_WORKBENCH_HOME", "")
    os.environ["NPU_WORKBENCH_HOME"] = str(folder)
    try:
        yield
    finally:
        os.environ["NPU_WORKBENCH_HOME"] = usual


def _stage(window: MainWindow, project: Project, view: str, scratch: Path) -> None:
    session = window.session
    session.open(project)
    _finish(session.opening)
    if view == "graph":
        session.cancel()  # The graph needs no accuracy figures.
        _wait_until(lambda: window.model.graph.is_ready or window.model.graph.error)
        _refuse(window.model.graph.error)
        return
    _finish(session.quantization)
    match view:
        case "model":
            _wait_until(lambda: window.model.graph.is_ready or window.model.graph.error)
            session.select(_first_problem(window))
        case "quantize":
            window.go_to(window.quantize)
        case "compile":
            window.compile.folder.setText(str(scratch / window.compile.usual_folder.name))
            window.commands["compile"].trigger()
            _finish(session.compilation)
            window.compile.folder.setText(window.compile.usual_folder.name)
        case "review":
            window.go_to(window.review)
            _finish(window.review.report.finding)
        case "compare":
            window.go_to(window.review)
            window.review.bring_forward(window.review.compare)
        case "monitor":
            monitor, stream = window.monitor, window.monitor.capture.stream
            window.go_to(monitor)
            _wait_until(lambda: monitor.is_full or not stream.is_running)
            _refuse(stream.error or monitor.hint)
    _wait_until(lambda: not (session.resident.is_busy or session.heavy.is_busy))
    _wait_until(lambda: True)  # One more round, in which layouts make room for the last figures.


def _first_problem(window: MainWindow) -> list[int]:
    inspection = window.session.inspection.result
    assert inspection
    return [index for index, verdict in enumerate(inspection.verdicts) if verdict.reasons][:1]


def _drawing_of(window: MainWindow) -> Drawing:
    title = window.windowTitle().replace("[*]", "")
    return Drawing(QSizeF(window.size()), lambda painter: window.render(painter, QPoint()), title)


def _finish(task: Job[Any]) -> None:
    _wait_until(lambda: not task.is_running)
    _refuse(task.error)


def _refuse(cause: Exception | str | None) -> None:
    if cause:
        raise InputError(str(cause))


def _wait_until(condition: Callable[[], object]) -> None:
    loop = QEventLoop()
    while True:
        QTimer.singleShot(_POLL_MS, loop.quit)
        loop.exec()
        if condition():
            return
