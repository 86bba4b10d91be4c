"""Boxes and masks, and where a photo lies in a model's input."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.data.preprocessing import Preprocessing

Size = tuple[int, int]
"""Width and height."""
DETECTION, SEGMENTATION = PICTURE_TASKS = ("detection", "segmentation")
LETTERBOXES = ("letterbox", "letterbox_top_left")
VOID = 255
"""In a stored mask, a pixel that is to be left out."""
UNLABELLED = -1
"""The class of a pixel that no label, or no result, speaks of."""


class Boxes(Struct, frozen=True, tag=True):
    corners: Array
    """A row for each box: left, top, right and bottom, in pixels."""
    classes: Array
    scores: Array

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: Array | slice) -> "Boxes":
        return Boxes(self.corners[which], self.classes[which], self.scores[which])


class Mask(Struct, frozen=True, tag=True):
    classes: Array
    """Rows × columns. It covers the whole photo, at any resolution."""

    def at(self, size: Size) -> Array:
        rows, columns = self.classes.shape
        down, across = _centres(size[1]) * rows, _centres(size[0]) * columns
        return np.asarray(self.classes[down.astype(np.intp)][:, across.astype(np.intp)])


@dataclass(frozen=True, eq=False)
class Objects:
    """The labelled boxes of one photo."""

    boxes: Boxes
    is_ignored: Array
    """Finding such a box counts neither for a model nor against it."""
    is_crowd: Array
    """Such a box is ignored too, with all that is found inside it."""


@dataclass(frozen=True)
class Framing:
    """The photo's rectangle in the pixels of the model's input. A crop reaches beyond the input."""

    photo: Size
    canvas: Size
    left: float
    top: float
    width: float
    height: float

    @classmethod
    def of(cls, photo: Size, canvas: Size, steps: Preprocessing) -> Self:
        ratios = (photo[0] / canvas[0], photo[1] / canvas[1])
        if steps.resize == "stretch":
            return cls(photo, canvas, 0, 0, *canvas)
        if steps.resize == "crop":
            width, height = (side / (min(ratios) * steps.crop_fraction) for side in photo)
            left, top = (canvas[0] - width) / 2, (canvas[1] - height) / 2
            return cls(photo, canvas, left, top, width, height)
        width, height = (max(round(side / max(ratios)), 1) for side in photo)
        if steps.resize == "letterbox_top_left":
            return cls(photo, canvas, 0, 0, width, height)
        return cls(
            photo, canvas, (canvas[0] - width) // 2, (canvas[1] - height) // 2, width, height
        )

    @classmethod
    def whole(cls, canvas: Size) -> Self:
        """For an input that came as an array."""
        return cls(canvas, canvas, 0, 0, *canvas)

    def corners_on_photo(self, corners: Array) -> Array:
        scales = np.tile((self.photo[0] / self.width, self.photo[1] / self.height), 2)
        moved = (corners - np.tile((self.left, self.top), 2)) * scales
        return np.asarray(moved.clip(0, np.tile(self.photo, 2)))

    def mask_on_photo(self, classes: Array) -> Mask:
        """From a map of the whole input. Each pixel takes the nearest class."""
        rows, columns = classes.shape
        down = (self.top + _centres(self.photo[1]) * self.height) * rows / self.canvas[1]
        across = (self.left + _centres(self.photo[0]) * self.width) * columns / self.canvas[0]
        framed = np.pad(classes.astype(np.int16), 1, constant_values=UNLABELLED)
        framed = framed[np.floor(down).clip(-1, rows).astype(np.intp) + 1]
        return Mask(framed[:, np.floor(across).clip(-1, columns).astype(np.intp) + 1])


@dataclass(frozen=True, eq=False)
class Photo:
    """The file behind a sample, with its labels if it has any."""

    path: Path
    framing: Framing
    objects: Objects | None = None
    mask: Callable[[], Mask] | None = field(default=None, repr=False)
    """Read when it is needed, since it is as large as the photo."""
    label_digest: str = ""


class BoxDecoder(Protocol):
    """From a detector's outputs to its boxes."""

    @property
    def key(self) -> str:
        """Changes whenever the boxes might."""

    def candidates(self, outputs: Arrays) -> Boxes:
        """In the input's pixels, the best first, with overlapping ones left in."""

    def __call__(self, outputs: Arrays, framing: Framing) -> Boxes:
        """On the photo, the best first."""


def _centres(count: int) -> Array:
    return (np.arange(count) + 0.5) / count
