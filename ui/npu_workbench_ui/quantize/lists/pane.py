"""The target's lists of layers: ticked in a table, or pasted and copied as text."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QGuiApplication, QShowEvent
from PySide6.QtWidgets import QHeaderView, QLineEdit, QTreeView

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.results import Inspection, LayerOutline
from npu_workbench.model.layers import WEIGHTED
from npu_workbench.settings.layer_lists import lists_as_text, lists_in_text
from npu_workbench.settings.options import LayerNames
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.options import idle_on_target, value_text
from npu_workbench_ui.quantize.advice import Refusal
from npu_workbench_ui.quantize.lists.editor import ListEditor
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, ORANGE, TIGHT
from npu_workbench_ui.widgets import Banner, Panel, button, column, form, label, row, tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT = QModelIndex()

_COLUMN_WIDTH = 72


@dataclass(frozen=True)
class _Cell:
    text: str = ""
    hint: str = ""
    is_listed: bool | None = None
    """None where there is no box to tick."""
    is_pulled_in: bool = False


class LayerLists(QAbstractTableModel):
    """The layer's name, then one column per list."""

    proposed = Signal(object)
    """The user has ticked a box. The lists as they would be, by key."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self._editor = session, ListEditor.of(session)
        self._inspection: Inspection | None = None
        self.layers: tuple[LayerOutline, ...] = ()
        self.lists: list[LayerNames] = []
        self.aliases: dict[str, str] = {}
        """A layer's own name, for each of the names that it answers to."""
        self.listed: dict[str, tuple[str, ...]] = {}
        """Each list by its key, in the layers' own names, which are those that vendors take."""
        for signal in (session.inspection.changed, session.changed, self._editor.changed):
            signal.connect(self._refresh)

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.layers)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 1 + len(self.lists)

    def headerData(self, section: int, _: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        option = self.lists[section - 1] if section else None
        if role == Role.DisplayRole:
            return short_label(option) if option else "Layer"
        is_tooltip = role == Role.ToolTipRole
        return tooltip(f"{option.key}\n\n{option.help}") if option and is_tooltip else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        if index.isValid() and self._cell(index).is_listed is not None:
            return super().flags(index) | Qt.ItemFlag.ItemIsUserCheckable
        return super().flags(index)

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        cell, theme = self._cell(index), appearance().theme
        match role:
            case Role.DisplayRole:
                return cell.text
            case Role.ToolTipRole:
                return tooltip(cell.hint)
            case Role.CheckStateRole if cell.is_listed is not None:
                return Qt.CheckState.Checked if cell.is_listed else Qt.CheckState.Unchecked
            case Role.BackgroundRole if cell.is_pulled_in:
                return QColor(theme.tint(ORANGE, 0.25))
        return None

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        if role != Role.CheckStateRole:
            return False
        key, name = self.lists[index.column() - 1].key, self.layers[index.row()].name
        names = [each for each in self.listed[key] if each != name]
        is_ticked = Qt.CheckState(value) == Qt.CheckState.Checked
        self.proposed.emit({key: [*names, name] if is_ticked else names})
        return True

    def _cell(self, index: Index) -> _Cell:
        layer = self.layers[index.row()]
        if index.column() == 0:
            title = self._title(layer)
            return _Cell(title, f"{title}\n{' + '.join(layer.op_types)}\nListed as {layer.name}")
        option = self.lists[index.column() - 1]
        is_listed = layer.name in self.listed[option.key]
        if why := option.idle_on.get(layer.op_types[0]):
            is_said = is_listed or not option.needs_weights
            return _Cell("no effect" * is_said, why, is_listed or None)
        if option.needs_weights and layer.kind not in WEIGHTED:
            return _Cell("", "The layer has no weights.", is_listed or None)
        bits = layer.weight_bits if option.needs_weights else layer.output_bits
        if bits is None:
            return _Cell("float", "The layer runs in float, outside the accelerator.", is_listed)
        if not is_listed and (why := self._why_pulled_in(option, layer)):
            return _Cell(f"({bits})", why, is_listed, is_pulled_in=True)
        return _Cell(str(bits), f"{bits} bits", is_listed)

    def _title(self, layer: LayerOutline) -> str:
        """As the graph and the diagnosis name it."""
        assert self._inspection
        return self._inspection.nodes[layer.origins[0]].label if layer.origins else layer.name

    def _why_pulled_in(self, option: LayerNames, layer: LayerOutline) -> str:
        if not option.needs_weights:
            return "Pulled in: a neighbour cannot change width." * layer.is_pulled_in
        is_in_another = any(layer.name in names for names in self.listed.values())
        return "Pulled in: a listed output takes its layer's weights along." * is_in_another

    def _refresh(self) -> None:
        project, inspection = self._session.project, self._session.inspection.result
        if project is None or inspection is None:
            return
        lists = [option for option in project.chip.options if isinstance(option, LayerNames)]
        is_reshaped = lists != self.lists or len(inspection.layers) != len(self.layers)
        if is_reshaped:
            self.beginResetModel()
        if inspection is not self._inspection:
            self._inspection, self.aliases = inspection, _aliases(inspection)
        self.layers, self.lists = inspection.layers, lists
        self.listed = {option.key: self._own_names(option) for option in lists}
        if is_reshaped:
            self.endResetModel()
        elif self.layers:
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.layers) - 1, len(lists)))

    def _own_names(self, option: LayerNames) -> tuple[str, ...]:
        entries = self._editor.names(option)
        words = (word for e in entries for word in ([e] if e in self.aliases else e.split()))
        return tuple(dict.fromkeys(self.aliases.get(word, word) for word in words))


def short_label(option: LayerNames) -> str:
    return option.label.removeprefix("16-bit ").capitalize()


def _aliases(inspection: Inspection) -> dict[str, str]:
    """A tensor's name comes before a node's, where they are the same."""
    owned = [
        (inspection.nodes[o], layer.name) for layer in inspection.layers for o in layer.origins
    ]
    return (
        {node.name: name for node, name in owned if node.name}
        | {tensor.name: name for node, name in owned for tensor in node.outputs}
        | {layer.name: layer.name for layer in inspection.layers}
    )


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
