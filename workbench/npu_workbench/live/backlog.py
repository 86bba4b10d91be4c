"""Back-pressure: blocks wait in the worker, within a bound, until the window has room."""

from collections import deque
from dataclasses import replace

import numpy as np

from npu_workbench.live.signals import Block, Channel, Trace, joined

MOST_IN_FLIGHT = 2
_MOST_BYTES = 2**25
_BLOCK_BYTES = 2**14
"""Charged for each block, so that empty ones cannot pile up either."""


class Backlog:
    def __init__(self) -> None:
        self.room = MOST_IN_FLIGHT
        self.dropped = 0
        """Samples of blocks that had to give way."""
        self._blocks: deque[tuple[Block, int, int]] = deque()
        self._bytes = self._samples = 0
        self._gaps: dict[tuple[Channel, ...], Trace] = {}

    def add(self, block: Block) -> None:
        block = replace(block, inferences=None)
        arrays = [*block.images.values(), *(a for t in block.traces for a in (t.times, t.values))]
        arrays += [block.timings.seconds] if block.timings else []
        size = sum(array.nbytes for array in arrays) + sum(map(len, (*block.lines, block.raw)))
        size += _BLOCK_BYTES
        self._blocks.append((block, size, block.health.samples - self._samples))
        self._bytes, self._samples = self._bytes + size, block.health.samples
        while self._bytes > _MOST_BYTES and len(self._blocks) > 1:
            oldest, size, samples = self._blocks.popleft()
            self._bytes, self.dropped = self._bytes - size, self.dropped + samples
            self._gaps |= {trace.channels: gap_after(trace) for trace in oldest.traces}

    def take(self) -> Block | None:
        """All that waits, if the window has room for it."""
        if not (self.room and self._blocks):
            return None
        blocks = [block for block, _, _ in self._blocks]
        whole = joined([Block(blocks[0].health, tuple(self._gaps.values())), *blocks])
        self._blocks.clear()
        self.room, self._bytes, self._gaps = self.room - 1, 0, {}
        return whole


def gap_after(trace: Trace) -> Trace:
    values = np.full((1, len(trace.channels)), np.nan, np.float32)
    return Trace(trace.channels, trace.times[-1:].copy(), values[: len(trace.times)])
