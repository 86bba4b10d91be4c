"""Every weighted layer as one matrix product: a row of weights times a patch of its input."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import window_of

_MOST_PATCHES = 2**15
_BATCH_VALUES = 2**19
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


def measure_patches(layer: Layer, inputs: Iterable[tuple[Array, Array]], samples: int) -> Moments:
    """Takes each sample's input to the layer, as quantized and as the float model has it."""
    count, origin = 0, np.zeros(1)
    sums = [np.zeros(1)] * 4
    for found, exact in _batches(layer, inputs, samples):
        # Sums about a first guess at the mean lose no digits when the mean is taken off.
        origin = origin if count else found.mean(axis=-1, keepdims=True)
        centred, lack = found - origin, exact - found
        terms = (
            centred.sum(axis=-1, keepdims=True),
            lack.sum(axis=-1, keepdims=True),
            centred @ centred.swapaxes(-1, -2),
            centred @ lack.swapaxes(-1, -2),
        )
        sums = [total + term for total, term in zip(sums, terms, strict=True)]
        count += found.shape[-1]
    shift, drift, squares, products = (total / count for total in sums)
    return Moments(
        count,
        mean=origin + shift,
        covariance=squares - shift * shift.swapaxes(-1, -2),
        drift=drift,
        drift_covariance=products - shift * drift.swapaxes(-1, -2),
    )


def _batches(layer: Layer, inputs: Iterable[tuple[Array, Array]], samples: int) -> Iterable[Array]:
    """Patches drawn evenly from all samples, as [2, groups, blocks, width, patches]."""
    taps, axis, groups = _taps(layer), input_axis(layer), group_count(layer)
    share = -(-_MOST_PATCHES // samples)
    random = np.random.default_rng(0)
    batch = []
    for index, pair in enumerate(inputs):
        picked = taps
        if taps.shape[1] > share:
            picked = taps[:, np.sort(random.choice(taps.shape[1], share, replace=False))]
        batch.append(np.stack([in_blocks(_gather(x, axis, picked, groups)) for x in pair]))
        if len(batch) * batch[0].size >= _BATCH_VALUES or index == samples - 1:
            yield np.concatenate(batch, axis=-1)
            batch = []


def _gather(x: Array, axis: int, taps: Array, groups: int) -> Array:
    planes = x.swapaxes(axis, 0).reshape(x.shape[axis], -1)
    patches = planes.take(taps, axis=1) * (taps >= 0)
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
