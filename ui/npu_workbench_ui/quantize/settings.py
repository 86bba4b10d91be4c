"""The data that quantization learns from and is scored on, and the target's method."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from npu_workbench.project.project import Project
from npu_workbench.settings.options import REFINE, NameList, Option
from npu_workbench_ui.options import OptionForm, idle_on_target
from npu_workbench_ui.quantize.advice import Refusal
from npu_workbench_ui.quantize.data.picker import DataPicker
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import STRETCH, Fold, ScrollingPanel, column, label, row, while_shown

_KEEPS_SCALES = "The model is quantized already, and keeps its own scales."


class SettingsPane(ScrollingPanel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.calibration = DataPicker(session, "calibration", "Drop a file or a folder here")
        self.evaluation = DataPicker(session, "evaluation", "A fifth of the calibration data")
        self.refusal = Refusal(session)
        self._keeps_scales = label(_KEEPS_SCALES, "muted", wrap=True)
        self._usual, self._rare = (
            OptionForm(session, partial(self._options, folded=folded), self._idle)
            for folded in (False, True)
        )
        self.advanced = Fold("Advanced", self._rare)
        self.in_force = label(role="muted")
        method = column(
            row(label("Method", "heading"), STRETCH, self.in_force),
            self.refusal,
            self._keeps_scales,
            self._usual,
            self.advanced,
            spacing=MARGIN,
        )
        super().__init__(column(column(self.calibration, self.evaluation), method, spacing=MARGIN))
        refresh = while_shown(self, self._refresh)
        session.changed.connect(refresh)
        session.inspection.changed.connect(refresh)

    @property
    def _is_prequantized(self) -> bool:
        inspection = self._session.inspection.result
        return inspection is not None and inspection.is_prequantized

    def _options(self, project: Project, folded: bool) -> list[Option[Any]]:
        return [option for option in _method_options(project) if self._folds(option) == folded]

    def _folds(self, option: Option[Any]) -> bool:
        return not option.binds_quantized if self._is_prequantized else option.is_advanced

    def _idle(self, project: Project) -> Mapping[str, str]:
        if not self._is_prequantized:
            return idle_on_target(project)
        return {option.key: _KEEPS_SCALES for option in self._options(project, folded=True)}

    def _refresh(self) -> None:
        if project := self._session.project:
            self._usual.refresh()
            self._rare.refresh()
            self.in_force.setText("" if self._is_prequantized else _method_in_force(project))
            self._keeps_scales.setVisible(self._is_prequantized)
            folded = self._options(project, folded=True)
            self.advanced.setVisible(bool(folded))
            self.advanced.count(len({option.key for option in folded} & project.departures.keys()))


def _method_in_force(project: Project) -> str:
    if project.effective_settings.get(REFINE.key):
        return "Refine is in force"
    return "The vendor's is in force" if project.chip.vendor.hand_off else "Min/max is in force"


def _method_options(project: Project) -> list[Option[Any]]:
    """Less those that are shown elsewhere: with the graph, the layers or compiling."""
    toolchain = project.chip.vendor.toolchain
    versions = (toolchain.tools, toolchain.sdk) if toolchain else ()
    return [
        option
        for option in project.chip.options
        if not (option.affects_placement or option.affects_output or isinstance(option, NameList))
        and option not in versions
    ]
