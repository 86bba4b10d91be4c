"""Run a program on all the samples a few ops at a time, while it is still being built.

Between two stretches the samples wait in a temporary file, so memory does not grow with them.
"""

from collections.abc import Container, Iterator, Sequence
from math import prod
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import file_access
from npu_workbench.data.rows import KEPT_BYTES
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.program.program import Buffer, Program


class Activations:
    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._ops_done = 0
        self._file: IO[bytes] | None = None
        self._saved: Sequence[Buffer] = ()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def values(self, program: Program, wanted: Buffer, live: Container[str]) -> Iterator[Array]:
        """The buffer's contents for each sample. Later calls may build on the live tensors only."""
        sources = self._saved if self._file else program.input_buffers
        pending = program.ops[self._ops_done :]
        written = [program.buffers[name] for op in pending for name in op.outputs]
        kept = [buffer for buffer in (*sources, *written) if buffer.tensor in live]
        stretch = Program(tuple(each.name for each in sources), (), program.buffers, pending)
        emulator = Emulator(stretch, [buffer.name for buffer in kept])
        frames: Iterator[dict[str, Array]] = map(emulator, self._feeds(sources))
        # Where a size depends on the data, the next stretch starts from the last stop again.
        if all(buffer.dtype and min(buffer.shape, default=1) > 0 for buffer in kept):
            frames = self._saving(frames, kept, len(program.ops))
        return (frame[wanted.name] for frame in frames)

    def _feeds(self, sources: Sequence[Buffer]) -> Iterator[Arrays]:
        if self._file is None:
            yield from self._samples.feeds(sources)
            return
        self._file.seek(0)
        for _ in range(len(self._samples)):
            yield {buffer.name: _read(self._file, buffer) for buffer in sources}

    def _saving(
        self, frames: Iterator[dict[str, Array]], kept: Sequence[Buffer], ops_done: int
    ) -> Iterator[dict[str, Array]]:
        with file_access("write Refine's temporary file in", Path(gettempdir())):
            file = SpooledTemporaryFile(KEPT_BYTES)  # noqa: SIM115 (it outlives this call)
            try:
                for frame in frames:
                    file.writelines(frame[buffer.name].tobytes() for buffer in kept)
                    yield frame
                file.flush()
            except BaseException:
                file.close()
                raise
        self.close()
        self._file, self._saved, self._ops_done = file, kept, ops_done


def _read(file: IO[bytes], buffer: Buffer) -> Array:
    size = prod(buffer.shape) * np.dtype(buffer.dtype).itemsize
    return np.frombuffer(file.read(size), buffer.dtype).reshape(buffer.shape)
