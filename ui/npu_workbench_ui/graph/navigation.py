"""Move the selection along edges, along a row, or on to the next refusal."""

import numpy as np

from npu_workbench.report.graph.diagram import BoxRole
from npu_workbench_ui.graph.picture import touching
from npu_workbench_ui.graph.viewer import Viewer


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
