"""Every weighted layer as one matrix product: a row of weights times a patch of its input."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import window_of
from npu_workbench.quantize.lower.scales import power_of_two_above

# As many patches are drawn as make the usual number of values, and more if they are long.
_USUAL_VALUES, _PATCHES_PER_UNKNOWN, _MOST_PATCHES = 2**22, 64, 2**15
_BATCH_VALUES, _LEAST_BATCH = 2**18, 1024
# A covariance grows with the square of a patch, so longer patches are split into blocks.
_WIDEST_BLOCK = 1024


def input_axis(layer: Layer) -> int:
    """The axis of its input along which a weighted layer has its channels."""
    return layer.inputs[0].rank - 1 if layer.kind is Kind.DENSE else layer.channel_axis


def group_count(layer: Layer) -> int:
    if layer.kind is Kind.SCALE:
        return layer.output.shape[layer.channel_axis]
    return int(layer.head.argument("group", 1))


def in_blocks(rows: Array) -> Array:
    """[groups, columns, n] as [groups, blocks, width, n], filled up with zeros."""
    groups, columns, count = rows.shape
    blocks = -(-columns // _WIDEST_BLOCK)
    if spare := -columns % blocks:
        rows = np.pad(rows, [(0, 0), (0, spare), (0, 0)])
    return rows.reshape(groups, blocks, -1, count)


@dataclass(frozen=True, eq=False)
class Moments:
    """Of a layer's input patches. Vectors are [groups, blocks, width, 1]."""

    count: int
    mean: Array
    """Of the patches that the quantized layers deliver."""
    covariance: Array
    drift: Array
    """The mean of what those patches lack of the float model's."""
    drift_covariance: Array
    """Between the patches and what they lack."""


def measure_patches(
    layer: Layer, inputs: Iterable[tuple[Array, Array]], samples: int, step: float
) -> Moments:
    """Takes each sample's input to the layer, as quantized and as the float model has it."""
    patches = _Patches(layer, samples)
    count, origin = 0, np.zeros(1)
    sums = [np.zeros(1)] * 4
    # In units of about the input's step, squares stay within float32 however large the values.
    unit = float(power_of_two_above(step))
    for centred, lack in patches.batches(inputs):
        centred /= unit
        lack /= unit
        # Sums about a first guess at the mean lose no digits when the mean is taken off.
        origin = origin if count else centred.mean(axis=-1, keepdims=True)
        centred -= origin
        terms = (
            centred.sum(axis=-1, keepdims=True),
            lack.sum(axis=-1, keepdims=True),
            centred @ centred.swapaxes(-1, -2),
            centred @ lack.swapaxes(-1, -2),
        )
        sums = [total + term for total, term in zip(sums, terms, strict=True)]
        count += centred.shape[-1]
    shift, drift, squares, products = (total / count for total in sums)
    mean, whole_drift = patches.means()
    return Moments(
        count,
        mean=mean,
        covariance=(squares - shift * shift.swapaxes(-1, -2)) * unit**2,
        drift=whole_drift,
        drift_covariance=(products - shift * drift.swapaxes(-1, -2)) * unit**2,
    )


class _Patches:
    """Gives pairs: of the patches as quantized, and of what they lack of the float model's."""

    def __init__(self, layer: Layer, samples: int) -> None:
        self._taps, self._axis, self._groups = _taps(layer), input_axis(layer), group_count(layer)
        shape = layer.inputs[0].shape
        columns = shape[self._axis] * len(self._taps)
        wanted = max(_USUAL_VALUES // columns, _PATCHES_PER_UNKNOWN * columns // self._groups)
        self._samples, self._share = samples, -(-min(wanted, _MOST_PATCHES) // samples)
        self._batch = max(_BATCH_VALUES // columns, _LEAST_BATCH * (self._groups == 1))
        self._totals = np.zeros(
            (2, shape[self._axis], prod(shape) // shape[self._axis]), np.float32
        )

    def batches(self, inputs: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
        """Drawn evenly from all samples, as [groups, blocks, width, patches]."""
        random, taps, batch = np.random.default_rng(0), self._taps, []
        for index, pair in enumerate(inputs):
            found, exact = (x.swapaxes(self._axis, 0).reshape(self._totals[0].shape) for x in pair)
            planes = found, exact - found
            for total, plane in zip(self._totals, planes, strict=True):
                total += plane
            picked = taps
            if taps.shape[1] > self._share:
                picked = taps[:, np.sort(random.choice(taps.shape[1], self._share, replace=False))]
            batch.append([_gather(plane, picked, self._groups) for plane in planes])
            if len(batch) * picked.shape[1] >= self._batch or index == self._samples - 1:
                found, lack = (np.concatenate(side, axis=-1) for side in zip(*batch, strict=True))
                yield in_blocks(found), in_blocks(lack)
                batch = []

    def means(self) -> Array:
        """Of every patch, not only of those drawn: pooling does not average out a wrong bias."""
        sums = [self._totals[..., row[row >= 0]].sum(-1, np.float64) for row in self._taps]
        means = np.stack(sums, axis=-1) / (self._samples * self._taps.shape[1])
        return np.stack([in_blocks(each.reshape(self._groups, -1, 1)) for each in means])


def _gather(planes: Array, taps: Array, groups: int) -> Array:
    patches = planes.take(taps, axis=1, mode="wrap")
    if taps.min() < 0:
        patches *= (taps >= 0).astype(np.float32)
    return np.asarray(patches.reshape(groups, -1, taps.shape[1]))


def _taps(layer: Layer) -> Array:
    """[kernel positions, outputs]: where each reads in a channel's values, or -1 for padding."""
    shape = layer.inputs[0].shape
    if layer.kind not in (Kind.CONV, Kind.DECONV):
        return np.arange(prod(shape) // shape[input_axis(layer)])[np.newaxis]
    window = window_of(layer.head)
    image, *outputs = np.indices((shape[0], *layer.output.shape[2:])).reshape(len(shape) - 1, -1)
    offsets = np.indices(window.kernel).reshape(len(window.kernel), -1, 1)
    taps, is_inside = image, np.True_
    for axis, size in enumerate(shape[2:]):
        offset = offsets[axis] * window.dilations[axis] - window.pads_before[axis]
        if layer.kind is Kind.CONV:
            position, remainder = outputs[axis] * window.strides[axis] + offset, 0
        else:
            position, remainder = np.divmod(outputs[axis] - offset, window.strides[axis])
        is_inside = is_inside & (position >= 0) & (position < size) & (remainder == 0)
        taps = taps * size + position
    return np.where(is_inside, taps, -1)
