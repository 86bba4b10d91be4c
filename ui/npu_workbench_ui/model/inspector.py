"""Everything about the selected node: where it runs and why, its attributes and its weights."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from html import escape
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QLayout, QWidget

from npu_workbench.api import diagrams
from npu_workbench.base.wording import count_text, percent_text
from npu_workbench.compiler.results import Inspection
from npu_workbench.diagram.diagram import Body, Subgraph
from npu_workbench.diagram.weights import Distribution, NodeDetails, WeightSummary
from npu_workbench.model.outline import NodeOutline, TensorOutline
from npu_workbench.placement.verdicts import Citation, Reason, Verdict, worst
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.graph.drawing.measured import compiler_cards
from npu_workbench_ui.graph.drawing.parts import TEXT, font
from npu_workbench_ui.graph.shared import SharedGraph
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, PLACEMENT_MARKS, TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    ElidedLabel,
    Panel,
    Part,
    ScrollingPanel,
    button,
    column,
    form,
    label,
    row,
    tooltip,
)

Extra = Callable[[Sequence[int]], list[QWidget]]
_MOST_ROWS = 12

_BARS, _AXIS = 56, 16


class Inspector(ScrollingPanel):
    """`extra` gives widgets to show under a node's reasons; call `refresh` when they change."""

    def __init__(self, session: Session, extra: Extra = lambda _: []) -> None:
        super().__init__()
        self._session, self._extra = session, extra
        self._shared, self._imports = SharedGraph.of(session), Imports.of(session)
        self.details = Job[NodeDetails](session.resident, "describe")
        self._described: tuple[Inspection, Body, int] | None = None
        self._summarised: Inspection | None = None
        session.selection_changed.connect(self.refresh)
        self._shared.outdated.connect(self.refresh)
        self._shared.inner_changed.connect(self.refresh)
        self._imports.found_changed.connect(self.refresh)
        self.details.succeeded.connect(self.refresh)
        appearance().changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        inspection = self._shared.inspection
        summarised, self._summarised = self._summarised, None
        if inspection is None:
            self.fill(label("Open a model to inspect its nodes.", "muted", wrap=True))
        elif selection := [n for n in self._session.selection if n < len(inspection.nodes)]:
            self.fill(*self._selection(inspection, selection))
        else:
            self._summarised = inspection
            if inspection is not summarised:  # It adds up every node.
                self.fill(*_model(inspection))

    def _selection(self, inspection: Inspection, selection: Sequence[int]) -> Iterator[Part]:
        """A short line of nodes, such as a layer, shows its head in full, with every reason."""
        head, nodes = selection[0], [inspection.nodes[index] for index in selection]
        verdict = worst(inspection.verdicts[index] for index in selection)
        layer = next((each for each in inspection.layers if head in each.origins), None)
        if not _is_one_line(nodes):
            yield from _several(nodes, [inspection.verdicts[index] for index in selection])
            yield from _reasons(verdict)
            yield from self._extra(selection)
            return
        details = self._details(inspection, *(self._shared.inner or ((), head)))
        if self._shared.inner and details:
            yield _heading(details.node.op_type, details.node.label)
            yield label(f"Inside {nodes[0].op_type} '{nodes[0].label}'", "muted", wrap=True)
            nodes, layer = [details.node], None
        else:
            yield _heading(" + ".join(node.op_type for node in nodes), nodes[0].label)
        yield _placement(verdict, inspection.basis)
        yield from compiler_cards(self._imports.found, selection)
        yield from _reasons(verdict)
        yield from self._extra(selection)
        facts = _cost(nodes)
        if layer and layer.output_bits:
            weights = f"{layer.weight_bits}-bit weights, " if layer.weight_bits else ""
            facts.append(("Precision", f"{weights}{layer.output_bits}-bit output"))
        if layer and len(layer.op_types) > len(nodes):
            facts.append(("Layer", " + ".join(layer.op_types)))
        yield _facts(facts)
        yield from _section("Attributes", _facts(nodes[0].attributes))
        yield from _section("Inputs", _tensors(nodes[0].inputs))
        yield from _section("Outputs", _tensors(nodes[-1].outputs))
        if details:
            yield from _section("Constants", column(*map(_weights, details.weights)))

    def _details(self, inspection: Inspection, body: Body, index: int) -> NodeDetails | None:
        """None until the worker has answered."""
        asked = self._described
        if not (asked and asked[0] is inspection and asked[1:] == (body, index)):
            self._described, self.details.result = (inspection, body, index), None
            if project := self._session.inspection.answered:
                self.details.start(project, partial(diagrams.describe, project, body, index))
        return self.details.result


def _is_one_line(nodes: Sequence[NodeOutline]) -> bool:
    return len(nodes) <= _MOST_ROWS and all(
        set(first.outputs) & set(second.inputs) for first, second in pairwise(nodes)
    )


def _model(inspection: Inspection) -> Iterator[Part]:
    yield label("Select a node to see where it runs and why.", "muted", wrap=True)
    yield from _section(
        "Model", _facts([("Nodes", f"{len(inspection.nodes):,}"), *_cost(inspection.nodes)])
    )
    yield from _section("Inputs", _tensors(inspection.inputs))
    yield from _section("Outputs", _tensors(inspection.outputs))


def _several(nodes: Sequence[NodeOutline], verdicts: Sequence[Verdict]) -> Iterator[Part]:
    placements = Counter(PLACEMENT_MARKS[verdict.placement] for verdict in verdicts)
    operators = Counter(node.op_type for node in nodes).most_common()
    yield label(f"{len(nodes):,} nodes", "heading")
    yield label(", ".join(f"{count} {name}" for name, count in operators), "muted", wrap=True)
    counts = [(f"{mark.symbol} {mark.title}", f"{count:,}") for mark, count in placements.items()]
    yield _facts(counts + _cost(nodes))


def _cost(nodes: Sequence[NodeOutline]) -> list[tuple[str, str]]:
    totals = {"Parameters": sum(n.parameters for n in nodes), "MACs": sum(n.macs for n in nodes)}
    return [(name, count_text(total)) for name, total in totals.items() if total]


def _heading(title: str, name: str) -> QLayout:
    return column(label(title, "heading", wrap=True), _elided(name, "muted"), spacing=0)


def _placement(verdict: Verdict, basis: str) -> QLayout:
    mark = PLACEMENT_MARKS[verdict.placement]
    symbol = label(mark.symbol)
    symbol.setStyleSheet(f"color: {mark.colour}")
    notes = [] if verdict.subgraph is None else [Subgraph(verdict.subgraph).title.lower()]
    notes.append("uncertain" if verdict.uncertain else basis)
    return row(
        symbol, label(mark.title, "strong"), _elided(", ".join(notes), "muted"), STRETCH, spacing=6
    )


def _reasons(verdict: Verdict) -> Iterator[QWidget]:
    role = "error" if verdict.placement.is_refusal else "card"
    cards = [(each, role) for each in verdict.reasons] + [(w, "notice") for w in verdict.warnings]
    yield from (_reason(reason, role) for reason, role in cards[:_MOST_ROWS])
    if len(cards) > _MOST_ROWS:
        yield label(f"and {len(cards) - _MOST_ROWS} more reasons", "muted")


def _reason(reason: Reason, role: str) -> QWidget:
    parts: list[Part] = [label(reason.message, wrap=True)]
    if reason.full_limit:
        limit = label(reason.full_limit, "muted", wrap=True)
        limit.hide()
        parts += [
            button("The full limit", lambda: limit.setHidden(not limit.isHidden()), "link"),
            limit,
        ]
    if reason.remedy:
        parts.append(label(f"Remedy: {reason.remedy}", "muted", wrap=True))
    parts += [_source(reason.source), _elided(f"Rule {reason.rule}", "muted")]
    return Panel(column(*parts, margin=GAP, spacing=TIGHT), role)


def _source(source: Citation) -> QWidget:
    link = label(wrap=True)
    link.setTextFormat(Qt.TextFormat.RichText)
    link.setTextInteractionFlags(Qt.TextInteractionFlag.TextBrowserInteraction)
    link.setText(f'<a href="{escape(source.url)}">{escape(source.title)}</a>')
    link.setToolTip(tooltip(source.url))
    link.setOpenExternalLinks(True)
    return link


def _section(title: str, content: QLayout) -> Iterator[Part]:
    if content.count():
        heading = label(title, "strong")
        heading.setContentsMargins(0, GAP, 0, 0)
        yield column(heading, content, spacing=TIGHT)


def _facts(facts: Iterable[tuple[str, str]]) -> QLayout:
    layout = form()
    layout.setVerticalSpacing(2)
    layout.setRowWrapPolicy(layout.RowWrapPolicy.WrapLongRows)
    for name, value in facts:
        layout.addRow(label(name, "muted"), _elided(value))
    return layout


def _tensors(tensors: Sequence[TensorOutline]) -> QLayout:
    rows: list[Part] = [_tensor(tensor) for tensor in tensors[:_MOST_ROWS]]
    if len(tensors) > _MOST_ROWS:
        rows.append(label(f"and {len(tensors) - _MOST_ROWS} more", "muted"))
    return column(*rows, spacing=2)


def _tensor(tensor: TensorOutline) -> QLayout:
    layout = row(_elided(tensor.name), label(f"{tensor.shape_text} {tensor.dtype}", "muted"))
    layout.setStretch(0, 1)
    return layout


def _weights(weights: WeightSummary) -> QLayout:
    parts: list[Part] = [_tensor(weights.tensor)]
    if weights.values:
        parts.append(label(f"= {weights.values}", "muted", wrap=True))
    facts = []
    if spread := weights.distribution:
        parts.append(WeightHistogram(spread))
        facts += [
            ("Mean", f"{spread.mean:.4g}"),
            ("Std. deviation", f"{spread.deviation:.4g}"),
            ("Zeros", percent_text(spread.zero_share)),
        ]
        if spread.channel_spread:
            facts.append(("Widest channel", f"{spread.channel_spread:.3g} × the median"))
    if weights.not_finite:
        facts.append(("NaN or infinite", f"{weights.not_finite:,} values"))
    return column(*parts, _facts(facts), spacing=2)


def _elided(text: str, role: str = "") -> ElidedLabel:
    made = ElidedLabel(role)
    made.setText(text)
    return made


class WeightHistogram(QWidget):
    def __init__(self, distribution: Distribution) -> None:
        super().__init__()
        self.distribution = distribution
        self.setFixedHeight(_BARS + _AXIS)
        self.setToolTip("Heights are the square roots of the counts, so that outliers show.")

    def paintEvent(self, _: QPaintEvent) -> None:
        theme, low, high = appearance().theme, self.distribution.low, self.distribution.high
        counts = self.distribution.counts
        heights = np.ceil(_BARS * np.sqrt(counts / counts.max()))
        step = self.width() / len(counts)
        axis = QRectF(0, _BARS, self.width(), _AXIS)
        with QPainter(self) as painter:
            for index, height in enumerate(heights.tolist()):
                bar = QRectF(index * step, _BARS - height, step, height)
                painter.fillRect(bar, QColor(theme.tint(theme.accent, 0.8)))
            painter.fillRect(QRectF(0, _BARS, self.width(), 1), QColor(theme.line))
            if low < 0 < high:
                zero = self.width() * -low / (high - low)
                painter.fillRect(QRectF(zero, 0, 1, _BARS + 3), QColor(theme.text))
            painter.setFont(font(TEXT))
            painter.setPen(QColor(theme.muted))
            for end, side in (
                (low, Qt.AlignmentFlag.AlignLeft),
                (high, Qt.AlignmentFlag.AlignRight),
            ):
                painter.drawText(axis, side | Qt.AlignmentFlag.AlignBottom, f"{end:.4g}")
