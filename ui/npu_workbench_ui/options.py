"""Controls made from a target's options. They keep no state: each shows what the project holds."""

from collections.abc import Callable, Mapping
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox, QWidget

from npu_workbench.base.errors import InputError
from npu_workbench.project.project import Project
from npu_workbench.settings.options import Choice, Count, Flag, Option, Value
from npu_workbench.targets.vendor.toolchain import Version
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT, WIDE
from npu_workbench_ui.widgets import (
    STRETCH,
    Banner,
    ComboBox,
    Panel,
    Part,
    column,
    label,
    row,
    tooltip,
)

Setter = Callable[[Any], object]
NARROW_CONTROL = 7 * WIDE


def idle_on_target(project: Project) -> Mapping[str, str]:
    return project.chip.numerics.idle_settings(project.chip.tolerated(project.settings))


class OptionForm(Panel):
    """The options that `choose` picks for a project. A control's object name is its key."""

    def __init__(
        self,
        session: Session,
        choose: Callable[[Project], list[Option[Any]]],
        idle: Callable[[Project], Mapping[str, str]] = idle_on_target,
        compact: bool = False,
    ) -> None:
        """`idle` says why options have no effect. A compact form has one line for each."""
        self._column = column(spacing=GAP if compact else MARGIN)
        super().__init__(self._column, role="")
        self._session, self._choose, self._idle, self._compact = session, choose, idle, compact
        self._rows: dict[str, _OptionRow] = {}
        session.changed.connect(self.refresh)
        self.refresh()

    @property
    def is_empty(self) -> bool:
        return not self._rows

    def control(self, key: str) -> QWidget | None:
        return self._rows[key].control if key in self._rows else None

    def refresh(self) -> None:
        project = self._session.project
        self._arrange(self._choose(project) if project else [])
        if project:
            idle, above = self._idle(project), ""
            for key, each in self._rows.items():
                why = idle.get(key, "")
                each.show_value(project, bool(why), "" if why == above else why)
                above = why

    def _arrange(self, options: list[Option[Any]]) -> None:
        """Rows that stay are kept, since the user may be in one of them."""
        for key, each in list(self._rows.items()):
            if each.option not in options:
                self._column.removeWidget(self._rows.pop(key))
                each.hide()
                each.deleteLater()
        rows = [
            self._rows.get(option.key) or _OptionRow(self._session, option, self._compact)
            for option in options
        ]
        if rows != list(self._rows.values()):
            for place, each in enumerate(rows):
                self._column.insertWidget(place, each)
            self._rows = {each.option.key: each for each in rows}


class _OptionRow(QWidget):
    def __init__(self, session: Session, option: Option[Any], compact: bool) -> None:
        super().__init__()
        self.option, self._session = option, session
        self.control, self._set = _control_for(option, self._change)
        self._is_settled = False
        """Whether the control has shown the project's value since the user last gave one."""
        self._shown: Value | None = None
        self.control.setObjectName(option.key)
        self.control.setAccessibleName(option.label)
        if compact and isinstance(self.control, QLineEdit):
            self.control.setPlaceholderText("auto")
        ignore_passing_wheel(self.control)
        self._idle = label("No effect", "muted")
        self._note = label(role="muted", wrap=True)
        self._complaint = Banner("error")
        for part in (self, self.control):
            part.setToolTip(tooltip(f"{option.key}\n\n{option.help}"))
        self.setLayout(column(*self._arranged(compact), self._note, self._complaint, spacing=TIGHT))

    def _arranged(self, compact: bool) -> list[Part]:
        """A number sits beside its name, and anything wider below it."""
        if isinstance(self.control, QCheckBox):
            self.control.setText(self.option.label)
            return [row(self.control, STRETCH, self._idle)]
        title = label(self.option.label)
        if compact or isinstance(self.control, QSpinBox):
            self.control.setFixedWidth(NARROW_CONTROL if compact else 4 * WIDE)
            return [
                row(title, STRETCH, self._idle, self.control, spacing=TIGHT if compact else GAP)
            ]
        return [row(title, STRETCH, self._idle), self.control]

    def _change(self, value: object) -> None:
        try:
            self.option.parse(value)
        except InputError as error:
            self._complaint.say(error)
            return
        self._is_settled = False
        self._session.change_settings({self.option.key: value})

    def show_value(self, project: Project, is_idle: bool, note: str) -> None:
        try:
            value = self.option.of(project.settings)
        except InputError:  # a value that only another target takes; see Project.conflicts
            value = None
        may_be_typing = self.control.hasFocus() and self._is_settled and value == self._shown
        if not may_be_typing:
            with QSignalBlocker(self.control):
                self._set(value)
            self._shown, self._is_settled = value, True
            self._complaint.say("")
        self._idle.setVisible(is_idle)
        self._note.setText(note)
        self._note.setVisible(bool(note))


def ignore_passing_wheel(control: QWidget) -> None:
    """Scrolling down a panel must not turn the controls that pass under the pointer."""
    control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    control.installEventFilter(_WheelGuard(control))


class _WheelGuard(QObject):
    def eventFilter(self, control: QObject, event: QEvent) -> bool:
        is_wheel = event.type() == QEvent.Type.Wheel
        if is_wheel and isinstance(control, QWidget) and not control.hasFocus():
            event.ignore()
            return True
        return False


def _control_for(option: Option[Any], change: Setter) -> tuple[QWidget, Setter]:
    """A control that reports the user's changes, and the function that sets it."""
    match option:
        case Version():
            # A release that is newer than the workbench can be typed.
            versions = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
            versions.addItems(list(option.choices))
            typed = versions.lineEdit()
            assert typed
            typed.setPlaceholderText("not stated")
            versions.textActivated.connect(change)
            typed.editingFinished.connect(lambda: change(typed.text()))
            return versions, lambda value: versions.setEditText(value_text(value))
        case Choice():
            choices = list(option.choices)
            picker = ComboBox()
            for choice, meaning in option.choices.items():
                # Vendors' documents know numbered choices by their number.
                is_bare = isinstance(choice, str) or not meaning or meaning.startswith(str(choice))
                picker.addItem((meaning or str(choice)) if is_bare else f"{choice}: {meaning}")
            picker.activated.connect(lambda index: change(choices[index]))
            return picker, lambda v: picker.setCurrentIndex(
                choices.index(v) if v in choices else -1
            )
        case Flag():
            box = QCheckBox()
            box.clicked.connect(change)
            return box, lambda value: box.setChecked(bool(value))
        case Count():
            spinner = QSpinBox(minimum=option.least, maximum=option.most)
            spinner.setKeyboardTracking(False)
            spinner.setSpecialValueText(option.least_means)
            spinner.valueChanged.connect(change)
            return spinner, lambda value: spinner.setValue(
                option.default if value is None else value
            )
    field = QLineEdit(placeholderText="none", maxLength=2**30)
    field.editingFinished.connect(lambda: change(field.text()) if field.isModified() else None)
    return field, lambda value: field.setText(value_text(value))


def value_text(value: Value | None) -> str:
    return ", ".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
