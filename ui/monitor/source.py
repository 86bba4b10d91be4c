"""The controls of the signal generator."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QDoubleSpinBox

from npu_workbench.project.project import FASTEST_RATE, Waveform
from npu_workbench.ui.session import Session
from npu_workbench.ui.widgets import ComboBox, Panel, form, tooltip

_WIDEST = 1e9


class _NumberBox(QDoubleSpinBox):
    def textFromValue(self, value: float) -> str:
        """Without trailing zeros."""
        return super().textFromValue(value).rstrip("0").rstrip(self.locale().decimalPoint())


class StimulusForm(Panel):
    def __init__(self, session: Session) -> None:
        self._form = form()
        super().__init__(self._form)
        self._session = session
        self.waveform = ComboBox()
        self.waveform.addItems(
            ["Loaded data" if w is Waveform.DATA else w.capitalize() for w in Waveform]
        )
        self.waveform.activated.connect(
            lambda index: self._change("waveform", list(Waveform)[index])
        )
        self._form.addRow("Signal", self.waveform)
        self.numbers: dict[str, QDoubleSpinBox] = {}
        self._add("low", "Low", -_WIDEST, _WIDEST, "", "In the units of the model's input.")
        self._add("high", "High", -_WIDEST, _WIDEST, "", "In the units of the model's input.")
        self._add(
            "frequency", "Frequency", 0.001, _WIDEST, " Hz", "Periods of the signal a second."
        )
        self._add(
            "rate",
            "Inferences",
            0.1,
            FASTEST_RATE,
            " /s",
            "Each takes the next sample, or as many values of the signal as fill the input.",
        )
        session.changed.connect(self._refresh)

    def _add(self, field: str, title: str, least: float, most: float, unit: str, tip: str) -> None:
        spinner = _NumberBox(decimals=4, minimum=least, maximum=most, suffix=unit)
        spinner.setKeyboardTracking(False)
        spinner.setStepType(QDoubleSpinBox.StepType.AdaptiveDecimalStepType)
        spinner.setMinimumWidth(90)
        spinner.setToolTip(tooltip(tip))
        spinner.valueChanged.connect(partial(self._change, field))
        self._form.addRow(title, spinner)
        self.numbers[field] = spinner

    def _change(self, field: str, value: object) -> None:
        if project := self._session.project:
            self._session.edit(stimulus=replace(project.stimulus, **{field: value}))

    def _refresh(self) -> None:
        if (project := self._session.project) is None:
            return
        waveform = project.stimulus.waveform
        self.waveform.setCurrentIndex(list(Waveform).index(waveform))
        unused = {Waveform.DATA: ("low", "high", "frequency"), Waveform.NOISE: ("frequency",)}
        for field, spinner in self.numbers.items():
            self._form.setRowVisible(spinner, field not in unused.get(waveform, ()))
            with QSignalBlocker(spinner):
                spinner.setValue(getattr(project.stimulus, field))
