"""Prepare a design review."""

from npu_workbench_ui.compare.pane import ComparePane
from npu_workbench_ui.report.contents import ContentsPane
from npu_workbench_ui.report.preview import ReportPane
from npu_workbench_ui.report.snapshots import SnapshotsPane
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import Panel, column
from npu_workbench_ui.workspace import LEFT, Workspace


class ReviewWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        centre = Panel()
        super().__init__("Review", centre)
        self.report = ReportPane(session)
        self.compare = ComparePane(session)
        bar, pages = self.tabbed({"Report": self.report, "Compare": self.compare})
        centre.setLayout(column(bar, pages, spacing=0))
        self.contents, self.snapshots = ContentsPane(session), SnapshotsPane(session)
        self.add_panes(LEFT, 340, {"Contents": self.contents, "Snapshots": self.snapshots})
        self.report.saving.connect(self.contents.commit)
        pages.currentChanged.connect(lambda page: self._show_side(page == 0))

    def _show_side(self, is_wanted: bool) -> None:
        for pane in (self.contents, self.snapshots):
            self.show_pane(pane, is_wanted)
        self.bring_forward(self.contents)
