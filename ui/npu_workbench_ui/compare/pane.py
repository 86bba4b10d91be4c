"""Runs and targets side by side."""

from collections.abc import Callable
from textwrap import shorten

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence, QShowEvent
from PySide6.QtWidgets import QProgressBar, QPushButton, QSplitter, QWidget

from npu_workbench.base.errors import InputError
from npu_workbench.compare.export import comparison_csv, save_csv
from npu_workbench.compare.outcome import Progress
from npu_workbench_ui.compare.changes import ChangeList
from npu_workbench_ui.compare.chart import TradeOff
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.compare.limits import LimitsBar
from npu_workbench_ui.compare.menu import AddMenu
from npu_workbench_ui.compare.table import RunTable
from npu_workbench_ui.dialogs import ask_where, home_of
from npu_workbench_ui.graph.pane import GraphPane
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT, WIDE
from npu_workbench_ui.widgets import Banner, ElidedLabel, Panel, button, column, row

_LONGEST_REMARK = 400


class ComparePane(Panel):
    """It runs what is missing whenever it is in sight."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.comparer = session, Comparer.of(session)
        comparer = self.comparer
        self.table, self.limits = RunTable(comparer), LimitsBar(session)
        self.trade_off, self.changes = TradeOff(comparer), ChangeList(session)
        self.graph = GraphPane(session, "changes", compact=True)
        self.add = QPushButton("Compare with")
        self.add.setMenu(AddMenu(session, self.add))
        self.remove = button("Remove", comparer.remove_chosen)
        self.status, self.why, self.fault = ElidedLabel("muted"), Banner("notice"), Banner("error")
        self.progress = QProgressBar(textVisible=False)
        self.progress.setFixedWidth(5 * WIDE)
        self.cancel = button("Cancel", comparer.task.stop)
        self.run = button("Run again", self._run, icon="refresh")
        self.export = button("Save CSV…", self._export)
        self.setLayout(column(self._tools(), self.fault, self._panes(), spacing=0))
        self._key("Remove the run", comparer.remove_chosen, QKeySequence.StandardKey.Delete)
        self._key("Copy the runs", self._copy, QKeySequence.StandardKey.Copy)
        for signal in (comparer.changed, comparer.choice_changed, comparer.task.changed):
            signal.connect(self._refresh)
        comparer.task.updated.connect(self._show_progress)
        comparer.fell_due.connect(self._run_if_due)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._run_if_due()

    def _tools(self) -> QWidget:
        work = (self.status, self.progress, self.cancel, self.run)
        tools = row(self.add, self.remove, *work, self.export)
        tools.setStretchFactor(self.status, 1)
        tools.setContentsMargins(MARGIN, TIGHT, GAP, TIGHT)
        return Panel(tools, "strip")

    def _panes(self) -> QSplitter:
        above = Panel(column(self.table, self.why, self.limits, spacing=0))
        below = _splitter(Qt.Orientation.Horizontal, self.trade_off, self.changes, self.graph)
        below.setSizes([440, 440, 480])
        whole = _splitter(Qt.Orientation.Vertical, above, below)
        whole.setSizes([460, 540])
        return whole

    def _key(self, title: str, act: Callable[[], None], key: QKeySequence.StandardKey) -> None:
        action = QAction(title, self.table)
        action.setShortcuts(key)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.triggered.connect(lambda: act())
        self.table.addAction(action)

    def _run_if_due(self) -> None:
        if self.isVisible() and self.comparer.is_due:
            self.comparer.start()

    def _run(self) -> None:
        if self._is_whole:
            self.comparer.forget()
        else:
            self.comparer.start()

    @property
    def _is_whole(self) -> bool:
        return all(row.is_finished for row in self.comparer.comparison.rows)

    def _refresh(self) -> None:
        comparer, task = self.comparer, self.comparer.task
        rows = comparer.comparison.rows
        self.remove.setEnabled(any(number > 1 for number in comparer.chosen))
        self.progress.setVisible(task.is_running)
        self.cancel.setVisible(task.is_running)
        self.run.setVisible(not task.is_running)
        self.run.setText("Run again" if self._is_whole else "Run the rest")
        self.export.setEnabled(any(row.outcome for row in rows))
        self.fault.say(task.error)
        self.why.say(self._explanation())
        if not task.is_running:
            self.progress.setRange(0, 0)
            self.status.setText(self._summary())
        elif not self.progress.maximum():
            self.status.setText("Waiting for the worker…")

    def _summary(self) -> str:
        comparison = self.comparer.comparison
        if not self._is_whole:
            return "Cancelled." if self.comparer.task.was_stopped else ""
        if len(comparison.rows) < 2:
            return "Add other targets, settings or revisions of the model to set beside this one."
        passed = sum(row.passes for row in comparison.rows)
        return " ".join((f"{passed} of {len(comparison.rows)} runs pass.", *comparison.caveats))

    def _explanation(self) -> str:
        """Of the selected run or, without one, of the first that does not pass."""
        rows = self.comparer.comparison.rows
        chosen = [rows[number - 1] for number in self.comparer.chosen[-1:]]
        for run in chosen or [each for each in rows if each.complaints]:
            if remarks := run.complaints or (run.outcome and run.outcome.notices):
                return shorten(f"Run {run.number}: {' '.join(remarks)}", _LONGEST_REMARK)
        return ""

    def _show_progress(self, news: object) -> None:
        if isinstance(news, Progress):
            self.status.setText(f"{news.title}…")
            self.progress.setRange(0, 100)
            self.progress.setValue(round(100 * news.step.share))

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(comparison_csv(self.comparer.comparison, "\t"))

    def _export(self) -> None:
        if (project := self._session.project) is None:
            return
        offered = home_of(self._session.document) / f"{project.model.stem}-comparison.csv"
        try:
            if path := ask_where(self._session, self, "Save the table", offered, {".csv": "CSV"}):
                save_csv(self.comparer.comparison, path)
        except InputError as error:
            self._session.complained.emit(str(error))


def _splitter(along: Qt.Orientation, *panes: QWidget) -> QSplitter:
    splitter = QSplitter(along, childrenCollapsible=False, handleWidth=1)
    splitter.setProperty("role", "ruled")
    for pane in panes:
        splitter.addWidget(pane)
    return splitter
