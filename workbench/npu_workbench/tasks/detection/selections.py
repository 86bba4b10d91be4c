"""Models that choose their own boxes, by NMS or by taking the best."""

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.data.annotations import Boxes, Size
from npu_workbench.tasks.detection.grids import in_pixels

_ROW_FORMS = {6: ((0, 4, 5), (2, 1, 0)), 7: ((1, 6, 5), (3, 2, 1))}
"""By a row's length, the columns where its corners start, its score is and its class is."""


def selected(outputs: Arrays, canvas: Size) -> Boxes | None:
    """One output of whole rows, or boxes with their scores and classes in others."""
    arrays = {name: np.asarray(values) for name, values in outputs.items()}
    tables = [
        name
        for name, values in arrays.items()
        if values.ndim > 1 and 4 <= values.shape[-1] <= 7 and values.dtype.kind == "f"
        if np.prod(values.shape[:-2]) == 1
    ]
    if not tables:
        return None
    rows = arrays.pop(max(tables, key=lambda name: arrays[name].size))
    rows = rows.reshape(-1, rows.shape[-1])
    if rows.shape[1] in _ROW_FORMS:
        return None if arrays else _from_rows(rows, canvas)

    counts = [name for name, values in arrays.items() if values.size == 1]
    count = None
    if counts and len(arrays) == 3:
        count = arrays.pop(max(counts, key=lambda name: "num" in name.lower())).item()
    columns = {name: values.ravel() for name, values in arrays.items() if values.size == len(rows)}
    columns |= {"score": rows[:, 4]} if rows.shape[1] == 5 else {}
    if not 1 <= len(columns) <= 2 or len(arrays) > len(columns):
        return None
    scores, *classes = (
        columns[name] for name in sorted(columns, key=lambda name: _as_class(name, columns[name]))
    )
    corners = in_pixels(rows[:, :4], canvas)
    if count is not None and not np.array_equal(corners, rows[:, :4]):
        corners = in_pixels(rows[:, [1, 0, 3, 2]], canvas)  # TensorFlow puts y first.
    numbers = classes[0] if classes else np.zeros(len(rows))
    boxes = Boxes(corners, np.rint(numbers).astype(np.int64), scores)
    return boxes if count is None else boxes[: max(round(count), 0)]


def _from_rows(rows: Array, canvas: Size) -> Boxes:
    """The form whose classes are nearest to whole numbers, and whose scores are scores."""

    def misfit(form: tuple[int, int, int]) -> float:
        scores, classes = rows[:, form[1]], rows[:, form[2]]
        return float(np.abs(classes - np.rint(classes)).sum() + (np.abs(scores - 0.5) > 0.51).sum())

    start, score, number = min(_ROW_FORMS[rows.shape[1]], key=misfit)
    corners = in_pixels(rows[:, start : start + 4], canvas)
    return Boxes(corners, np.rint(rows[:, number]).astype(np.int64), rows[:, score])


def _as_class(name: str, values: Array) -> tuple[bool, bool, bool]:
    """Greater for classes than for scores."""
    return values.dtype.kind != "f", not (values % 1).any(), "score" not in name.lower()
