"""Heads that answer for every cell of a grid, or for every prior box.

Each reader gives None unless the outputs have its shapes. Cells run level by level, the finest
first, and row by row.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.data.annotations import Size
from npu_workbench.tasks.task import first_output

Anchors = Sequence[Sequence[int]]
"""For each level, the width and the height of each anchor in turn."""
YOLOV5_ANCHORS = (
    (10, 13, 16, 30, 33, 23),
    (30, 61, 62, 45, 59, 119),
    (116, 90, 156, 198, 373, 326),
)
YOLOV7_ANCHORS = (
    (12, 16, 19, 36, 40, 28),
    (36, 75, 76, 55, 72, 146),
    (142, 110, 192, 243, 459, 401),
)
YOLOV8_BINS, _NANODET_BINS = 16, 8
_STRIDES = (4, 8, 16, 32, 64, 128)
_LARGEST_FRACTION = 4
"""Coordinates that mostly lie below this are shares of the input, and not pixels."""


@dataclass(frozen=True, eq=False)
class Cells:
    corners: Array
    """In the input's pixels."""
    scores: Array
    """Cells × classes."""
    places: Array | None = None
    """Where each cell lies, if that is known."""


def yolov8(outputs: Arrays, canvas: Size) -> Cells | None:
    rows, *others = (_rows(output) for output in outputs.values())
    if rows is None:
        return _distributions(outputs, canvas, YOLOV8_BINS, boxes_first=True)
    if _grid(rows.shape[1], canvas):
        rows = rows.T
    if len(others) == 1 and others[0] is None:  # A segmenter's rows end in weights for its masks.
        rows = rows[:, : -min(np.squeeze(list(outputs.values())[1]).shape)]
    if (grid := _grid(len(rows), canvas)) is None or rows.shape[1] < 5:
        return _distributions(outputs, canvas, YOLOV8_BINS, boxes_first=True)
    return Cells(_from_centres(in_pixels(rows[:, :4], canvas)), rows[:, 4:], grid.centres)


def yolov5(outputs: Arrays, canvas: Size) -> Cells | None:
    rows = _rows(first_output(outputs))
    if rows is None or rows.shape[1] < 6 or not (grid := _grid(len(rows), canvas, anchors=3)):
        return None
    corners = _from_centres(in_pixels(rows[:, :4], canvas))
    return Cells(corners, rows[:, 4:5] * rows[:, 5:], grid.centres)


def anchored(anchors: Anchors, outputs: Arrays, canvas: Size) -> Cells | None:
    """YOLOv5 and 7, where the model ends at its convolutions."""
    maps = sorted((np.squeeze(each) for each in outputs.values()), key=lambda each: -each.size)
    if len(maps) != len(anchors):
        return None
    parts, grids = [], []
    for values, stride in zip(maps, (8, 16, 32), strict=True):
        columns, rows = _plane(canvas, stride)
        if values.shape[1:] == (rows, columns) and len(values) % 3 == 0:
            values = np.moveaxis(values.reshape(3, -1, rows, columns), 1, -1)
        if values.shape[:-1] != (3, rows, columns) or values.shape[-1] < 6:
            return None
        parts.append(_as_scores(values.reshape(-1, values.shape[-1])))
        grids.append(stride)
    grid, joined = _Grid.of(canvas, tuple(grids), anchors=3), np.concatenate(parts)
    cells = np.repeat([len(part) // 3 for part in parts], 3)
    sizes = np.square(2 * joined[:, 2:4]) * np.reshape(anchors, (-1, 2)).repeat(cells, axis=0)
    centres = grid.centres + (2 * joined[:, :2] - 1) * grid.strides
    corners = _from_centres(np.hstack([centres, sizes]))
    return Cells(corners, joined[:, 4:5] * joined[:, 5:], grid.centres)


def yolox(outputs: Arrays, canvas: Size) -> Cells | None:
    """An export may have decoded its boxes or not, with the same shape."""
    levels = _levels(outputs, canvas)
    if len(levels) > 1 and all(len(level) == 1 for level in levels.values()):
        rows = _joined([level[0] for level in levels.values()])
    else:
        rows = _rows(first_output(outputs)) if len(outputs) == 1 else None
    if rows is None or rows.shape[1] < 6 or not (grid := _grid(len(rows), canvas)):
        return None
    is_decoded = np.median(rows[:, :2]) > _LARGEST_FRACTION
    corners = _from_centres(rows[:, :4]) if is_decoded else grid.decoded(rows[:, :4])
    return Cells(corners, _as_scores(rows[:, 4:5]) * _as_scores(rows[:, 5:]), grid.centres)


def yunet(outputs: Arrays, canvas: Size) -> Cells | None:
    grid = _Grid.of(canvas, strides := (8, 16, 32))
    names = [[f"{kind}_{stride}" for stride in strides] for kind in ("cls", "obj", "bbox")]
    if not all(name in outputs for kind in names for name in kind):
        return None
    face, anything, boxes = (_joined([_rows(outputs[name]) for name in kind]) for kind in names)
    if face is None or anything is None or boxes is None or boxes.shape != (len(grid.centres), 4):
        return None
    return Cells(grid.decoded(boxes), np.sqrt((face * anything).clip(0)), grid.centres)


def nanodet(outputs: Arrays, canvas: Size) -> Cells | None:
    """NanoDet-Plus joins its levels, and measures from each cell's corner."""
    rows, sides = _rows(first_output(outputs)), 4 * _NANODET_BINS
    if len(outputs) > 1 or rows is None:
        return _distributions(outputs, canvas, _NANODET_BINS, boxes_first=False)
    if rows.shape[1] <= sides or (grid := _grid(len(rows), canvas)) is None:
        return None
    corners = grid.around(rows[:, -sides:]) - grid.strides / 2
    return Cells(corners, _as_scores(rows[:, :-sides]), grid.centres)


def fastestdet(outputs: Arrays, canvas: Size) -> Cells | None:
    levels = _levels(outputs, canvas)
    if len(outputs) > 1 or not levels or _rows(first_output(outputs)) is not None:
        return None
    ((stride, (rows,)),) = levels.items()
    if rows.shape[1] < 6 or abs(np.median(rows[:, 5:].sum(axis=1)) - 1) > 0.5:
        return None
    grid = _Grid.of(canvas, (stride,))
    centres = grid.centres + (np.tanh(rows[:, 1:3]) - 0.5) * stride
    corners = _from_centres(np.hstack([centres, _sigmoid(rows[:, 3:5]) * canvas]))
    return Cells(corners, rows[:, :1].clip(0) ** 0.6 * rows[:, 5:].clip(0) ** 0.4, grid.centres)


def boxes_and_scores(outputs: Arrays, canvas: Size) -> Cells | None:
    """Corners in one output, and scores in another. A class that mostly wins is background."""
    tables = [rows for rows in map(_rows, outputs.values()) if rows is not None]
    if len(outputs) != 2 or len(tables) != 2:
        return None
    tables.sort(key=lambda rows: (rows.shape[1] != 4, not _are_corners(rows)))
    boxes, scores = tables
    scores = scores if len(scores) == len(boxes) else scores.T
    if boxes.shape[1] != 4 or len(scores) != len(boxes):
        return None
    usual = np.median(scores, axis=0)
    if len(usual) > 1 and max(usual[0], usual[-1]) > 0.5:
        scores = scores[:, 1:] if usual[0] > usual[-1] else scores[:, :-1]
    return Cells(in_pixels(boxes, canvas), scores)


def in_pixels(coordinates: Array, canvas: Size) -> Array:
    """Some exports give them as shares of the input."""
    used = np.abs(coordinates[coordinates != 0])
    are_shares = used.size and np.median(used) < _LARGEST_FRACTION / 2
    return coordinates * np.tile(canvas, 2) if are_shares else coordinates


@dataclass(frozen=True, eq=False)
class _Grid:
    centres: Array
    strides: Array
    """A column."""

    @staticmethod
    @lru_cache(maxsize=16)
    def of(canvas: Size, strides: tuple[int, ...], anchors: int = 1) -> "_Grid":
        cells = [
            ((column + 0.5) * stride, (row + 0.5) * stride, stride)
            for stride in strides
            for _, row, column in np.ndindex(anchors, *_plane(canvas, stride)[::-1])
        ]
        return _Grid(*np.hsplit(np.array(cells, np.float32), [2]))

    def decoded(self, offsets: Array) -> Array:
        """From a centre in cells, and the logarithm of a size in cells."""
        centres = self.centres + (offsets[:, :2] - 0.5) * self.strides
        return _from_centres(
            np.hstack([centres, np.exp(offsets[:, 2:].clip(max=20)) * self.strides])
        )

    def around(self, bins: Array) -> Array:
        """From the logits of a distribution over each side's distance, in cells."""
        logits = bins.reshape(len(bins), 4, -1)
        weights = np.exp(logits - logits.max(axis=2, keepdims=True))
        reach = weights @ np.arange(logits.shape[2]) / weights.sum(axis=2) * self.strides
        return np.hstack([self.centres - reach[:, :2], self.centres + reach[:, 2:]])


def _grid(cells: int, canvas: Size, anchors: int = 1) -> _Grid | None:
    """The run of strides that gives so many."""
    for start, end in combinations(range(len(_STRIDES) + 1), 2):
        strides = _STRIDES[start:end]
        if anchors * sum(np.prod(_plane(canvas, stride)) for stride in strides) == cells > 16:
            return _Grid.of(canvas, strides, anchors)
    return None


def _plane(canvas: Size, stride: int) -> Size:
    return -(-canvas[0] // stride), -(-canvas[1] // stride)


def _levels(outputs: Arrays, canvas: Size) -> dict[int, list[Array]]:
    """Each output as cells × channels, by its stride. Empty unless each is of one level."""
    levels = defaultdict(list)
    for output in outputs.values():
        shape = np.shape(output)[1:]
        for stride in _STRIDES:
            columns, rows = _plane(canvas, stride)
            if shape[1:] == (rows, columns):
                levels[stride].append(np.reshape(output, (-1, rows * columns)).T)
                break
            if shape[:-1] in ((rows, columns), (rows * columns,)):
                levels[stride].append(np.reshape(output, (rows * columns, -1)))
                break
        else:
            return {}
    return dict(sorted(levels.items()))


def _distributions(outputs: Arrays, canvas: Size, bins: int, boxes_first: bool) -> Cells | None:
    """Each level has bins and scores, in one output or in two."""
    levels, sides = _levels(outputs, canvas), 4 * bins
    pairs = []
    for parts in levels.values():
        if len(parts) == 1:
            first, second = np.hsplit(parts[0], [sides if boxes_first else -sides])
            parts = [first, second] if boxes_first else [second, first]
        else:  # Scores are nearly all low.
            parts.sort(key=lambda part: (part.shape[1] != sides, -part.shape[1], -part.max()))
        pairs.append(parts[:2])
    boxes, scores = (_joined([pair[place] for pair in pairs]) for place in (0, 1))
    if len(pairs) < 2 or boxes is None or scores is None or boxes.shape[1] != sides:
        return None
    grid = _Grid.of(canvas, tuple(levels))
    return Cells(grid.around(boxes), _as_scores(scores), grid.centres) if scores.size else None


def _rows(output: Array) -> Array | None:
    """An output that is a table, whatever axes of 1 it has."""
    shape = np.shape(output)
    is_table = len(shape) > 1 and sum(size != 1 for size in shape[:-1]) == 1 and np.size(output)
    return np.reshape(output, (-1, shape[-1])).astype(np.float32, copy=False) if is_table else None


def _joined(tables: Sequence[Array | None]) -> Array | None:
    whole = [table for table in tables if table is not None]
    are_alike = len(whole) == len(tables) and len({table.shape[1] for table in whole}) == 1
    return np.concatenate(whole) if are_alike else None


def _from_centres(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])


def _are_corners(rows: Array) -> bool:
    return rows.shape[1] == 4 and bool(np.mean(rows[:, 2:] > rows[:, :2]) > 0.9)


def _as_scores(values: Array) -> Array:
    """Logits are far below 0 wherever there is no object."""
    return _sigmoid(values) if values.min(initial=0) < -0.5 else values


def _sigmoid(values: Array) -> Array:
    return np.asarray((1 + np.tanh(values / 2)) / 2)
