"""How much an error in each channel costs at the model's outputs.

The cost is carried back through the layers as a variance, as if channels were independent. That is
rough, but channels of one tensor differ by orders of magnitude. There are two costs: that of noise,
and that of an offset in the whole channel, which pooling does not average out.
"""

from collections.abc import Mapping
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import window_of
from npu_workbench.quantize.plan import Plan
from npu_workbench.quantize.refine.channels import Channels, Link
from npu_workbench.quantize.refine.curves import Curve
from npu_workbench.quantize.refine.histograms import Histogram
from npu_workbench.quantize.refine.patches import group_count, input_axis

_TINY = 1e-30


class Importance:
    def __init__(
        self,
        plan: Plan,
        channels: Channels,
        histograms: Mapping[str, Histogram],
        curves: Mapping[Layer, Curve],
    ) -> None:
        self._plan, self._channels = plan, channels
        self._histograms, self._curves = histograms, curves
        self._costs: dict[str, Array] = {}
        for tensor in plan.graph.outputs:
            self._spread(tensor, 1 / self._power(tensor))
        for layer in reversed(plan.layers):
            self._carry_back(layer)

    def of_noise(self, tensor: Tensor) -> Array:
        """For each channel, what noise with a variance of 1 costs."""
        return np.asarray(self._of(tensor)[0])

    def _of(self, tensor: Tensor) -> Array:
        """[noise or offset, channel]"""
        return self._costs.setdefault(tensor.name, np.zeros((2, self._channels.count(tensor))))

    def _carry_back(self, layer: Layer) -> None:
        links, source = self._channels.links[layer], layer.inputs[:1]
        if layer.name in self._plan.affines:
            costs = self._through_weights(layer)
            if self._channels.axes.get(source[0].name) == input_axis(layer):
                self._of(source[0])[:] += costs
            else:
                self._spread(source[0], costs[0].sum())
            return
        for link in links:
            costs = self._through(layer, link)[:, link.places]
            np.add.at(self._of(link.source).T, link.origins, costs.T)
        for tensor in layer.inputs:
            if all(link.source is not tensor for link in links):
                total = sum(self._of(each)[0].sum() * self._power(each) for each in layer.outputs)
                self._spread(tensor, total / self._power(tensor))

    def _through_weights(self, layer: Layer) -> Array:
        weights, groups = self._plan.affines[layer.name].weights, group_count(layer)
        inputs = layer.inputs[0].shape[input_axis(layer)]
        taps = weights.reshape(groups, len(weights) // groups, inputs // groups, -1)
        gains = np.stack([np.einsum("goit,goit->goi", taps, taps), np.square(taps.sum(axis=-1))])
        costs = self._before_clamp(layer, layer.output).reshape(2, groups, 1, -1)
        return np.asarray(costs @ gains).reshape(2, -1)

    def _through(self, layer: Layer, link: Link) -> Array:
        costs = self._before_clamp(layer, link.result)
        if layer.kind is Kind.AVERAGE:
            costs = costs / np.array([[prod(window_of(layer.head).kernel)], [1]])
        elif curve := self._curves.get(layer):
            histogram = self._histograms[link.source.name]
            costs = _multiplied(costs, histogram, curve.slopes(histogram.points))
        elif layer.kind is Kind.PRODUCT:
            other = layer.inputs[layer.inputs[0] is link.source]
            histogram = self._histograms[other.name]
            if len(histogram.counts) in (1, costs.shape[1]):
                costs = _multiplied(costs, histogram, histogram.points)
        # With one value a channel, as a gate has, noise is an offset.
        return costs[[1, 1]] if link.source.size == self._channels.count(link.source) else costs

    def _before_clamp(self, layer: Layer, result: Tensor) -> Array:
        if not layer.is_clamped or result.name not in self._histograms:
            return self._of(result)
        histogram, (low, high) = self._histograms[result.name], layer.bounds
        return _multiplied(
            self._of(result), histogram, (low < histogram.points) & (histogram.points < high)
        )

    def _spread(self, tensor: Tensor, total: float) -> None:
        self._of(tensor)[:] += min(total, 1 / _TINY) / self._channels.count(tensor)

    def _power(self, tensor: Tensor) -> float:
        if (histogram := self._histograms.get(tensor.name)) is None:
            return 1.0
        return max(float(histogram.mean_of(np.square(histogram.points)).mean()), _TINY)


def _multiplied(costs: Array, histogram: Histogram, factors: Array) -> Array:
    """The costs before a factor that varies. What it varies by turns an offset into noise."""
    mean, power = histogram.mean_of(factors), histogram.mean_of(np.square(factors * 1.0))
    noise, offset = costs
    return np.stack([power * noise, mean**2 * offset + (power - mean**2).clip(0) * noise])
