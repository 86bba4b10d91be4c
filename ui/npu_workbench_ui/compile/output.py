"""The settings of the C, the hand-off and the checks. None of them changes the program."""

from typing import Any

from npu_workbench.project.project import Project
from npu_workbench.targets.options import Option
from npu_workbench_ui.options import OptionForm
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import ScrollingPanel


class OutputPane(ScrollingPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(OptionForm(session, _output_options))


def _output_options(project: Project) -> list[Option[Any]]:
    """Less the SDK, which the toolchain's pane has."""
    toolchain = project.chip.toolchain
    sdk = toolchain.sdk if toolchain else None
    return [o for o in project.chip.options if o.affects_output and o != sdk]
