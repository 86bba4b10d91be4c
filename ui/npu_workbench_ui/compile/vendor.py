"""Run the vendor's tools or import their results, and hold those against the prediction."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QFileDialog, QPlainTextEdit, QTabWidget

from npu_workbench.compiler.vendor.results import ReadBack
from npu_workbench.targets.vendor.readback import without_colours
from npu_workbench_ui.compile.vendor_findings import DisagreementList, TimeList, summary_of
from npu_workbench_ui.compile.vendor_tools import ToolsPane, VendorRun
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.readback import Imports
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import (
    STRETCH,
    Banner,
    ElidedLabel,
    Panel,
    Part,
    ScrollingPanel,
    button,
    column,
    fixed_font,
    label,
    row,
    tooltip,
)

_MOST_LINES = 5000
_SIDE_WIDTH = 360


class VendorPane(Panel):
    graph_wanted = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(role="bar")
        self._session, self.imports, self.run = session, Imports.of(session), VendorRun(session)
        self.tools, self.summary = ToolsPane(session, self.run), ScrollingPanel()
        self.disagreements, self.times = DisagreementList(session), TimeList(session)
        self.log = QPlainTextEdit(readOnly=True, maximumBlockCount=_MOST_LINES)
        self.log.setPlaceholderText("What the vendor's tools print appears here as they run.")
        self.log.setFont(fixed_font())
        self.import_folder = button("Import a folder…", self._browse_folder)
        self.import_file = button("Import a file…", self._browse_file)
        buttons = row(self.import_folder, self.import_file, STRETCH)
        buttons.setContentsMargins(MARGIN, MARGIN, MARGIN, 0)
        self._reading = Panel(column(buttons, self.summary, spacing=0))

        self.sides = QTabWidget(documentMode=True)
        self.sides.addTab(self._reading, "Read back")
        self.sides.addTab(self.tools, "Installed tools")
        self.sides.setFixedWidth(_SIDE_WIDTH)
        self.views = QTabWidget(documentMode=True)
        self.views.addTab(self.disagreements, "Disagreements")
        self.views.addTab(self.times, "Layer times")
        self.views.addTab(self.log, "Tool output")
        self.setLayout(row(self.sides, self.views, spacing=1))

        for each in (self.disagreements, self.times):
            each.graph_wanted.connect(self.graph_wanted)
        self.run.started.connect(self._start_log)
        self.run.printed.connect(self._print)
        self.imports.changed.connect(self._refresh)
        self.imports.found_changed.connect(self._list)
        self.imports.added.connect(self._show_findings)
        session.opened.connect(self.log.clear)
        self._list()

    def _browse_folder(self) -> None:
        start = str(home_of(self._session.document))
        if name := QFileDialog.getExistingDirectory(self, "The compiler's results", start):
            self.imports.add(Path(name))

    def _browse_file(self) -> None:
        start = str(home_of(self._session.document))
        if name := QFileDialog.getOpenFileName(self, "A log, a header or a CSV", start)[0]:
            self.imports.add(Path(name))

    def _start_log(self) -> None:
        self.log.clear()
        self.views.setCurrentWidget(self.log)

    def _print(self, text: str) -> None:
        """It follows the end only while the user has not scrolled away from it."""
        bar, cursor = self.log.verticalScrollBar(), QTextCursor(self.log.document())
        was_at_end = bar.value() == bar.maximum()
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(without_colours(text))
        if was_at_end:
            bar.setValue(bar.maximum())

    def _show_findings(self) -> None:
        found = self.imports.found
        self.sides.setCurrentWidget(self._reading)
        self.views.setCurrentWidget(self.times if found and found.times else self.disagreements)

    def _refresh(self) -> None:
        project, found = self._session.project, self.imports.found
        if project is None:
            return
        for each in (self.import_folder, self.import_file):
            each.setEnabled(project.chip.vendor.reader is not None)
        self.complaint = Banner("error")
        self.summary.fill(self.complaint, *self._describe(found))
        self.complaint.say(self.imports.error)

    def _list(self) -> None:
        found = self.imports.found
        self.disagreements.show_results(found)
        self.times.show_results(found)
        count = len(found.disagreements) if found else 0
        self.views.setTabText(0, f"Disagreements ({count:,})" if count else "Disagreements")

    def _describe(self, found: ReadBack | None) -> Iterator[Part]:
        project = self._session.project
        assert project
        for path in project.results:
            name = ElidedLabel()
            name.setText(path.name)
            name.setToolTip(tooltip(str(path)))
            line = row(name, button("Remove", partial(self.imports.remove, path), "link"))
            line.setStretch(0, 1)
            yield line
        if self.imports.is_reading:
            yield label("Reading…", "muted")
        elif found:
            yield from summary_of(found)
        elif reader := project.chip.vendor.reader:
            yield label(f"Import {reader.accepts}.", "muted", wrap=True)
        else:
            yield label("The results of this target's tools are not read back.", "muted", wrap=True)
