"""The one place where a connection becomes a running source."""

from typing import assert_never

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.orders import Machine
from npu_workbench.live.signals import Source
from npu_workbench.live.sources.board import Board
from npu_workbench.live.sources.emulator import EmulatedSource
from npu_workbench.live.sources.replay import Replay
from npu_workbench.live.sources.virtual_board import VirtualBoard
from npu_workbench.project.connections import (
    Connection,
    EmulatorConnection,
    PortConnection,
    RecordingConnection,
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
        case _:
            assert_never(connection)
