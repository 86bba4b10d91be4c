"""Typed records with arrays in them, as a zip of JSON and .npy files. Nothing is pickled."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.errors import InputError, file_access

Record = TypeVar("Record")
_RECORD = "record.json"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the file's place only once it is whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    with file_access("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def save_record(path: Path, record: object) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def store(array: Array) -> str:
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
            return name

        # A bare ZipInfo has a fixed date, so equal records make equal files.
        archive.writestr(zipfile.ZipInfo(_RECORD), msgspec.json.encode(record, enc_hook=store))


def load_record(path: Path, kind: type[Record]) -> Record:
    with file_access("read", path), path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            return msgspec.json.decode(
                archive.read(_RECORD),
                type=kind,
                dec_hook=lambda _, name: np.load(archive.open(name), allow_pickle=False),
            )
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
            raise InputError(f"{path} is damaged: {error}") from error
