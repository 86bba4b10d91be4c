"""The project's limits, in a line of fields."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QLineEdit, QMenu, QPushButton, QWidget

from npu_workbench.base.errors import InputError
from npu_workbench.project.limits import QUANTITIES, with_limits
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT, WIDE
from npu_workbench_ui.widgets import STRETCH, Banner, Panel, column, label, row, tooltip

_USUAL = ("fallbacks", "ram")
_IN_A_LINE = 5


class LimitField(QWidget):
    def __init__(self, key: str) -> None:
        super().__init__()
        quantity = QUANTITIES[key]
        self.field = QLineEdit(placeholderText="any")
        self.field.setFixedWidth(3 * WIDE)
        self.field.setAccessibleName(f"{quantity.title} {quantity.side}")
        example = " A unit may follow, as in 64 KiB." * (quantity.unit == "bytes")
        self.setToolTip(tooltip(f"The compare command exits with 1 past this limit.{example}"))
        name = label(f"{quantity.title} {'≤' if quantity.is_cost else '≥'}")
        units = [label(quantity.unit, "muted")] if quantity.unit else []
        self.setLayout(row(name, self.field, *units, spacing=TIGHT))


class LimitsBar(Panel):
    def __init__(self, session: Session) -> None:
        self.fields = {key: LimitField(key) for key in QUANTITIES}
        self.complaint = Banner("error")
        self.more = QPushButton("Another limit")
        self.more.setMenu(menu := QMenu(self.more))
        self._grid = QGridLayout()
        self._grid.setHorizontalSpacing(WIDE)
        line = row(label("Limits", "strong"), self._grid, self.more, STRETCH, spacing=WIDE)
        line.setStretch(line.count() - 1, 1)
        line.setContentsMargins(MARGIN, TIGHT, GAP, TIGHT)
        super().__init__(column(line, self.complaint, spacing=0), "footer")
        self._session, self._comparer = session, Comparer.of(session)
        self._shown: list[str] = []
        for key, each in self.fields.items():
            each.setParent(self)
            each.hide()
            each.field.editingFinished.connect(partial(self._commit, key))
            menu.addAction(QUANTITIES[key].title, partial(self._offer, key))
        session.opened.connect(self._start_over)
        self._comparer.changed.connect(self._refresh)

    def _start_over(self) -> None:
        self._show([])
        self._refresh()

    def _offer(self, key: str) -> None:
        self._show([*self._shown, key])
        self.fields[key].field.setFocus()

    def _commit(self, key: str) -> None:
        field, project = self.fields[key].field, self._session.project
        if project is None or not field.isModified():
            return
        try:
            limits = with_limits(project.limits, {key: field.text()})
        except InputError as error:
            self.complaint.say(error)
            return
        field.setModified(False)
        self._session.edit(limits=limits)
        self._refresh()

    def _refresh(self) -> None:
        limits = self._session.project.limits if self._session.project else {}
        self._show([*self._shown, *self._comparer.comparison.metrics[:1], *_USUAL, *limits])
        for key, each in self.fields.items():
            if not (each.field.isModified() and each.field.hasFocus()):
                each.field.setText(f"{limits[key]:.12g}" if key in limits else "")
        if not any(each.field.isModified() for each in self.fields.values()):
            self.complaint.say("")

    def _show(self, keys: list[str]) -> None:
        if (shown := [key for key in QUANTITIES if key in keys]) == self._shown:
            return
        self._shown = shown
        for key, each in self.fields.items():
            self._grid.removeWidget(each)
            if key in shown:
                self._grid.addWidget(each, *divmod(shown.index(key), _IN_A_LINE))
            each.setVisible(key in shown)
