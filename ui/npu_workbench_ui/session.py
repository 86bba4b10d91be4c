"""The open project, the work that is done on it, and the selection that all panes share."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.api import accuracy, models
from npu_workbench.base.errors import InputError, TargetUnavailable, UnknownName
from npu_workbench.compiler.bundle.folder import recover_folder
from npu_workbench.compiler.results import Budgets, Compilation, Inspection, Quantization
from npu_workbench.project.document import Document
from npu_workbench.project.project import Project
from npu_workbench.targets.catalog import TARGETS
from npu_workbench_ui.jobs import Job, Runner


class Session(QObject):
    opened = Signal()
    """Another project has taken the place of the last."""
    reloaded = Signal()
    changed = Signal()
    """The project was opened, edited, undone, reloaded or saved."""
    recipe_changed = Signal()
    """Results must be computed anew: the model or a setting that they depend on has changed."""
    selection_changed = Signal()
    probed = Signal()
    """The user wants to see a tensor in Monitor."""
    complained = Signal(str)
    noticed = Signal(str)
    retold = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.document: Document | None = None
        self.selection: tuple[int, ...] = ()
        """Indices among the nodes of the user's file."""
        self.resident, self.heavy, self.live = Runner(self), Runner(self), Runner(self)
        self.opening = Job[Inspection](self.resident, "open")
        self.inspection = Job[Inspection](self.resident, "inspect")
        self.quantization = Job[Quantization](self.heavy, "build")
        self.compilation = Job[Compilation](self.heavy, "build")
        self.budgets = Job[Budgets](self.heavy, "budgets")
        self.analysis = Job[LayerErrors](self.heavy, "build")
        """Follows each quantization, and gives way to anything else in its lane."""
        self._arriving: Document | None = None
        self._may_leave: Callable[[], bool] = lambda: True
        self._bundle: Path | None = None
        self.opening.succeeded.connect(self._adopt)
        self.opening.failed.connect(self._open_without_lost_name)
        self.opening.failed.connect(self._open_for_another_target)
        self.inspection.failed.connect(self._edit_out_lost_name)
        self.quantization.succeeded.connect(self._estimate_budgets)
        self.quantization.succeeded.connect(self.analyse)
        self.compilation.succeeded.connect(self._take_quantization)
        self.compilation.failed.connect(self._tidy_bundle)
        self.compilation.failed.connect(self.measure)

    @property
    def project(self) -> Project | None:
        return self.document.project if self.document else None

    def retell(self) -> None:
        """Announce the present state once more, for panes that have only just been made."""
        if self.document:
            for task in (self.inspection, self.quantization, self.budgets, self.analysis):
                task.changed.emit()
            self.retold.emit()
            self.changed.emit()

    def start_workers(self) -> None:
        """Ahead of the first job, so that it does not wait for onnx to be imported."""
        self.resident.worker.start()
        self.heavy.worker.start()

    def open(
        self,
        project: Project,
        path: Path | None = None,
        may_leave: Callable[[], bool] = lambda: True,
    ) -> None:
        """The open project gives way once the new one has proved readable, if it then may."""
        self._arriving, self._may_leave = Document(project, path), may_leave
        self.open_amended(project)

    def open_amended(self, project: Project) -> None:
        """Try the project that failed to open once more, with what it lacked."""
        self.opening.start(project, partial(models.inspect, project))

    def edit(self, **fields: Any) -> None:
        self._amend(lambda project: replace(project, **fields))

    def change_settings(self, changes: Mapping[str, object]) -> None:
        self._amend(lambda project: project.with_settings(changes))

    def undo(self) -> None:
        self._step(Document.undo)

    def redo(self) -> None:
        self._step(Document.redo)

    def save(self, path: Path, overwrites: bool = False) -> bool:
        try:
            self._step(lambda document: document.save(path, overwrites))
        except InputError as error:
            self.complained.emit(str(error))
            return False
        return True

    def reload(self) -> None:
        """Read the model and the data again, and keep the settings."""
        for task in (self.inspection, *self.heavy.findChildren(Job)):
            task.outdate()
        self.analysis.settle(None, None)
        self.select(())
        self._recompute()
        self.reloaded.emit()
        self.changed.emit()

    def select(self, nodes: Iterable[int]) -> None:
        if (selection := tuple(nodes)) != self.selection:
            self.selection = selection
            self.selection_changed.emit()

    @property
    def can_quantize(self) -> bool:
        inspection = self.inspection.result
        is_prequantized = inspection is not None and inspection.is_prequantized
        return self.project is not None and (is_prequantized or bool(self.project.calibration))

    def measure(self) -> None:
        """Quantize and compare with float. A compile under way is left to finish first."""
        project = self.project
        if self.compilation.is_running:
            return
        self.budgets.stop()
        if project and self.can_quantize:
            self.quantization.start(project, partial(models.quantize, project))
        else:
            self.quantization.settle(None, None)
            self.analysis.settle(None, None)

    def analyse(self) -> None:
        """Find the layers to blame, unless they are known."""
        project, inspection = self.project, self.inspection.result
        if project is None or self.compilation.is_running or self.analysis.answers(project):
            return
        if self.can_quantize and inspection and not inspection.is_prequantized:
            self.analysis.start(project, partial(accuracy.analyse, project))

    def compile(self, folder: Path) -> None:
        if project := self.project:
            self._bundle = folder.resolve()
            self.compilation.start(project, partial(models.compile_into, project, folder))

    def cancel(self) -> None:
        if self.opening.is_running:
            self.resident.kill()
            if self.inspection.was_stopped:  # It was for the project that stays open.
                self._inspect()
            return
        self._stop_heavy_work()

    def _stop_heavy_work(self) -> None:
        self.heavy.kill()
        self._tidy_bundle()

    def _tidy_bundle(self) -> None:
        if self._bundle:
            recover_folder(self._bundle)

    def close(self) -> None:
        self._stop_heavy_work()
        self.resident.kill()
        self.live.kill()

    def _amend(self, change: Callable[[Project], Project]) -> None:
        try:
            self._step(lambda document: document.edit(change(document.project)))
        except InputError as error:
            self.complained.emit(str(error))
            self.changed.emit()  # so that the control shows the project's value again

    def _step(self, act: Callable[[Document], None]) -> None:
        if self.document:
            before = self.document.project
            act(self.document)
            if self.document.project.recipe != before.recipe:
                self._recompute()
            self.changed.emit()

    def _recompute(self) -> None:
        if self.project:
            self._inspect()
            self.measure()
            self.recipe_changed.emit()

    def _inspect(self) -> None:
        if project := self.project:
            self.inspection.start(project, partial(models.inspect, project))

    def _adopt(self, inspection: Inspection) -> None:
        project = self.opening.answered
        assert self._arriving
        assert project
        if not self._may_leave():
            return
        if self.compilation.is_running:
            self._stop_heavy_work()
        self.select(())
        self.document = self._arriving
        self.document.edit(project)
        for task in (self.compilation, self.quantization, self.budgets, self.analysis):
            if task.asked or task.result:  # Or else panes would be drawn again for nothing.
                task.settle(None, None)
        self.opened.emit()
        self.inspection.settle(project, inspection)
        self.measure()
        self.recipe_changed.emit()
        self.changed.emit()

    def _estimate_budgets(self) -> None:
        if project := self.quantization.answered:
            self.budgets.start(project, partial(models.estimate_budgets, project))

    def _take_quantization(self, compilation: Compilation) -> None:
        self.budgets.settle(self.compilation.answered, compilation.budgets)
        self.quantization.settle(self.compilation.answered, compilation.quantization)
        if self.quantization.answers(self.project):
            self.analyse()
        else:
            self.measure()

    def _open_without_lost_name(self, error: Exception) -> None:
        if amended := self._without_lost_name(self.opening.asked, error):
            self.open_amended(amended)

    def _open_for_another_target(self, error: Exception) -> None:
        """A missing extra must not lock the user out of the project."""
        if isinstance(error, TargetUnavailable) and (project := self.opening.asked):
            self.noticed.emit(f"Opened for {TARGETS[0].title} instead. {error}")
            self.open_amended(replace(project, target=TARGETS[0].name))

    def _edit_out_lost_name(self, error: Exception) -> None:
        if self.document and (amended := self._without_lost_name(self.project, error)):
            self._step(lambda document: document.correct(amended))

    def _without_lost_name(self, project: Project | None, error: Exception) -> Project | None:
        """A list that names a layer which is gone must not lock the user out of the project."""
        if project is None or not isinstance(error, UnknownName):
            return None
        changes = {
            key: [name for name in names if name != error.name]
            for key, names in project.settings.items()
            if isinstance(names, tuple) and error.name in names
        }
        if not changes:
            return None
        self.noticed.emit(f"{error} It was taken out of {' and '.join(changes)}.")
        return project.with_settings(changes)
