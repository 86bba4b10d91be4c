"""PNG masks, in which a pixel's value is its class."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError
from npu_workbench.data.annotations import UNLABELLED, VOID, Mask, Photo
from npu_workbench.data.readers.classes import classes_in
from npu_workbench.data.readers.images import opened_image
from npu_workbench.data.readers.label_folders import (
    files_by_photo,
    home_of,
    required_labels,
    usual_folders,
)
from npu_workbench.data.samples import spread

_PROBED = 32
_NEARLY_WHITE = 200


@dataclass(frozen=True, eq=False)
class MaskLabels:
    source: Path
    files: dict[Path, Path]
    """By their photos."""
    has_two_classes: bool
    """The model has. Its masks are then often black and white."""

    def attached(self, photo: Photo) -> Photo:
        if (file := self.files.get(photo.path)) is None:
            return photo
        read = partial(_read, file, self._are_black_and_white)
        return replace(photo, mask=read, label_digest=file_digest(file))

    def names(self, count: int | None) -> tuple[str, ...]:
        """From a list near the masks that has as many as the model."""
        folders = (self.source, *self.source.parents[:2])
        for file in (each for folder in folders for each in sorted(folder.glob("*class*.txt"))):
            with suppress(InputError):
                if len(names := classes_in(file.name, [file.parent])) == count:
                    return tuple(names)
        return ()

    @cached_property
    def _are_black_and_white(self) -> bool:
        if not self.has_two_classes:
            return False
        files = list(self.files.values())
        probed = (_values(files[at]) for at in spread(len(files), min(len(files), _PROBED)))
        counts = np.sum([np.bincount(e.ravel().clip(0, VOID), minlength=256) for e in probed], 0)
        return bool(counts[_NEARLY_WHITE:].sum() > 10 * counts[1])


def find_masks(
    data: Path, photos: Sequence[Photo], name: str, has_two_classes: bool
) -> MaskLabels | None:
    """In the folder that `name` gives, or else in a usual one."""
    named = required_labels(data, name) if name else None
    if named and not named.is_dir():
        raise InputError(f"labels is '{name}', but a segmenter's labels are a folder of PNG masks.")
    for folder in [named] if named else usual_folders(data):
        if files := files_by_photo(folder, ".png", [photo.path for photo in photos]):
            return MaskLabels(home_of(files), files, has_two_classes)
    return None


def voc_palette() -> Array:
    """Pascal VOC's colours, which deal a class's bits out to red, green and blue, highest first."""
    bits = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3).T & 1
    return np.asarray(bits @ (128, 64, 32), np.uint8)


def _read(file: Path, is_black_and_white: bool) -> Mask:
    values = _values(file)
    if is_black_and_white:
        return Mask((values > VOID // 2).astype(np.int16))
    return Mask(np.where(values == VOID, UNLABELLED, values))


def _values(file: Path) -> Array:
    """A palette's indexes, and never its colours."""
    with opened_image(file) as image:
        pixels = np.asarray(image.getchannel(0) if image.mode in ("LA", "PA") else image, np.int32)
    if pixels.ndim == 2:
        return pixels
    if (pixels[..., :1] == pixels[..., 1:3]).all():
        return pixels[..., 0]
    weights = (1 << 16, 1 << 8, 1)
    colours, places = np.unique(pixels[..., :3] @ weights, return_inverse=True)
    known = {colour: number for number, colour in enumerate((voc_palette() @ weights).tolist())}
    if strays := [colour for colour in colours.tolist() if colour not in known]:
        raise InputError(
            f"{file.name} has the colour #{strays[0]:06X}, which is none of Pascal VOC's. Save "
            "masks as grey or palette PNGs, with each pixel's class as its value."
        )
    return np.array([known[colour] for colour in colours.tolist()])[places]
