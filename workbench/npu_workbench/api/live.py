"""Live streams, and what else Monitor asks for. onnx is imported only where a job runs."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from npu_workbench.api.models import pipeline_for
from npu_workbench.base.progress import Step, Tick, silent
from npu_workbench.data.state import fixed_values
from npu_workbench.live.orders import Machine
from npu_workbench.live.ports import SerialPort, list_ports
from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.history import Past
from npu_workbench.live.scope.tables import write_csv
from npu_workbench.live.takes import save_labelled, save_labelled_inputs, save_stretch
from npu_workbench.live.validation import Validation
from npu_workbench.project.connections import (
    USUAL_BAUD,
    Connection,
    PortConnection,
    ProtocolName,
    RecordingConnection,
    VirtualConnection,
)
from npu_workbench.project.inputs import spare, spare_inputs
from npu_workbench.project.monitor import Plot
from npu_workbench.project.project import NO_MODEL, Project
from npu_workbench.workers.worker import Line, Report

if TYPE_CHECKING:
    from npu_workbench.live.stream import Stream


def connect(
    port: str | Path | Connection | None = None,
    project: Project | None = None,
    *,
    protocol: ProtocolName = "workbench",
    baud: int = USUAL_BAUD,
    record: str | Path | None = None,
    progress: Callable[[Step], None] = silent,
) -> "Stream":
    """Open a live stream, for use in a `with` block.

    `port` is a serial device, a URL such as `socket://HOST:PORT`, or a recording. Without one, the
    project's firmware runs on a virtual board. With a `project`, a board's inferences are held
    against the emulator's. `record` names a CSV file for all that is read.

    Raises InputError if the source does not open within a second.
    """
    from npu_workbench.live.stream import Stream

    connection = connection_to(port, protocol, baud)
    if record:
        spare(connection.files, Path(record))
        if project:
            spare_inputs(project, Path(record))
    pipeline = pipeline_for(project, progress) if project else None
    if pipeline:
        pipeline.program  # noqa: B018 (it is made before the board starts to send)
    with ExitStack() as on_failure:
        stream = on_failure.enter_context(Stream(connection, pipeline))
        stream.wait_until_open()
        stream.record(record)  # Only now, so that a mistyped port costs no earlier recording.
        on_failure.pop_all()
    return stream


def connection_to(
    port: str | Path | Connection | None, protocol: ProtocolName, baud: int
) -> Connection:
    if port is None:
        return VirtualConnection()
    if not isinstance(port, str | Path):
        return port
    if Path(port).suffix.lower() == ".csv":
        return RecordingConnection(Path(port))
    return PortConnection(str(port), baud, protocol)


def acquire(project: Project, line: Line) -> NoReturn:
    """Takes and reports what live/orders.py lists, and Steps while the program is made."""
    from npu_workbench.live.acquisition import Acquisition

    acquisition = Acquisition(project, line)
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


def label_stretch(
    project: Project, stretch: Past, label: str, folder: Path, report: Report
) -> list[Path]:
    inputs = () if project.model == NO_MODEL else pipeline_for(project, report).network.inputs
    fixed = fixed_values(project.preprocessing, inputs)
    return save_stretch(stretch, [p for p in inputs if p.name not in fixed], label, folder)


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
