"""A run of the vendor's installed tools, from writing their folder to importing their results."""

from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from npu_workbench.compiler.folder import recover_folder
from npu_workbench.compiler.tool_run import POLLING_SECONDS, Invocation, ToolRun
from npu_workbench.compiler.vendor_jobs import stage_build
from npu_workbench.errors import InputError
from npu_workbench_ui.places import home_of
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session
from npu_workbench_ui.tasks import Job


class VendorRun(QObject):
    changed = Signal()
    started = Signal()
    printed = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.outcome = self.failure = ""
        self._session = session
        self._folder = Path()
        self._run: ToolRun | None = None
        self._staging = Job[Invocation](session.heavy, "vendor")
        self._timer = QTimer(self, interval=round(1000 * POLLING_SECONDS))
        self._timer.timeout.connect(self._poll)
        self._staging.changed.connect(self._follow_staging)
        self._staging.succeeded.connect(self._launch)
        session.heavy.killed.connect(self.cancel)  # as when the window closes
        session.opened.connect(self._forget)

    @property
    def is_running(self) -> bool:
        return self._staging.is_running or self._run is not None

    def start(self) -> None:
        """Each run has a folder of its own, so none can spoil the results of an earlier one."""
        project, home = self._session.project, home_of(self._session.document)
        assert project
        folders = (home / f"{project.model.stem}-{project.target}.build-{n}" for n in count(1))
        self._folder = next(folder for folder in folders if not folder.exists())
        self._say(f"Working in {self._folder.name}…")
        self._staging.start(project, partial(stage_build, project, self._folder))

    def cancel(self) -> None:
        self._staging.stop()
        if self._run:
            self._run.cancel()
            self.printed.emit(self._run.poll())
            self._end("Cancelled.")

    def _follow_staging(self) -> None:
        if self._staging.error:
            self._say(failure=str(self._staging.error))
        elif self._staging.was_stopped:
            recover_folder(self._folder)
            self._say("Cancelled.")
        self.changed.emit()

    def _launch(self, invocation: Invocation) -> None:
        try:
            self._run = ToolRun(invocation, self._folder)
        except InputError as error:
            self._end(failure=str(error))
            return
        self._timer.start()
        self.started.emit()
        self.changed.emit()

    def _poll(self) -> None:
        run = self._run
        assert run
        try:
            self.printed.emit(run.poll())
        except InputError as error:
            run.cancel()
            self._end(failure=str(error))
            return
        if run.failure:
            self._end(failure=run.failure)
        elif run.has_ended:
            self._import(run.folder)

    def _import(self, folder: Path) -> None:
        built = self._staging.answered
        if not self._staging.answers(self._session.project):
            self._end(f"Built {folder.name}, but the project has changed since.")
            return
        self._end(f"Built {folder.name}.")
        if built and built.chip.reader:
            Imports.of(self._session).take(folder)

    def _forget(self) -> None:
        self.cancel()
        self._say()

    def _end(self, outcome: str = "", failure: str = "") -> None:
        self._timer.stop()
        self._run = None
        self._say(outcome, failure)

    def _say(self, outcome: str = "", failure: str = "") -> None:
        self.outcome, self.failure = outcome, failure
        self.changed.emit()
