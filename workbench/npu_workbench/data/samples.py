"""Samples that are known to fit a model's inputs."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, Shape
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick, silent, ticking
from npu_workbench.data.annotations import BoxDecoder, Photo
from npu_workbench.data.preprocessing import AUTO
from npu_workbench.data.rows import Reading, Rows, digest_of, first_rows, taken_rows

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Port(Protocol):
    """An input or output of a model or a program."""

    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> Shape: ...


@dataclass(frozen=True, eq=False)
class Samples:
    rows: Mapping[str, Rows]
    """For each input, one sample a row."""
    truth: Array | None = None
    """Class labels or regression targets, one a row."""
    classes: tuple[str, ...] = ()
    """The name of each class index, where the labels came as names."""
    has_guessed_labels: bool = False
    """Folders were taken for classes, or names were numbered by sorting them."""
    task: str = AUTO
    """What the outputs mean, if the user has said or it is known from more than their shape."""
    decoder: BoxDecoder | None = None
    photos: tuple[Photo, ...] = ()
    """One for each sample, if they were read from pictures."""
    notices: tuple[str, ...] = ()
    """To be shown with every result that rests on these samples."""
    is_random: bool = False
    starts: frozenset[int] = frozenset({0})
    """The samples at which a sequence begins, and state is reset."""
    readings: Mapping[str, Reading] = field(default_factory=dict)
    """How each input that is neither constant nor state was read."""

    def __len__(self) -> int:
        return len(next(iter(self.rows.values())))

    @cached_property
    def digest(self) -> str:
        parts = (*self.rows.values(), np.empty(0) if self.truth is None else self.truth)
        digests = [*map(digest_of, parts), *filter(None, (p.label_digest for p in self.photos))]
        digests += [self.decoder.key] if self.decoder else []
        return hashlib.sha256(" ".join(digests).encode()).hexdigest()

    def first(self, count: int | None) -> "Samples":
        rows = {name: first_rows(values, count) for name, values in self.rows.items()}
        truth = None if self.truth is None else self.truth[:count]
        return replace(self, rows=rows, truth=truth, photos=self.photos[:count])

    def take(self, indices: Sequence[int]) -> "Samples":
        """Each stands alone, with any state as the float model had it there."""
        return replace(
            self,
            rows={name: taken_rows(values, indices) for name, values in self.rows.items()},
            truth=None if self.truth is None else self.truth[list(indices)],
            photos=self.photos and tuple(self.photos[index] for index in indices),
            starts=frozenset(range(len(indices))),
        )

    def spread(self, most: int | None) -> "Samples":
        """No more than so many, from all parts of the data."""
        return self if most is None or most >= len(self) else self.take(spread(len(self), most))

    def contents(self, ports: Sequence[Port]) -> Iterator[bytes]:
        """A hash of each sample, whatever file, type or label it came with."""
        fed = [port for port in ports if port.name in self.readings] or ports
        for feed in self.feeds(fed):
            yield hashlib.sha256(b"".join(each.tobytes() for each in feed.values())).digest()

    def feed(self, index: int, ports: Sequence[Port]) -> Arrays:
        return {
            port.name: np.array(self.rows[port.name][index], port.dtype).reshape(port.shape)
            for port in ports
        }

    def feeds(self, ports: Sequence[Port], tick: Tick = silent) -> Iterator[Arrays]:
        return (self.feed(index, ports) for index in ticking(range(len(self)), tick))


def spread(count: int, wanted: int) -> list[int]:
    """One index from each of so many equal stretches, at places that follow no period."""
    edges = np.arange(wanted + 1) * count // wanted
    places = (0.5 + np.arange(wanted) * _GOLDEN_RATIO) % 1
    indices: list[int] = (edges[:-1] + (places * np.diff(edges)).astype(int)).tolist()
    return indices


def squeezed(shape: Shape) -> Shape:
    return tuple(size for size in shape if size != 1)


def flaw_in(values: Array, dtype: str) -> str | None:
    """Why an input of this type cannot take the values. Nothing is ever rounded or wrapped."""
    if not np.isfinite(values).all():
        return "holds NaN or infinity"
    with np.errstate(all="ignore"):
        converted = values.astype(dtype)
    is_float = converted.dtype.kind == "f"
    fits = np.isfinite(converted).all() if is_float else (converted == values).all()
    return None if fits else f"holds values that {dtype} cannot"


def as_input(values: Array, port: Port, source: str) -> Array:
    """A preprocessed sample, in the input's type."""
    if flaw := flaw_in(values, port.dtype):
        is_integer = np.dtype(port.dtype).kind in "iu"
        hint = " A quantized input takes round(real / scale) + zero_point." * is_integer
        raise InputError(f"{source}, preprocessed for input '{port.name}', {flaw}.{hint}")
    return values.astype(port.dtype, order="C")
