"""Samples that are known to fit a model's inputs."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from npu_workbench.arrays import Array, Arrays, Shape, shape_text, without_batch
from npu_workbench.errors import InputError
from npu_workbench.progress import Tick, silent, ticking


class Port(Protocol):
    """An input of a model or a program."""

    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> Shape: ...


@dataclass(frozen=True, eq=False)
class Samples:
    rows: Mapping[str, Array]
    """For each input, one sample a row, in the type of the file."""
    truth: Array | None = None
    """Class labels or regression targets, one a row."""

    def __len__(self) -> int:
        return len(next(iter(self.rows.values())))

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for values in (*self.rows.values(), np.empty(0) if self.truth is None else self.truth):
            digest.update(f"{values.dtype.str}{values.shape}".encode())
            for row in values:
                digest.update(row.tobytes())
        return digest.hexdigest()

    def first(self, count: int | None) -> "Samples":
        rows = {name: values[:count] for name, values in self.rows.items()}
        return replace(self, rows=rows, truth=None if self.truth is None else self.truth[:count])

    def feed(self, index: int, ports: Sequence[Port]) -> Arrays:
        return {
            port.name: np.array(self.rows[port.name][index], port.dtype).reshape(port.shape)
            for port in ports
        }

    def feeds(self, ports: Sequence[Port], tick: Tick = silent) -> Iterator[Arrays]:
        return (self.feed(index, ports) for index in ticking(range(len(self)), tick))


def fitted_rows(values: Array, port: Port, source: str) -> Array:
    """An array as one sample a row. Only axes of size 1 are forgiven: others could be swapped."""
    if values.dtype.kind not in "buif":
        raise InputError(f"{source} holds {values.dtype.name} values, not real numbers.")
    if not values.ndim or _squeezed(values.shape[1:]) != _squeezed(port.shape):
        if _squeezed(values.shape) != _squeezed(port.shape):
            raise _wrong_shape(values.shape, port, source)
        values = values[np.newaxis]
    if not len(values):
        raise InputError(f"{source} holds no samples.")
    for index, row in enumerate(values):
        if flaw := _flaw_in(row, np.dtype(port.dtype)):
            raise InputError(f"{source}: sample {index} for input '{port.name}' {flaw}.")
    return values


def _squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def _wrong_shape(shape: Shape, port: Port, source: str) -> InputError:
    wanted = "×".join(["N", *map(str, without_batch(port.shape))])
    is_permuted = sorted(_squeezed(shape[1:])) == sorted(_squeezed(port.shape))
    hint = " The axes are in another order: channels first or last?" if is_permuted else ""
    return InputError(
        f"{source} has shape {shape_text(shape)}, but input '{port.name}' needs {wanted}, "
        f"with one sample a row.{hint}"
    )


def _flaw_in(row: Array, dtype: np.dtype[np.generic]) -> str | None:
    if not np.isfinite(row).all():
        return "holds NaN or infinity"
    with np.errstate(all="ignore"):
        converted = row.astype(dtype)
    fits = np.isfinite(converted).all() if dtype.kind == "f" else (converted == row).all()
    return None if fits else f"holds values that {dtype.name} cannot"
