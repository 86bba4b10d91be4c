"""What the graph panes and the inspector of one session have in common."""

from collections.abc import Iterable
from functools import partial

from PySide6.QtCore import QObject, Signal

from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.api import diagrams
from npu_workbench.compiler.results import Budgets, Inspection
from npu_workbench.diagram.diagram import Body, Diagram, View
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.session import Session

_KEPT_LAYOUTS = 8


class SharedGraph(QObject):
    outdated = Signal()
    """There is a new inspection, and no layout for it yet."""
    laid_out = Signal()
    """A layout has arrived, failed or been cancelled."""
    figures_changed = Signal()
    """A result that colours the graph or fills the table has arrived, or gone stale."""
    inner_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.inspection: Inspection | None = session.inspection.result
        self.inner: tuple[Body, int] | None = None
        """The node picked inside a body. The session's selection can only name its owner."""
        self.errors: LayerErrors | None = None
        self.budgets: Budgets | None = None
        """Both only while they answer the project's settings."""
        self._session = session
        self._layouts: dict[View, Job[Diagram]] = {}
        self._spare = [
            Job[Diagram](session.resident, f"layout {lane}") for lane in range(_KEPT_LAYOUTS)
        ]
        for task in self._spare:
            task.succeeded.connect(self.laid_out)
            task.failed.connect(self.laid_out)
        session.resident.killed.connect(self.laid_out)
        session.inspection.changed.connect(self._follow_inspection)
        session.analysis.changed.connect(self._follow_figures)
        session.budgets.changed.connect(self._follow_figures)
        session.recipe_changed.connect(self._follow_figures)
        session.selection_changed.connect(self._leave_inner)
        session.retold.connect(self.figures_changed)

    @classmethod
    def of(cls, session: Session) -> "SharedGraph":
        return session.findChild(cls) or cls(session)

    def layout(self, view: View) -> Job[Diagram]:
        """The layout of a view, which is begun if no pane has asked for it lately."""
        task = self._layouts.pop(view, None)
        if task is None:
            task = (
                self._spare.pop() if self._spare else self._layouts.pop(next(iter(self._layouts)))
            )
            task.result = None
            if project := self._session.inspection.answered:
                task.start(project, partial(diagrams.draw, project, view))
        self._layouts[view] = task
        return task

    def forget(self, view: View) -> None:
        """So that it is laid out anew."""
        self._spare.append(self._layouts.pop(view))
        self.laid_out.emit()

    def select(self, nodes: Iterable[int]) -> None:
        """Until a changed file is reloaded, a layout of it may have more nodes than are known."""
        count = len(self.inspection.nodes) if self.inspection else 0
        self._session.select(node for node in nodes if node < count)

    def pick_inner(self, inner: tuple[Body, int] | None) -> None:
        if inner != self.inner:
            self.inner = inner
            self.inner_changed.emit()

    def _leave_inner(self) -> None:
        self.pick_inner(None)

    def _follow_figures(self) -> None:
        session, project = self._session, self._session.project
        errors = session.analysis.result if session.analysis.answers(project) else None
        budgets = session.budgets.result if session.budgets.answers(project) else None
        if errors is not self.errors or budgets is not self.budgets:
            self.errors, self.budgets = errors, budgets
            self.figures_changed.emit()

    def _follow_inspection(self) -> None:
        inspection = self._session.inspection.result
        if inspection is self.inspection:
            return
        self.inspection = inspection
        while self._layouts:
            self._spare.append(self._layouts.popitem()[1])
            self._spare[-1].stop()
        self._leave_inner()
        self.select(self._session.selection)
        self.outdated.emit()
