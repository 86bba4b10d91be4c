"""Edits to the lists of layers. Each is tried first, and one that costs a node its place asks."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtWidgets import QMessageBox, QWidget

from npu_workbench.api.models import Demotion, demotions
from npu_workbench.base.wording import counted
from npu_workbench.settings.options import REFINE, NameList
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.session import Session

_MOST_NAMED = 5


class ListEditor(QObject):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._proposed: dict[str, tuple[str, ...]] = {}
        self._window: QWidget | None = None
        self._trial = Job[tuple[Demotion, ...]](session.resident, "try lists")
        self._trial.succeeded.connect(self._decide)
        # The session reports such an error in its own way, once the edit is made.
        self._trial.failed.connect(self._apply)
        session.opened.connect(self._drop)
        session.resident.killed.connect(self._drop)

    @classmethod
    def of(cls, session: Session) -> "ListEditor":
        return session.findChild(cls) or cls(session)

    def names(self, option: NameList) -> tuple[str, ...]:
        """With the edits that are still on trial, so that quick clicks add up."""
        project = self._session.project
        return option.of({**project.settings, **self._proposed}) if project else ()

    def propose(self, lists: Mapping[str, Sequence[str]], asker: QWidget | None) -> None:
        self._proposed |= {key: tuple(names) for key, names in lists.items()}
        self._window = asker.window() if asker else None
        self._try()
        self.changed.emit()

    @property
    def _changes(self) -> dict[str, object]:
        """A list alone would select the vendor's method, which the user has not asked for."""
        project = self._session.project
        refines = project is not None and project.effective_settings.get(REFINE.key)
        return {**self._proposed, REFINE.key: True} if refines else {**self._proposed}

    def _try(self) -> None:
        if project := self._session.project:
            changed = project.with_settings(self._changes)
            self._trial.start(project, partial(demotions, project, changed))

    def _decide(self, demoted: tuple[Demotion, ...]) -> None:
        if not self._trial.answers(self._session.project):
            self._try()
        elif demoted:
            self._ask(demoted)
        else:
            self._apply()

    def _ask(self, demoted: tuple[Demotion, ...]) -> None:
        buttons, count = QMessageBox.StandardButton, len(demoted)
        question = QMessageBox(self._window, textFormat=Qt.TextFormat.PlainText)
        question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        question.setWindowTitle("Apply this change?")
        question.setText(
            f"With this change, {counted(count, 'node')} would leave the accelerator or may fail "
            "on it (predicted).\n\n" + "\n\n".join(map(_describe, demoted[:_MOST_NAMED]))
        )
        question.setStandardButtons(buttons.Apply | buttons.Cancel)
        question.setDefaultButton(buttons.Cancel)
        question.finished.connect(
            lambda answer: self._apply() if answer == buttons.Apply else self._drop()
        )
        question.open()

    def _apply(self) -> None:
        changes, self._proposed = self._changes, {}
        self._session.change_settings(changes)

    def _drop(self) -> None:
        self._proposed = {}
        self._trial.settle(None, None)
        self.changed.emit()


def _describe(demotion: Demotion) -> str:
    verdict = demotion.verdict
    why = " ".join(reason.message for reason in verdict.reasons or verdict.warnings)
    return f"{demotion.op_type} {demotion.label} ({verdict.placement}): {why}"
