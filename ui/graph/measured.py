"""What was read back from the vendor's compiler and the board, for the graph and the inspector."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from npu_workbench.analysis.latency import latency_text
from npu_workbench.compiler.measured import ReadBack
from npu_workbench.placement.verdicts import Placement
from npu_workbench.report.graph.diagram import Box
from npu_workbench.ui.graph.shading import Shade, Shading, unknown_shading
from npu_workbench.ui.theme import BLUE, GAP, GREY, PLACEMENT_MARKS, PURPLE, TIGHT, Mark
from npu_workbench.ui.widgets import Panel, column, label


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
    shades = (
        Shade(Mark(GREY, "○", "Not timed"), 0.1),
        Shade(Mark(BLUE, "◔", "Under 3 %"), 0.14),
        Shade(Mark(BLUE, "◑", "3 to 10 %"), 0.36),
        Shade(Mark(BLUE, "◕", "10 to 20 %"), 0.6),
        Shade(Mark(BLUE, "●", "20 % or more"), 1.0),
    )
    steps = [share * found.seconds for share in (0.03, 0.1, 0.2)]

    def level(box: Box) -> int:
        seconds = found.seconds_of(box.nodes)
        return 1 + bisect_right(steps, seconds) if seconds else 0

    caption = f"Share of {latency_text(found.seconds)} (measured)"
    return Shading(caption, shades, level, partial(_time_figure, found))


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
