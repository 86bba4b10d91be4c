"""The target's lists of layers: ticked in a table, or pasted and copied as text."""

from functools import partial

from PySide6.QtCore import QModelIndex, Qt
from PySide6.QtGui import QGuiApplication, QShowEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeView

from npu_workbench.errors import InputError
from npu_workbench.targets.layer_lists import lists_as_text, lists_in_text
from npu_workbench.targets.options import LayerNames
from npu_workbench_ui.options import idle_on_target, value_text
from npu_workbench_ui.quantize.advice import Refusal
from npu_workbench_ui.quantize.layer_table import LayerLists, short_label
from npu_workbench_ui.quantize.listing import ListEditor
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import Banner, Panel, button, column, form, label, row, tooltip

_COLUMN_WIDTH = 72


class LayerListsPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session, self._editor = session, ListEditor.of(session)
        self._lists = LayerLists(session)
        self.table = QTreeView(rootIsDecorated=False, uniformRowHeights=True)
        self.table.setModel(self._lists)
        self.table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.table.header().setStretchLastSection(False)
        self.table.header().setDefaultSectionSize(_COLUMN_WIDTH)
        self.refusal = Refusal(session, lambda each: not each.keys.isdisjoint(self._lists.listed))
        self.notice, self.complaint = Banner("notice"), Banner("error")
        self.fields: dict[str, QLineEdit] = {}
        self._form = form()
        self._form.setVerticalSpacing(TIGHT)
        self.tally = label(role="muted", wrap=True)
        self.copy = button("Copy", self._copy, icon="content-copy")
        self.copy.setToolTip("Copy the lists as entries for the vendor's compile options")
        last_line = row(self.tally, self.copy)
        last_line.setStretch(0, 1)
        foot = Panel(column(self._form, self.complaint, last_line, margin=GAP), "strip")
        super().__init__(column(self.refusal, self.notice, self.table, foot, spacing=0))

        self.table.clicked.connect(self._select)
        self._lists.proposed.connect(lambda lists: self._editor.propose(lists, self))
        self._lists.modelReset.connect(self._rebuild)
        self._lists.dataChanged.connect(self._refresh)
        session.selection_changed.connect(self._follow_selection)

    @property
    def has_lists(self) -> bool:
        return bool(self._lists.lists)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.table.scrollTo(self.table.currentIndex(), QTreeView.ScrollHint.PositionAtCenter)

    def _rebuild(self) -> None:
        self.table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        while self._form.rowCount():
            self._form.removeRow(0)
        self.fields = {option.key: self._add_field(option) for option in self._lists.lists}
        self._refresh()

    def _add_field(self, option: LayerNames) -> QLineEdit:
        field = QLineEdit(placeholderText="Type or paste names", maxLength=2**30)
        field.setAccessibleName(option.label)
        field.setToolTip(tooltip(f"{option.key}\n\n{option.help}"))
        field.editingFinished.connect(partial(self._read, option, field))
        field.textEdited.connect(lambda: self.complaint.say(""))
        self._form.addRow(label(short_label(option)), field)
        return field

    def _read(self, option: LayerNames, field: QLineEdit) -> None:
        if not field.isModified():
            return
        try:
            lists = lists_in_text(field.text(), option, self._lists.lists, self._lists.aliases)
        except InputError as error:
            self.complaint.say(error)
            return
        field.setModified(False)
        self._editor.propose(lists, self)

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(lists_as_text(self._lists.listed))

    def _refresh(self) -> None:
        project, inspection = self._session.project, self._session.inspection.result
        assert project
        assert inspection
        listed = self._lists.listed
        for key, field in self.fields.items():
            if not (field.isModified() and field.hasFocus()):
                field.setText(value_text(listed[key]))
                field.setCursorPosition(0)
        if not any(field.isModified() for field in self.fields.values()):
            self.complaint.say("")
        reasons = [why for key, why in idle_on_target(project).items() if key in listed]
        if inspection.is_prequantized:
            reasons = ["The model is quantized already, and keeps its own widths."]
        self.notice.say(f"The lists have no effect. {reasons[0]}" if reasons else "")
        chosen = {name for names in listed.values() for name in names}
        pulled_in = sum(layer.is_pulled_in for layer in self._lists.layers)
        neighbours = f", {pulled_in} pulled in" if pulled_in else ""
        self.tally.setText(f"{len(chosen)} chosen{neighbours}")
        self.copy.setEnabled(bool(chosen))

    def _select(self, index: QModelIndex) -> None:
        self._session.select(self._lists.layers[index.row()].origins)

    def _follow_selection(self) -> None:
        selected = set(self._session.selection)
        rows = [at for at, layer in enumerate(self._lists.layers) if selected & set(layer.origins)]
        if self.table.currentIndex().row() not in rows:
            self.table.setCurrentIndex(self._lists.index(rows[0], 0) if rows else QModelIndex())
