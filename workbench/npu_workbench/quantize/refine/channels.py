"""Along which axis each tensor has its channels, and where each channel comes from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array, along
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.quantize.lower.probes import applied_to
from npu_workbench.quantize.plan import Plan

_ELEMENTWISE = frozenset({Kind.SUM, Kind.PRODUCT, Kind.CLAMP, Kind.TABLE})
_JOINING = frozenset({Kind.SUM, Kind.PRODUCT, Kind.CONCAT})


@dataclass(frozen=True, eq=False)
class Link:
    """Channels that pass through a layer unmixed: `origins[i]` of the source to `places[i]`."""

    source: Tensor
    result: Tensor
    origins: Array
    places: Array


class Channels:
    """A tensor whose channels cannot be traced to a weighted layer counts as one channel."""

    def __init__(self, plan: Plan) -> None:
        self._graph = plan.graph
        self.axes: dict[str, int] = {}
        self.links: dict[Layer, list[Link]] = {}
        for layer in plan.layers:
            if layer.name in plan.affines:
                self.axes[layer.name] = layer.channel_axis
            self.links[layer] = list(self._links_of(layer))

    def count(self, tensor: Tensor) -> int:
        return tensor.shape[self.axes[tensor.name]] if tensor.name in self.axes else 1

    def rows(self, tensor: Tensor, values: Array) -> Array:
        """One for each channel."""
        if tensor.name in self.axes:
            values = values.swapaxes(self.axes[tensor.name], 0)
        return values.reshape(self.count(tensor), -1)

    def _links_of(self, layer: Layer) -> Iterator[Link]:
        result, start = layer.output, 0
        if layer.kind in _JOINING and len(layer.inputs) < len(layer.head.reads):
            return  # No factor reaches a constant operand.
        join = layer.head.argument("axis") % result.rank if layer.kind is Kind.CONCAT else None
        for source in layer.inputs:
            axis = self.axes.get(source.name)
            if axis is None:
                pass
            elif layer.kind is Kind.MOVE:
                yield from self._moved(layer)
            elif layer.kind in (Kind.MAX_POOL, Kind.AVERAGE) and axis == 1:
                yield from self._aligned(source, result, axis)
            elif layer.kind is Kind.CONCAT:
                yield from self._aligned(source, result, axis, start if axis == join else 0)
            elif layer.kind in _ELEMENTWISE:
                axis += result.rank - source.rank
                if result.shape[axis] == self.count(source):
                    yield from self._aligned(source, result, axis)
            start += 0 if join is None else source.shape[join]

    def _aligned(self, source: Tensor, result: Tensor, axis: int, start: int = 0) -> Iterator[Link]:
        if self.axes.setdefault(result.name, axis) == axis:
            channels = np.arange(self.count(source))
            yield Link(source, result, channels, start + channels)

    def _moved(self, layer: Layer) -> Iterator[Link]:
        """To each output that still has its channels along one axis."""
        source = layer.inputs[0]
        # Channels are numbered from 1, as padding shows as 0.
        numbers = along(np.arange(self.count(source)) + 1, self.axes[source.name], source.rank)
        marked = np.ascontiguousarray(np.broadcast_to(numbers, source.shape), np.float32)
        results = applied_to(marked, layer.head, self._graph)
        for tensor, moved in zip(layer.outputs, results, strict=True):
            for axis in sorted(range(tensor.rank), key=lambda axis: tensor.shape[axis] == 1):
                rows = moved.swapaxes(axis, 0).reshape(tensor.shape[axis], -1)
                owners = rows.max(axis=1)
                if ((rows == owners[:, None]) | (rows == 0)).all():
                    self.axes[tensor.name] = axis
                    places = np.flatnonzero(owners)
                    yield Link(source, tensor, owners[places].astype(int) - 1, places)
                    break
