"""Move the selection: along edges, on to the next refusal, or to a box that is searched for."""

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget

from npu_workbench.diagram.diagram import BoxRole, Diagram, Match
from npu_workbench_ui.graph.drawing.picture import touching
from npu_workbench_ui.graph.viewer import Viewer
from npu_workbench_ui.theme import GAP, PLACEMENT_MARKS
from npu_workbench_ui.widgets import STRETCH, label, row, tooltip

_MOST_LISTED, _ROWS_IN_SIGHT, _LIST_WIDTH = 500, 5, 320


def follow_edge(viewer: Viewer, downwards: bool) -> None:
    """Of several edges, take the shortest that carries computed data."""
    diagram, current = viewer.diagram, viewer.current
    if diagram is None or current is None:
        _pick_in_sight(viewer)
        return
    places = diagram.geometry.boxes

    def remoteness(box: int) -> tuple[bool, float]:
        is_constant = diagram.boxes[box].role is BoxRole.CONSTANT
        return is_constant, float(np.abs(places[box] - places[current]).sum())

    if neighbours := diagram.neighbours(current, downwards):
        viewer.go_to(min(neighbours, key=remoteness))


def step_sideways(viewer: Viewer, step: int) -> None:
    diagram, current = viewer.diagram, viewer.current
    if diagram is None or current is None:
        _pick_in_sight(viewer)
        return
    places = diagram.geometry.boxes
    beside = (places[:, 1] < places[current, 3]) & (places[:, 3] > places[current, 1])
    ahead = (places[:, 0] - places[current, 0]) * step
    candidates = np.flatnonzero(beside & (ahead > 0))
    if candidates.size:
        viewer.go_to(int(candidates[ahead[candidates].argmin()]))


def next_refusal(viewer: Viewer, step: int) -> None:
    """The next fallback or blocked box, going round at the end."""
    refused = viewer.diagram.refusals[::step] if viewer.diagram else []
    current = viewer.current
    ahead = [box for box in refused if current is None or (box - current) * step > 0]
    if refused:
        viewer.go_to((ahead or refused)[0])


def _pick_in_sight(viewer: Viewer) -> None:
    if diagram := viewer.diagram:
        in_sight = touching(diagram.geometry.boxes, viewer.canvas.region)
        viewer.go_to(int(in_sight[0]) if in_sight.size else 0)


class SearchField(QLineEdit):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__(placeholderText="Find")
        self.setToolTip(
            tooltip("Find names, operators, tensors or words such as 'conv fallback' (Ctrl+F).")
        )
        self.setMinimumWidth(70)
        self.tally = label(role="muted")
        inside = row(STRETCH, self.tally)
        inside.setContentsMargins(0, 0, GAP, 0)
        inside.setSizeConstraint(inside.SizeConstraint.SetNoConstraint)
        self.setLayout(inside)
        self._viewer = viewer
        self._searched: Diagram | None = None
        self._found: list[Match] = []
        self.matches = QListWidget(viewer.canvas)
        self.matches.hide()
        self.matches.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.matches.setAccessibleName("Matches")
        self.matches.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.matches.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.matches.clicked.connect(lambda index: self._go_to(index.row()))
        self._position = -1
        self.textChanged.connect(self._search)
        viewer.changed.connect(self._follow_diagram)

    def begin(self) -> None:
        self.setFocus()
        self.selectAll()

    def step(self, step: int) -> None:
        if self._found:
            self._go_to(max(self._position + step, -1) % len(self._found))

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        self._show_matches()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.matches.hide()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_back = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        match event.key():
            case Qt.Key.Key_Return | Qt.Key.Key_Enter | Qt.Key.Key_Down:
                self.step(-1 if is_back else 1)
            case Qt.Key.Key_Up:
                self.step(-1)
            case Qt.Key.Key_Escape:
                self.clear()
                self._viewer.canvas.setFocus()
            case _:
                super().keyPressEvent(event)

    def _go_to(self, position: int) -> None:
        self._position = position
        self._viewer.go_to_match(self._found[position])
        self._show_matches()

    def _search(self) -> None:
        """The overview stays folded while the user types, so that all matches are in sight."""
        self._position = -1
        self._find()
        if not self._viewer.view.is_overview:
            self.step(1)

    def _follow_diagram(self) -> None:
        if self._viewer.diagram is not self._searched:
            self._find()

    def _find(self) -> None:
        known, canvas = [match.box.nodes for match in self._found], self._viewer.canvas
        self._searched = self._viewer.diagram
        self._found = self._searched.search(self.text()) if self._searched else []
        if [match.box.nodes for match in self._found] != known:
            self._position = -1
        canvas.marked = sorted({match.index for match in self._found})
        canvas.update()
        self.matches.clear()
        self.matches.addItems([_line(match) for match in self._found[:_MOST_LISTED]])
        self._show_matches()

    def _show_matches(self) -> None:
        count, canvas = len(self._found), self._viewer.canvas
        tally = f"{self._position + 1}/{count}" if self._position >= 0 else f"{count or 'none'}"
        self.tally.setText(tally if self.text().strip() else "")
        self.setTextMargins(0, 0, self.tally.sizeHint().width(), 0)
        self.matches.setCurrentRow(self._position)
        width = min(_LIST_WIDTH, canvas.width())
        left = min(canvas.mapFromGlobal(self.mapToGlobal(QPoint())).x(), canvas.width() - width)
        height = min(count, _ROWS_IN_SIGHT) * self.matches.sizeHintForRow(0) + 4
        self.matches.setGeometry(left, 0, width, height)
        self.matches.setVisible(count > 1 and self.hasFocus())


def _line(match: Match) -> str:
    box = match.box
    mark = f"{PLACEMENT_MARKS[box.placement].symbol} " if box.placement else ""
    return " ".join(f"{mark}{box.title} · {box.name}".split())
