"""How the data is prepared, and a look at the result."""

from typing import Any

from PySide6.QtCore import Signal

from npu_workbench.project.data_options import DATA_OPTIONS
from npu_workbench.project.project import Project
from npu_workbench.targets.options import Option
from npu_workbench.ui.options import OptionForm
from npu_workbench.ui.session import Session
from npu_workbench.ui.widgets import ScrollingPanel


class DataPane(ScrollingPanel):
    wanted = Signal()
    """The data needs a setting that is made here, so the pane should come forward."""

    def __init__(self, session: Session) -> None:
        super().__init__(OptionForm(session, _data_options))


def _data_options(project: Project) -> list[Option[Any]]:
    return list(DATA_OPTIONS.values()) if project.calibration else []
