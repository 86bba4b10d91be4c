"""The order in which to give layers 16 bits: the most error removed for the time added."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from npu_workbench.analysis.latency import Rates
from npu_workbench.analysis.layer_errors import Cause, LayerErrors
from npu_workbench.model.layers import WEIGHTED, Layer
from npu_workbench.model.operators import multiply_accumulates
from npu_workbench.quantize.precision import Precision, plan_precision
from npu_workbench.quantize.scheme import WIDE_BITS, Scheme

_WIDE_MAC = 4
"""A 16-bit product takes four 8-bit ones."""
_NEGLIGIBLE = 1e-4
"""As a share of all the error."""


@dataclass(frozen=True)
class Lists:
    weights: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()

    def __or__(self, other: "Lists") -> "Lists":
        """Listing a layer's output widens its weights too, so it need not be in both."""
        outputs = self.outputs + other.outputs
        return Lists(tuple(n for n in self.weights + other.weights if n not in outputs), outputs)


class Widener:
    def __init__(
        self, layers: Mapping[Layer, bool], scheme: Scheme, rates: Rates, errors: LayerErrors
    ) -> None:
        """`layers` says of each whether it is quantized. `errors` are those without any list."""
        self._network, self._scheme, self._rates = list(layers), scheme, rates
        self._layers = [layer for layer in layers if layers[layer]]
        self._causes = {layer.name: layer.causes for layer in errors.layers}
        self._least_gain = errors.total * _NEGLIGIBLE
        self._macs = [sum(map(multiply_accumulates, layer.nodes)) for layer in self._layers]
        self._narrow_cycles = self._cycles(self._precision(Lists())) or 1.0

    def factor(self, lists: Lists) -> float:
        """The estimated time over that with 8 bits."""
        return max(self._cycles(self._precision(lists)) / self._narrow_cycles, 1.0)

    def steps(self, is_allowed: Callable[[Lists], bool], most_factor: float) -> Iterator[Lists]:
        """Ever longer lists. A layer that would pass the factor is left out."""
        moves = [Lists(weights=(layer.name,)) for layer in self._layers if layer.kind in WEIGHTED]
        moves += [Lists(outputs=(layer.name,)) for layer in self._layers]
        queue = [(-float("inf"), place) for place in range(len(moves))]
        lists, gain, factor = Lists(), 0.0, 1.0
        while queue:
            _, place = heapq.heappop(queue)
            longer = lists | moves[place]
            new_gain, new_factor = self._gain(longer), self.factor(longer)
            if new_gain - gain <= self._least_gain or new_factor > most_factor:
                continue
            # Earlier moves change what this one is worth, so it is valued anew at its turn.
            entry = (-(new_gain - gain) / max(new_factor - factor, 1e-9), place)
            if queue and entry > queue[0]:
                heapq.heappush(queue, entry)
            elif is_allowed(longer):
                lists, gain, factor = longer, new_gain, new_factor
                yield lists

    def _precision(self, lists: Lists) -> Precision:
        scheme = replace(self._scheme, wide_weights=lists.weights, wide_outputs=lists.outputs)
        return plan_precision(self._network, scheme)

    def _gain(self, lists: Lists) -> float:
        """More bits do not move the ends of a range, so clipping stays."""
        precision = self._precision(lists)
        return sum(
            causes[Cause.WEIGHTS] * (name in precision.wide_weights)
            + causes[Cause.ROUNDING] * (name in precision.wide_tensors)
            for name, causes in self._causes.items()
        )

    def _cycles(self, precision: Precision) -> float:
        rates, total = self._rates, 0.0
        for layer, macs in zip(self._layers, self._macs, strict=True):
            weights = sum(tensor.size for tensor in layer.head.reads if tensor.is_constant)
            written = sum(abs(t.size) * precision.tensor_bits(t) for t in layer.outputs)
            total += rates.layer + rates.output * written / 8
            total += rates.mac * macs * (_WIDE_MAC if precision.widest(layer) == WIDE_BITS else 1)
            total += rates.weight * weights * precision.weight_bits(layer) / 8
        return total
