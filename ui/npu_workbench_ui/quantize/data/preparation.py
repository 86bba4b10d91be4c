"""The settings that apply to one kind of data."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from npu_workbench.data.kinds import DataKind
from npu_workbench.data.pixels import usual_ranges
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.project.data_options import (
    OPTION_GROUPS,
    OTHER_INPUTS,
    groups_for,
    idle_data_settings,
    states_range,
)
from npu_workbench.project.option_kinds import OptionGroup
from npu_workbench.project.project import Project
from npu_workbench.project.signal_options import FEATURE_GROUP, FEATURES
from npu_workbench.settings.options import Option
from npu_workbench_ui.options import NARROW_CONTROL, OptionForm, ignore_passing_wheel
from npu_workbench_ui.quantize.data.features import FeatureEditor
from npu_workbench_ui.quantize.data.wiring import Wiring
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import TIGHT
from npu_workbench_ui.widgets import STRETCH, ComboBox, Fold, Panel, column, label, row


class Preparation(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._kinds: frozenset[DataKind] = frozenset()
        self.wiring, self.features = Wiring(session), FeatureEditor(session)
        self._forms = {
            group.title: OptionForm(
                session, partial(self._options, group), self._idle, compact=True
            )
            for group in OPTION_GROUPS
            if group not in (OTHER_INPUTS, FEATURE_GROUP)
        }
        contents = {
            OTHER_INPUTS.title: self.wiring,
            FEATURE_GROUP.title: self.features,
            **self._forms,
        }
        self._folds = {title: Fold(title, each, is_open=True) for title, each in contents.items()}
        super().__init__(column(*self._folds.values()), role="")

    def show_for(self, kinds: frozenset[DataKind]) -> None:
        self._kinds = kinds
        settings = self._session.project.settings if self._session.project else {}
        for title, form in self._forms.items():
            form.refresh()
            self._folds[title].setVisible(not form.is_empty)
        has_features = FEATURE_GROUP in groups_for(kinds) or FEATURES.key in settings
        self._folds[FEATURE_GROUP.title].setVisible(has_features)
        is_wired = any(option.key in settings for option in OTHER_INPUTS.options)
        self._folds[OTHER_INPUTS.title].setVisible(is_wired or len(self.wiring.wires) > 1)

    def reveal(self, option: Option[Any]) -> QWidget | None:
        """Open the fold that holds an option, and return its control."""
        if option in OTHER_INPUTS.options:
            self._folds[OTHER_INPUTS.title].set_open(True)
            return self.wiring
        if option is FEATURES:
            self._folds[FEATURE_GROUP.title].set_open(True)
            return self.features.steps
        for title, form in self._forms.items():
            if control := form.control(option.key):
                self._folds[title].set_open(True)
                return control
        return None

    def _options(self, group: OptionGroup, project: Project) -> list[Option[Any]]:
        """What has no effect is left out, unless it was changed and may need changing back."""
        idle = self._idle(project)
        return [
            each for each in group.options if each.key not in idle or each.key in project.settings
        ]

    def _idle(self, project: Project) -> dict[str, str]:
        unused = [group for group in OPTION_GROUPS if group not in groups_for(self._kinds)]
        return idle_data_settings(project.settings) | {
            option.key: "It does not apply to this data."
            for group in unused
            for option in group.options
        }


class PixelRangePicker(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.picker = ComboBox()
        self.picker.setAccessibleName("Pixel range")
        self.picker.setToolTip("Sets the mean and the scale below")
        self.picker.setPlaceholderText("by mean and scale")
        self.picker.setFixedWidth(NARROW_CONTROL)
        titles = (usual.title for usual in usual_ranges(Preprocessing()))
        self.picker.addItems(["automatic", *titles])
        ignore_passing_wheel(self.picker)
        super().__init__(row(label("Pixel range"), STRETCH, self.picker, spacing=TIGHT), role="")
        self.picker.activated.connect(self._choose)
        session.changed.connect(self._refresh)

    def _choose(self, place: int) -> None:
        assert self._session.project
        chosen = usual_ranges(self._session.project.preprocessing)[place - 1].settings
        self._session.change_settings({"mean": "", "scale": "", **(chosen if place else {})})

    def _refresh(self) -> None:
        if project := self._session.project:
            steps = project.preprocessing
            ranges = enumerate(usual_ranges(steps), start=1)
            place = next((at for at, usual in ranges if usual.applied_to(steps) == steps), -1)
            self.picker.setCurrentIndex(place if states_range(project.settings) else 0)
