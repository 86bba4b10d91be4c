"""The features of a signal: a preset, or steps to edit."""

from PySide6.QtWidgets import QFileDialog, QPlainTextEdit

from npu_workbench.base.errors import InputError
from npu_workbench.data.features.modelmaker import MODELMAKER_PRESETS
from npu_workbench.data.features.notation import steps_text
from npu_workbench.data.features.presets import SPECTRA, steps_for
from npu_workbench.data.features.steps import STEPS
from npu_workbench.project.signal_options import FEATURES
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.options import NARROW_CONTROL, ignore_passing_wheel
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import TIGHT, WIDE
from npu_workbench_ui.widgets import (
    STRETCH,
    Banner,
    ComboBox,
    Panel,
    button,
    column,
    label,
    row,
    tooltip,
)

_PRESETS = {
    "none": "the signal itself",
    "fft": "FFT magnitude",
    "log_mel": "log-mel",
    "mfcc": "MFCC",
    "mlperf_kws": "MFCC of MLPerf Tiny",
}


class FeatureEditor(Panel):
    """Editing the steps of a preset makes them the project's own."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._fitted = self._shown = ""
        self.preset = ComboBox()
        self.preset.setObjectName(FEATURES.key)
        self.preset.setAccessibleName("Preset")
        self.preset.setToolTip(tooltip(f"{FEATURES.key}\n\n{FEATURES.help}"))
        self.preset.setPlaceholderText("the steps below")
        self.preset.setFixedWidth(NARROW_CONTROL)
        for name, title in _PRESETS.items():
            self.preset.addItem(title, name)
        self.preset.insertSeparator(self.preset.count())
        for name in MODELMAKER_PRESETS:
            self.preset.addItem(name, name)
        ignore_passing_wheel(self.preset)
        self.steps = QPlainTextEdit(tabChangesFocus=True)
        self.steps.setAccessibleName("Steps")
        self.steps.setProperty("role", "field")
        self.steps.setPlaceholderText("One step a line, such as\nframes(256)\nspectrum\nlog")
        self.steps.setToolTip(tooltip(f"The steps are {', '.join(STEPS)}."))
        self.steps.setFixedHeight(5 * WIDE + TIGHT)
        self.header = button("From TI's header…", self._import)
        self.apply = button("Apply", lambda: self._change(self.steps.toPlainText()), "primary")
        self.complaint = Banner("error")
        choice = row(label("Preset"), STRETCH, self.preset, spacing=TIGHT)
        actions = row(self.header, STRETCH, self.apply)
        super().__init__(column(choice, self.steps, self.complaint, actions), role="")

        self.preset.activated.connect(lambda: self._change(self.preset.currentData()))
        self.steps.textChanged.connect(self._offer_apply)
        session.changed.connect(self._refresh)

    def show_fitted(self, steps: list[str]) -> None:
        """Those of a preset that follows the model, as reading the data has found them."""
        self._fitted = "\n".join(steps)
        self._refresh()

    def _import(self) -> None:
        start, kinds = str(home_of(self._session.document)), "C headers (*.h)"
        if name := QFileDialog.getOpenFileName(self, "user_input_config.h", start, kinds)[0]:
            self._change(name)

    def _change(self, text: str) -> None:
        try:
            features = FEATURES.parse(text)
        except InputError as error:
            self.complaint.say(error)
            return
        self._session.change_settings({FEATURES.key: features})
        self._refresh(drops_edits=True)

    def _refresh(self, drops_edits: bool = False) -> None:
        if (project := self._session.project) is None:
            return
        settings = project.preprocessing
        self.preset.setCurrentIndex(self.preset.findData(settings.features))
        is_fitted = settings.features in SPECTRA
        text = self._fitted if is_fitted else steps_text(steps_for((), settings), "\n")
        if drops_edits or text != self._shown:
            self._shown = text
            self.steps.setPlainText(text)
            self.complaint.say("")
        self._offer_apply()

    def _offer_apply(self) -> None:
        self.apply.setEnabled(self.steps.toPlainText() != self._shown)
