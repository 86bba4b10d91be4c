"""Prepare a design review."""

from npu_workbench.ui.compare.pane import ComparePane
from npu_workbench.ui.report.contents import ContentsPane
from npu_workbench.ui.session import Session
from npu_workbench.ui.widgets import Panel, column
from npu_workbench.ui.workspace import LEFT, Workspace


class ReviewWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        centre = Panel()
        super().__init__("Review", centre)
        self.report = Panel()
        self.compare = ComparePane(session)
        bar, pages = self.tabbed({"Report": self.report, "Compare": self.compare})
        centre.setLayout(column(bar, pages, spacing=0))
        self.contents = ContentsPane(session)
        self.add_panes(LEFT, 340, {"Contents": self.contents})
        pages.currentChanged.connect(lambda page: self.show_pane(self.contents, page == 0))
