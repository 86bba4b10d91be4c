"""Typed records with arrays in them, as a zip of JSON and .npy files. Nothing is pickled."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO, TypeVar

import msgspec
import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError, file_access

Record = TypeVar("Record")
_RECORD = "record.json"
LARGEST_EXPANSION = 32
"""We pack nothing, but a tool that the file went through may have."""
ZIP_AND_ARRAY_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError),
    *(ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError),
)
"""What zipfile and NumPy's header parser raise for a damaged file."""


def save_record(path: Path, record: object) -> None:
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:

        def store(array: Array | np.generic) -> object:
            if isinstance(array, np.generic):
                return array.item()
            name = f"{len(archive.filelist)}.npy"
            with archive.open(_member(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
            return name

        archive.writestr(_member(_RECORD), msgspec.json.encode(record, enc_hook=store))


def _member(name: str) -> zipfile.ZipInfo:
    """With a fixed date and system, so that equal records make equal files everywhere."""
    member = zipfile.ZipInfo(name)
    member.create_system = 3
    return member


def load_record(path: Path, kind: type[Record]) -> Record:
    """It takes about as much memory as the file is large, whatever the file claims."""
    with file_access("read", path), path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            bytes_left = LARGEST_EXPANSION * path.stat().st_size

            def member(name: str) -> IO[bytes]:
                nonlocal bytes_left
                bytes_left -= archive.getinfo(name).file_size
                if bytes_left < 0:
                    raise ValueError(f"it unpacks to over {LARGEST_EXPANSION} times its size.")
                return open_member(archive, name)

            def array(_: type, name: str) -> Array:
                values = np.lib.format.read_array(member(name), allow_pickle=False)
                if values.dtype.kind not in "buif" or not values.dtype.isnative:
                    raise ValueError(f"{name} does not hold plain numbers")
                return values

            text = member(_RECORD).read(archive.getinfo(_RECORD).file_size)
            return msgspec.json.decode(text, type=kind, dec_hook=array)
        except ZIP_AND_ARRAY_ERRORS as error:
            raise InputError(f"{path} is damaged: {error}") from error


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    """zipfile unpacks the other methods without any bound, whatever size the member states."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} in {archive.filename} is packed by another method than Deflate.")
    return archive.open(name)
