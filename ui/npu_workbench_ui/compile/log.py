"""What each compile of this project did, as text that can be copied."""

import time
from textwrap import indent

from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QPlainTextEdit

from npu_workbench.compiler.compilation import Compilation
from npu_workbench.compiler.results import Step
from npu_workbench_ui.session import Session

_MOST_LINES = 5000


class LogPane(QPlainTextEdit):
    def __init__(self, session: Session) -> None:
        super().__init__(readOnly=True, maximumBlockCount=_MOST_LINES)
        self.setPlaceholderText("Press Compile. Its stages, notices and checks are listed here.")
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._task = session.compilation
        self._task.changed.connect(self._note_state)
        self._task.updated.connect(self._note_step)
        self._task.succeeded.connect(self._note_result)
        session.opened.connect(self.clear)

    def _note_state(self) -> None:
        task = self._task
        if task.is_running and task.asked:
            self._note(f"Compiling {task.asked.model.name} for {task.asked.chip.title}")
        elif task.error or task.was_stopped:
            self._note(f"Failed: {task.error}" if task.error else "Cancelled")

    def _note_step(self, step: Step) -> None:
        if step.share >= 1:
            self._note(f"{step.stage}: {'from the cache' if step.was_cached else 'done'}")

    def _note_result(self, compilation: Compilation) -> None:
        for notice in compilation.notices:
            self._note(f"Notice: {notice}")
        for check in compilation.checks:
            self._note(f"{check.title}: {check.status}\n{indent(check.detail, 12 * ' ')}")
        self._note(f"Wrote {len(compilation.files):,} files to {compilation.bundle}\n")

    def _note(self, text: str) -> None:
        self.appendPlainText(f"{time.strftime('%H:%M:%S')}  {text}")
