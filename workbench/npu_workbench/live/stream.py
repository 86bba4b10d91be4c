"""A live stream: a source, the model beside it, and the recording of both."""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.recording import Recorder
from npu_workbench.live.signals import Block, Health, Source, State, joined
from npu_workbench.live.sources.board import Board
from npu_workbench.live.sources.catalog import open_connection
from npu_workbench.live.sources.comparison import Compared
from npu_workbench.project.connections import Connection

_BLOCK_SECONDS = 0.05


class Stream:
    """What `connect` gives. It closes its source at the end of a `with` block."""

    def __init__(self, connection: Connection, pipeline: Pipeline | None = None) -> None:
        self.connection = connection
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
        block = joined([self._chain.read(seconds)])
        self.health = block.health
        return block

    def record(self, path: str | Path | None) -> None:
        """Write all that is read from now on to a CSV file. None ends the recording."""
        self.recorder = None
        self.recorder = Recorder(Path(path)) if path else None

    def send(self, line: str) -> None:
        """A line of text, for a board with the text protocol."""
        self.source.send(line)

    def use_model(self, pipeline: Pipeline | None) -> None:
        """The counts of the former model would pass for those of this one, and so go."""
        self.pipeline = None
        self._chain: Source = self.source
        if pipeline and self.connection.speaks_ours:
            self._chain = Compared(self.source, pipeline)
        self.pipeline = pipeline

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
