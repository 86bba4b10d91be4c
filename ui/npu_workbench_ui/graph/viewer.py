"""A canvas that follows the session: its layout, its colours and its selection."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from npu_workbench.compiler.results import Inspection
from npu_workbench.diagram.diagram import (
    Box,
    Chosen,
    Diagram,
    Group,
    Match,
    Overview,
    Stretch,
    View,
)
from npu_workbench.workers.worker import WorkerError
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.graph.canvas import Canvas
from npu_workbench_ui.graph.drawing.colourings import COLOURINGS
from npu_workbench_ui.graph.drawing.picture import Picture
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import while_shown


class Viewer(QObject):
    changed = Signal()
    """The view, the colouring or the picture."""

    def __init__(
        self, session: Session, canvas: Canvas, colouring: str, pane: QWidget | None
    ) -> None:
        """With a pane, nothing is laid out or coloured while that is out of sight."""
        super().__init__(canvas)
        self._refresh = while_shown(pane, self._follow_view) if pane else self._follow_view
        self.session, self.canvas = session, canvas
        self.view = View(overview=Overview())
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
        canvas.resized.connect(self._refresh)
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
        is_several = sum(bool(box.nodes) for box in self.selected_boxes) > 1
        return is_several and not (self.view.body or self.view.overview)

    def show_as_run(self, as_run: bool) -> None:
        self._show(replace(self.view, as_run=as_run, body=(), overview=None))

    def show_overview(self) -> None:
        """With every box folded again."""
        self._show(replace(self.view, body=(), overview=Overview()))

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

    def expand(self, *groups: Group | Stretch) -> None:
        self.canvas.hold_still()
        if overview := self.view.is_overview and self.view.overview:
            opened = (*overview.opened, *(each for each in groups if isinstance(each, Stretch)))
            self._show(replace(self.view, overview=replace(overview, opened=opened)))
        else:
            kept = tuple(group for group in self.view.collapsed if group not in groups)
            self._show(replace(self.view, collapsed=kept))

    def enter(self, index: int, body: str) -> None:
        self._show(replace(self.view, body=(*self.view.body, (index, body))))

    def leave(self) -> None:
        """Leave a body, or else fold the box that was opened last."""
        if overview := self.view.is_overview and self.view.overview:
            opened = overview.opened[:-1] if overview.uncovered is None else overview.opened
            self._show(
                replace(self.view, overview=replace(overview, opened=opened, uncovered=None))
            )
        else:
            self._show(replace(self.view, body=self.view.body[:-1]))

    def uncover(self, nodes: Sequence[int]) -> None:
        """Select nodes, and open the overview's boxes around the first."""
        diagram, overview = self.diagram, self.view.overview
        self._shared.select(nodes)
        holders = diagram.boxes_of(nodes[:1]) if diagram else []
        if overview and diagram and any(diagram.boxes[box].group for box in holders):
            self.canvas.hold_still()
            self._show(replace(self.view, overview=replace(overview, uncovered=nodes[0])))

    def go_to_match(self, match: Match) -> None:
        if self.diagram and self.diagram.boxes[match.index].group and self.view.is_overview:
            self.uncover(match.box.nodes)
        else:
            self.go_to(match.index)

    def trace(self, downstream: bool) -> None:
        if inspection := self._shared.inspection:
            self._is_picking = True
            self._shared.select(inspection.traced(self.session.selection, downstream))
            self._is_picking = False
            self._highlight_selection(reveal=False)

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
        overview = self.view.overview and Overview()
        self.view, self.is_ready = View(self.view.as_run, overview=overview), False
        self.canvas.picture = None

    def _follow_inspection(self) -> None:
        before, after = self._inspection, self._shared.inspection
        self._inspection, self.is_ready = after, False
        named = tuple(each for each in self.view.collapsed if not isinstance(each, Chosen))
        without_indices = View(self.view.as_run, (), named, self.view.overview and Overview())
        if self.view != without_indices and _labels(before) != _labels(after):
            self.view = without_indices  # They now mean other nodes.
        self._refresh()

    def _follow_view(self) -> None:
        overview = self.view.overview
        if overview and not overview.opened and overview.uncovered is None:
            self.view = replace(self.view, overview=Overview(*self.canvas.room))
        task = self._shared.layout(self.view) if self._shared.inspection else None
        diagram, shown = task.result if task else None, self.diagram
        self.is_ready, self.error = diagram is not None, task.error if task else None
        if task and task.was_stopped:
            self.error = WorkerError("It was cancelled.")
        if diagram is not None and diagram is not shown:
            is_elsewhere = shown is None or _is_elsewhere(shown.view, diagram.view)
            self.canvas.show_picture(self._picture(diagram), from_start=is_elsewhere)
            self._highlight_selection(reveal=shown is None or _moves(shown.view, diagram.view))
        self.changed.emit()

    def _picture(self, diagram: Diagram) -> Picture:
        project, view = self.session.inspection.answered or self.session.project, diagram.view
        assert project
        shown = "layers as the target runs them" if view.as_run else "the file as written"
        if view.overview:
            shown = "overview"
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


def _is_elsewhere(old: View, new: View) -> bool:
    """An overview with nothing opened is always shown whole."""
    whole = new.overview and Overview(new.overview.across, new.overview.down)
    return old.body != new.body or (old != new and new.is_overview and new.overview == whole)


def _moves(old: View, new: View) -> bool:
    """Whether the selection may have left the user's sight. A box opens where it is."""
    if old.overview and new.overview and old.body == new.body:
        return new.overview.uncovered not in (None, old.overview.uncovered)
    return old != new


def _labels(inspection: Inspection | None) -> list[tuple[str, str]]:
    return [(node.op_type, node.label) for node in inspection.nodes] if inspection else []
