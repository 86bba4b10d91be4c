"""The fixes on offer, and those that the project has."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from PySide6.QtWidgets import QPushButton, QWidget

from npu_workbench.compiler.fixes.results import FixOffer, FixOutline, ToolsOffer
from npu_workbench.compiler.results import Inspection
from npu_workbench_ui.dialogs import ask_where, home_of
from npu_workbench_ui.model.fixer import Fixer
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    ElidedLabel,
    Panel,
    Part,
    ScrollingPanel,
    button,
    column,
    label,
    row,
    while_shown,
)

Fix = TypeVar("Fix", FixOffer, FixOutline)
_MOST_CARDS = 30
_MOST_INSPECTED = 3


def offer_cards(fixer: Fixer, nodes: Sequence[int]) -> list[QWidget]:
    """For the inspector: the fixes that would help some nodes."""
    selected = set(nodes)
    offers = [offer for offer in fixer.offers if selected.intersection(offer.origins)]
    cards = [_card(offer, "", _fix_button(fixer, offer)) for offer in offers[:_MOST_INSPECTED]]
    if len(offers) > _MOST_INSPECTED:
        cards.append(label(f"and {len(offers) - _MOST_INSPECTED:,} more under Fixes", "muted"))
    if (tools := fixer.better_tools) and selected.intersection(tools.origins):
        cards.append(_tools_card(fixer, tools))
    return cards


class FixesPane(ScrollingPanel):
    def __init__(self, session: Session, fixer: Fixer) -> None:
        super().__init__()
        self._session, self._fixer = session, fixer
        refresh = while_shown(self, self._refresh)
        fixer.changed.connect(refresh)
        session.inspection.changed.connect(refresh)
        session.compilation.changed.connect(refresh)

    def export(self) -> None:
        document = self._session.document
        assert document
        start = home_of(document) / f"{document.project.model.stem}-fixed.onnx"
        if path := ask_where(self._session, self, "Export", start, {".onnx": "ONNX"}):
            self._fixer.export(path)

    def _refresh(self) -> None:
        if inspection := self._session.inspection.result:
            self.fill(*self._offered(inspection), *self._applied(inspection))

    def _offered(self, inspection: Inspection) -> Iterator[Part]:
        fixer = self._fixer
        fix_all = button("Fix all", fixer.fix_all, "primary", icon="auto-fix")
        fix_all.setObjectName("fix all")
        fix_all.setToolTip("Apply every exact fix that helps, and is not estimated to be slower")
        fix_all.setEnabled(fixer.can_fix_all)
        yield row(label("On offer", "heading"), STRETCH, fix_all)
        if fixer.fixing.is_running:
            yield label("Applying and checking…", "muted")
        elif not (fixer.offers or fixer.better_tools):
            is_known = fixer.search.answers(self._session.project)
            hint = "No rewrite would improve this placement." if is_known else "Looking for fixes…"
            yield label(str(fixer.search.error or hint), "muted", wrap=True)
        yield from _cards(inspection, fixer.offers, partial(_fix_button, fixer))
        if tools := fixer.better_tools:
            yield _tools_card(fixer, tools)

    def _applied(self, inspection: Inspection) -> Iterator[Part]:
        if not inspection.fixes:
            return

        def remover(fix: FixOutline) -> QPushButton:
            return button("Remove", partial(self._fixer.remove, fix.entry))

        heading = row(label("Applied", "heading"), STRETCH, button("Export ONNX…", self.export))
        heading.setContentsMargins(0, 2 * GAP, 0, 0)
        yield heading
        if verification := self._fixer.verification:
            yield label(verification, "muted", wrap=True)
        yield from _cards(inspection, inspection.fixes, remover)


def _cards(
    inspection: Inspection, fixes: tuple[Fix, ...], action: Callable[[Fix], QPushButton]
) -> Iterator[Part]:
    for fix in fixes[:_MOST_CARDS]:
        node = inspection.nodes[fix.origins[0]] if fix.origins else None
        yield _card(fix, f"{node.op_type}  {node.label}" if node else "Not applied", action(fix))
    if len(fixes) > _MOST_CARDS:
        yield label(f"and {len(fixes) - _MOST_CARDS:,} more", "muted")


def _fix_button(fixer: Fixer, offer: FixOffer) -> QPushButton:
    made = button("Fix", partial(fixer.apply, offer), icon="auto-fix")
    made.setObjectName("fix")
    made.setEnabled(fixer.can_apply)
    return made


def _tools_card(fixer: Fixer, offer: ToolsOffer) -> QWidget:
    title = label("Change the tools", "strong")
    text = column(title, label(offer.summary, "muted", wrap=True), spacing=TIGHT // 2)
    use = button("Use", partial(fixer.use_tools, offer))
    use.setObjectName("use tools")
    return _framed(text, use)


def _card(fix: FixOffer | FixOutline, subject: str, action: QPushButton) -> QWidget:
    text = column(label(fix.title, "strong", wrap=True), spacing=TIGHT // 2)
    if subject:
        text.addWidget(name := ElidedLabel("muted"))
        name.setText(subject)
    if isinstance(fix, FixOffer):
        text.addWidget(label(fix.balance, "muted", wrap=True))
        if fix.is_slower:
            text.addWidget(label("Not recommended: it would be slower.", wrap=True))
    if not fix.is_exact:
        text.addWidget(label("Inexact: it changes the results.", "muted", wrap=True))
    return _framed(text, action)


def _framed(text: Part, action: QPushButton) -> QWidget:
    layout = row(text, action, margin=GAP)
    layout.setStretch(0, 1)
    return Panel(layout, "card")
