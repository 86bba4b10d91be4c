"""What the window has to say outside any pane: banners above them, and the status bar below."""

import time
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import asdict
from PySide6.QtWidgets import QFileDialog, QProgressBar, QStatusBar

from npu_workbench.base.progress import Step
from npu_workbench.model.inputs import ShapesNeeded
from npu_workbench.project.project import Project
from npu_workbench.project.relocation import is_there, missing_files, relocated
from npu_workbench_ui.session import Session
from npu_workbench_ui.shell.journal import journal
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import Banner, ElidedLabel, Panel, button, column

_SETTLING_SECONDS = 3
_LEAST_PROGRESS = 0.02
_ROUNDING_SECONDS = 5


class Pace:
    def __init__(self) -> None:
        self._first: Step | None = None
        self._last_share = self._start = 0.0

    def time_left(self, step: Step, now: float) -> str:
        """Empty until there is enough to go by."""
        if not self._first or step.stage != self._first.stage or step.share < self._last_share:
            self._first, self._start = step, now
        self._last_share = step.share
        spent, done = now - self._start, step.share - self._first.share
        if spent < _SETTLING_SECONDS or done < _LEAST_PROGRESS:
            return ""
        left = spent / done * (1 - step.share)
        if left > 90:
            return f"about {left / 60:.0f} min left"
        seconds = _ROUNDING_SECONDS * round(left / _ROUNDING_SECONDS)
        return f"about {seconds} s left" if seconds else ""


class Locator(Banner):
    def __init__(self, session: Session) -> None:
        self.locate = button("Locate…", self._locate, "primary")
        super().__init__("error", self.locate, button("Dismiss", self._dismiss))
        self._session = session
        self._unopened: Project | None = None
        """A project that did not open, for want of its model."""
        self._dismissed: set[Path] = set()
        self._lost: list[Path] = []
        session.opening.changed.connect(self._follow_opening)
        session.opened.connect(self._dismissed.clear)
        session.reloaded.connect(self._dismissed.clear)
        session.changed.connect(self._refresh)

    def _follow_opening(self) -> None:
        self._unopened = project_without_model(self._session)
        self._refresh()

    def _refresh(self) -> None:
        if self._unopened:
            self._lost = [self._unopened.model]
        else:
            missing = missing_files(self._session.project) if self._session.project else []
            self._lost = [path for path in missing if path not in self._dismissed]
        if not self._lost:
            self.say("")
            return
        first, *others = self._lost
        rest = f" Also missing: {', '.join(path.name for path in others)}." if others else ""
        self.say(f"{first.name} is not in {first.parent}.{rest}")

    def _dismiss(self) -> None:
        self._dismissed.update(self._lost)
        self._unopened = None
        self._refresh()

    def _locate(self) -> None:
        lost = self._lost[0]
        if not (found := self._ask_for(lost)):
            return
        if self._unopened:
            self._session.open_amended(relocated(self._unopened, lost, found))
        elif project := self._session.project:
            self._session.edit(**asdict(relocated(project, lost, found)))
            if found == lost:  # It has come back, so nothing was edited.
                self._session.reload()

    def _ask_for(self, lost: Path) -> Path | None:
        title, start = f"Locate {lost.name}", str(next(filter(is_there, lost.parents), ""))
        # Nothing but its name is left to tell a file from a folder, such as "run-1.2".
        if lost.suffix[1:2].isalpha():
            kinds = f"{lost.suffix} files (*{lost.suffix});;All files (*)"
            name = QFileDialog.getOpenFileName(self, title, start, kinds)[0]
        else:
            name = QFileDialog.getExistingDirectory(self, title, start)
        return Path(name).resolve() if name else None


def project_without_model(session: Session) -> Project | None:
    """The project that has just failed to open, if that was because its model is missing."""
    asked = session.opening.asked
    return asked if session.opening.error and asked and not is_there(asked.model) else None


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
        session.noticed.connect(self._add_notice)
        session.opening.changed.connect(self._show_opening)
        session.inspection.changed.connect(lambda: self.placement.say(session.inspection.error))
        for signal in (session.opened, session.reloaded):
            signal.connect(lambda: self.reload.say(""))

    def offer_reload(self) -> None:
        if project := self._session.project:
            self.reload.say(
                f"{project.model.name} has changed on disk. Reloading keeps the settings."
            )

    def _add_notice(self, notice: str) -> None:
        """One step can give two, so the one before stays until it is dismissed."""
        earlier = self.notice.message.splitlines()[-1:]
        self.notice.say("\n".join(dict.fromkeys([*earlier, notice])))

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
