"""What was read back from the vendor's compiler and the board, for the graph and the inspector."""

from collections.abc import Iterator, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.compiler.vendor.results import ReadBack
from npu_workbench.diagram.diagram import Box
from npu_workbench.placement.verdicts import Placement
from npu_workbench_ui.graph.drawing.shading import (
    Shade,
    Shading,
    time_share_shading,
    unknown_shading,
)
from npu_workbench_ui.theme import GAP, GREY, PLACEMENT_MARKS, PURPLE, TIGHT, Mark
from npu_workbench_ui.widgets import Panel, column, label


def verdict_shading(found: ReadBack) -> Shading:
    strengths = {Placement.ACCELERATOR: 0.24, Placement.SOFTWARE: 0.55, Placement.FALLBACK: 0.7}
    shades = (
        Shade(Mark(GREY, "○", "Not reported"), 0.1),
        *(Shade(PLACEMENT_MARKS[each], strength) for each, strength in strengths.items()),
        Shade(Mark(PURPLE, "≠", "Not as predicted"), 1.0),
    )

    def level(box: Box) -> int:
        if found.disagrees_on(box.nodes):
            return len(shades) - 1
        observed = found.observation(box.nodes)
        return 1 + list(strengths).index(observed.placement) if observed else 0

    def figure(box: Box) -> str:
        if found.disagrees_on(box.nodes) and (observed := found.observation(box.nodes)):
            return PLACEMENT_MARKS[observed.placement].title
        return _time_figure(found, box)

    caption = "Compiler's verdict (measured), in the predicted subgraphs"
    return Shading(caption, shades, level, figure)


def time_shading(found: ReadBack | None) -> Shading:
    if found is None or not found.seconds:
        return unknown_shading("Board time", "Import a board's cycles under Compile, Vendor")
    return time_share_shading(
        f"Share of {latency_text(found.seconds)} (measured)",
        "Not timed",
        found.seconds,
        lambda box: found.seconds_of(box.nodes),
        partial(_time_figure, found),
    )


def _time_figure(found: ReadBack, box: Box) -> str:
    """A layer's time is written once, on its first node."""
    return latency_text(found.seconds_of(box.nodes)) if found.begins_layer(box.nodes) else ""


def compiler_cards(found: ReadBack | None, nodes: Sequence[int]) -> Iterator[QWidget]:
    if found is None or (observed := found.observation(nodes)) is None:
        return
    mark, differs = PLACEMENT_MARKS[observed.placement], found.disagrees_on(nodes)
    notes = ["≠ This differs from the prediction."] * differs + [observed.reason]
    if seconds := found.seconds_of(nodes):
        notes.append(f"{latency_text(seconds)} on the board, for the whole layer")
    title = label(f"Compiler: {mark.symbol} {mark.title} (measured)", "strong", wrap=True)
    lines = (label(note, wrap=True) for note in notes if note)
    yield Panel(column(title, *lines, margin=GAP, spacing=TIGHT), "notice" if differs else "card")
