"""What was read back: its problems, the disagreements with the prediction, and the times."""

from collections.abc import Iterator, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.base.wording import percent_text
from npu_workbench.compiler.vendor.results import ReadBack
from npu_workbench.placement.verdicts import Placement
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, PLACEMENT_MARKS
from npu_workbench_ui.widgets import Panel, Part, Placeholder, column, flat_list, label, tooltip

_ORIGINS = Qt.ItemDataRole.UserRole
_NAME_WIDTH = 170


def summary_of(found: ReadBack) -> Iterator[Part]:
    for problem in found.problems:
        mark, role = ("✗", "error") if problem.is_fatal else ("⚠", "notice")
        yield _card(f"{mark} {problem.text}", role)
    agrees = any(found.nodes) and not found.disagreements
    yield _card(found.agreement, "success" if agrees else "notice")
    facts = dict(found.all_facts)
    if found.subgraphs is not None:
        facts["Subgraphs"] = str(found.subgraphs)
    if found.times:
        facts["On the accelerator"] = latency_text(found.seconds)
    if facts:
        lines = (f"{name}: {value}" for name, value in facts.items())
        yield label("\n".join(["Measured", *lines]), "muted", wrap=True)


def _card(text: str, role: str) -> Panel:
    return Panel(column(label(text, wrap=True), margin=GAP), role)


class _NodeList(Placeholder):
    """A click selects a row's nodes, and a double click shows them in the graph."""

    graph_wanted = Signal()

    def __init__(self, session: Session, *titles: str) -> None:
        self.list = flat_list(*titles)
        super().__init__(self.list)
        self._session = session
        self.list.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Interactive)
        self.list.setColumnWidth(0, _NAME_WIDTH)
        self.list.itemClicked.connect(self._select)
        self.list.itemActivated.connect(self._reveal)

    def _add(self, texts: Sequence[str], origins: Sequence[int]) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self.list, list(texts))
        item.setData(0, _ORIGINS, list(origins))
        for index, text in enumerate(texts):
            item.setToolTip(index, tooltip(text))
        return item

    def _select(self, item: QTreeWidgetItem) -> None:
        self._session.select(item.data(0, _ORIGINS))

    def _reveal(self, item: QTreeWidgetItem) -> None:
        self.graph_wanted.emit()
        self._select(item)


class DisagreementList(_NodeList):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Node", "Predicted", "Measured", "Reason")
        self.list.header().setSectionResizeMode(3, QHeaderView.ResizeMode.Stretch)
        self.list.setUniformRowHeights(False)
        self.list.setWordWrap(True)

    def show_results(self, found: ReadBack | None) -> None:
        self.list.clear()
        for each in found.disagreements if found else ():
            places = map(_placement, (each.predicted, each.measured))
            self._add([f"{each.name} ({each.op_type})", *places, each.reason], [each.origin])
        if found is None:
            self.say("Run the vendor's tools, or import their results, to check the prediction.")
        else:
            self.say("" if found.disagreements else found.agreement)


class TimeList(_NodeList):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Layer", "Cycles (measured)", "Time", "Share", "")

    def show_results(self, found: ReadBack | None) -> None:
        """The slowest first."""
        self.list.clear()
        times, total = (found.times, found.seconds) if found else ((), None)
        for each in sorted(times, key=lambda each: -each.cycles):
            share = percent_text(each.seconds / total if total else None)
            figures = [f"{each.cycles:,.0f}", latency_text(each.seconds), share]
            note = "" if each.origins else "Added by the compiler"
            item = self._add([each.name, *figures, note], each.origins)
            for index in range(1, len(figures) + 1):
                item.setTextAlignment(index, Qt.AlignmentFlag.AlignRight)
        self.say("" if times else "No times yet. They come from a board's CSV of cycles by layer.")


def _placement(placement: Placement) -> str:
    mark = PLACEMENT_MARKS[placement]
    return f"{mark.symbol} {mark.title}"
