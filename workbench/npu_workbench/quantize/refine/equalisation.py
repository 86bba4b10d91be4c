"""Give each tensor its range, and stretch its channels towards it. The readers' weights shrink."""

from dataclasses import replace

import numpy as np

from npu_workbench.base.arrays import Array, along
from npu_workbench.base.progress import Tick
from npu_workbench.data.samples import Samples
from npu_workbench.model.affine import Affine
from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import VALUE_PRESERVING, Kind, Layer
from npu_workbench.program.program import ChannelFactors
from npu_workbench.quantize.plan import Plan, with_room_for_sums
from npu_workbench.quantize.refine.channels import Channels
from npu_workbench.quantize.refine.curves import Curve
from npu_workbench.quantize.refine.histograms import collect_histograms
from npu_workbench.quantize.refine.importance import Importance
from npu_workbench.quantize.refine.patches import group_count
from npu_workbench.quantize.refine.ranges import Grid, TableFitter, best_range
from npu_workbench.quantize.refine.ties import FIXED, Ties
from npu_workbench.quantize.scheme import WIDE_BITS
from npu_workbench.quantize.statistics import Range

# A channel that the samples hardly stir may be livelier on other data.
_MOST_STRETCH = 16
# Stretching a channel moves error from its activations into the weights that read it. These are
# the powers to which channels are levelled, depending on which of the two has fewer bits.
_LEVELLING, _LEVELLING_FOR_NARROW_WEIGHTS = 0.75, 0.25
_WIDE_HEADROOM = 2
"""With 16 bits, clipping what the samples did not show would be by far the largest error."""


def equalise(plan: Plan, samples: Samples, tick: Tick) -> tuple[Plan, dict[str, ChannelFactors]]:
    """The revised plan, and the factors of each tensor that it changes."""
    equaliser = _Equaliser(plan, samples, tick)
    ranges = with_room_for_sums(
        equaliser.ranges(), plan.layers, plan.residuals, plan.precision.scheme.activation_bits
    )
    return replace(plan, affines=equaliser.affines(), ranges=ranges), equaliser.stretched()


class _Equaliser:
    def __init__(self, plan: Plan, samples: Samples, tick: Tick) -> None:
        self._plan, self._channels = plan, Channels(plan)
        self._histograms = collect_histograms(plan, self._channels, samples, tick)
        curves = {
            layer: curve
            for layer in plan.layers
            if layer.kind is Kind.TABLE
            if (curve := Curve.of(layer, plan.graph, self._histograms[layer.inputs[0].name].span()))
        }
        self._importance = Importance(plan, self._channels, self._histograms, curves)
        self._exposed = _exposed(plan)
        tables = [layer for layer in curves if self._decides_its_input(layer)]
        self._ties = Ties(plan, self._channels, tables)
        self._factors = self._levelling()
        self._table_ranges: dict[str, Range] = {}
        for layer in tables:
            self._fit_table(layer, curves[layer])

    def ranges(self) -> dict[str, Range]:
        written = {t.name: (layer, t) for layer in self._plan.layers for t in layer.outputs}
        chosen = {name: self._range(*written[name]) for name in written.keys() & self._histograms}
        return {**self._plan.ranges, **chosen, **self._table_ranges}

    def affines(self) -> dict[str, Affine]:
        weighted = (layer for layer in self._plan.layers if layer.name in self._plan.affines)
        return {
            layer.name: _rescaled(
                self._plan.affines[layer.name],
                group_count(layer),
                inputs=1 / self._factors_of(layer.inputs[0]),
                outputs=self._factors_of(layer.output),
            )
            for layer in weighted
        }

    def stretched(self) -> dict[str, ChannelFactors]:
        return {
            tensor.name: ChannelFactors(self._channels.axes[tensor.name], tuple(factors.tolist()))
            for layer in self._plan.layers
            for tensor in layer.outputs
            if ((factors := self._factors_of(tensor)) != 1).any()
        }

    def _factors_of(self, tensor: Tensor) -> Array:
        return np.asarray(self._factors[self._ties.of(tensor)])

    def _levelling(self) -> Array:
        """For each group of channels, the least factor that any of its tensors asks for."""
        plan, factors = self._plan, np.full(self._ties.count, np.inf)
        for layer in plan.layers:
            has_say = layer.name in plan.affines or layer.kind is Kind.SUM or layer.is_clamped
            if has_say and (groups := self._ties.of(layer.output)).any():
                _, low, high = Grid.of(plan, layer.output, plan.ranges[layer.name])
                ends = np.clip((low, high), *layer.bounds)
                filled = self._histograms[layer.name].filled(*ends).clip(1 / _MOST_STRETCH, 1)
                bits = plan.precision.tensor_bits(layer.output)
                is_narrow = plan.precision.scheme.weight_bits < bits
                power = _LEVELLING_FOR_NARROW_WEIGHTS if is_narrow else _LEVELLING
                np.minimum.at(factors, groups, (filled.max() / filled) ** power / filled.max())
        factors[FIXED] = 1
        return np.where(np.isinf(factors), 1, factors)

    def _decides_its_input(self, table: Layer) -> bool:
        """Whether a table alone reads a tensor, which is rounded to 8 bits just before it."""
        plan, source = self._plan, table.inputs[0]
        writers = [layer for layer in plan.layers if layer.name == source.name]
        return (
            any(layer.kind not in VALUE_PRESERVING for layer in writers)
            and table not in plan.in_float
            and plan.precision.widest(table) < WIDE_BITS
            and all(source.name != tensor.name for tensor in plan.graph.outputs)
            and set(plan.graph.consumers[source.name]) <= set(table.nodes)
        )

    def _fit_table(self, layer: Layer, curve: Curve) -> None:
        ends = layer.inputs[0], layer.output
        may_stretch = FIXED not in self._ties.of(layer.output)
        fitter = TableFitter(self._plan, layer, curve, self._histograms[ends[0].name], may_stretch)
        fit = fitter.best(self._importance.of_noise(layer.output), layer.name not in self._exposed)
        for tensor, span, factors in zip(ends, fit.ranges, fit.factors, strict=True):
            self._table_ranges[tensor.name] = span
            self._factors[self._ties.of(tensor)] = factors

    def _range(self, layer: Layer, tensor: Tensor) -> Range:
        histogram, factors = self._histograms[tensor.name], self._factors_of(tensor)
        if self._plan.precision.tensor_bits(tensor) == WIDE_BITS:
            roomy = np.clip(histogram.span(_WIDE_HEADROOM * factors), *layer.bounds)
            return float(roomy[0]), float(roomy[1])
        is_settled = tensor.name in self._exposed or tensor.name in self._table_ranges
        # A vendor's tool learns a range only from a Clip, which only a convolution absorbs.
        is_settled |= (
            self._plan.precision.scheme.calibration.follows_refine and layer.kind is not Kind.CONV
        )
        if is_settled or layer.kind in VALUE_PRESERVING or layer.bounds[0] > 0:
            return (
                histogram.span(factors) if (factors != 1).any() else self._plan.ranges[tensor.name]
            )
        return best_range(self._plan, tensor, histogram, factors, self._importance.of_noise(tensor))


def _exposed(plan: Plan) -> set[str]:
    """The tensors that reach an output through no weights. Their rare values are the answers."""
    exposed = {tensor.name for tensor in plan.graph.outputs}
    for layer in reversed(plan.layers):
        is_mixing = layer.kind in (Kind.CONV, Kind.DECONV, Kind.DENSE)
        if not is_mixing and any(tensor.name in exposed for tensor in layer.outputs):
            exposed.update(tensor.name for tensor in layer.inputs)
    return exposed


def _rescaled(affine: Affine, groups: int, inputs: Array, outputs: Array) -> Affine:
    """With a factor for each input channel, and one for each output channel."""
    weights = affine.weights * along(outputs.astype(np.float32), 0, affine.weights.ndim)
    if (inputs != 1).any():
        grouped = weights.reshape(groups, len(weights) // groups, len(inputs) // groups, -1)
        weights = (grouped * inputs.astype(np.float32).reshape(groups, 1, -1, 1)).reshape(
            weights.shape
        )
    return Affine(weights, affine.bias * outputs)
