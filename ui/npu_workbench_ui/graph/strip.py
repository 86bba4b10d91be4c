"""A strip along the network: where each node runs, and its shares of the error and the time."""

from collections.abc import Iterable, Sequence

import numpy as np
from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import percent_text
from npu_workbench.placement.verdicts import Placement
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.drawing.parts import TEXT, Parts, tint
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.graph.viewer import Viewer
from npu_workbench_ui.theme import GAP, ORANGE, PLACEMENT_MARKS, TIGHT
from npu_workbench_ui.widgets import tooltip, while_shown

_LEFT, _LANE, _NARROWEST = 76, 13, 3
_IDLE = (Placement.FOLDED, Placement.CUT)


class NetworkStrip(QWidget):
    """Nodes that do not run are left out. Where nodes share a slot, the worst is the one seen."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer, self._shared = viewer, SharedGraph.of(viewer.session)
        self._nodes = self._severities = np.zeros(0, int)
        self._shares: dict[str, Array] = {}
        self.setAccessibleName("Placement, error and time along the network")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFixedHeight(3 * _LANE + 2 * TIGHT)
        gather = while_shown(self, self._gather)
        self._shared.outdated.connect(gather)
        self._shared.figures_changed.connect(gather)
        viewer.session.selection_changed.connect(self.update)
        self._gather()

    def node_at(self, x: float, y: float) -> int | None:
        """Of those in a slot, the one that stands out in the lane."""
        if not len(self._nodes):
            return None
        starts, step = self._slots()
        slot = min(max(int((x - _LEFT) / step), 0), len(starts) - 1)
        lanes = [self._severities, *self._shares.values()]
        values = lanes[min(max(int((y - TIGHT) / _LANE), 0), len(lanes) - 1)]
        start, stop = [*starts, len(self._nodes)][slot : slot + 2]
        return int(self._nodes[start + values[start:stop].argmax()])

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (node := self.node_at(event.position().x(), event.position().y())) is not None:
            self._viewer.uncover([node])

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            hint = self._hint(self.node_at(event.x(), event.y()))
            QToolTip.showText(event.globalPos(), tooltip(hint), self)
            return True
        return super().event(event)

    def paintEvent(self, _: QPaintEvent) -> None:
        theme = appearance().theme
        with QPainter(self) as painter:
            painter.fillRect(0, 0, self.width(), 1, QColor(theme.line))
            if not len(self._nodes):
                return
            starts, step = self._slots()

            def bars(lane: int, slots: Iterable[int], heights: Array, colour: QColor) -> None:
                bottom = TIGHT + (lane + 1) * _LANE - 1
                for slot in slots:
                    left, right = (round(_LEFT + each * step) for each in (slot, slot + 1))
                    height = int(heights[slot])
                    painter.fillRect(left, bottom - height, right - left, height, colour)

            is_chosen = np.isin(self._nodes, self._viewer.session.selection)
            chosen = np.flatnonzero(np.maximum.reduceat(is_chosen, starts))
            bars(2, chosen, np.full(len(starts), 3 * _LANE + 1), tint(theme, theme.accent, 0.3))
            worst = np.maximum.reduceat(self._severities, starts)
            for placement, mark in PLACEMENT_MARKS.items():
                heights = np.full(len(starts), _LANE - 2 if placement.is_refusal else 5)
                bars(0, np.flatnonzero(worst == placement.severity), heights, QColor(mark.colour))
            for lane, (title, shares) in enumerate(self._shares.items(), 1):
                sums = np.add.reduceat(shares, starts)
                heights = np.ceil((_LANE - 2) * sums / (sums.max() or 1))
                colour = QColor(ORANGE if title == "Error" else theme.accent)
                bars(lane, np.flatnonzero(heights), heights, colour)
            for lane, title in enumerate(["Placement", *self._shares]):
                is_known = not lane or self._shares[title].any()
                area = QRectF(GAP, TIGHT + lane * _LANE, _LEFT - GAP, _LANE)
                Parts(painter, theme).text(title + " –" * (not is_known), area, TEXT, theme.muted)

    def _slots(self) -> tuple[Array, float]:
        """The first node of each, and their width."""
        width, count = self.width() - _LEFT - GAP, len(self._nodes)
        slots = max(min(count, width // _NARROWEST), 1)
        return np.arange(slots) * count // slots, width / slots

    def _gather(self) -> None:
        inspection, errors = self._shared.inspection, self._shared.errors
        latency = self._shared.budgets.latency if self._shared.budgets else None
        placements = [verdict.placement for verdict in inspection.verdicts] if inspection else []
        self._nodes = np.flatnonzero([each not in _IDLE for each in placements])
        self._severities = np.array([each.severity for each in placements], int)[self._nodes]
        blame = errors.blame() if errors else {}
        amounts: dict[str, Sequence[tuple[tuple[int, ...], float | None]]] = {
            "Error": [
                (each.origins, blame[each.name]) for each in (errors.layers if errors else ())
            ],
            "Time": [(each.origins, each.seconds) for each in (latency.layers if latency else ())],
        }
        for title, layers in amounts.items():
            values = np.zeros(len(placements))
            for origins, amount in layers:
                running = (n for n in origins if n < len(values) and placements[n] not in _IDLE)
                if (node := next(running, None)) is not None:
                    values[node] += amount or 0
            self._shares[title] = values[self._nodes] / (values.sum() or 1)
        self.update()

    def _hint(self, index: int | None) -> str:
        if index is None or (inspection := self._shared.inspection) is None:
            return ""
        node, at = inspection.nodes[index], int(np.searchsorted(self._nodes, index))
        bases = {"Error": "error (emulated)", "Time": "time (estimated)"}
        shares = (
            f"{percent_text(float(shares[at]))} of the {bases[title]}"
            for title, shares in self._shares.items()
            if shares[at]
        )
        placement = PLACEMENT_MARKS[inspection.verdicts[index].placement].title
        return "\n".join([f"{node.op_type} {node.label}", placement, *shares])
