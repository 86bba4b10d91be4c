"""Set up a serial port or a socket, and its protocol."""

from functools import partial

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QIntValidator, QShowEvent

from npu_workbench.api.live import detect_settings, find_ports
from npu_workbench.live.ports import COMMON_BAUDS, FASTEST_BAUD, SerialPort
from npu_workbench.project.connections import (
    PROTOCOLS,
    PortConnection,
)
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import ConnectionFields, TypedChoice, edit_within
from npu_workbench_ui.monitor.sources.frames import FramesForm
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import (
    STRETCH,
    Panel,
    button,
    column,
    label,
    row,
)

_PORT_TIP = "A device, socket://HOST:PORT, rfc2217://HOST:PORT, or udp://ADDRESS:PORT to listen on"


class SerialForm(Panel):
    def __init__(self, session: Session, capture: Capture) -> None:
        self._session, self._capture = session, capture
        self._fields = fields = ConnectionFields(session, PortConnection)
        self.port, self.baud = TypedChoice(), TypedChoice()
        self.port.field.setPlaceholderText("COM3, socket://…")
        self.baud.addItems([str(baud) for baud in COMMON_BAUDS])
        self.baud.setValidator(QIntValidator(1, FASTEST_BAUD, self.baud))
        fields.add("port", "Port", self.port, _PORT_TIP)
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
        self.detect = button("Detect settings", self._detect, "link")
        self.detect.setToolTip("Listen to the port, to find its baud rate and its protocol")
        self.frames = FramesForm(session, capture)
        links = row(self.search, STRETCH, self.detect)
        super().__init__(column(fields, self._found, links, dap, self.frames))
        self._detection = Job[PortConnection](session.live, "stream")
        self._detection.changed.connect(self._refresh)
        self._detection.succeeded.connect(self._adopt)
        self._detection.failed.connect(lambda error: session.complained.emit(str(error)))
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

    def _detect(self) -> None:
        if isinstance(connection := self._capture.connection, PortConnection):
            self._capture.stop()
            self._detection.start(None, partial(detect_settings, connection))

    def _adopt(self, found: PortConnection) -> None:
        if found.address == self._capture.connection.address:
            edit_within(
                self._session, "monitor.connection", protocol=found.protocol, baud=found.baud
            )
            self._capture.start()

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
            self.frames.setVisible(connection.protocol == "binary")
            self.detect.setEnabled(bool(connection.port) and not self._detection.is_running)
            self.detect.setText("Listening…" if self._detection.is_running else "Detect settings")
