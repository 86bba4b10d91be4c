"""Array vocabulary that every stage shares."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]
Arrays = Mapping[str, Array]

LARGEST_TENSOR = 2**31 - 1
"""Elements. The generated C counts them in 32 bits."""
MOST_AXES = 32


def along(values: Array, axis: int, rank: int) -> Array:
    """Shape one value per channel so that it broadcasts along an axis."""
    return values.reshape([-1 if index == axis % rank else 1 for index in range(rank)])


def resized(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def without_batch(shape: Shape) -> Shape:
    """The shape of one row of a data file."""
    return shape[1:] if shape[:1] == (1,) else shape


def shape_text(shape: Shape) -> str:
    return "×".join("?" if size < 0 else str(size) for size in shape) or "scalar"
