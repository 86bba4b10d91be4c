"""What was read back from the vendor's compiler and the board, for the graph and the inspector."""

from collections.abc import Iterator, Sequence

from PySide6.QtWidgets import QWidget

from npu_workbench.analysis.latency import latency_text
from npu_workbench.compiler.measured import ReadBack
from npu_workbench.ui.theme import GAP, PLACEMENT_MARKS, TIGHT
from npu_workbench.ui.widgets import Panel, column, label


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
