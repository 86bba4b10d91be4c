"""A session's comparison: its rows, the work on them, and the two whose layers are set apart."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QObject, Signal

from npu_workbench.api import reviews
from npu_workbench.base.errors import InputError
from npu_workbench.compare import plan
from npu_workbench.compare.changes import NodeChange, changes_text
from npu_workbench.compare.outcome import Outcome, Progress
from npu_workbench.compare.table import Comparison, Row
from npu_workbench.project.project import Project
from npu_workbench.project.review import Variant
from npu_workbench.workers.worker import WorkerError
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.session import Session


class Comparer(QObject):
    changed = Signal()
    """The rows, or their figures."""
    fell_due = Signal()
    file_changed = Signal()
    """A variant's model or project has changed on disk."""
    choice_changed = Signal()
    changes_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.comparison = Comparison(())
        self.chosen: tuple[int, ...] = ()
        """The numbers of the selected rows."""
        self.is_due = False
        """The rows have changed since the last start."""
        self.task = Job[None](session.heavy, "compare")
        self.differing = Job[list[NodeChange]](session.resident, "changes")
        self.revision = Job[Outcome](session.resident, "revision")
        self.revised = Job[list[NodeChange]](session.resident, "revised")
        """What the last reload of the model's file has changed."""
        self._session = session
        self._read_before: Outcome | None = None
        self._under_way: list[Project] = []
        self._place = 0
        self._contenders: list[plan.Contender] = []
        self._outcomes: list[Outcome] = []
        self._paired: tuple[Outcome, ...] = ()
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._forget_file)
        self.task.updated.connect(self._take)
        self.task.failed.connect(self._go_on_after_crash)
        self.revision.succeeded.connect(self._follow_revision)
        self.revised.succeeded.connect(self._announce_revision)
        self.revised.changed.connect(self.changes_changed)
        self.differing.changed.connect(self.changes_changed)
        session.opened.connect(self._start_over)
        session.reloaded.connect(self.forget)
        session.retold.connect(self.changed)
        session.changed.connect(self._follow_project)

    @classmethod
    def of(cls, session: Session) -> "Comparer":
        return session.findChild(cls) or cls(session)

    @property
    def pair(self) -> tuple[Row, Row] | None:
        """Two selected rows, or else the project and the selected one, or else the first two."""
        rows = self.comparison.rows
        numbers = sorted({*self.chosen[:2], *[1] * (len(self.chosen) < 2)})
        first, second = numbers if len(numbers) == 2 else (1, 2)
        return (rows[first - 1], rows[second - 1]) if second <= len(rows) else None

    @property
    def changes(self) -> list[NodeChange] | None:
        """Between the pair, once that is known."""
        return self.differing.result

    def marks(self) -> dict[int, NodeChange] | None:
        """The changes by the nodes of the open model. None unless it is one of the pair's."""
        pair, project = self.pair, self._session.project
        if pair is None and self.revised.result is not None:
            return {each.after: each for each in self.revised.result if each.after is not None}
        if pair is None or project is None or self.changes is None:
            return None
        models = [row.contender.project.model for row in pair]
        if project.model not in models:
            return None
        nodes = (c.before if models[0] == project.model else c.after for c in self.changes)
        return {n: change for n, change in zip(nodes, self.changes, strict=True) if n is not None}

    def start(self) -> None:
        """Run whatever has no figures yet."""
        self.is_due = False
        rows = self.comparison.rows
        projects = [row.contender.project for row in rows if not row.is_finished]
        if projects:
            self._under_way, self._place = projects, 0
            self.task.start(self._session.project, partial(reviews.run_all, projects, True))

    def note_revision(self) -> None:
        """Keep what the open model is, so that a reload can say what has changed."""
        task, known = self._session.inspection, self._read_before
        if task.answered and task.result and not self.revision.is_running:  # noqa: SIM102
            if not (known and known.inspection and known.inspection.digest == task.result.digest):
                self.revision.start(task.answered, partial(reviews.revision_of, task.answered))

    def forget(self) -> None:
        """The files may have changed."""
        self._outcomes, self._contenders = [], []
        self._follow_project()

    def choose(self, numbers: Iterable[int]) -> None:
        if (chosen := tuple(numbers)) != self.chosen:
            self.chosen = chosen
            self._follow_pair()
            self.choice_changed.emit()

    def add(self, variants: Iterable[Variant]) -> None:
        if project := self._session.project:
            try:
                self._session.edit(variants=plan.with_variants(project, variants).variants)
            except InputError as error:
                self._session.complained.emit(str(error))

    def remove_chosen(self) -> None:
        if project := self._session.project:
            kept = (v for number, v in enumerate(project.variants, 2) if number not in self.chosen)
            variants = tuple(kept)
            self.choose(())
            self._session.edit(variants=variants)

    def adopt(self, row: Row) -> None:
        if project := self._session.project:
            new = plan.adopted(project, row.contender)
            self._session.edit(target=new.target, settings=new.settings, variants=new.variants)

    def _start_over(self) -> None:
        self.chosen, self._read_before = (), None
        for job in (self.revision, self.revised):
            job.settle(None, None)
        self.forget()

    def _follow_revision(self, now: Outcome) -> None:
        before, self._read_before = self._read_before, now
        if before:
            self.revised.start(None, partial(reviews.find_changes, before, now))

    def _announce_revision(self, changes: list[NodeChange]) -> None:
        self._session.noticed.emit(f"The model was read again: {changes_text(changes)}.")

    def _go_on_after_crash(self, error: Exception) -> None:
        if isinstance(error, WorkerError):
            project = self._under_way[self._place]
            known = (each for each in self._outcomes if each.project.recipe == project.recipe)
            self._take(replace(next(known, Outcome(project)), failure=reviews.CRASH))
            self.start()

    def _forget_file(self, name: str) -> None:
        self._outcomes = [each for each in self._outcomes if each.project.model != Path(name)]
        self._contenders = []
        self._follow_project()
        self.file_changed.emit()

    def _follow_project(self) -> None:
        project = self._session.project
        contenders = plan.own_contenders(project) if project else []
        if project is None or contenders == self._contenders:
            return
        is_other_work = [e.work for e in contenders] != [e.work for e in self._contenders]
        self._contenders = contenders
        self.chosen = tuple(number for number in self.chosen if number <= len(contenders))
        if is_other_work:
            self.task.settle(None, None)
            self._watch_other_files(project)
        self._arrange()
        if is_other_work:
            self.is_due = True
            self.fell_due.emit()

    def _watch_other_files(self, project: Project) -> None:
        """The open model is reloaded only when the user says so."""
        files = {path for e in self._contenders for path in (e.variant.source, e.project.model)}
        if watched := self._watcher.files():
            self._watcher.removePaths(watched)
        if others := [str(path) for path in files if path and path != project.model]:
            self._watcher.addPaths(others)

    def _take(self, news: object) -> None:
        """Outcomes outlive their rows for a while, for the sake of undo."""
        if isinstance(news, Progress):
            self._place = news.place
        elif isinstance(news, Outcome):
            others = [o for o in self._outcomes if o.project.recipe != news.project.recipe]
            self._outcomes = [*others, news][-2 * plan.MOST_CONTENDERS :]
            self._arrange()

    def _arrange(self) -> None:
        self.comparison = Comparison.of(self._contenders, self._outcomes)
        self._follow_pair()
        self.changed.emit()

    def _follow_pair(self) -> None:
        found = (row.outcome for row in self.pair or ())
        paired = tuple(outcome for outcome in found if outcome and outcome.inspection)
        if len(paired) == 2 and list(map(id, paired)) == list(map(id, self._paired)):
            return
        self._paired = paired
        self.differing.settle(None, None)
        if len(paired) == 2:
            self.differing.start(None, partial(reviews.find_changes, *paired))
