"""Add channels that are worked out from others."""

from typing import get_args

from PySide6.QtWidgets import QLineEdit, QTreeWidgetItem

from npu_workbench.live.signals import Role, unique_names
from npu_workbench.project.monitor import LARGEST_LEVEL, MOST_DERIVED, Derivation, Derived
from npu_workbench_ui.monitor.fields import NumberBox
from npu_workbench_ui.monitor.view import ScopeView
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    ComboBox,
    Panel,
    Placeholder,
    button,
    column,
    flat_list,
    label,
    row,
)

_OPERANDS = {"difference": 2, "magnitude": 3}
_HINT = "A derived channel is plotted, recorded and fed to the model like any other."


class DerivedPane(Panel):
    def __init__(self, session: Session, view: ScopeView) -> None:
        self._view = view
        self.name = QLineEdit(placeholderText="Name", maxLength=120)
        self.operation, self.operands = ComboBox(), [ComboBox() for _ in range(3)]
        for operation in get_args(Derivation):
            self.operation.addItem(operation.capitalize(), operation)
        self.factor = NumberBox(-LARGEST_LEVEL, LARGEST_LEVEL, decimals=9)
        self.offset = NumberBox(-LARGEST_LEVEL, LARGEST_LEVEL)
        self.cutoff = NumberBox(0.001, LARGEST_LEVEL, "Hz", 3)
        self.factor.setValue(1)
        self.cutoff.setValue(10)
        titles = ("Name", "Operation", "Channel", "Second", "Third", "Factor", "Offset", "Cutoff")
        controls = (
            self.name,
            self.operation,
            *self.operands,
            self.factor,
            self.offset,
            self.cutoff,
        )
        for title, control in zip(titles, controls, strict=True):
            control.setAccessibleName(title)
            control.setMinimumWidth(60)
            control.setMaximumWidth(130)
        self._scaling = Panel(row(label("×"), self.factor, label("+"), self.offset))
        self.add, self.remove = button("Add", self._add), button("Remove", self._remove)
        formula = (self.name, label("="), self.operation, label("of"), *self.operands)
        bar = row(*formula, self._scaling, self.cutoff, self.add, STRETCH, self.remove)
        bar.setContentsMargins(GAP, TIGHT, GAP, TIGHT)
        self.table = flat_list("Channel", "Formula")
        self.table.setColumnWidth(0, 200)
        self._placeholder = Placeholder(self.table)
        super().__init__(column(bar, self._placeholder, spacing=0))
        self._listed: tuple[Derived, ...] = ()
        for control in controls[:5]:
            bar.setStretchFactor(control, 1)
        self._refresh()
        self.operation.currentIndexChanged.connect(self._refresh)
        view.rearranged.connect(self._list_channels)
        session.changed.connect(self._refresh)

    def _add(self) -> None:
        operation: Derivation = self.operation.currentData()
        boxes = self.operands[: _OPERANDS.get(operation, 1)]
        channels = tuple(box.currentText() for box in boxes if box.currentData())
        taken = [*self._view.frame.past.series, *(each.name for each in self._listed)]
        wanted = self.name.text().strip() or f"{channels[0][:100]} {operation}"
        name = unique_names([*dict.fromkeys(taken), wanted])[-1]
        if operation == "scale":
            added = Derived(name, operation, channels, self.factor.value(), self.offset.value())
        else:
            added = Derived(name, operation, channels, cutoff=self.cutoff.value())
        self.name.clear()
        self._view.edit(derived=(*self._listed, added))

    def _remove(self) -> None:
        place = self.table.currentIndex().row() % len(self._listed)
        self._view.edit(derived=self._listed[:place] + self._listed[place + 1 :])

    def _list_channels(self) -> None:
        series = self._view.frame.past.series
        names = [name for name, each in series.items() if each.channel.role is not Role.CLASS]
        for place, box in enumerate(self.operands):
            chosen = box.currentText()
            box.clear()
            for name in names:
                box.addItem(name, True)
            if place == len(self.operands) - 1:
                box.addItem("–", False)
            box.setCurrentIndex(
                names.index(chosen) if chosen in names else min(place, box.count() - 1)
            )
        self._refresh()

    def _refresh(self) -> None:
        operation, derived = self.operation.currentData(), self._view.monitor.derived
        for place, box in enumerate(self.operands):
            box.setVisible(place < _OPERANDS.get(operation, 1))
        self._scaling.setVisible(operation == "scale")
        self.cutoff.setVisible(operation.endswith("pass"))
        self.add.setEnabled(self.operands[0].count() > 0 and len(derived) < MOST_DERIVED)
        self.remove.setEnabled(bool(derived))
        self._placeholder.say("" if derived else _HINT)
        if derived != self._listed:
            self._listed = derived
            self.table.clear()
            self.table.addTopLevelItems([QTreeWidgetItem([d.name, _formula(d)]) for d in derived])


def _formula(derived: Derived) -> str:
    first = derived.channels[0]
    return {
        "scale": f"{first} × {derived.factor:g} + {derived.offset:g}",
        "difference": " − ".join(derived.channels),
        "magnitude": f"√({' + '.join(f'{name}²' for name in derived.channels)})",
    }.get(derived.operation, f"{first} through a {derived.operation} at {derived.cutoff:g} Hz")
