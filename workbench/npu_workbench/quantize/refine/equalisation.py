"""Stretch each hidden channel towards its tensor's range, and shrink the weights that read it.

A positive factor passes through Relu, pooling and data movement. It passes through a clamp such
as Relu6 too, as long as the stretched channel stays within it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from npu_workbench.base.arrays import Array, along
from npu_workbench.base.progress import Tick
from npu_workbench.data.samples import Samples
from npu_workbench.model.affine import Affine
from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.program.program import ChannelFactors
from npu_workbench.quantize.lower.probes import applied_to
from npu_workbench.quantize.plan import Plan
from npu_workbench.quantize.refine.patches import group_count, input_axis

# A channel that the samples hardly stir may be livelier on other data.
_MOST_STRETCH = 16
_FOLDS = 4
# Stretching a channel moves error from its activations into the weights that read it. These are
# the powers to which channels are levelled, depending on which of the two has fewer bits.
_LEVELLING, _LEVELLING_FOR_NARROW_WEIGHTS = 0.75, 0.25


@dataclass(frozen=True, eq=False)
class _Carrier:
    """A tensor that holds a layer's output channels, perhaps pooled or moved about."""

    tensor: Tensor
    axis: int
    channels: Array
    """For each position along the axis, the channel that it comes from."""


@dataclass(frozen=True, eq=False)
class _Region:
    """All that lies between a weighted layer and the weighted layers that read it."""

    producer: Layer
    carriers: list[_Carrier]
    readers: list[tuple[Layer, _Carrier]]


def equalise(plan: Plan, samples: Samples, tick: Tick) -> tuple[Plan, dict[str, ChannelFactors]]:
    """The revised plan, and the factors of each tensor that it changes."""
    regions = list(_regions(plan))
    carriers = [carrier for region in regions for carrier in region.carriers]
    spans = _channel_spans(plan.graph, carriers, samples, tick)
    affines, ranges, all_factors = dict(plan.affines), dict(plan.ranges), {}
    for region in regions:
        name = region.producer.name
        factors = _factors(plan, region, spans[name])
        affines[name] = _with_outputs_scaled(affines[name], factors)
        for reader, carrier in region.readers:
            inverse = 1 / factors[carrier.channels]
            affines[reader.name] = _with_inputs_scaled(affines[reader.name], reader, inverse)
        for carrier in region.carriers:
            name, carried = carrier.tensor.name, factors[carrier.channels]
            stretched = spans[name] * carried
            ranges[name] = (float(stretched.min()), float(stretched.max()))
            all_factors[name] = ChannelFactors(carrier.axis, tuple(carried.tolist()))
    return replace(plan, affines=affines, ranges=ranges), all_factors


def _factors(plan: Plan, region: _Region, spans: Array) -> Array:
    grid, (floor, ceiling) = plan.builder().chosen(region.producer.output), region.producer.bounds
    low = max((grid.lowest - grid.zero_point) * grid.scale, floor)
    high = min((grid.highest - grid.zero_point) * grid.scale, ceiling)
    peaks = np.maximum(spans[:, 0] / low if low else 0, spans[:, 1] / high)
    # As far as a channel's peak differs between folds of the data, new data may exceed it.
    filled = (peaks.max(axis=0) + np.ptp(peaks, axis=0)).clip(1 / _MOST_STRETCH, 1)
    is_narrow = any(plan.precision.weight_bits(layer) < grid.bits for layer, _ in region.readers)
    power = _LEVELLING_FOR_NARROW_WEIGHTS if is_narrow else _LEVELLING
    return np.asarray((filled.max() / filled) ** power / filled.max())


def _with_outputs_scaled(affine: Affine, factors: Array) -> Affine:
    weights = affine.weights * along(factors.astype(np.float32), 0, affine.weights.ndim)
    return Affine(weights, affine.bias * factors)


def _with_inputs_scaled(affine: Affine, layer: Layer, factors: Array) -> Affine:
    groups = group_count(layer)
    grouped = affine.weights.reshape(groups, len(affine.bias) // groups, len(factors) // groups, -1)
    scaled = grouped * factors.astype(np.float32).reshape(groups, 1, -1, 1)
    return Affine(scaled.reshape(affine.weights.shape), affine.bias)


def _regions(plan: Plan) -> Iterator[_Region]:
    readers = defaultdict(list)
    for layer in plan.layers:
        for tensor in layer.inputs:
            readers[tensor.name].append(layer)
    for layer in plan.layers:
        is_scalable = layer.name in plan.affines and layer.bounds[0] <= 0 < layer.bounds[1]
        if is_scalable and (region := _region_after(layer, plan, readers)):
            yield region


def _region_after(
    producer: Layer, plan: Plan, readers: Mapping[str, list[Layer]]
) -> _Region | None:
    """None if the factors would reach the user, or a layer that cannot take them out again."""
    channels = np.arange(producer.output.shape[producer.channel_axis])
    region = _Region(producer, [_Carrier(producer.output, producer.channel_axis, channels)], [])
    outputs = {tensor.name for tensor in plan.graph.outputs}
    for carrier in region.carriers:  # grows on the way
        if carrier.tensor.name in outputs:
            return None
        for layer in readers[carrier.tensor.name]:
            if layer.name in plan.affines and input_axis(layer) == carrier.axis:
                region.readers.append((layer, carrier))
            elif layer not in plan.in_float and (onward := _through(layer, carrier, plan.graph)):
                region.carriers.extend(onward)
            else:
                return None
    return region


def _through(layer: Layer, carrier: _Carrier, graph: Graph) -> list[_Carrier]:
    """The layer's outputs, if each still has its channels along one axis."""
    if layer.kind in (Kind.MAX_POOL, Kind.AVERAGE):
        is_plain = carrier.axis == 1 and len(layer.nodes) == 1
        return [replace(carrier, tensor=layer.output)] if is_plain else []
    if layer.kind is not Kind.MOVE:
        return []
    # Channels are numbered from 1, as padding shows as 0.
    numbers = along(carrier.channels + 1, carrier.axis, carrier.tensor.rank)
    marked = np.ascontiguousarray(np.broadcast_to(numbers, carrier.tensor.shape), np.float32)
    onward = []
    for tensor, moved in zip(layer.outputs, applied_to(marked, layer.head, graph), strict=True):
        for axis in sorted(range(tensor.rank), key=lambda axis: tensor.shape[axis] == 1):
            rows = moved.swapaxes(axis, 0).reshape(tensor.shape[axis], -1)
            owners = rows.max(axis=1, keepdims=True)
            if ((rows == owners) | (rows == 0)).all():
                onward.append(_Carrier(tensor, axis, owners[:, 0].astype(int).clip(1) - 1))
                break
    return onward if len(onward) == len(layer.outputs) else []


def _channel_spans(
    graph: Graph, carriers: Sequence[_Carrier], samples: Samples, tick: Tick
) -> dict[str, Array]:
    """For each tensor, [fold of the samples, minimum or maximum, channel], zero included."""
    session = float_session(graph, [carrier.tensor for carrier in carriers])
    spans = {each.tensor.name: np.zeros((_FOLDS, 2, len(each.channels))) for each in carriers}
    for index, frame in enumerate(map(session, samples.feeds(graph.inputs, tick))):
        for carrier in carriers:
            name = carrier.tensor.name
            rows = frame[name].swapaxes(carrier.axis, 0).reshape(len(carrier.channels), -1)
            lows, highs = spans[name][index % _FOLDS]
            np.minimum(lows, rows.min(axis=1), out=lows)
            np.maximum(highs, rows.max(axis=1), out=highs)
    return spans
