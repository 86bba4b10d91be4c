"""Find, apply and take back fixes. Applying one is an edit like any other, so it can be undone."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from npu_workbench.api import models
from npu_workbench.compiler.fixes.results import Fixing, FixOffer, ToolsOffer
from npu_workbench.settings.common import FIXES
from npu_workbench.workers.worker import Work
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.session import Session


class Fixer(QObject):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self.search = Job[tuple[FixOffer, ...]](session.resident, "offers")
        self.fixing = Job[Fixing](session.heavy, "build")
        self._export = Job[Fixing](session.resident, "export")
        self._exported = Path()
        # The search would hold up the placement that an edit asks of the same worker.
        session.recipe_changed.connect(self.search.stop)
        session.recipe_changed.connect(self.changed)
        session.reloaded.connect(lambda: self.search.settle(None, None))
        session.opened.connect(lambda: self.fixing.settle(None, None))
        self.search.changed.connect(self.changed)
        self.fixing.changed.connect(self.changed)
        self.fixing.succeeded.connect(self._adopt)
        self._export.succeeded.connect(self._announce_export)
        for task in (self.fixing, self._export):
            task.failed.connect(lambda error: session.complained.emit(str(error)))
        self.fixing.failed.connect(session.measure)

    @property
    def offers(self) -> tuple[FixOffer, ...]:
        is_current = self.search.answers(self._session.project) and not self.search.is_running
        return self.search.result or () if is_current else ()

    @property
    def better_tools(self) -> ToolsOffer | None:
        task = self._session.inspection
        is_current = task.answers(self._session.project)
        return task.result.better_tools if task.result and is_current else None

    @property
    def can_apply(self) -> bool:
        return not (self.fixing.is_running or self._session.compilation.is_running)

    @property
    def can_fix_all(self) -> bool:
        return self.can_apply and any(offer.is_recommended for offer in self.offers)

    @property
    def verification(self) -> str:
        """What the check of the latest fix found, while the project still has just those fixes."""
        project, fixing = self._session.project, self.fixing.result
        if not (project and fixing and fixing.setting == FIXES.of(project.settings)):
            return ""
        return f"{fixing.summary} {fixing.cost.text}" if fixing.cost else fixing.summary

    def look_for_offers(self) -> None:
        project = self._session.project
        if project and not self.search.is_running and not self.search.answers(project):
            self.search.start(project, partial(models.offer_fixes, project))

    def apply(self, offer: FixOffer) -> None:
        if project := self._session.project:
            self._start(partial(models.apply_fix, project, offer))

    def fix_all(self) -> None:
        if project := self._session.project:
            self._start(partial(models.fix_all, project))

    def use_tools(self, offer: ToolsOffer) -> None:
        if (project := self._session.project) and (toolchain := project.chip.vendor.toolchain):
            self._session.change_settings({toolchain.tools.key: offer.tools})

    def remove(self, entry: str) -> None:
        if project := self._session.project:
            kept = [each for each in FIXES.of(project.settings) if each != entry]
            self._session.change_settings({FIXES.key: kept})

    def export(self, path: Path) -> None:
        if project := self._session.project:
            self._exported = path
            self._export.start(project, partial(models.export_model, project, path))

    def _start(self, job: Work) -> None:
        assert self._session.project
        self.fixing.start(self._session.project, job)

    def _adopt(self, fixing: Fixing) -> None:
        if self.fixing.answers(self._session.project):
            self._session.change_settings({FIXES.key: fixing.setting})

    def _announce_export(self, fixing: Fixing) -> None:
        self._session.noticed.emit(f"Wrote {self._exported}. {fixing.summary}")
