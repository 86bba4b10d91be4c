"""Results of stages on disk, keyed by a hash of everything that they depend on."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
from platformdirs import user_cache_path

import npu_workbench
from npu_workbench.base.archive import Record, load_record, save_record
from npu_workbench.base.errors import InputError

Found = TypeVar("Found")

LARGEST_CACHE = 2**30
"""Bytes. The entries that were used longest ago go first."""


def cache_key(*inputs: object) -> str:
    return hashlib.sha256(msgspec.json.encode([_code_stamp(), inputs], order="sorted")).hexdigest()


def cached(key: str, kind: type[Record], compute: Callable[[], Found]) -> Record | Found:
    """None is not kept."""
    if (known := recall(key, kind)) is not None:
        return known
    if (found := compute()) is not None:
        remember(key, found)
    return found


def recall(key: str, kind: type[Record]) -> Record | None:
    path = _folder() / f"{key}.stage"
    with suppress(InputError, OSError):
        record = load_record(path, kind)
        path.touch()
        return record
    return None


def remember(key: str, record: object) -> None:
    """A cache that cannot be written only costs time, so that is no error."""
    with suppress(InputError, OSError):
        save_record(_folder() / f"{key}.stage", record)
        entries = sorted(_folder().glob("*.stage*"), key=lambda path: -path.stat().st_mtime)
        total = 0
        for path in entries:
            total += path.stat().st_size
            if total > LARGEST_CACHE:
                path.unlink()


def _folder() -> Path:
    return Path(os.environ.get("NPU_WORKBENCH_CACHE") or user_cache_path("npu-workbench", False))


@cache
def _code_stamp() -> tuple[str, float]:
    """Changes with the program itself, also between two commits of one version."""
    sources = Path(npu_workbench.__file__).parent.rglob("*.py")
    return npu_workbench.__version__, max((path.stat().st_mtime for path in sources), default=0)
