"""The report's title, notes and sections."""

from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QPlainTextEdit

from npu_workbench.project.review import LONGEST_NOTES, LONGEST_TITLE, Topic
from npu_workbench.report.composer import TITLES
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN, TIGHT, WIDE
from npu_workbench_ui.widgets import Banner, Fold, Panel, ScrollingPanel, column, label

_PAUSE_MS = 700
_COMMAND = Qt.KeyboardModifier.ControlModifier


def edit_review(session: Session, **fields: Any) -> None:
    if project := session.project:
        session.edit(review=replace(project.review, **fields))


class ContentsPane(ScrollingPanel):
    def __init__(self, session: Session) -> None:
        self.title = QLineEdit(maxLength=LONGEST_TITLE)
        self.title.setAccessibleName("Title")
        self.notes, self.complaint = QPlainTextEdit(tabChangesFocus=True), Banner("error")
        self.notes.setAccessibleName("Notes")
        self.notes.setPlaceholderText("What the reader should know first")
        self.notes.setProperty("role", "field")
        self.notes.setFixedHeight(7 * WIDE)
        self.sections = {topic: QCheckBox(TITLES[topic]) for topic in Topic}
        grid = QGridLayout()
        grid.setVerticalSpacing(TIGHT)
        rows = -(-len(Topic) // 2)
        for place, box in enumerate(self.sections.values()):
            grid.addWidget(box, place % rows, place // rows)
            box.clicked.connect(self._choose_sections)
        always = "The first page, and what is not measured on hardware, are always included."
        self.choice = Fold("Sections", Panel(column(grid, label(always, "muted", wrap=True)), ""))
        super().__init__(
            column(
                column(label("Title", "heading"), self.title),
                column(label("Notes", "heading"), self.notes, self.complaint),
                self.choice,
                spacing=MARGIN,
            )
        )
        self._session = session
        self._shown = ("", "")
        # Typing is kept when it pauses, so that a step of undo is not one letter.
        pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        pause.timeout.connect(self.commit)
        self.title.returnPressed.connect(self.commit)
        for field in (self.title, self.notes):
            field.textChanged.connect(lambda *_: pause.start())
            field.installEventFilter(self)
        session.opened.connect(self._show_texts)
        session.changed.connect(self._refresh)

    def commit(self) -> None:
        """Put what has been typed into the project."""
        title, notes = self.title.text(), self.notes.toPlainText()
        if (excess := len(notes) - LONGEST_NOTES) > 0:
            self.complaint.say(f"The notes are not kept: they have {excess:,} characters too many.")
            notes = self._shown[1]
        else:
            self.complaint.say("")
        if (title, notes) != self._shown:
            self._shown = title, notes
            edit_review(self._session, title=title, notes=notes)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Saving or quitting must not come between the last letter and the pause."""
        if watched in (self.title, self.notes):
            is_command = isinstance(event, QKeyEvent) and event.modifiers() & _COMMAND
            if is_command or event.type() == QEvent.Type.FocusOut:
                self.commit()
        return super().eventFilter(watched, event)

    def _choose_sections(self) -> None:
        omitted = tuple(each for each, box in self.sections.items() if not box.isChecked())
        edit_review(self._session, omitted=omitted)

    def _refresh(self) -> None:
        if project := self._session.project:
            review = project.review
            self.title.setPlaceholderText(f"{project.model.stem} on {project.chip.title}")
            if (review.title, review.notes) != self._shown:
                self._show_texts()
            self.choice.count(len(review.omitted))
            for topic, box in self.sections.items():
                box.setChecked(topic not in review.omitted)

    def _show_texts(self) -> None:
        if project := self._session.project:
            self._shown = project.review.title, project.review.notes
            self.title.setText(project.review.title)
            self.notes.setPlainText(project.review.notes)
            self.complaint.say("")
