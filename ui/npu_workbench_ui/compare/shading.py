"""What differs between two runs, as colours on the graph."""

from npu_workbench.base.wording import percent_text
from npu_workbench.compare.changes import Aspect, Difference
from npu_workbench.diagram.diagram import Box, Diagram
from npu_workbench_ui import theme
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.graph.drawing.shading import Shade, Shading, unknown_shading
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import Mark

_SAME = Shade(Mark(theme.GREY, "○", "The same"), 0.1)
_SHADES = {
    Aspect.ERROR: Shade(Mark(theme.ORANGE, "◔", "Error"), 0.25),
    Aspect.PRECISION: Shade(Mark(theme.SKY, "◆", "Precision"), 0.5),
    Aspect.WEIGHTS: Shade(Mark(theme.YELLOW, "Δ", "Weights"), 0.6),
    Aspect.SHAPE: Shade(Mark(theme.BLUE, "■", "Shape"), 0.7),
    Aspect.PLACEMENT: Shade(Mark(theme.PURPLE, "≠", "Placement"), 1.0),
    Aspect.PRESENCE: Shade(Mark(theme.VERMILION, "×", "Only in this model"), 1.0),
}


def changes_shading(session: Session, _: Diagram) -> Shading:
    comparer = Comparer.of(session)
    pair, marks = comparer.pair, comparer.marks()
    if marks is None:
        return unknown_shading("Changes", "Compare two runs of this model under Review")
    levels = {aspect: level for level, aspect in enumerate(_SHADES, 1)}

    def weightiest(box: Box) -> Difference | None:
        found = (marks[node].differences[0] for node in box.nodes if node in marks)
        return max(found, key=lambda each: levels[each.aspect], default=None)

    def figure(box: Box) -> str:
        shares = [d.share for n in box.nodes if n in marks for d in marks[n].differences if d.share]
        found = weightiest(box)
        if found and found.aspect is Aspect.WEIGHTS:
            return f"Δ {percent_text(max(shares))}" if shares and max(shares) < 1 else "Δ"
        is_short = found and found.aspect not in (Aspect.SHAPE, Aspect.PRESENCE)
        return f"→ {found.after}" if found and is_short else ""

    return Shading(
        f"Changes from run {pair[0].number} to run {pair[1].number}"
        if pair
        else "Changes since the file was last read",
        (_SAME, *_SHADES.values()),
        lambda box: levels[found.aspect] if (found := weightiest(box)) else 0,
        figure,
    )
