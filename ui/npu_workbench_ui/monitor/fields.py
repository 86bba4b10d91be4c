"""Controls for the fields of a record within the project."""

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QWidget

from npu_workbench.project.connections import Connection
from npu_workbench.project.monitor import LARGEST_LEVEL
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import ComboBox, Panel, form, label, tooltip

_TITLE_WIDTH = 76


def edit_within(session: Session, path: str, **changes: Any) -> None:
    """`path` leads from the project to a record, as "monitor.trigger" does."""
    if project := session.project:
        while path:
            record = replace(attrgetter(path)(project), **changes)
            path, _, field = path.rpartition(".")
            changes = {field: record}
        session.edit(**changes)


class NumberBox(QDoubleSpinBox):
    def __init__(self, least: float, most: float, unit: str = "", decimals: int = 6) -> None:
        super().__init__(decimals=decimals, minimum=least, maximum=most)
        self.setKeyboardTracking(False)
        self.setSuffix(unit and f" {unit}")
        self.setMinimumWidth(90)
        if decimals:
            self.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)

    def textFromValue(self, value: float) -> str:
        """Without trailing zeros."""
        text = super().textFromValue(value)
        return text.rstrip("0").rstrip(self.locale().decimalPoint()) if self.decimals() else text

    def show_value(self, value: float) -> None:
        """Unless it is there already, so that what is being typed stays."""
        if round(value, self.decimals()) != self.value():
            with QSignalBlocker(self):
                self.setValue(value)


class Fields(Panel):
    """Each control is named by its field's whole path."""

    def __init__(self, session: Session, path: str) -> None:
        self._form = form()
        super().__init__(self._form)
        self._session, self._path = session, path
        self._controls: dict[str, QWidget] = {}
        self._choices: dict[str, Mapping[Any, str]] = {}
        self._scales: dict[str, float] = {}
        session.changed.connect(self._refresh)

    def number(
        self,
        field: str,
        title: str,
        limits: tuple[float, float] = (-LARGEST_LEVEL, LARGEST_LEVEL),
        unit: str = "",
        tip: str = "",
        scale: float = 1,
    ) -> NumberBox:
        """Limits of type int make it whole. The field holds `scale` times what is shown."""
        is_whole = all(isinstance(limit, int) for limit in limits)
        box = NumberBox(*limits, unit, decimals=0 if is_whole else 4)
        box.valueChanged.connect(lambda n: self.change(field, int(n) if is_whole else n * scale))
        self._scales[field] = scale
        self.add(field, title, box, tip)
        return box

    def choice(self, field: str, title: str, choices: Mapping[Any, str], tip: str = "") -> ComboBox:
        box = ComboBox()
        self._choices[field] = choices
        box.activated.connect(lambda index: self.change(field, list(self._listed(field))[index]))
        self.add(field, title, box, tip)
        return box

    def switch(self, field: str, title: str, tip: str = "") -> None:
        box = QCheckBox(title)
        box.clicked.connect(lambda: self.change(field, box.isChecked()))
        self.add(field, "", box, tip)

    def add(self, field: str, title: str, control: QWidget, tip: str = "") -> None:
        control.setObjectName(f"{self._path}.{field}")
        control.setToolTip(tooltip(tip))
        caption = label(title)
        caption.setMinimumWidth(_TITLE_WIDTH)
        caption.setBuddy(control)
        self._form.addRow(caption, control)
        self._controls[field] = control

    def offer(self, field: str, choices: Mapping[Any, str]) -> None:
        if choices != self._choices[field]:
            self._choices[field] = choices
            self._refresh()

    def hide_only(self, fields: Sequence[str]) -> None:
        for field, control in self._controls.items():
            self._form.setRowVisible(control, field not in fields)

    def change(self, field: str, value: object) -> None:
        edit_within(self._session, self._path, **{field: value})

    def _value(self, field: str) -> Any:
        return attrgetter(f"{self._path}.{field}")(self._session.project)

    def _listed(self, field: str) -> dict[Any, str]:
        """The project's value is listed even if it is not on offer."""
        value, choices = self._value(field), self._choices[field]
        return {**choices, value: choices.get(value, str(value))}

    def _refresh(self) -> None:
        for field, control in self._controls.items() if self._session.project else ():
            if isinstance(control, NumberBox):
                control.show_value(self._value(field) / self._scales[field])
            elif isinstance(control, QCheckBox):
                control.setChecked(self._value(field))
            elif isinstance(control, QComboBox) and field in self._choices:
                listed = self._listed(field)
                if list(map(control.itemText, range(control.count()))) != list(listed.values()):
                    control.clear()
                    control.addItems(list(listed.values()))
                control.setCurrentIndex(list(listed).index(self._value(field)))


class ConnectionFields(Fields):
    """Of one kind of connection, or of a record within it. They rest while another is chosen."""

    def __init__(self, session: Session, kind: type[Connection], part: str = "") -> None:
        super().__init__(session, f"monitor.connection.{part}".rstrip("."))
        self._kind = kind

    def change(self, field: str, value: object) -> None:
        if self._is_chosen:
            super().change(field, value)

    @property
    def _is_chosen(self) -> bool:
        project = self._session.project
        return project is not None and isinstance(project.monitor.connection, self._kind)

    def _refresh(self) -> None:
        if self._is_chosen:
            super()._refresh()


class TypedChoice(QComboBox):
    def __init__(self) -> None:
        policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        super().__init__(editable=True, sizeAdjustPolicy=policy, minimumContentsLength=6)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setCompleter(None)  # type: ignore[arg-type]
        field = self.lineEdit()
        assert field
        self.field, self._value = field, ""

    def show_value(self, value: str) -> None:
        """What is being typed stays, unless the value has changed."""
        if value != self._value:
            self._value = value
            self.setEditText(value)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 2 * MARGIN)
        super().showPopup()
