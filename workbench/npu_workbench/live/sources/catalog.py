"""The one place where a connection becomes a running source."""

from typing import assert_never

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.orders import Machine
from npu_workbench.live.signals import Source
from npu_workbench.live.sources.board import Board
from npu_workbench.live.sources.emulator import EmulatedSource
from npu_workbench.live.sources.microphone import Microphone
from npu_workbench.live.sources.replay import Replay
from npu_workbench.live.sources.video import Camera, VideoFile
from npu_workbench.live.sources.virtual_board import VirtualBoard
from npu_workbench.project.connections import (
    CameraConnection,
    Connection,
    EmulatorConnection,
    MicrophoneConnection,
    PortConnection,
    RecordingConnection,
    VideoConnection,
    VirtualConnection,
)


def open_connection(connection: Connection, pipeline: Pipeline | None) -> Source:
    def model() -> Pipeline:
        if pipeline is None:
            raise InputError(f"The {connection.title.lower()} needs a model, and data for it.")
        return pipeline

    if connection.lack:
        raise InputError(connection.lack)
    match connection:
        case EmulatorConnection():
            return EmulatedSource(model())
        case VirtualConnection():
            virtual = VirtualBoard(model(), Machine(connection.machine))
            return Board(PortConnection(virtual.url), virtual)
        case PortConnection():
            return Board(connection)
        case RecordingConnection():
            assert connection.recording
            return Replay(connection.recording, connection.speed)
        case MicrophoneConnection():
            return Microphone(connection.device, *(sound_wanted(pipeline) if pipeline else ()))
        case CameraConnection():
            return Camera(connection.number)
        case VideoConnection():
            assert connection.video
            return VideoFile(connection.video)
        case _:
            assert_never(connection)


def sound_wanted(pipeline: Pipeline) -> tuple[float, int]:
    """The sample rate and the number of channels that the model takes."""
    steps = pipeline.data.preprocessing
    readings = pipeline.calibration.readings.values() if pipeline.project.calibration else ()
    width = sum(len(reading.channels) for reading in readings)
    return steps.sample_rate or steps.like.sample_rate, max(width, 1)
