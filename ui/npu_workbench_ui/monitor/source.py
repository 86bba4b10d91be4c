"""Choose the source, and set up a port, a virtual board or a recording."""

from pathlib import Path

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QIntValidator, QShowEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QWidget

from npu_workbench.api.live import find_ports
from npu_workbench.live import orders
from npu_workbench.live.ports import COMMON_BAUDS, FASTEST_BAUD, SerialPort
from npu_workbench.project.connections import (
    KINDS,
    PROTOCOLS,
    Connection,
    EmulatorConnection,
    PortConnection,
    RecordingConnection,
    VirtualConnection,
)
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import ConnectionFields, Fields
from npu_workbench_ui.monitor.generator import Converters, Generator, Probes
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import ElidedLabel, Panel, ScrollingPanel, button, column, label, row

RECORDINGS = "Recordings (*.csv)"


class SourcePane(ScrollingPanel):
    def __init__(self, session: Session, capture: Capture, has_model: bool) -> None:
        self._capture = capture
        self.serial, self.virtual = SerialForm(session, capture), VirtualForm(session, capture)
        self.recording, self.generator = ReplayForm(session), Generator(session, capture)
        self.converters, self.probes = Converters(session), Probes(session)
        self._forms: dict[type[Connection], tuple[QWidget, ...]] = {
            VirtualConnection: (self.virtual, self.generator, self.converters),
            EmulatorConnection: (self.generator, self.converters, self.probes),
            PortConnection: (self.serial,),
            RecordingConnection: (self.recording,),
        }
        self._parts = list(dict.fromkeys(part for form in self._forms.values() for part in form))
        super().__init__(column(_KindField(session, has_model), *self._parts, spacing=MARGIN))
        capture.changed.connect(self._refresh)

    def _refresh(self) -> None:
        for part in self._parts:
            part.setVisible(part in self._forms[type(self._capture.connection)])


class _KindField(Fields):
    def __init__(self, session: Session, has_model: bool) -> None:
        super().__init__(session, "monitor.connection")
        offered = {n: kind.title for n, kind in KINDS.items() if has_model or not kind.runs_model}
        self.choice("source", "Source", offered)

    def change(self, field: str, value: object) -> None:
        if project := self._session.project:
            self._session.edit(monitor=project.monitor.with_source(str(value)))

    def _value(self, field: str) -> object:
        return super()._value("name")


class SerialForm(Panel):
    def __init__(self, session: Session, capture: Capture) -> None:
        self._capture = capture
        self._fields = fields = ConnectionFields(session, PortConnection)
        self.port, self.baud = _TypedChoice(), _TypedChoice()
        self.port.field.setPlaceholderText("COM3, socket://…")
        self.baud.addItems([str(baud) for baud in COMMON_BAUDS])
        self.baud.setValidator(QIntValidator(1, FASTEST_BAUD, self.baud))
        fields.add("port", "Port", self.port, "A device, socket://HOST:PORT or rfc2217://HOST:PORT")
        fields.add("baud", "Baud", self.baud)
        meanings = "\n".join(f"{name}: {meaning}" for name, meaning in PROTOCOLS.items())
        fields.choice("protocol", "Protocol", {name: name for name in PROTOCOLS}, meanings)
        self._dap = dap = ConnectionFields(session, PortConnection, "dap")
        dap.switch("live_preview", "Live preview", "The class and its scores, not the sensor")
        dap.number("sensor", "Sensor", (0, 255), tip="Of those that the board lists")
        dap.number("model", "Model", (0, 255), tip="Of those that the board lists")
        dap.number("samples", "Samples", (1, 2**31 - 1), tip="The length of a capture")
        dap.switch("repeats", "Capture again")
        dap.switch("signed", "Signed samples", "For firmware that declares them unsigned")
        self._found = label(role="muted", wrap=True)
        self.search = button("Look for ports", self._search, "link")
        super().__init__(column(fields, dap, self._found, self.search))
        self._ports = Job[list[SerialPort]](session.resident, "ports")
        self._ports.succeeded.connect(self._list)
        self.port.activated.connect(lambda index: self._set_port(self.port.itemData(index)))
        self.port.field.editingFinished.connect(lambda: self._set_port(self.port.currentText()))
        for signal in (self.baud.activated, self.baud.field.editingFinished):
            signal.connect(self._set_baud)
        capture.changed.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._search()

    def _search(self) -> None:
        self._ports.start(None, find_ports)

    def _list(self, ports: list[SerialPort]) -> None:
        typed = self.port.currentText()
        with QSignalBlocker(self.port):
            self.port.clear()
            for port in ports:
                self.port.addItem(
                    " – ".join(filter(None, (port.name, port.description))), port.name
                )
            self.port.setEditText(typed)
        self._found.setText("" if ports else "No serial port was found.")
        self._found.setVisible(not ports)

    def _set_port(self, text: str) -> None:
        listed = self.port.findText(text)
        self.port.setEditText(name := self.port.itemData(listed) if listed >= 0 else text.strip())
        self._fields.change("port", name)

    def _set_baud(self) -> None:
        baud, is_number = self.locale().toInt(self.baud.currentText())
        if is_number:
            self._fields.change("baud", baud)

    def _refresh(self) -> None:
        if isinstance(connection := self._capture.connection, PortConnection):
            self.port.show_value(connection.port)
            self.baud.show_value(str(connection.baud))
            self._dap.setVisible(connection.protocol == "dap")


class VirtualForm(Panel):
    def __init__(self, session: Session, capture: Capture) -> None:
        self._capture = capture
        fields = ConnectionFields(session, VirtualConnection)
        machines = {"host": "This computer", "qemu": "Cortex-M4 in QEMU"}
        fields.choice("machine", "Runs on", machines, "The bundle's firmware, over a byte stream")
        self.plug = button("", self._toggle)
        super().__init__(column(fields, self.plug))
        capture.changed.connect(self._refresh)

    def _toggle(self) -> None:
        self._capture.stream.tell(orders.Plug(self._capture.status.is_unplugged))

    def _refresh(self) -> None:
        self.plug.setText("Plug in" if self._capture.status.is_unplugged else "Unplug")
        self.plug.setEnabled(self._capture.is_live)


class ReplayForm(Panel):
    def __init__(self, session: Session) -> None:
        self._session, self._fields = session, ConnectionFields(session, RecordingConnection)
        self._name, self.choose = ElidedLabel(), button("File…", self._browse, "link")
        self._fields.choice("speed", "Speed", {speed: f"{speed:g}×" for speed in (0.1, 1.0, 10.0)})
        chosen = row(self._name, self.choose)
        chosen.setStretch(0, 1)
        super().__init__(column(chosen, self._fields))
        session.changed.connect(self._refresh)

    def _browse(self) -> None:
        folder = str(home_of(self._session.document))
        if name := QFileDialog.getOpenFileName(self, "Play a recording", folder, RECORDINGS)[0]:
            self._fields.change("recording", Path(name).resolve())

    def _refresh(self) -> None:
        files = self._session.project.monitor.connection.files if self._session.project else []
        self._name.setText(files[0].name if files else "No recording")


class _TypedChoice(QComboBox):
    def __init__(self) -> None:
        policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        super().__init__(editable=True, sizeAdjustPolicy=policy, minimumContentsLength=6)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setCompleter(None)  # type: ignore[arg-type]
        field = self.lineEdit()
        assert field
        self.field, self._value = field, ""

    def show_value(self, value: str) -> None:
        """What is being typed stays, unless the value has changed."""
        if value != self._value:
            self._value = value
            self.setEditText(value)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 2 * MARGIN)
        super().showPopup()
