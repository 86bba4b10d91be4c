"""Float, plain quantization, Refine and fine-tuning side by side, on a CPU and on the target."""

from functools import partial
from textwrap import fill

from PySide6.QtWidgets import QHeaderView, QTreeWidgetItem

from npu_workbench.compiler.training import MethodTable, compare_methods
from npu_workbench_ui.session import Session
from npu_workbench_ui.tasks import Job
from npu_workbench_ui.theme import GAP
from npu_workbench_ui.widgets import (
    FLUSH_RIGHT,
    Banner,
    Panel,
    Placeholder,
    button,
    column,
    flat_list,
    label,
)

_HEADING_LETTERS = 15
_INVITATION = (
    "Put the target's own method, Refine and fine-tuning beside the float model, under a CPU's "
    "arithmetic and under this target's. Fine-tuning may take a few minutes."
)


class MethodsPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.task = Job[MethodTable](session.heavy, "methods")
        self.table, self._note = flat_list(), label(role="muted", wrap=True)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.header().setStretchLastSection(False)
        self._note.setContentsMargins(GAP, GAP, GAP, GAP)
        self.start = button("Compare methods", self._start, "primary")
        self._complaint = Banner("error")
        self._stale = Banner("notice", button("Compare again", self._start))
        content = Panel(column(self.table, self._note, spacing=0))
        self._placeholder = Placeholder(content, self.start)
        super().__init__(column(self._complaint, self._stale, self._placeholder, spacing=0))
        self.task.succeeded.connect(self._fill)
        session.opened.connect(lambda: self.task.settle(None, None))
        for signal in (self.task.changed, session.changed):
            signal.connect(self._refresh)

    def _start(self) -> None:
        if project := self._session.project:
            self.task.start(project, partial(compare_methods, project))

    def _fill(self, table: MethodTable) -> None:
        self.table.clear()
        self.table.setHeaderLabels([fill(each, _HEADING_LETTERS) for each in table.headings])
        items = [QTreeWidgetItem(self.table, list(cells)) for cells in table.rows]
        for item in (self.table.headerItem(), *items):
            for place in range(2, len(table.headings)):
                item.setTextAlignment(place, FLUSH_RIGHT)
        self._note.setText(" ".join([f"Emulated on {table.basis}.", *table.gaps]))

    def _refresh(self) -> None:
        task, project = self.task, self._session.project
        is_stale = bool(task.result and not task.is_running and not task.answers(project))
        self.start.setEnabled(bool(project and project.calibration) and not task.is_running)
        self.table.setEnabled(not is_stale)
        self._complaint.say(task.error)
        self._stale.say("The settings have changed since." if is_stale else "")
        self._placeholder.say(
            "Comparing…" if task.is_running else "" if task.result else _INVITATION
        )
