"""A board as a window uses it: compared with a model that may change, and validated in between."""

import time
from dataclasses import replace

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.backlog import gap_after
from npu_workbench.live.link import open_link
from npu_workbench.live.orders import Machine
from npu_workbench.live.protocols.dap import DapOptions
from npu_workbench.live.signals import Block, Channel, Health, Source, State, Trace
from npu_workbench.live.sources.comparison import Compared
from npu_workbench.live.sources.validator import validate_on_board
from npu_workbench.live.sources.virtual_board import VirtualBoard
from npu_workbench.live.validation import Validation
from npu_workbench.project.monitor import Connection, SourceKind

_COUNTS = ("received_bytes", "samples", "damaged_frames", "lost_samples", "compared", "mismatches")


class Board:
    """A validation needs the port for itself. Times and counts go on after it, behind a gap."""

    _source: Source

    def __init__(self, connection: Connection, pipeline: Pipeline | None) -> None:
        self._connection, self.pipeline = connection, pipeline
        self.virtual: VirtualBoard | None = None
        if connection.source is SourceKind.VIRTUAL:
            if pipeline is None:
                raise InputError("A virtual board needs a model, and data to calibrate it with.")
            self.virtual = VirtualBoard(pipeline, Machine(connection.machine))
        self.feeder = self.virtual.feeder if self.virtual else None
        self._port = self.virtual.url if self.virtual else connection.port
        self._earlier = self._latest = Health(State.CONNECTING)
        self._ends: dict[tuple[Channel, ...], Trace] = {}
        self._gaps: tuple[Trace, ...] = ()
        self._start = time.perf_counter()
        self._open()

    def read(self, seconds: float) -> Block:
        block = self._source.read(seconds)
        counts = {n: getattr(block.health, n) + getattr(self._earlier, n) for n in _COUNTS}
        self._latest = replace(block.health, **counts)
        traces = [replace(trace, times=trace.times + self._offset) for trace in block.traces]
        self._ends |= {trace.channels: gap_after(trace) for trace in traces}
        gaps, self._gaps = self._gaps, ()
        return replace(block, health=self._latest, traces=(*gaps, *traces))

    def send(self, line: str) -> None:
        self._source.send(line)

    def close(self) -> None:
        self._source.close()
        if self.virtual:
            self.virtual.close()

    def compare_with(self, pipeline: Pipeline | None) -> None:
        """The counts of the former comparison would pass for those of this one, and so go."""
        self.pipeline, self._source = None, self._link
        self._earlier = replace(self._earlier, compared=0, mismatches=0)
        if pipeline and self._connection.speaks_ours:
            self._source = Compared(self._link, pipeline)
        self.pipeline = pipeline

    def validate(self, tick: Tick) -> Validation:
        if not (self.pipeline and self._connection.speaks_ours):
            raise InputError("Validating needs a quantized model, and the workbench protocol.")
        self._source.close()
        try:
            return validate_on_board(self.pipeline, self._port, self._connection.baud, tick=tick)
        finally:
            self._earlier, self._gaps = self._latest, tuple(self._ends.values())
            self._open()

    def _open(self) -> None:
        wanted = self._connection
        dap = DapOptions(
            wanted.live_preview,
            wanted.sensor,
            wanted.model,
            wanted.samples,
            wanted.repeats,
            wanted.signed,
        )
        protocol = "workbench" if self.virtual else wanted.protocol
        self._offset = time.perf_counter() - self._start
        self._link = open_link(self._port, wanted.baud, protocol, dap)
        self._source = self._link
        if self.pipeline and self._connection.speaks_ours:
            self._source = Compared(self._link, self.pipeline)
