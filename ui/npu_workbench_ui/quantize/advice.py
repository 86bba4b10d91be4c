"""What a target has to say about the settings, each with a button that acts on it."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtWidgets import QPushButton

from npu_workbench.api.data import Survey
from npu_workbench.settings.advice import Change, Conflict
from npu_workbench_ui.options import value_text
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import Panel, button, column, label, tooltip


class _Advice(Panel):
    """Takes no room while it has nothing to offer."""

    def __init__(self, session: Session, role: str) -> None:
        self._text = label(wrap=True)
        self._column = column(self._text, margin=GAP, spacing=TIGHT)
        super().__init__(self._column, role)
        self._session = session
        self._changes: list[Change] = []
        self.buttons: list[QPushButton] = []
        self.hide()

    @property
    def message(self) -> str:
        return self._text.text()

    def _offer(self, text: str, changes: Iterable[Change]) -> None:
        if (changes := list(changes)) != self._changes:
            for old in self.buttons:
                old.hide()
                old.deleteLater()
            self._changes, self.buttons = changes, list(map(self._add_button, changes))
        self._text.setText(text if changes else "")
        self.setVisible(bool(changes))

    def _add_button(self, change: Change) -> QPushButton:
        made = button(change.title, partial(self._session.change_settings, change.settings), "link")
        lines = (f"{key} = {value_text(value)}" for key, value in change.settings.items())
        made.setToolTip(tooltip("\n".join(lines)))
        self._column.addWidget(made)
        return made


class Refusal(_Advice):
    """The first conflict among the settings, with its ways out."""

    def __init__(
        self, session: Session, is_relevant: Callable[[Conflict], bool] = lambda _: True
    ) -> None:
        super().__init__(session, "error")
        self._is_relevant = is_relevant
        session.changed.connect(self._refresh)

    def _refresh(self) -> None:
        project = self._session.project
        conflict = next(filter(self._is_relevant, project.conflicts if project else ()), None)
        reason = conflict.reason if conflict else ""
        # A vendor's key can be wider than the pane, and a line breaks only where it is allowed to.
        self._offer(
            reason.replace(":", ":\N{ZERO WIDTH SPACE}"), conflict.ways_out if conflict else ()
        )


class Answers(_Advice):
    """A question about the data."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "notice")

    def ask(self, survey: Survey | None) -> None:
        self._offer(survey.complaint if survey else "", survey.answers if survey else ())
