"""Which classes are taken for which."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array

_MOST_CLASSES, _KEPT_OF_MANY = 24, 11


class Confusion(Struct, frozen=True):
    """Rows are the right answers, and columns the model's."""

    classes: tuple[str, ...]
    quantized: Array
    float_model: Array | None
    """None without labels. The right answers are then the float model's."""


def confusion_of(answers: Array, labels: Array | None, names: Sequence[str]) -> Confusion:
    """`answers` has a float and a quantized column. Of many classes, the most confused are kept."""
    right = answers[:, 0] if labels is None else labels
    classes = np.union1d(right, answers)
    if has_rest := len(classes) > _MOST_CLASSES:
        cells = Counter(zip(right.tolist(), answers[:, 1].tolist(), strict=True))
        worst_first = sorted(cells, key=lambda cell: (cell[0] == cell[1], -cells[cell]))
        classes = np.sort(list(dict.fromkeys(chain(*worst_first)))[:_KEPT_OF_MANY])
    titles = [names[each] if 0 <= each < len(names) else str(each) for each in classes.tolist()]
    titles += ["others"] * has_rest

    def places(found: Array) -> Array:
        return np.where(np.isin(found, classes), np.searchsorted(classes, found), len(classes))

    def counts(found: Array) -> Array:
        matrix = np.zeros((len(titles), len(titles)), np.int64)
        np.add.at(matrix, (places(right), places(found)), 1)
        if has_rest:
            matrix[-1, -1] = 0  # It would pass for right answers, and holds wrong ones too.
        return matrix

    in_float = None if labels is None else counts(answers[:, 0])
    return Confusion(tuple(titles), counts(answers[:, 1]), in_float)
