"""A look at some data, small enough to send to the window."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.data.rows import Reading
from npu_workbench.data.samples import Samples

MOST_SCANNED = 64
_LONGEST_SIDE = 256
_MOST_POINTS = 2048
_MOST_CURVES = 16
_MOST_CLASSES = 1024


@dataclass(frozen=True, eq=False)
class SampleView:
    values: Array
    """A picture is height × width, with or without 3 colours. Curves are points × channels."""
    is_picture: bool
    stride: int
    """Every so many points or pixels are kept."""


@dataclass(frozen=True, eq=False)
class InputPreview:
    name: str
    method: str
    """What is done to the data, with all that was inferred."""
    before: SampleView | None
    """None for data that is taken as it is."""
    after: SampleView
    """In the model's units and channel order."""
    low: float
    high: float
    mean: float
    steps: tuple[tuple[str, SampleView], ...] = ()
    """The sample after each step of its features."""


@dataclass(frozen=True, eq=False)
class DataPreview:
    count: int
    index: int
    scanned: int
    """How many samples, spread over all, the ranges come from."""
    inputs: tuple[InputPreview, ...]
    """Without constants and state."""
    label: str | None
    """Of the sample that is shown."""
    class_counts: dict[str, int]
    """Empty unless the labels are classes."""
    notices: tuple[str, ...]
    is_random: bool


def preview_of(samples: Samples, index: int) -> DataPreview:
    count = len(samples)
    index = min(max(index, 0), count - 1)
    scanned = np.linspace(0, count - 1, min(count, MOST_SCANNED)).astype(int).tolist()
    return DataPreview(
        count,
        index,
        len(scanned),
        tuple(_input(name, each, index, scanned) for name, each in samples.readings.items()),
        None if samples.truth is None else _label_text(samples.truth[index], samples.classes),
        _class_counts(samples),
        samples.notices,
        samples.is_random,
    )


def _input(name: str, reading: Reading, index: int, scanned: list[int]) -> InputPreview:
    rows = (np.asarray(reading.rows[at], np.float64) for at in scanned)
    lows, highs, means = np.array([(row.min(), row.max(), row.mean()) for row in rows]).T
    before = _view(reading.original(index)) if reading.original else None
    after, traced = _view(reading.rows[index]), reading.trace(index) if reading.trace else ()
    return InputPreview(
        name,
        reading.method,
        before,
        after,
        float(min(lows)),
        float(max(highs)),
        float(means.mean()),
        tuple((step, _frames(values)) for step, values in traced),
    )


def _frames(values: Array) -> SampleView:
    """Many frames make a picture of the first channel, with time across. A few are curves."""
    channels, frames, size = np.atleast_3d(values).shape
    if size > 1 and frames > _MOST_CURVES:
        plane = values[0].T[::-1]
        rows, columns = (-(-side // _LONGEST_SIDE) for side in plane.shape)
        return SampleView(plane[::rows, ::columns].astype(np.float32), True, columns)
    curves = values[0] if size > 1 and channels == 1 else values.reshape(channels, -1)
    stride = -(-curves.shape[1] // _MOST_POINTS)
    return SampleView(curves[:_MOST_CURVES, ::stride].T.astype(np.float32), False, stride)


def _view(sample: Array) -> SampleView:
    """The shortest axis is taken for the channels."""
    values = np.atleast_1d(np.squeeze(sample))
    if values.ndim == 3 and min(values.shape) in (3, 4):
        values = np.moveaxis(values, int(np.argmin(values.shape)), -1)[..., :3]
    elif values.ndim != 2:
        values = values.reshape(-1, values.shape[-1])
    is_picture = values.ndim == 3 or min(values.shape) > _MOST_CURVES
    if is_picture:
        stride = -(-max(values.shape) // _LONGEST_SIDE)
        return SampleView(values[::stride, ::stride].astype(np.float32), True, stride)
    curves = values.T if values.shape[0] < values.shape[1] else values
    stride = -(-len(curves) // _MOST_POINTS)
    return SampleView(curves[::stride].astype(np.float32), False, stride)


def _label_text(label: Array, classes: tuple[str, ...]) -> str:
    values = np.ravel(label)
    if len(values) == 1 and values.dtype.kind in "iu" and 0 <= values[0] < len(classes):
        return classes[int(values[0])]
    return ", ".join(f"{float(value):g}" for value in values[:8]) + ", …" * (len(values) > 8)


def _class_counts(samples: Samples) -> dict[str, int]:
    truth = samples.truth
    if truth is None or truth.dtype.kind not in "biu" or truth.size != len(truth):
        return {}
    labels, counts = np.unique(truth, return_counts=True)
    if len(labels) > _MOST_CLASSES:
        return {}
    pairs = zip(labels, counts.tolist(), strict=True)
    return {_label_text(label, samples.classes): count for label, count in pairs}
