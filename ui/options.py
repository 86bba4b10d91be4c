"""Controls made from a target's options. They keep no state: each shows what the project holds."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSpinBox, QWidget

from npu_workbench.errors import InputError
from npu_workbench.project.project import Project
from npu_workbench.targets.options import Choice, Count, Flag, Option, Value
from npu_workbench.targets.toolchain import Version
from npu_workbench.ui.session import Session
from npu_workbench.ui.theme import MARGIN, TIGHT, WIDE
from npu_workbench.ui.widgets import (
    STRETCH,
    ComboBox,
    Panel,
    Part,
    button,
    column,
    form,
    label,
    row,
    tooltip,
)

Setter = Callable[[Any], object]


class OptionForm(Panel):
    """The options that `choose` picks for a project. A control's object name is its key."""

    def __init__(self, session: Session, choose: Callable[[Project], list[Option[Any]]]) -> None:
        self._form = form()
        self._form.setVerticalSpacing(MARGIN)
        super().__init__(self._form, role="")
        self._session, self._choose = session, choose
        self._rows: list[_OptionRow] = []
        session.changed.connect(self.refresh)
        self.refresh()

    @property
    def is_empty(self) -> bool:
        return not self._rows

    def refresh(self) -> None:
        project = self._session.project
        options = self._choose(project) if project else []
        if options != [each.option for each in self._rows]:
            while self._form.rowCount():
                self._form.removeRow(0)
            self._rows = [_OptionRow(self._session, option) for option in options]
            for each in self._rows:
                self._form.addRow(each)
        if project:
            idle = project.chip.idle_settings(project.settings)
            for each in self._rows:
                each.show_value(project, idle.get(each.option.key, ""))


class _OptionRow(QWidget):
    def __init__(self, session: Session, option: Option[Any]) -> None:
        super().__init__()
        self.option = option

        def change(value: object) -> None:
            session.change_settings({option.key: value})

        self._control, self._set = _control_for(option, change)
        self._control.setObjectName(option.key)
        self._control.setAccessibleName(option.label)
        self._control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._control.installEventFilter(self)
        self._recommended: Value | None = getattr(option, "recommended", None)
        advice = "Recommended: " + ("on" if self._recommended is True else str(self._recommended))
        self._advice = button(advice, lambda: change(self._recommended), role="link")
        self._note = label(role="muted", wrap=True)
        self.setToolTip(tooltip(f"{option.key}\n\n{option.help}"))
        self.setLayout(column(*self._arranged(), self._note, spacing=TIGHT))

    def _arranged(self) -> list[Part]:
        """A number sits beside its name, and anything wider below it."""
        if isinstance(self._control, QCheckBox):
            self._control.setText(self.option.label)
            return [row(self._control, STRETCH, self._advice)]
        title = label(self.option.label)
        if isinstance(self._control, QSpinBox):
            self._control.setFixedWidth(4 * WIDE)
            return [row(title, STRETCH, self._advice, self._control)]
        return [row(title, STRETCH, self._advice), self._control]

    def show_value(self, project: Project, why_idle: str) -> None:
        note = f"No effect. {why_idle}" if why_idle else ""
        try:
            value = self.option.of(project.settings)
        except InputError as error:  # a value that only another target takes
            value, note = None, str(error)
        with QSignalBlocker(self._control):
            self._set(value)
        self._advice.setVisible(self._recommended not in (None, value) and not why_idle)
        self._note.setText(note)
        self._note.setVisible(bool(note))
        # An idle setting stays usable once changed, so that it can be changed back.
        self._control.setEnabled(not why_idle or value != self.option.default)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        """Scrolling down a panel must not turn the controls that pass under the pointer."""
        if event.type() == QEvent.Type.Wheel and not self._control.hasFocus():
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
                is_bare = not meaning or meaning.startswith(str(choice))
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
            spinner.valueChanged.connect(change)
            return spinner, lambda value: spinner.setValue(
                option.default if value is None else value
            )
    field = QLineEdit(placeholderText="none", maxLength=2**30)
    field.editingFinished.connect(lambda: change(field.text()) if field.isModified() else None)
    return field, lambda value: field.setText(value_text(value))


def value_text(value: Value | None) -> str:
    return ", ".join(value) if isinstance(value, tuple) else "" if value is None else str(value)
