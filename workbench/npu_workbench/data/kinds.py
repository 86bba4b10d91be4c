"""What kind of data a path holds, and which files belong to it."""

import re
from collections.abc import Iterator
from enum import StrEnum
from itertools import islice
from pathlib import Path

from npu_workbench.base.errors import InputError, file_access

RANDOM = Path("random")
"""Stands for random data. The paths of a project's real files are absolute."""
MOST_FILES = 200_000


class DataKind(StrEnum):
    ARRAYS = "arrays"
    RAW = "raw tensors"
    IMAGES = "images"
    TABLE = "tables"
    AUDIO = "audio"
    RANDOM = "random data"


SUFFIXES = {
    DataKind.ARRAYS: (".npy", ".npz"),
    DataKind.RAW: (".bin", ".raw"),
    DataKind.IMAGES: (
        *(".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif"),
        *(".tif", ".tiff", ".webp", ".pgm", ".ppm"),
    ),
    DataKind.TABLE: (".csv", ".tsv", ".txt"),
    DataKind.AUDIO: (".wav", ".flac"),
}
_KINDS = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes}
_UNREADABLE = {
    DataKind.IMAGES: (".heic", ".heif", ".avif", ".jp2", ".jxl"),
    DataKind.AUDIO: (".mp3", ".m4a", ".aac", ".ogg", ".opus"),
}
"""Samples that would be missed without a word."""
MASK_FOLDERS = ("masks", "labels", "annotations", "segmentationclass")
_ARCHIVE_LITTER = "__MACOSX"


def data_path(text: str) -> Path:
    """DATA as the user typed it. A file that is called random is reached as ./random."""
    return RANDOM if text == str(RANDOM) else Path(text).resolve()


def is_data_file(path: Path) -> bool:
    return path.suffix.lower() in _KINDS


def kind_of(file: Path) -> DataKind:
    if (kind := _KINDS.get(file.suffix.lower())) is None:
        raise InputError(
            f"{file.name} is no kind of data that can be read. "
            f"Give a folder, or a file that ends in one of {', '.join(_KINDS)}."
        )
    return kind


def data_files(path: Path, labels: str = "") -> list[Path]:
    """The file itself, or a folder's files of one kind, with 2.png before 10.png."""
    with file_access("read", path):
        if not path.is_dir():
            path.stat()
            return [path]
        found = list(islice(_entries_below(path), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise InputError(
            f"{path.name} holds over {MOST_FILES:,} files and folders, which is the limit."
        )
    by_kind: dict[DataKind, list[Path]] = {}
    for file in found:
        if is_data_file(file) and not (_is_companion(file, labels) or file.is_dir()):
            by_kind.setdefault(kind_of(file), []).append(file)
    if by_kind.keys() & {DataKind.IMAGES, DataKind.AUDIO, DataKind.RAW, DataKind.ARRAYS}:
        by_kind.pop(DataKind.TABLE, None)  # Annotations and lists of files.
    if not by_kind:
        raise InputError(f"{path.name} holds no file that ends in one of {', '.join(_KINDS)}.")
    if len(by_kind) > 1:
        listed = " and ".join(f"{kind} ({files[0].name})" for kind, files in by_kind.items())
        raise InputError(f"{path.name} mixes {listed}. Keep one kind of data in a folder.")
    ((kind, files),) = by_kind.items()
    if other := next((f for f in found if f.suffix.lower() in _UNREADABLE.get(kind, ())), None):
        raise InputError(
            f"{path.name} holds {other.name}, which cannot be read. Convert such files to "
            f"{SUFFIXES[kind][0]}, or move them away."
        )
    return sorted(_without_masks(files, path), key=_natural_order)


def mask_stem(file: Path) -> str:
    """That of the photo which it would be the mask of."""
    return file.stem.removesuffix("_mask")


def _without_masks(files: list[Path], top: Path) -> list[Path]:
    """The root of a data set holds photos, and masks of the same names."""
    masks = {
        file
        for file in files
        if any(part.lower() in MASK_FOLDERS for part in file.relative_to(top).parts[:-1])
    }
    stems = {file.stem for file in files if file not in masks}
    are_masks = all(file.suffix.lower() == ".png" and mask_stem(file) in stems for file in masks)
    return [file for file in files if file not in masks] if are_masks else files


def _entries_below(top: Path) -> Iterator[Path]:
    """Follows links to folders, but not in a circle. A few links can make countless folders."""
    waiting = [(top, frozenset[Path]())]
    while waiting:
        folder, above = waiting.pop()
        if (real := folder.resolve()) in above:
            continue
        for entry in folder.iterdir():
            if not entry.name.startswith(".") and entry.name != _ARCHIVE_LITTER:
                yield entry
                if entry.is_dir() and not _is_bundle(entry):
                    waiting.append((entry, above | {real}))


def _is_bundle(folder: Path) -> bool:
    """Its hand-off holds copies of samples."""
    return (folder / "manifest.json").is_file() and (folder / "program.zip").is_file()


def _is_companion(file: Path, labels: str) -> bool:
    if kind_of(file) in (DataKind.IMAGES, DataKind.AUDIO):
        return False
    stem = file.stem.lower()
    is_labels = stem == "labels" or stem.endswith("_labels") or file.name == Path(labels).name
    return is_labels or stem in ("readme", "license", "classes")


def _natural_order(file: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", file.as_posix())
    return [int(p) if at % 2 else p.lower() for at, p in enumerate(pieces)], file.as_posix()
