"""Which channels must be stretched by the same factor, and which by none.

A positive factor passes through Relu, pooling, data movement, concatenation and one side of a
product, and through a sum if all its operands share it. It passes through a clamp such as Relu6
too, as long as the stretched channel stays within it.
"""

from collections.abc import Collection

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.quantize.plan import Plan
from npu_workbench.quantize.refine.channels import Channels
from npu_workbench.quantize.refine.patches import input_axis

FIXED = 0
"""The group of the channels that the user sees, or that no layer can take a factor out of."""


class Ties:
    """Numbers the groups of channels. On either side of the given tables, channels are free."""

    def __init__(self, plan: Plan, channels: Channels, tables: Collection[Layer]) -> None:
        self._plan, self._channels = plan, channels
        self._numbers: dict[str, Array] = {}
        self.count = FIXED + 1
        for layer in plan.layers:
            for tensor in layer.outputs:
                if tensor.name in channels.axes:
                    self._numbers[tensor.name] = self.count + np.arange(channels.count(tensor))
                    self.count += channels.count(tensor)
        self._groups = np.arange(self.count)
        self._pairs = [np.zeros((2, 0), int)]
        self._fix(*plan.graph.outputs)
        for layer in plan.layers:
            if layer.name in plan.affines:
                self._add_weighted(layer)
            elif layer not in tables:
                self._add_passing(layer)
        self._settle()
        self._fix_shared(tables)
        self._settle()

    def of(self, tensor: Tensor) -> Array:
        """The group of each channel."""
        return np.asarray(self._groups[self._numbers.get(tensor.name, [FIXED])])

    def _add_weighted(self, layer: Layer) -> None:
        if self._channels.axes.get(layer.inputs[0].name) != input_axis(layer):
            self._fix(layer.inputs[0])
        if not _keeps_zero(layer):
            self._fix(layer.output)

    def _add_passing(self, layer: Layer) -> None:
        links, operands = self._channels.links[layer], list(layer.inputs)
        if layer.kind is Kind.PRODUCT and links:
            gate = operands.pop(operands[0].size >= operands[1].size)
            links = [link for link in links if link.source is not gate]
            self._fix(gate)
        is_traced = len(links) == len(operands) * len(layer.outputs)
        is_linear = layer.kind is not Kind.TABLE and _keeps_zero(layer)
        if not (links and is_traced and is_linear) or layer in self._plan.in_float:
            self._fix(*layer.inputs, *layer.outputs)
            return
        for link in links:
            sources, results = self._numbers[link.source.name], self._numbers[link.result.name]
            self._pairs.append(np.stack([sources[link.origins], results[link.places]]))

    def _fix_shared(self, tables: Collection[Layer]) -> None:
        """A table's factors suit it alone, so it gets none where another layer has a say."""
        deciding = [
            layer
            for layer in self._plan.layers
            if layer.name in self._plan.affines or layer in tables or _is_capped(layer)
        ]
        voices = np.zeros(self.count, int)
        for layer in deciding:
            np.add.at(voices, self.of(layer.output), 1 + _is_capped(layer))
        for layer in tables:
            ends = layer.inputs[0], layer.output
            is_own = [(voices[self.of(end)] == 1) & (self.of(end) != FIXED) for end in ends]
            if ends[0].name not in self._plan.affines or not all(map(np.all, is_own)):
                self._fix(*ends)

    def _fix(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            if (numbers := self._numbers.get(tensor.name)) is not None:
                self._pairs.append(np.stack([numbers, np.full_like(numbers, FIXED)]))

    def _settle(self) -> None:
        """Give each channel the least number that it is tied to."""
        groups, pairs = self._groups, np.concatenate(self._pairs, axis=1)
        while (groups[pairs[0]] != groups[pairs[1]]).any():
            least = groups[pairs].min(axis=0)
            for side in groups[pairs]:
                np.minimum.at(groups, side, least)
            groups[:] = groups[groups]


def _keeps_zero(layer: Layer) -> bool:
    return layer.bounds[0] <= 0 < layer.bounds[1]


def _is_capped(layer: Layer) -> bool:
    return any(0 < abs(end) < np.inf for end in layer.bounds)
