"""The target's lists of layers, as columns of check boxes."""

from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt
from PySide6.QtWidgets import QHeaderView, QTreeView

from npu_workbench.compiler.results import LayerOutline
from npu_workbench.model.layers import WEIGHTED
from npu_workbench.targets.options import LayerNames
from npu_workbench.ui.session import Session
from npu_workbench.ui.widgets import tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
_ROOT = QModelIndex()


class LayerLists(QAbstractTableModel):
    """The layer's name, then one column per list."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.layers: tuple[LayerOutline, ...] = ()
        self.lists: list[LayerNames] = []
        session.inspection.changed.connect(self._refresh)
        session.changed.connect(self._refresh)

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.layers)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 1 + len(self.lists)

    def headerData(self, section: int, _: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        option = self.lists[section - 1] if section else None
        if role == Role.DisplayRole:
            return option.label.removeprefix("16-bit ").capitalize() if option else "Layer"
        return (
            tooltip(f"{option.key}\n\n{option.help}")
            if option and role == Role.ToolTipRole
            else None
        )

    def flags(self, index: Index) -> Qt.ItemFlag:
        checkable = (
            Qt.ItemFlag.ItemIsUserCheckable if self._has_box(index) else Qt.ItemFlag.NoItemFlags
        )
        return super().flags(index) | checkable

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        layer = self.layers[index.row()]
        if index.column() == 0:
            texts: dict[int, str] = {
                Role.DisplayRole: f"{layer.op_types[0]}  {layer.name}",
                Role.ToolTipRole: tooltip(f"{' + '.join(layer.op_types)}\n{layer.name}"),
            }
            return texts.get(role)
        if not self._has_box(index):
            return None
        option = self.lists[index.column() - 1]
        is_listed = bool(self._entries(option, layer))
        bits = layer.weight_bits if option.needs_weights else layer.output_bits
        if role == Role.CheckStateRole:
            return Qt.CheckState.Checked if is_listed else Qt.CheckState.Unchecked
        return ("float" if bits is None else str(bits)) if role == Role.DisplayRole else None

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        project = self._session.project
        if project is None or role != Role.CheckStateRole:
            return False
        option, layer = self.lists[index.column() - 1], self.layers[index.row()]
        entries = self._entries(option, layer)
        names = [name for name in option.of(project.settings) if name not in entries]
        if Qt.CheckState(value) == Qt.CheckState.Checked:
            names.append(layer.name)
        self._session.change_settings({option.key: names})
        return True

    def _has_box(self, index: Index) -> bool:
        if index.column() <= 0:
            return False
        return (
            self.layers[index.row()].kind in WEIGHTED
            or not self.lists[index.column() - 1].needs_weights
        )

    def _entries(self, option: LayerNames, layer: LayerOutline) -> set[str]:
        """The names by which a list holds a layer: its own, or those of its nodes."""
        project, inspection = self._session.project, self._session.inspection.result
        assert project
        assert inspection
        nodes = [inspection.nodes[origin] for origin in layer.origins]
        aliases = {layer.name, *(node.name for node in nodes)}
        aliases |= {tensor.name for node in nodes for tensor in node.outputs}
        return aliases.intersection(option.of(project.settings))

    def _refresh(self) -> None:
        project, inspection = self._session.project, self._session.inspection.result
        if project is None or inspection is None:
            return
        lists = [option for option in project.chip.options if isinstance(option, LayerNames)]
        if lists != self.lists or len(inspection.layers) != len(self.layers):
            self.beginResetModel()
            self.layers, self.lists = inspection.layers, lists
            self.endResetModel()
        elif self.layers:
            self.layers = inspection.layers
            self.dataChanged.emit(self.index(0, 0), self.index(len(self.layers) - 1, len(lists)))


class LayerListsPane(QTreeView):
    def __init__(self, session: Session) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True)
        self._session, self._lists = session, LayerLists(session)
        self.setModel(self._lists)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.header().setStretchLastSection(False)
        self.header().setDefaultSectionSize(68)
        self.clicked.connect(lambda index: session.select(self._lists.layers[index.row()].origins))
        self._lists.modelReset.connect(self._stretch_names)
        session.selection_changed.connect(self._follow_selection)

    @property
    def has_lists(self) -> bool:
        return bool(self._lists.lists)

    def _stretch_names(self) -> None:
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)

    def _follow_selection(self) -> None:
        selected = set(self._session.selection)
        rows = [
            row for row, layer in enumerate(self._lists.layers) if selected & set(layer.origins)
        ]
        if self.currentIndex().row() not in rows:
            self.setCurrentIndex(self._lists.index(rows[0], 0) if rows else _ROOT)
