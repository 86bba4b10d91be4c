"""How a tensor of the emulated chain is shown: as channels, a waveform, scores or a picture."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.data.features.decision import Decider, DecisionRule
from npu_workbench.data.samples import squeezed
from npu_workbench.live.signals import (
    MOST_ELEMENTS,
    Channel,
    Origin,
    Overlay,
    Role,
    Trace,
    element_names,
    winner_channel,
)

_SMALLEST_SIDE, _LONGEST_SIDE = 8, 512
_LONGEST_WAVEFORM = 2**14
_LEADERS = 8


class TapForm(Enum):
    ELEMENTS = auto()
    WAVEFORM = auto()
    PICTURE = auto()
    RANKING = auto()
    """Scores of more classes than can have a channel each."""


@dataclass
class Shown:
    """What the taps have made of some inferences."""

    traces: list[Trace] = field(default_factory=list)
    images: dict[str, Array] = field(default_factory=dict)
    leaders: dict[int, float] = field(default_factory=dict)
    overlays: dict[str, Overlay] = field(default_factory=dict)


class Tap:
    def __init__(
        self, name: str, shape: Shape, role: Role, rule: DecisionRule | None = None
    ) -> None:
        self.name, self.role = name, role
        self._deciders = {origin: Decider(rule) for origin in Origin} if rule else {}
        sizes, size = squeezed(shape), prod(shape) if min(shape, default=1) > 0 else None
        self._size = min(size or MOST_ELEMENTS, MOST_ELEMENTS)
        if size is None or size <= MOST_ELEMENTS or role is Role.PROBE:
            self.form = TapForm.ELEMENTS
        elif role is Role.SCORE:
            self.form = TapForm.RANKING
        elif is_picture(shape):
            self.form = TapForm.PICTURE
        elif size <= _LONGEST_WAVEFORM and (len(sizes) == 1 or role is Role.INPUT):
            self.form = TapForm.WAVEFORM
        else:
            self.form = TapForm.ELEMENTS
        self._has_picture = self.form is not TapForm.RANKING and is_picture(shape)
        names = {
            TapForm.ELEMENTS: element_names(name, self._size),
            TapForm.WAVEFORM: [name],
            TapForm.PICTURE: [f"{name} mean"],
            TapForm.RANKING: [f"{name} best score"],
        }[self.form]
        role = Role.OUTPUT if self.form is TapForm.RANKING else role
        self._channels = tuple(Channel(n, "", role, Origin.EMULATOR, n) for n in names)

    def restart(self) -> None:
        for decider in self._deciders.values():
            decider.restart()

    def show(self, shown: Shown, times: Array, period: float, rows: Array) -> None:
        """For an input, which the emulator and the float model share."""
        shown.traces.append(Trace(self._channels, *self._points(times, period, rows)))
        if self._has_picture:
            shown.images[self.name] = picture_of(rows[-1])

    def compare(
        self, shown: Shown, times: Array, period: float, emulated: Array, in_float: Array
    ) -> None:
        instants, found = self._points(times, period, emulated)
        _, expected = self._points(times, period, in_float)
        channels = [*self._from(Origin.EMULATOR), *self._from(Origin.FLOAT)]
        columns = [found, expected]
        if self.role is not Role.PROBE:
            names = [f"{each.name} (error)" for each in self._channels]
            with np.errstate(all="ignore"):
                error = found - expected
                if self.form is TapForm.PICTURE:  # The errors of its pixels would cancel in a mean.
                    squares = np.square(emulated.astype(np.float32) - in_float)
                    error = np.sqrt(self._points(times, period, squares)[1])
                    names = [f"{self.name} (RMS error)"]
            channels += [Channel(name, "", Role.RESIDUAL, Origin.EMULATOR) for name in names]
            columns.append(error)
        shown.traces.append(Trace(tuple(channels), instants, np.hstack(columns)))
        for origin, rows in ((Origin.EMULATOR, emulated), (Origin.FLOAT, in_float)):
            if self._has_picture:
                is_map = self.role is Role.OUTPUT
                shown.images[f"{self.name} ({origin})"] = picture_of(rows[-1], is_map)
            if self._deciders or self.role is Role.SCORE:
                decide = self._deciders.get(origin, np.argmax)
                winners = np.array(list(map(decide, rows)), np.float32)
                shown.traces.append(
                    Trace((winner_channel(self.name, origin),), times, winners[:, None])
                )
        if self.form is TapForm.RANKING and not shown.leaders:
            scores = emulated[-1].ravel()
            best = np.argsort(-scores.astype(float), kind="stable")[:_LEADERS]
            shown.leaders = dict(zip(best.tolist(), scores[best].tolist(), strict=True))

    def show_converted(self, shown: Shown, times: Array, period: float, rows: Array) -> None:
        channels = tuple(
            Channel(f"{each.name} (DAC)", "", self.role, Origin.EMULATOR) for each in self._channels
        )
        shown.traces.append(Trace(channels, *self._points(times, period, rows)))

    def _from(self, origin: Origin) -> list[Channel]:
        return [replace(c, name=f"{c.name} ({origin})", origin=origin) for c in self._channels]

    def _points(self, times: Array, period: float, rows: Array) -> tuple[Array, Array]:
        flat = rows.reshape(len(rows), -1)
        match self.form:
            case TapForm.WAVEFORM:
                times = instants_before(times, period / flat.shape[1], flat.shape[1])
                values = flat.reshape(-1, 1)
            case TapForm.PICTURE:
                values = flat.mean(axis=1, keepdims=True, dtype=np.float32)
            case TapForm.RANKING:
                values = flat.max(axis=1, keepdims=True)
            case TapForm.ELEMENTS:
                values = np.full((len(flat), self._size), np.nan, np.float32)
                values[:, : flat.shape[1]] = flat[:, : self._size]
        return times, values.astype(np.float32, copy=False)


def instants_before(times: Array, interval: float, count: int) -> Array:
    """For each time, those of the steps that end with it."""
    return np.ravel(times[:, None] - np.arange(count)[::-1] * interval)


def is_picture(shape: Shape) -> bool:
    sizes = sorted(squeezed(shape))
    return len(sizes) in (2, 3) and sizes[0] > 0 and sizes[-2] >= _SMALLEST_SIDE


def picture_of(tensor: Array, is_map: bool = False) -> Array:
    """Rows, columns, and one or three colours.

    Any other number of channels becomes their mean or, in a map of classes, the one that wins.
    """
    values = np.atleast_3d(np.squeeze(tensor))
    first, middle, last = values.shape
    if last > 4 and (first <= 4 or middle == last or (first != middle and first < last)):
        values = np.moveaxis(values, 0, -1)
    stride = -(-max(values.shape[:2]) // _LONGEST_SIDE)
    values = values[::stride, ::stride]
    if values.shape[2] not in (1, 3):
        values = (values.argmax(axis=2) if is_map else values.mean(axis=2))[..., None]
    return np.asarray(values, np.float32)
