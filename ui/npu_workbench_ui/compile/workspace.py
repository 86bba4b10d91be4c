"""Compile, follow the stages, and look at the bundle, its checks and its budgets."""

import time
from collections import Counter
from pathlib import Path
from textwrap import indent

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QLineEdit, QPlainTextEdit

from npu_workbench.base.progress import Step
from npu_workbench.compiler.results import Compilation, Status
from npu_workbench_ui.compile.checks import ChecksPane
from npu_workbench_ui.compile.files import NEXT_STEPS, BundlePane
from npu_workbench_ui.compile.latency import LatencyPane
from npu_workbench_ui.compile.memory import MemoryPane
from npu_workbench_ui.compile.output import OutputPane
from npu_workbench_ui.compile.stages import StageList
from npu_workbench_ui.compile.toolchain import ToolchainPane
from npu_workbench_ui.compile.vendor import VendorPane
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import (
    STRETCH,
    Banner,
    Panel,
    ScrollingPanel,
    button,
    column,
    fixed_font,
    label,
    row,
)
from npu_workbench_ui.workspace import BELOW, LEFT, Workspace

_MOST_LINES = 5000


class LogPane(QPlainTextEdit):
    def __init__(self, session: Session) -> None:
        super().__init__(readOnly=True, maximumBlockCount=_MOST_LINES)
        self.setPlaceholderText("Press Compile. Its stages, notices and checks are listed here.")
        self.setFont(fixed_font())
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


class CompileWorkspace(Workspace):
    data_wanted = Signal()

    def __init__(self, session: Session) -> None:
        centre = Panel()
        super().__init__("Compile", centre)
        self._session = session
        self._shown: Compilation | None = None
        self.checks, self.bundle, self.log = ChecksPane(session), BundlePane(), LogPane(session)
        self._stale = Banner("notice", button("Compile again", self.start))
        self.vendor = VendorPane(session)
        bar, results = self.tabbed(
            {"Checks": self.checks, "Files": self.bundle, "Log": self.log, "Vendor": self.vendor}
        )
        centre.setLayout(column(bar, self._stale, results, spacing=0))

        self.folder = QLineEdit()
        self.folder.setAccessibleName("Bundle folder")
        self.stages = StageList()
        self.outcome = label(wrap=True)
        self.complaint = Banner("error")
        self.choose_data = button("Choose calibration data…", self.data_wanted.emit, "link")
        self._start = button("Compile", self.start, "primary", icon="play")
        self.cancel = button("Cancel", session.cancel)
        self._build = self._build_pane()
        self.output, self.toolchain = OutputPane(session), ToolchainPane(session)
        self.add_panes(
            LEFT, 350, {"Build": self._build, "Output": self.output, "Toolchain": self.toolchain}
        )
        self.memory, self.latency = MemoryPane(session), LatencyPane(session)
        self.add_panes(BELOW, 290, {"Memory": self.memory})
        self.add_panes(BELOW, 290, {"Latency": self.latency})

        session.compilation.updated.connect(self.stages.advance)
        session.compilation.changed.connect(self._follow)
        session.changed.connect(self._refresh)
        session.inspection.changed.connect(self._refresh)
        session.opened.connect(self._start_afresh)

    @property
    def usual_folder(self) -> Path:
        project = self._session.project
        assert project
        return home_of(self._session.document) / f"{project.model.stem}-{project.target}.bundle"

    def start(self) -> None:
        self.stages.reset()
        self.bring_forward(self._build)
        chosen = Path(self.folder.text().strip() or self.usual_folder).expanduser()
        self._session.compile(home_of(self._session.document) / chosen)

    def _build_pane(self) -> ScrollingPanel:
        folder = column(
            label("Bundle folder", "heading"),
            row(self.folder, button("Choose…", self._browse)),
            row(self._start, self.cancel, STRETCH),
            self.complaint,
            self.choose_data,
            self.outcome,
        )
        stages = column(label("Stages", "heading"), self.stages, spacing=MARGIN)
        return ScrollingPanel(column(folder, stages, spacing=MARGIN))

    def _browse(self) -> None:
        start = str(home_of(self._session.document))
        if name := QFileDialog.getExistingDirectory(self, "A bundle, or an empty folder", start):
            self.folder.setText(name)

    def _start_afresh(self) -> None:
        self.folder.clear()
        self.stages.reset()

    def _follow(self) -> None:
        task = self._session.compilation
        if task.error or task.was_stopped:
            self.stages.halt("failed" if task.error else "cancelled")
        if task.result is not self._shown:
            self._shown = task.result
            self._show_result(task.result)
        self._refresh()

    def _show_result(self, compilation: Compilation | None) -> None:
        self.checks.show_checks(compilation)
        self.bundle.show_bundle(compilation)
        failed = compilation.count(Status.FAILED) if compilation else 0
        self.retitle(self.checks, f"Checks ({failed} failed)" if failed else "Checks")
        if compilation:
            self.stages.finish(compilation.files)
        if failed:
            self.bring_forward(self.checks)

    def _refresh(self) -> None:
        session, task = self._session, self._session.compilation
        if project := session.project:
            self.folder.setPlaceholderText(str(self.usual_folder))
            self.show_pane(self.toolchain, project.chip.vendor.toolchain is not None)
            self.show_pane(
                self.vendor, bool(project.chip.vendor.hand_off or project.chip.vendor.reader)
            )
        is_stale = task.result and not (task.is_running or task.answers(session.project))
        self._stale.say(
            "The project has changed since this bundle was written." if is_stale else ""
        )
        self._start.setEnabled(not task.is_running)
        self.cancel.setEnabled(task.is_running)
        self.complaint.say(task.error)
        self.choose_data.setVisible(not session.can_quantize)
        self.outcome.setText(self._outcome())

    def _outcome(self) -> str:
        task = self._session.compilation
        if task.was_stopped:
            return "Cancelled. Any earlier bundle is as it was."
        if task.is_running or task.error or task.result is None:
            return ""
        statuses = Counter(check.status for check in task.result.checks)
        tally = ", ".join(f"{statuses[each]} {each}" for each in Status if statuses[each])
        onward = f"\nNext: read {NEXT_STEPS}, under Files." * (NEXT_STEPS in task.result.files)
        return f"Wrote {task.result.bundle.name}.\nChecks: {tally}.{onward}"
