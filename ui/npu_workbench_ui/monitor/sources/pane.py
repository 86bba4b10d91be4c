"""Choose the source, and set it up."""

from pathlib import Path

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog, QWidget

from npu_workbench.api.live import find_microphones
from npu_workbench.live import orders
from npu_workbench.project.connections import (
    KINDS,
    VIDEO_SUFFIXES,
    CameraConnection,
    Connection,
    EmulatorConnection,
    MicrophoneConnection,
    PortConnection,
    RecordingConnection,
    VideoConnection,
    VirtualConnection,
)
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import ConnectionFields, Fields
from npu_workbench_ui.monitor.sources.generator import Converters, Generator, Probes
from npu_workbench_ui.monitor.sources.inputs import InputsForm
from npu_workbench_ui.monitor.sources.serial import SerialForm
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import ElidedLabel, Panel, ScrollingPanel, button, column, row

RECORDINGS = "Recordings (*.csv)"
_VIDEOS = f"Videos (*{' *'.join(VIDEO_SUFFIXES)})"


class SourcePane(ScrollingPanel):
    def __init__(self, session: Session, capture: Capture, has_model: bool) -> None:
        self._capture = capture
        self.serial, self.virtual = SerialForm(session, capture), VirtualForm(session, capture)
        self.recording = FileForm(session, RecordingConnection, "recording", RECORDINGS)
        speeds = {speed: f"{speed:g}×" for speed in (0.1, 1.0, 10.0)}
        self.recording.choice("speed", "Speed", speeds)
        self.video = FileForm(session, VideoConnection, "video", _VIDEOS)
        self.camera = ConnectionFields(session, CameraConnection)
        self.camera.number("number", "Number", (0, 99), tip="The system counts its cameras from 0.")
        self.microphone, self.inputs = MicrophoneForm(session), InputsForm(session, capture)
        self.generator = Generator(session, capture)
        self.converters, self.probes = Converters(session), Probes(session)
        self._forms: dict[type[Connection], tuple[QWidget, ...]] = {
            VirtualConnection: (self.virtual, self.generator, self.converters),
            EmulatorConnection: (self.generator, self.converters, self.probes),
            PortConnection: (self.serial,),
            RecordingConnection: (self.recording,),
            MicrophoneConnection: (self.microphone,),
            CameraConnection: (self.camera,),
            VideoConnection: (self.video,),
        }
        self._parts = list(dict.fromkeys(part for form in self._forms.values() for part in form))
        kind = _KindField(session, has_model)
        super().__init__(column(kind, *self._parts, self.inputs, spacing=MARGIN))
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


class FileForm(ConnectionFields):
    def __init__(self, session: Session, kind: type[Connection], field: str, files: str) -> None:
        super().__init__(session, kind)
        self._field, self._files = field, files
        self._name, self.choose = ElidedLabel(), button("Choose…", self._browse, "link")
        chosen = row(self._name, self.choose)
        chosen.setStretch(0, 1)
        self.add(field, "File", Panel(chosen))
        session.changed.connect(self._show_name)

    def _browse(self) -> None:
        title, folder = f"Play a {self._field}", str(home_of(self._session.document))
        if name := QFileDialog.getOpenFileName(self, title, folder, self._files)[0]:
            self.change(self._field, Path(name).resolve())

    def _show_name(self) -> None:
        files = self._session.project.monitor.connection.files if self._session.project else []
        self._name.setText(files[0].name if files else "None")


class MicrophoneForm(ConnectionFields):
    """Listing the microphones opens none."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, MicrophoneConnection)
        usual = {"": "The system's choice"}
        self.choice("device", "Device", usual)
        self._listing = Job[list[str]](session.resident, "microphones")
        self._listing.succeeded.connect(
            lambda names: self.offer("device", usual | {name: name for name in names})
        )

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._listing.start(None, find_microphones)
