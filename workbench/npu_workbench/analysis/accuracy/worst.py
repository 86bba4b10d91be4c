"""The samples that quantizing changes most, kept small enough to be shown."""

import heapq
from math import log10
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.data.annotations import Mask
from npu_workbench.data.preprocessing import CHANNELS_FIRST
from npu_workbench.data.samples import Samples
from npu_workbench.tasks.catalog import canvas_of
from npu_workbench.tasks.results import Backdrop, Result, SampleResults
from npu_workbench.tasks.task import PictureTask, Task

MOST_KEPT = 24
_LONGEST_PHOTO, _LONGEST_MASK, _SMALLEST_PICTURE = 640, 256, 16

Rank = tuple[float, float]
"""The task's own loss, and the first output's noise over its signal."""


class WorstSamples:
    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._heap: list[tuple[Rank, int, Result, Result]] = []

    def offer(
        self, task: Task[Any], index: int, rank: Rank, expected: Arrays, found: Arrays
    ) -> None:
        if len(self._heap) == MOST_KEPT:
            if rank <= self._heap[0][0]:
                return
            heapq.heappop(self._heap)
        framing = self._samples.photos[index].framing if self._samples.photos else None
        before, after = (_shrunk(task.result(outputs, framing)) for outputs in (expected, found))
        heapq.heappush(self._heap, (rank, -index, before, after))

    def results(self, task: Task[Any]) -> tuple[SampleResults, ...]:
        photos, results = self._samples.photos, []
        for (_, noise), place, before, after in sorted(self._heap, reverse=True):
            truth = task.truth(index := -place)
            results.append(
                SampleResults(
                    photos[index].path.name if photos else f"Sample {index + 1:,}",
                    -10 * log10(noise) if noise else None,
                    before,
                    after,
                    None if truth is None else _shrunk(truth),
                    self._backdrop(index, isinstance(task, PictureTask)),
                )
            )
        return tuple(results)

    def _backdrop(self, index: int, is_needed: bool) -> Backdrop | None:
        from npu_workbench.data.readers.images import thumbnail  # late, as the window imports this

        photos = self._samples.photos
        picture = photos[index].path if photos else self._pixels(index, is_needed)
        return None if picture is None else Backdrop(*thumbnail(picture, _LONGEST_PHOTO))

    def _pixels(self, index: int, is_needed: bool) -> Array | None:
        """An array is drawn over its own range."""
        samples, canvas = self._samples, canvas_of(self._samples)
        if canvas is None or (min(canvas.size) < _SMALLEST_PICTURE and not is_needed):
            return None
        rows = (samples.rows[name][index] for name in samples.readings or samples.rows)
        size = canvas.height * canvas.width * canvas.channels
        values = np.asarray(next(row for row in rows if row.size == size), np.float32)
        if canvas.layout == CHANNELS_FIRST:
            values = np.moveaxis(values.reshape(canvas.channels, -1), 0, 1)
        values = values.reshape(canvas.height, canvas.width, -1)[..., :3]
        levels = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
        return np.asarray(levels.repeat(3 // levels.shape[2], axis=2))


def _shrunk(result: Result) -> Result:
    if not isinstance(result, Mask):
        return result
    rows, columns = result.classes.shape
    scale = min(_LONGEST_MASK / max(rows, columns), 1)
    size = max(round(columns * scale), 1), max(round(rows * scale), 1)
    return Mask(result.at(size).astype(np.int16))
