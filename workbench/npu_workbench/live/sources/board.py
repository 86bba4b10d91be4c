"""A board on a port, or a virtual one, which can be validated in between."""

import time
from dataclasses import replace

from npu_workbench.base.progress import Tick
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.backlog import gap_after
from npu_workbench.live.link import open_link
from npu_workbench.live.signals import Block, Channel, Health, State, Trace
from npu_workbench.live.sources.validator import validate_on_board
from npu_workbench.live.sources.virtual_board import VirtualBoard
from npu_workbench.live.validation import Validation
from npu_workbench.project.connections import PortConnection

_COUNTS = ("received_bytes", "samples", "damaged_frames", "lost_samples")


class Board:
    """A validation needs the port for itself. Times and counts go on after it, behind a gap."""

    def __init__(self, connection: PortConnection, virtual: VirtualBoard | None = None) -> None:
        self._connection, self.virtual = connection, virtual
        self.feeder = virtual.feeder if virtual else None
        self._earlier = self._latest = Health(State.CONNECTING)
        self._ends: dict[tuple[Channel, ...], Trace] = {}
        self._gaps: tuple[Trace, ...] = ()
        self._start = time.perf_counter()
        self._open()

    def read(self, seconds: float) -> Block:
        block = self.link.read(seconds)
        counts = {n: getattr(block.health, n) + getattr(self._earlier, n) for n in _COUNTS}
        self._latest = replace(block.health, **counts)
        traces = [replace(trace, times=trace.times + self._offset) for trace in block.traces]
        self._ends |= {trace.channels: gap_after(trace) for trace in traces}
        gaps, self._gaps = self._gaps, ()
        if inferences := block.inferences:
            inferences = replace(inferences, times=inferences.times + self._offset)
        return replace(block, health=self._latest, traces=(*gaps, *traces), inferences=inferences)

    def send(self, line: str) -> None:
        self.link.send(line)

    def close(self) -> None:
        self.link.close()
        if self.virtual:
            self.virtual.close()

    def validate(self, pipeline: Pipeline, tick: Tick) -> Validation:
        wanted = self._connection
        self.link.close()
        try:
            return validate_on_board(pipeline, wanted.port, wanted.baud, tick=tick)
        finally:
            self._earlier, self._gaps = self._latest, tuple(self._ends.values())
            self._open()

    def _open(self) -> None:
        wanted = self._connection
        self._offset = time.perf_counter() - self._start
        self.link = open_link(wanted.port, wanted.baud, wanted.protocol, wanted.dap, wanted.frames)
