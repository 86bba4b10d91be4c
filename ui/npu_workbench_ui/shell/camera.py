"""The commands that picture a pane. What they draw with is imported late, as workspaces are."""

from collections.abc import Callable
from dataclasses import dataclass

from npu_workbench_ui.session import Session
from npu_workbench_ui.workspace import Workspace


@dataclass(frozen=True)
class Camera:
    session: Session
    workspace: Callable[[], Workspace]
    """The one in sight."""

    def snapshot(self) -> None:
        from npu_workbench_ui.report.snapshot_dialog import SnapshotDialog

        SnapshotDialog(self.session, self.workspace()).open()

    def copy(self) -> None:
        from npu_workbench_ui.report.slides import copy_pane

        copy_pane(self.workspace().current_pane)

    def save(self) -> None:
        from npu_workbench_ui.report.slides import save_pane

        save_pane(self.session, self.workspace().current_pane)
