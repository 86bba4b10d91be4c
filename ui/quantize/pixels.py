"""The usual ranges of a picture's values, so that nobody types their means and scales."""

from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.ui.options import NARROW_CONTROL, ignore_passing_wheel
from npu_workbench.ui.session import Session
from npu_workbench.ui.theme import TIGHT
from npu_workbench.ui.widgets import STRETCH, Banner, ComboBox, Panel, column, label, row

_UNSCALED = "0 to 255"
_IMAGENET = ("123.675", "116.28", "103.53"), ("1/58.395", "1/57.12", "1/57.375")
_ADVICE = "Choose the range that the model was trained on. An ONNX file does not record it."


def is_unscaled(steps: Preprocessing) -> bool:
    return (steps.mean, steps.scale) == _ranges(steps)[_UNSCALED]


def _ranges(steps: Preprocessing) -> dict[str, tuple[tuple[str, ...], ...]]:
    """The mean and the scale of each, in the model's channel order."""
    direction = -1 if steps.channel_order == "bgr" else 1
    return {
        _UNSCALED: (("0",), ("1",)),
        "0 to 1": (("0",), ("1/255",)),
        "−1 to 1": (("127.5",), ("1/127.5",)),
        "ImageNet standardised": tuple(each[::direction] for each in _IMAGENET),
    }


class PixelRange(Panel):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.picker, self._advice = ComboBox(), Banner("notice")
        self.picker.setAccessibleName("Pixel range")
        self.picker.setToolTip("Sets the mean and the scale below")
        self.picker.setPlaceholderText("by mean and scale")
        self.picker.setFixedWidth(NARROW_CONTROL)
        self.picker.addItems(list(_ranges(Preprocessing())))
        ignore_passing_wheel(self.picker)
        choice = row(label("Pixel range"), STRETCH, self.picker, spacing=TIGHT)
        super().__init__(column(choice, self._advice), role="")
        self.picker.textActivated.connect(self._choose)
        session.changed.connect(self._refresh)
        session.opened.connect(lambda: self._advice.say(""))

    def ask(self) -> None:
        self._advice.say(_ADVICE)
        self.picker.setFocus()

    def _choose(self, title: str) -> None:
        assert self._session.project
        mean, scale = _ranges(self._session.project.preprocessing)[title]
        self._advice.say("")
        self._session.change_settings({"mean": mean, "scale": scale})

    def _refresh(self) -> None:
        if project := self._session.project:
            steps = project.preprocessing
            known, chosen = list(_ranges(steps).values()), (steps.mean, steps.scale)
            self.picker.setCurrentIndex(known.index(chosen) if chosen in known else -1)
            if not is_unscaled(steps):
                self._advice.say("")
