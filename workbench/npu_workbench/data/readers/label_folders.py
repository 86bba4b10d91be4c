"""Where data sets keep a label file for each photo."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path, PureWindowsPath

from npu_workbench.base.errors import InputError, file_access
from npu_workbench.data.kinds import MASK_FOLDERS, MOST_FILES, mask_stem

_USUAL = (*MASK_FOLDERS, "voc")
_OF_PHOTOS = ("images", "jpegimages")


def named_labels(data: Path, name: str) -> Path | None:
    """A file or folder in the data's folder, or in one above that."""
    places = (folder / PureWindowsPath(name).as_posix() for folder in (data, *data.parents))
    return next(filter(Path.exists, places), None)


def required_labels(data: Path, name: str) -> Path:
    if (path := named_labels(data, name)) is None:
        raise InputError(f"labels is '{name}', which is neither in nor beside {data}.")
    return path


def usual_folders(data: Path) -> Iterator[Path]:
    """The data's own, then labels/val for images/val, and labels for images."""
    folder = data if data.is_dir() else data.parent
    yield folder
    is_split = folder.parent.name.lower() in _OF_PHOTOS
    root = folder.parent.parent if is_split else folder.parent
    names = [f"{folder.name.lower()}_{name}" for name in _USUAL] + list(_USUAL)
    with file_access("read", root):
        beside = {entry.name.lower(): entry for entry in root.iterdir() if entry.is_dir()}
    for found in (beside[name] for name in names if name in beside):
        yield found / folder.name if (found / folder.name).is_dir() else found


def files_by_photo(folder: Path, suffix: str, photos: Sequence[Path]) -> dict[Path, Path]:
    """By the photo's name, with that of its folder where the name alone is ambiguous."""
    with file_access("read", folder):
        found = [
            file for file in islice(folder.rglob("*"), MOST_FILES) if file.suffix.lower() == suffix
        ]
    own = set(photos)
    files = [file for file in found if file not in own and not file.name.startswith(".")]
    names = [(file.parent.name, mask_stem(file)) for file in files]
    places = places_of([(photo.parent.name, photo.stem) for photo in photos], names)
    return {photos[photo]: files[place] for photo, place in places.items()}


def home_of(files: Mapping[Path, Path]) -> Path:
    """The folder that the label files of some photos share."""
    return Path(os.path.commonpath([file.parent for file in files.values()]))


def places_of(
    wanted: Sequence[tuple[str, str]], listed: Sequence[tuple[str, str]]
) -> dict[int, int]:
    """Where each of some files stands in a list. Both are a folder's name and a file's."""
    uses = Counter(name for _, name in listed) + Counter(name for _, name in wanted)
    exact = {entry: place for place, entry in enumerate(listed)}
    lone = {name: place for place, (_, name) in enumerate(listed) if uses[name] == 2}
    found = {at: exact.get(entry, lone.get(entry[1])) for at, entry in enumerate(wanted)}
    return {at: place for at, place in found.items() if place is not None}
