"""A live stream: a source, the model beside it, and the recording of both."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.derived import Deriver
from npu_workbench.live.inference.pair import ModelInputs, classes_of
from npu_workbench.live.inference.pictures import PictureInference
from npu_workbench.live.inference.windows import SignalInference
from npu_workbench.live.recording import Recorder
from npu_workbench.live.scope.history import SignalHistory
from npu_workbench.live.scope.taker import Taker
from npu_workbench.live.signals import Block, Health, Marker, Source, State, joined
from npu_workbench.live.sources.board import Board
from npu_workbench.live.sources.catalog import open_connection, sound_wanted
from npu_workbench.live.sources.comparison import Compared
from npu_workbench.live.sources.microphone import Microphone
from npu_workbench.live.takes import Take, save_take
from npu_workbench.project.monitor import Derived, Monitoring

_BLOCK_SECONDS = 0.05


class Stream:
    """What `connect` gives. It closes its source at the end of a `with` block."""

    def __init__(self, monitor: Monitoring, pipeline: Pipeline | None = None) -> None:
        self.connection = connection = monitor.connection
        self._assigned = monitor.inputs
        self.derive(monitor.derived)
        self._time = 0.0
        self._markers: list[Marker] = []
        self.health = Health(State.CONNECTING)
        """The state and the counts, as of the last read."""
        self.recorder: Recorder | None = None
        self.source = open_connection(connection, pipeline)
        try:
            self.use_model(pipeline)
        except BaseException:
            self.close()
            raise

    def read(self, seconds: float = _BLOCK_SECONDS) -> Block:
        """All that comes in this many seconds, or until the source ends."""
        return joined([Block(self.health), *self.blocks(seconds)])

    def blocks(self, seconds: float = math.inf) -> Iterator[Block]:
        """The same, about twenty times a second. Raises InputError if the recording fails."""
        end = time.monotonic() + seconds
        while True:
            block = self.poll(min(max(end - time.monotonic(), 0), _BLOCK_SECONDS))
            if self.recorder:
                self.recorder.write(block)
            yield block
            if block.health.state is State.ENDED or time.monotonic() >= end:
                return

    def poll(self, seconds: float) -> Block:
        """One block, which is left to the caller to record."""
        block = self._derive_inputs(joined([self._chain.read(seconds)]))
        block = self._derive_outputs(self._inference(block) if self._inference else block)
        if self._stale:
            notices = (self._stale, *block.health.notices)
            block = replace(block, health=replace(block.health, notices=notices))
        self.health = block.health
        self._time = max([self._time, *(float(t.times[-1]) for t in block.traces if len(t.times))])
        return block

    def record(self, path: str | Path | None) -> None:
        """Write all that is read from now on to a CSV file. None ends the recording."""
        self.recorder, self._markers = None, []
        self.recorder = Recorder(Path(path)) if path else None

    def mark(self, note: str) -> None:
        """Keep a note with the recording, at the time of the latest sample."""
        self._markers.append(Marker(self._time, note))
        if self.recorder:
            self.recorder.write_markers(self._markers)

    def collect(self, label: str, seconds: float, folder: str | Path) -> Take:
        """Read on for so many seconds of signal, and add them to a folder of labelled takes."""
        history, taker = SignalHistory(), None
        for block in self.blocks():
            history.add(block)
            if not (past := history.past).series:
                if block.health.state in (State.SILENT, State.GARBLED, State.DISCONNECTED):
                    raise InputError(f"No sample came. {self.silence_advice}")
                continue
            taker = taker or Taker(seconds, past.start - 2e-9)
            if stretch := taker.follow(past):
                ports = ModelInputs(self.pipeline).fed if self.pipeline else ()
                return save_take(stretch, ports, label, Path(folder))
        raise InputError("The source ended before the take did.")

    def send(self, line: str) -> None:
        """A line of text, for a board with the text protocol."""
        self.source.send(line)

    def use_model(self, pipeline: Pipeline | None) -> None:
        """The counts of the former model would pass for those of this one, and so go."""
        self.pipeline, self.classes, self._stale = None, tuple[str, ...](), ""
        self._chain: Source = self.source
        self._inference: Callable[[Block], Block] | None = None
        if pipeline and self.connection.speaks_ours:
            self._chain = Compared(self.source, pipeline)
        elif pipeline and self.connection.gives_pictures:
            self._inference = PictureInference(pipeline)
        elif pipeline and not self.connection.runs_model:
            self._inference = SignalInference(pipeline, self._assigned)
            if isinstance(self.source, Microphone):
                self.source.tune(*sound_wanted(pipeline))
        if pipeline:
            self.classes = classes_of(pipeline)
            self._stale = pipeline.tuning.stale if pipeline.tuning else ""
        self.pipeline = pipeline

    def assign(self, channels: Sequence[str]) -> None:
        """Name the channel for each column that the model takes. With none, their names decide."""
        if tuple(channels) != self._assigned:
            self._assigned = tuple(channels)
            self.use_model(self.pipeline)

    def derive(self, wanted: Sequence[Derived]) -> None:
        """Those of the source's own channels come before the model, which can then take them."""
        self._derive_inputs, self._derive_outputs = Deriver(wanted), Deriver(wanted)

    def wait_until_open(self) -> None:
        """Raises InputError for a port that does not open. One that has opened is waited for."""
        if isinstance(self.source, Board):
            self.source.link.wait_until_open()

    @property
    def silence_advice(self) -> str:
        """What to check if no sample has come."""
        of_link = self.source.link.silence_advice if isinstance(self.source, Board) else ""
        return self.health.advice or of_link

    def close(self) -> None:
        self.source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
