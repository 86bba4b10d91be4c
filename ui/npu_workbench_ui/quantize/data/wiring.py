"""What feeds each of several inputs: the data, a constant, or an output of the sample before."""

from collections.abc import Callable
from math import prod

from PySide6.QtWidgets import QLineEdit

from npu_workbench.data.preprocessing import assignments
from npu_workbench.model.outline import TensorOutline
from npu_workbench_ui.options import NARROW_CONTROL, ignore_passing_wheel
from npu_workbench_ui.quantize.data.survey import DataSurvey
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import TIGHT, WIDE
from npu_workbench_ui.widgets import ComboBox, ElidedLabel, Panel, column, row

_DATA, _CONSTANT = 0, 1


class Wiring(Panel):
    def __init__(self, session: Session) -> None:
        self._column = column()
        super().__init__(self._column, role="")
        self._session = session
        self._ports: object = None
        self.wires: dict[str, _Wire] = {}
        self._survey = DataSurvey.of(session, "calibration")
        self._survey.changed.connect(self._refresh)
        session.changed.connect(self._refresh)
        session.inspection.changed.connect(self._refresh)

    def _refresh(self) -> None:
        project, inspection = self._session.project, self._session.inspection.result
        if project is None or inspection is None:
            return
        found = self._survey.result.wiring if self._survey.result else None
        steps = project.preprocessing
        feedback = (found.feedback if found else {}) | assignments(steps.feedback)
        constants = (found.constants if found else {}) | assignments(steps.constants)
        inputs = {port.name: port for port in inspection.inputs}
        # An input that chose a branch is gone from the network, but its value can be changed.
        inputs |= {n: TensorOutline(n, "", (), True) for n in constants if n not in inputs}
        if (ports := (inputs, inspection.outputs)) != self._ports:
            for old in self.wires.values():
                old.hide()
                old.deleteLater()
            self._ports = ports
            self.wires = {name: _Wire(port, ports[1], self._store) for name, port in inputs.items()}
            for wire in self.wires.values():
                self._column.addWidget(wire)
        for name, wire in self.wires.items():
            wire.show_source(feedback.get(name), constants.get(name))

    def _store(self) -> None:
        wires = self.wires.items()
        self._session.change_settings(
            {
                "feedback": {name: wire.output for name, wire in wires if wire.output},
                "constants": {name: wire.constant for name, wire in wires if wire.constant},
            }
        )


def _may_fit(output: TensorOutline, port: TensorOutline) -> bool:
    """An output whose size is known only at run time gets the benefit of the doubt."""
    if output.shape is None or min(output.shape, default=0) < 0:
        return True
    return prod(output.shape) == prod(port.shape or ())


class _Wire(Panel):
    def __init__(
        self, port: TensorOutline, outputs: tuple[TensorOutline, ...], store: Callable[[], None]
    ) -> None:
        title, self.source = ElidedLabel(), ComboBox()
        title.setText(port.name)
        self.source.setAccessibleName(f"Source of {port.name}")
        self.source.setToolTip("feedback, constants")
        self.source.addItems(["the data", "a constant"])
        for output in outputs:
            if not port.is_constant and _may_fit(output, port):
                self.source.addItem(f"output {output.name}", output.name)
        self.source.setFixedWidth(NARROW_CONTROL - WIDE)
        ignore_passing_wheel(self.source)
        self.value = QLineEdit(placeholderText="0")
        self.value.setAccessibleName(f"Value of {port.name}")
        self.value.setToolTip("The constant, or the value that state starts with")
        self.value.setFixedWidth(3 * WIDE)
        line = row(title, self.value, self.source, spacing=TIGHT)
        line.setStretch(0, 1)
        super().__init__(line, role="")
        self.source.activated.connect(lambda: store())
        self.value.editingFinished.connect(lambda: store() if self.value.isModified() else None)
        self.value.editingFinished.connect(lambda: self.value.setModified(False))

    @property
    def output(self) -> str | None:
        return self.source.currentData() or None

    @property
    def constant(self) -> str:
        index, text = self.source.currentIndex(), self.value.text().strip()
        return "" if index == _DATA else text or ("0" if index == _CONSTANT else "")

    def show_source(self, output: str | None, constant: str | None) -> None:
        unwired = _DATA if constant is None else _CONSTANT
        self.source.setCurrentIndex(self.source.findData(output) if output else unwired)
        if not (self.value.isModified() and self.value.hasFocus()):
            self.value.setText(constant or "")
        self.value.setVisible(bool(output or constant))
