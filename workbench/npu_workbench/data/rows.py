"""The samples of one input, decoded when they are asked for."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.disk import file_digest
from npu_workbench.data.preprocessing import Profile

KEPT_BYTES = 2**24
"""Calibration passes over its first samples many times, so this much stays decoded."""


@dataclass(frozen=True, eq=False)
class LazyRows:
    """Indexed like an array with one sample a row."""

    count: int
    decode: Callable[[int], Array]
    fingerprint: Callable[[], str]
    """Changes whenever a row might, and needs no decoding."""
    _kept: dict[int, Array] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Array]:
        return map(self._row, range(self.count))

    def __getitem__(self, key: Any) -> Array:
        rows, *within = key if isinstance(key, tuple) else (key,)
        if rows is None:
            return self[tuple(within) or slice(None)][np.newaxis]
        if isinstance(rows, int | np.integer):
            return np.asarray(self._row(range(self.count)[rows])[tuple(within)])
        picked = [self._row(int(index)) for index in np.arange(self.count)[rows]]
        return np.array(picked)[:, *within]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype)

    @property
    def shape(self) -> Shape:
        return (self.count, *self._row(0).shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._row(0).dtype)

    def _row(self, index: int) -> Array:
        if (row := self._kept.get(index)) is None:
            row = np.asarray(self.decode(index))
            # A small row costs more in Python objects than in values.
            if (len(self._kept) + 1) * max(row.nbytes, 1024) <= KEPT_BYTES:
                self._kept[index] = row
        return row


Rows = Array | LazyRows


@dataclass(frozen=True, eq=False)
class Reading:
    """What a reader made of the files of one input."""

    rows: Rows
    counts: Sequence[int]
    """The number of samples in each file."""
    method: str
    """What was done to them, with all that was inferred."""
    original: Callable[[int], Array] | None = None
    """A sample before preprocessing, if there is any."""
    labels: Array | None = None
    notices: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    """Of a signal, whose originals are windows. Other data has none."""
    profile: Profile = field(default_factory=Profile)
    """As far as this input tells it."""
    padded: tuple[int, ...] = ()
    """The samples that are made of less than a window."""
    restarts: tuple[int, ...] = ()
    """The samples that follow a gap within a file."""
    trace: Callable[[int], Iterator[tuple[str, Array]]] | None = None
    """A sample after each step of its features."""


def first_rows(rows: Rows, count: int | None) -> Rows:
    if isinstance(rows, LazyRows):
        return replace(rows, count=len(range(len(rows))[:count]))
    return rows[:count]


def taken_rows(rows: Rows, indices: Sequence[int]) -> Rows:
    if not isinstance(rows, LazyRows):
        return np.asarray(rows[list(indices)])

    def fingerprint() -> str:
        return fingerprint_of([], digest_of(rows), indices)()

    return LazyRows(len(indices), lambda index: rows[indices[index]], fingerprint)


def digest_of(rows: Rows) -> str:
    if isinstance(rows, LazyRows):
        return f"{rows.fingerprint()}[:{len(rows)}]"
    digest = hashlib.sha256(f"{rows.dtype.str}{rows.shape}".encode())
    for row in rows:
        digest.update(row.tobytes())
    return digest.hexdigest()


def fingerprint_of(files: Sequence[Path], *choices: object) -> Callable[[], str]:
    """Of the files' contents and of how they are read, computed on first use."""

    @cache
    def fingerprint() -> str:
        digest = hashlib.sha256(repr(choices).encode())
        for path in files:
            digest.update(bytes.fromhex(file_digest(path)))
        return digest.hexdigest()

    return fingerprint


def locator(counts: Sequence[int]) -> Callable[[int], tuple[int, int]]:
    """From the index of a sample to that of its file, and its place in there."""
    starts = [0, *accumulate(counts)]

    def locate(index: int) -> tuple[int, int]:
        file = bisect_right(starts, index) - 1
        return file, index - starts[file]

    return locate
