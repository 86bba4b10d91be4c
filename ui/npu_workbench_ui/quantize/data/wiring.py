"""What feeds each of several inputs: the data, a constant, or an output of the sample before."""

from collections.abc import Callable
from math import prod

from PySide6.QtWidgets import QLineEdit

from npu_workbench.data.preprocessing import assignments
from npu_workbench.data.state import LikelyWiring
from npu_workbench.model.outline import TensorOutline
from npu_workbench_ui.options import NARROW_CONTROL, ignore_passing_wheel
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import TIGHT, WIDE
from npu_workbench_ui.widgets import Banner, ComboBox, ElidedLabel, Panel, button, column, row

_DATA, _CONSTANT = 0, 1


class Wiring(Panel):
    def __init__(self, session: Session) -> None:
        self._column = column()
        super().__init__(self._column, role="")
        self._session = session
        self._ports: object = None
        self.wires: dict[str, _Wire] = {}
        session.changed.connect(self._refresh)
        session.inspection.changed.connect(self._refresh)

    def _refresh(self) -> None:
        project, inspection = self._session.project, self._session.inspection.result
        if project is None or inspection is None:
            return
        if (ports := (inspection.inputs, inspection.outputs)) != self._ports:
            for old in self.wires.values():
                old.hide()
                old.deleteLater()
            self._ports = ports
            self.wires = {port.name: _Wire(port, ports[1], self._store) for port in ports[0]}
            for wire in self.wires.values():
                self._column.addWidget(wire)
        steps = project.preprocessing
        feedback, constants = assignments(steps.feedback), assignments(steps.constants)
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


class WiringOffer(Banner):
    """Takes the place of the complaint that data cannot feed several inputs."""

    def __init__(self, session: Session) -> None:
        self._session, self._likely = session, LikelyWiring({}, {})
        self.accept = button("Wire them so", self._wire, "primary")
        super().__init__("notice", self.accept, is_narrow=True)

    def offer(self, likely: LikelyWiring | None) -> None:
        self._likely = likely or self._likely
        self.say(likely)

    def _wire(self) -> None:
        if project := self._session.project:
            steps, likely = project.preprocessing, self._likely
            self._session.change_settings(
                {
                    "feedback": assignments(steps.feedback) | likely.feedback,
                    "constants": assignments(steps.constants) | likely.constants,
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
            if _may_fit(output, port):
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
