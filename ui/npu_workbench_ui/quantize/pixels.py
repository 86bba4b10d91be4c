"""The usual ranges of a picture's values, so that nobody types their means and scales."""

from npu_workbench.data.pixels import usual_ranges
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.project.data_options import states_range
from npu_workbench_ui.options import NARROW_CONTROL, ignore_passing_wheel
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import TIGHT
from npu_workbench_ui.widgets import STRETCH, ComboBox, Panel, label, row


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
