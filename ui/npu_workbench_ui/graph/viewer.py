"""A canvas that follows the session: its layout, its colours and its selection."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from npu_workbench.compiler.results import Inspection
from npu_workbench.diagram.diagram import Box, Chosen, Diagram, Group, View
from npu_workbench.workers.worker import WorkerError
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.graph.canvas import Canvas
from npu_workbench_ui.graph.drawing.colourings import COLOURINGS
from npu_workbench_ui.graph.drawing.picture import Picture
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session


class Viewer(QObject):
    changed = Signal()
    """The view, the colouring or the picture."""

    def __init__(self, session: Session, canvas: Canvas, colouring: str) -> None:
        super().__init__(canvas)
        self.session, self.canvas = session, canvas
        self.view = View()
        self.colouring = colouring
        self.current: int | None = None
        """The box that keys move on from."""
        self.is_ready = False
        self.error: Exception | None = None
        self._shared = SharedGraph.of(session)
        self._inspection = self._shared.inspection
        self._fixable: frozenset[int] = frozenset()
        self._is_picking = False
        session.opened.connect(self._start_over)
        session.selection_changed.connect(self._follow_selection)
        self._shared.outdated.connect(self._follow_inspection)
        self._shared.laid_out.connect(self._refresh)
        self._shared.figures_changed.connect(self.recolour)
        Imports.of(session).found_changed.connect(self.recolour)
        Comparer.of(session).changes_changed.connect(self._follow_changes)
        canvas.picked.connect(self.pick)
        canvas.activated.connect(self.activate)
        self._refresh()

    @property
    def diagram(self) -> Diagram | None:
        return self.canvas.picture.diagram if self.canvas.picture else None

    @property
    def selected_boxes(self) -> list[Box]:
        diagram = self.diagram
        return [diagram.boxes[index] for index in self.canvas.selected] if diagram else []

    @property
    def can_collapse_selection(self) -> bool:
        """Inside a body every box stands for the same node, so none can be told apart."""
        return sum(bool(box.nodes) for box in self.selected_boxes) > 1 and not self.view.body

    def show_as_run(self, as_run: bool) -> None:
        self._show(replace(self.view, as_run=as_run, body=()))

    def colour_by(self, colouring: str) -> None:
        self.colouring = colouring
        self.recolour()

    def show_fixable(self, nodes: Iterable[int]) -> None:
        if (fixable := frozenset(nodes)) != self._fixable:
            self._fixable = fixable
            self.recolour()

    def recolour(self) -> None:
        if self.is_ready and self.diagram:
            self.canvas.show_picture(self._picture(self.diagram))
        self.changed.emit()

    def try_again(self) -> None:
        self._shared.forget(self.view)

    def collapse(self, *groups: Group) -> None:
        collapsed = tuple(dict.fromkeys((*self.view.collapsed, *groups)))
        self._show(replace(self.view, collapsed=collapsed))

    def collapse_selection(self) -> None:
        if self.can_collapse_selection:
            self.collapse(Chosen(frozenset(self.session.selection)))

    def expand(self, *groups: Group) -> None:
        kept = tuple(group for group in self.view.collapsed if group not in groups)
        self._show(replace(self.view, collapsed=kept))

    def enter(self, index: int, body: str) -> None:
        self._show(replace(self.view, body=(*self.view.body, (index, body))))

    def leave(self) -> None:
        self._show(replace(self.view, body=self.view.body[:-1]))

    def activate(self, index: int) -> None:
        """Expand a group, enter a body, or follow a link."""
        if self.is_ready and self.diagram:
            box = self.diagram.boxes[index]
            if box.group:
                self.expand(box.group)
            elif box.bodies and box.index is not None:
                self.enter(box.index, box.bodies[0])
            elif box.far_ends:
                self.go_to(box.far_ends[0])

    def go_to(self, box: int) -> None:
        self.pick([box])
        self.canvas.reveal([box])

    def pick(self, boxes: Sequence[int], adding: bool = False) -> None:
        """Adding a single box that is already selected takes it out."""
        diagram = self.diagram
        if not self.is_ready or diagram is None:
            return
        if adding:
            before = set(self.canvas.selected)
            boxes = sorted(before ^ set(boxes) if len(boxes) == 1 else before | set(boxes))
        self.current = boxes[-1] if boxes else None
        self.canvas.highlight(list(boxes))
        self._is_picking = True
        self._shared.select(dict.fromkeys(n for box in boxes for n in diagram.boxes[box].nodes))
        self._is_picking = False
        inner = diagram.boxes[boxes[0]].index if self.view.body and len(boxes) == 1 else None
        self._shared.pick_inner(None if inner is None else (self.view.body, inner))

    def _show(self, view: View) -> None:
        self.view = view
        self._refresh()

    def _start_over(self) -> None:
        self.view, self.is_ready = View(as_run=self.view.as_run), False
        self.canvas.picture = None

    def _follow_inspection(self) -> None:
        before, after = self._inspection, self._shared.inspection
        self._inspection = after
        named = tuple(each for each in self.view.collapsed if not isinstance(each, Chosen))
        without_indices = View(self.view.as_run, collapsed=named)
        if self.view != without_indices and _labels(before) != _labels(after):
            self.view = without_indices  # They now mean other nodes.
        self._refresh()

    def _refresh(self) -> None:
        task = self._shared.layout(self.view) if self._shared.inspection else None
        diagram, shown = task.result if task else None, self.diagram
        self.is_ready, self.error = diagram is not None, task.error if task else None
        if task and task.was_stopped:
            self.error = WorkerError("It was cancelled.")
        if diagram is not None and diagram is not shown:
            is_elsewhere = shown is None or shown.view.body != diagram.view.body
            self.canvas.show_picture(self._picture(diagram), from_start=is_elsewhere)
            self._highlight_selection(reveal=shown is None or shown.view != diagram.view)
        self.changed.emit()

    def _picture(self, diagram: Diagram) -> Picture:
        project, view = self.session.inspection.answered or self.session.project, diagram.view
        assert project
        shown = "layers as the target runs them" if view.as_run else "the file as written"
        if view.body:
            shown = "inside " + " / ".join(name for _, name in view.body)
        return Picture(
            diagram,
            COLOURINGS[self.colouring].shading(self.session, diagram),
            project.model.name,
            f"{project.chip.title} · {shown}",
            frozenset() if view.body else self._fixable,
        )

    def _follow_changes(self) -> None:
        if self.colouring == "changes":
            self.recolour()

    def _follow_selection(self) -> None:
        if self._is_picking or not self.is_ready:
            return
        if self.view.body and self.session.selection:
            self._show(replace(self.view, body=()))
        else:
            self._highlight_selection(reveal=True)

    def _highlight_selection(self, reveal: bool) -> None:
        diagram = self.diagram
        is_shown = diagram is not None and not diagram.view.body
        boxes = diagram.boxes_of(self.session.selection) if diagram and is_shown else []
        self.current = boxes[0] if boxes else None
        self.canvas.highlight(boxes)
        if reveal:
            self.canvas.reveal(boxes)


def _labels(inspection: Inspection | None) -> list[tuple[str, str]]:
    return [(node.op_type, node.label) for node in inspection.nodes] if inspection else []
