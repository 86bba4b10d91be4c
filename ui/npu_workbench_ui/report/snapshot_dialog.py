"""Take a snapshot of a pane for the report."""

from datetime import datetime
from typing import Any

from PySide6.QtCore import QSizeF, Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QDialog, QLabel, QLineEdit, QWidget

from npu_workbench.base.errors import InputError
from npu_workbench.project.attachments import attach
from npu_workbench.project.review import LONGEST_CAPTION, MOST_SNAPSHOTS, Snapshot
from npu_workbench.report.capture import encode_capture
from npu_workbench.report.conditions import OUTDATED, conditions_of
from npu_workbench.report.svg import LARGEST_FILE, safe_svg
from npu_workbench_ui.graph.pane import GraphPane
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.report.contents import edit_review
from npu_workbench_ui.report.slides import drawing_of_pane
from npu_workbench_ui.report.snapshots import thumbnail
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import STRETCH, Banner, ComboBox, button, column, form, row
from npu_workbench_ui.workspace import Workspace

_PREVIEW = QSizeF(560, 315)


class SnapshotDialog(QDialog):
    """The picture is taken as it opens, so that a live plot does not run on behind the caption."""

    def __init__(self, session: Session, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.setWindowTitle("Snapshot for the report")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._session, self._workspace = session, workspace
        self._panes = workspace.panes_in_sight
        self.pane, self.caption = ComboBox(), QLineEdit(maxLength=LONGEST_CAPTION)
        self.pane.addItems([pane.accessibleName() for pane in self._panes])
        self.pane.setCurrentIndex(self._panes.index(workspace.current_pane))
        self.pane.currentIndexChanged.connect(self._take)
        self.complaint, self._preview = Banner("error"), QLabel()
        self._preview.setFixedSize(_PREVIEW.toSize())
        fields = form()
        fields.addRow("Pane", self.pane)
        fields.addRow("Caption", self.caption)
        self.adder = button("Add to the report", self._add, "primary")
        self.adder.setDefault(True)
        buttons = row(STRETCH, button("Cancel", self.reject), self.adder)
        parts = (self._preview, fields, self.complaint, buttons)
        self.setLayout(column(*parts, margin=MARGIN, spacing=MARGIN))
        self._take()
        self.caption.setFocus()

    def _take(self) -> None:
        pane = self._panes[self.pane.currentIndex()]
        self._svg = drawing_of_pane(pane).svg()
        self._taken = datetime.now().astimezone().replace(microsecond=0)
        self._summary = self._workspace.summary()
        self._conditions = self._conditions_of(pane)
        self.caption.setPlaceholderText(_usual_caption(pane))
        self.complaint.say(refusal := self._refusal())
        self.adder.setEnabled(not refusal)
        shown = QPixmap() if refusal else thumbnail(self._svg, _PREVIEW, self.devicePixelRatio())
        self._preview.setPixmap(shown)

    def _refusal(self) -> str:
        assert self._session.project
        if len(self._session.project.review.snapshots) >= MOST_SNAPSHOTS:
            return f"A project holds {MOST_SNAPSHOTS} snapshots at most. Remove one in Review."
        try:
            self._svg = safe_svg(self._svg)
        except ValueError as error:
            return f"This cannot be kept: {error}. Show a smaller part of it."
        if len(self._svg.encode()) > LARGEST_FILE:
            return "This has too much detail to be kept. Show a smaller part of it."
        return ""

    def _conditions_of(self, pane: QWidget) -> dict[str, str]:
        session, project = self._session, self._session.project
        assert project
        assert session.inspection.result
        shown: list[Job[Any]] = [session.quantization, session.budgets, session.analysis]
        shown += [session.compilation] * (self._workspace.windowTitle() == "Compile")
        if isinstance(pane, GraphPane):
            is_current = pane.is_ready  # It leaves out figures that are stale.
        elif self._summary:
            is_current = True  # Monitor drops the traces of earlier settings.
        else:
            is_current = all(task.answers(project) for task in shown if task.result)
        conditions = conditions_of(project, session.inspection.result.digest)
        return (
            conditions
            if is_current and session.inspection.answers(project)
            else conditions | OUTDATED
        )

    def _add(self) -> None:
        assert self._session.project
        caption = self.caption.text().strip() or self.caption.placeholderText()
        try:
            picture = attach(self._svg.encode(), ".svg")
            capture = attach(encode_capture(self._summary), ".json") if self._summary else None
        except InputError as error:
            self.complaint.say(error)
            return
        snapshot = Snapshot(picture, caption, self._taken, self._conditions, capture)
        edit_review(self._session, snapshots=(*self._session.project.review.snapshots, snapshot))
        self.accept()


def _usual_caption(pane: QWidget) -> str:
    if isinstance(pane, GraphPane) and pane.canvas.picture:
        return pane.picture.shading.caption
    return pane.accessibleName()
