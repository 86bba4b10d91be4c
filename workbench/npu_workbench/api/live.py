"""Live streams, and what else Monitor asks for. onnx is imported only where a job runs."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from npu_workbench.api.arguments import Place, Subject, Watcher, path_of, project_of, working
from npu_workbench.api.models import pipeline_for
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick, silent
from npu_workbench.live.orders import Machine, Order
from npu_workbench.live.ports import SerialPort, is_url, list_ports
from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.history import Past, SignalHistory
from npu_workbench.live.scope.tables import write_csv
from npu_workbench.live.takes import save_labelled, save_labelled_inputs
from npu_workbench.live.validation import Validation
from npu_workbench.project.connections import (
    USUAL_BAUD,
    VIDEO_SUFFIXES,
    CameraConnection,
    Connection,
    MicrophoneConnection,
    PortConnection,
    ProtocolName,
    RecordingConnection,
    VideoConnection,
    VirtualConnection,
)
from npu_workbench.project.frames import FrameLayout
from npu_workbench.project.inputs import spare, spare_inputs
from npu_workbench.project.monitor import Monitoring, Plot
from npu_workbench.project.project import Project
from npu_workbench.workers.worker import Line, Report

if TYPE_CHECKING:
    from npu_workbench.live.stream import Stream


def connect(
    port: Place | Connection | None = None,
    project: Subject | None = None,
    *,
    protocol: ProtocolName | None = None,
    baud: int = USUAL_BAUD,
    struct: str = "",
    channels: Sequence[str] = (),
    record: Place | None = None,
    progress: Watcher | None = None,
) -> "Stream":
    """Open a live stream, for use in a `with` block.

    `port` is a serial device, a URL such as `socket://HOST:PORT` or `udp://ADDRESS:PORT`,
    `microphone`, `camera`, a recording or a video. Without one, the project's firmware runs on a
    virtual board.

    With a `project`, the stream goes through its model, or a board that runs the model is held
    against it. `channels` names the channel for each column that the model takes, where the names
    do not tell it. `struct` is the C source that describes binary frames, in place of the project's
    description. `record` names a CSV file for all that is read.

    Raises InputError if the source does not open within a second.
    """
    from npu_workbench.live.stream import Stream

    model = None if project is None else project_of(project)
    saved = model.monitor if model else Monitoring()
    connection = connection_to(port, saved, protocol, baud, struct)
    monitor = replace(saved, connection=connection, inputs=tuple(channels) or saved.inputs)
    if record:
        spare(connection.files, Path(record))
        if model:
            spare_inputs(model, Path(record))
    with ExitStack() as on_failure, working(progress) as report:
        pipeline = pipeline_for(model, report) if model else None
        if pipeline:
            pipeline.program  # noqa: B018 (it is made before the board starts to send)
        stream = on_failure.enter_context(Stream(monitor, pipeline))
        stream.wait_until_open()
        # Only now, so that a mistyped port costs no earlier recording.
        stream.record(Path(record) if record else None)
        on_failure.pop_all()
    return stream


def connection_to(
    port: Place | Connection | None,
    saved: Monitoring,
    protocol: ProtocolName | None = None,
    baud: int = USUAL_BAUD,
    struct: str = "",
) -> Connection:
    """What a user's word for a source means."""
    if port is None:
        return VirtualConnection()
    if isinstance(port, Connection):
        return port
    text = str(path_of(port, "port") if not isinstance(port, str) else port)
    kind, _, which = text.partition(":")
    suffix = "" if is_url(text) else Path(text).suffix.lower()
    if kind == "microphone":
        return MicrophoneConnection(which)
    if kind == "camera":
        if not re.fullmatch(r"[0-9]{0,2}", which):
            raise InputError(f"A camera goes by its number, as in camera:1, and not by '{which}'.")
        return CameraConnection(int(which or 0))
    if suffix == ".csv":
        return RecordingConnection(Path(text))
    if suffix in VIDEO_SUFFIXES:
        return VideoConnection(Path(text))
    protocol = protocol or ("binary" if struct else "workbench")
    if struct and protocol != "binary":
        raise InputError(f"A struct describes binary frames, but the protocol is {protocol}.")
    described = saved.with_source("serial").connection
    assert isinstance(described, PortConnection)
    frames = describe_frames(struct, silent) if struct else described.frames
    if protocol == "binary" and not frames.fields:
        raise InputError("Binary frames need their C struct, or a project that describes them.")
    return PortConnection(text, baud, protocol, frames=frames)


def describe_frames(struct: str, _: Report) -> FrameLayout:
    """A draft from C source, which the stream then completes."""
    from npu_workbench.live.protocols.binary.c_struct import layout_of_struct

    return layout_of_struct(struct)


def detect_settings(connection: PortConnection, report: Report) -> PortConnection:
    """Listen for the protocol and the baud rate. It reports the share of the rates tried."""
    from npu_workbench.live.link import detected

    return detected(connection, report)


def acquire(project: Project, first: Sequence[Order], line: Line) -> NoReturn:
    """Takes and reports what live/orders.py lists, and Steps while the program is made.

    The `first` orders are followed before anything is read.
    """
    from npu_workbench.live.acquisition import Acquisition

    acquisition = Acquisition(project, first, line)
    with closing(acquisition.stream):
        acquisition.run()


def validate_board(
    project: Project,
    board: PortConnection | VirtualConnection,
    most_samples: int | None,
    report: Report,
    tick: Tick,
) -> Validation:
    from npu_workbench.live.sources.validator import validate_on_board
    from npu_workbench.live.sources.virtual_board import VirtualBoard

    pipeline = pipeline_for(project, report)
    with ExitStack() as boards:
        if isinstance(board, VirtualConnection):
            virtual = boards.enter_context(VirtualBoard(pipeline, Machine(board.machine)))
            board = PortConnection(virtual.url)
        return validate_on_board(pipeline, board.port, board.baud, most_samples, tick)


def find_ports(_: Report) -> list[SerialPort]:
    return list_ports()


def export_csv(plot: Plot, frame: Frame, path: Path, _: Report) -> Path:
    write_csv(plot, frame, path)
    return path


def find_microphones(_: Report) -> list[str]:
    from npu_workbench.live.sources.microphone import microphones

    return list(microphones())


def read_reference(path: Path, _: Report) -> Past:
    from npu_workbench.live.sources.replay import read_start

    history = SignalHistory()
    history.add(read_start(path))
    return history.past


def label_recording(
    project: Project | None,
    recording: Path,
    span: tuple[float, float],
    channels: Sequence[str],
    label: str,
    folder: Path,
    warn: Callable[[str], None],
) -> list[Path]:
    """A sensor's signal or, with a project, its model's inputs as the firmware sent them."""
    from npu_workbench.live.sources.replay import read_inputs, read_stretch

    if project is None:
        return save_labelled(read_stretch(recording, *span, channels, warn), label, folder)
    network = pipeline_for(project, silent).network
    rows = read_inputs(recording, network.inputs, network.outputs[0], *span, warn)
    return [save_labelled_inputs(rows, network.inputs, label, folder)]
