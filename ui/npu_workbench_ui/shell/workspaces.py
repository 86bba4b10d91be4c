"""A window with a session and its workspaces, each imported and made when it is first needed."""

import gc
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QMainWindow, QStackedWidget

from npu_workbench_ui.session import Session
from npu_workbench_ui.workspace import Workspace

if TYPE_CHECKING:
    from npu_workbench_ui.compile.workspace import CompileWorkspace
    from npu_workbench_ui.model.workspace import ModelWorkspace
    from npu_workbench_ui.monitor.plotter import Plotter
    from npu_workbench_ui.monitor.workspace import MonitorWorkspace
    from npu_workbench_ui.quantize.workspace import QuantizeWorkspace
    from npu_workbench_ui.report.workspace import ReviewWorkspace

TITLES = ("Model", "Quantize", "Compile", "Monitor", "Review")
"""Each has a property of its name below."""

_Kind = TypeVar("_Kind", bound=Workspace)


class WorkspaceWindow(QMainWindow):
    painted = Signal()
    graph_wanted = Signal()
    data_wanted = Signal()
    fixes_changed = Signal()
    snapshot_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.session = session = Session(self)
        self._pages = QStackedWidget()
        self._made: list[Workspace] = []
        session.opening.changed.connect(self.make_first_workspace)

    def workspace(self, title: str) -> Workspace:
        workspace: Workspace = getattr(self, title.lower())
        return workspace

    def make_first_workspace(self) -> None:
        """While a model is being read, since it will be shown there."""
        self.workspace(TITLES[0])

    @cached_property
    def model(self) -> "ModelWorkspace":
        from npu_workbench_ui.model.workspace import ModelWorkspace

        model = self._add(ModelWorkspace(self.session))
        model.fixer.changed.connect(self.fixes_changed)
        return model

    @cached_property
    def quantize(self) -> "QuantizeWorkspace":
        from npu_workbench_ui.quantize.workspace import QuantizeWorkspace

        return self._add(QuantizeWorkspace(self.session))

    @cached_property
    def compile(self) -> "CompileWorkspace":
        from npu_workbench_ui.compile.workspace import CompileWorkspace

        compiling = self._add(CompileWorkspace(self.session))
        compiling.checks.graph_wanted.connect(self.graph_wanted)
        compiling.vendor.graph_wanted.connect(self.graph_wanted)
        compiling.data_wanted.connect(self.data_wanted)
        return compiling

    @cached_property
    def monitor(self) -> "MonitorWorkspace":
        from npu_workbench_ui.monitor.workspace import MonitorWorkspace

        monitor = self._add(MonitorWorkspace(self.session))
        monitor.transport.snapshot_wanted.connect(self.snapshot_wanted)
        monitor.data_wanted.connect(self.data_wanted)
        return monitor

    @cached_property
    def plotter(self) -> "Plotter":
        from npu_workbench_ui.monitor.plotter import Plotter

        return Plotter()

    @cached_property
    def review(self) -> "ReviewWorkspace":
        from npu_workbench_ui.report.workspace import ReviewWorkspace

        return self._add(ReviewWorkspace(self.session))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self.painted.emit()

    def _add(self, workspace: _Kind) -> _Kind:
        self._pages.addWidget(workspace)
        self._made.append(workspace)
        setattr(self, workspace.windowTitle().lower(), workspace)  # The news may ask for it.
        self.session.retell()
        gc.freeze()  # Looking through all that is loaded by now would stall the window.
        return workspace
