"""The data that quantization learns from and is scored on, and the target's method."""

from typing import Any

from npu_workbench.project.project import Project
from npu_workbench.targets.options import Names, Option
from npu_workbench.ui.options import OptionForm
from npu_workbench.ui.quantize.data import DataPicker
from npu_workbench.ui.session import Session
from npu_workbench.ui.theme import MARGIN, WIDE
from npu_workbench.ui.widgets import ScrollingPanel, column, label


class SettingsPane(ScrollingPanel):
    def __init__(self, session: Session) -> None:
        self.calibration = DataPicker(session, "calibration", "None chosen")
        self.evaluation = DataPicker(session, "evaluation", "The calibration data")
        data = column(label("Data", "heading"), self.calibration, self.evaluation, spacing=MARGIN)
        method = column(
            label("Method", "heading"), OptionForm(session, _method_options), spacing=MARGIN
        )
        super().__init__(column(data, method, spacing=WIDE))


def _method_options(project: Project) -> list[Option[Any]]:
    return [
        o
        for o in project.chip.options
        if not (o.affects_placement or o.affects_output or isinstance(o, Names))
    ]
