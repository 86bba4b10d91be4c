"""What the window has to say outside any pane: banners above them, and the status bar below."""

import time
from collections.abc import Callable

from PySide6.QtWidgets import QProgressBar, QStatusBar

from npu_workbench.compiler.results import Step
from npu_workbench.model.inputs import ShapesNeeded
from npu_workbench_ui.session import Session
from npu_workbench_ui.shell.journal import journal
from npu_workbench_ui.shell.locating import Locator, project_without_model
from npu_workbench_ui.shell.pace import Pace
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import Banner, ElidedLabel, Panel, button, column


class Banners(Panel):
    def __init__(self, session: Session, show_log: Callable[[], object]) -> None:
        self.error: Banner = Banner("error", button("Dismiss", lambda: self.error.say("")))
        self.notice: Banner = Banner("notice", button("Dismiss", lambda: self.notice.say("")))
        self.reload: Banner = Banner(
            "notice",
            button("Reload", session.reload, "primary"),
            button("Not now", lambda: self.reload.say("")),
        )
        self.placement = Banner("error", button("Undo", session.undo))
        self.missing = Locator(session)
        self.fault: Banner = Banner(
            "error",
            button("Show the log", show_log),
            button("Dismiss", lambda: self.fault.say("")),
        )
        errors = (self.fault, self.error, self.missing, self.placement)
        super().__init__(column(*errors, self.notice, self.reload, spacing=0))
        journal().crashed.connect(self._show_fault)
        self._session = session
        session.complained.connect(self.error.say)
        session.noticed.connect(self.notice.say)
        session.opening.changed.connect(self._show_opening)
        session.inspection.changed.connect(lambda: self.placement.say(session.inspection.error))
        for signal in (session.opened, session.reloaded):
            signal.connect(lambda: self.reload.say(""))

    def offer_reload(self) -> None:
        if project := self._session.project:
            self.reload.say(
                f"{project.model.name} has changed on disk. Reloading keeps the settings."
            )

    def _show_fault(self, cause: str) -> None:
        self.fault.say(f"An internal error interrupted the last step. {cause:.300}")

    def _show_opening(self) -> None:
        error = self._session.opening.error
        is_asked_about = isinstance(error, ShapesNeeded) or project_without_model(self._session)
        self.error.say(None if is_asked_about else error)


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self.setContentsMargins(GAP, 0, GAP + TIGHT, 0)
        self._session = session
        self._text = ElidedLabel("muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setFixedWidth(160)
        self._cancel = button("Cancel", session.cancel, "link")
        self._pace = Pace()
        self.addWidget(self._text, 1)
        self.addPermanentWidget(self._bar)
        self.addPermanentWidget(self._cancel)
        session.opening.changed.connect(self._refresh)
        session.heavy.busy_changed.connect(self._refresh)
        session.heavy.updated.connect(self._show_step)
        self._refresh()

    def _refresh(self) -> None:
        opening, is_busy = self._session.opening, self._session.heavy.is_busy
        if opening.is_running and opening.asked:
            self._text.setText(f"Opening {opening.asked.model.name}…")
        else:
            self._text.setText("Working…" if is_busy else "Ready")
        self._bar.setRange(0, 0)
        self._bar.setVisible(is_busy or opening.is_running)
        self._cancel.setVisible(is_busy or opening.is_running)

    def _show_step(self, step: object) -> None:
        if isinstance(step, Step):
            left = self._pace.time_left(step, time.monotonic())
            self._text.setText(f"{step.stage}… {left}".strip())
            self._bar.setRange(0, 100)
            self._bar.setValue(round(100 * step.share))
