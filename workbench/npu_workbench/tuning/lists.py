"""Rank layers for 16 bits, by the error that they remove for the time that they add."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from npu_workbench.analysis.cost.latency import Rates, Work
from npu_workbench.analysis.sensitivity.errors import Cause
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.stages.placement import Placing
from npu_workbench.model.layers import WEIGHTED, Layer
from npu_workbench.model.operators import multiply_accumulates
from npu_workbench.placement.verdicts import Placement, Verdicts
from npu_workbench.quantize.precision import Precision, plan_precision
from npu_workbench.settings.options import REFINE, Value
from npu_workbench.tuning.curve import list_options

_NEGLIGIBLE = 1e-4
"""As a share of all the error."""
_UNTIMED_RATES = Rates(mac=1), Rates(mac=4)


@dataclass(frozen=True)
class Lists:
    weights: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.weights) + len(self.outputs)

    def __or__(self, other: "Lists") -> "Lists":
        """Listing a layer's output widens its weights too, so it need not be in both."""
        outputs = self.outputs + other.outputs
        return Lists(tuple(n for n in self.weights + other.weights if n not in outputs), outputs)


class Widener:
    def __init__(self, narrow: Pipeline, seconds: float | None) -> None:
        """`narrow` has no lists, and is estimated to take so long."""
        self._narrow, errors = narrow, narrow.layer_errors
        outlines = zip(narrow.candidate.layers, narrow.inspection.layers, strict=True)
        self._layers = [layer for layer, outline in outlines if outline.output_bits]
        self._causes = {layer.name: layer.causes for layer in errors.layers}
        self._least_gain = errors.total * _NEGLIGIBLE

        works = {layer: _work_of(layer) for layer in self._layers}
        timing = narrow.project.chip.device.timing
        if timing and timing.wide and seconds:
            usual, wide, total = timing.accelerator, timing.wide, seconds * timing.clock
        else:
            usual, wide = _UNTIMED_RATES
            total = sum(map(usual.cycles, works.values())) or 1.0
        self._delays = {
            layer: (wide.cycles(work) - usual.cycles(work)) / total for layer, work in works.items()
        }

    def settings(self, lists: Lists) -> dict[str, Value]:
        """Lists alone would select the vendor's method."""
        options = list_options(self._narrow.project)
        chosen = {
            each.key: lists.weights if each.needs_weights else lists.outputs for each in options
        }
        return (
            {**chosen, REFINE.key: True} if self._narrow.scheme.calibration.refines else {**chosen}
        )

    def factor(self, lists: Lists) -> float:
        """The estimated time over that with 8 bits."""
        return self._factor(self._precision(lists))

    def steps(self, most_factor: float) -> list[Lists]:
        """Ever longer lists. A layer that would pass the factor, or fall back, is left out."""
        steps = list(self._steps(most_factor, lambda _: True))
        if steps and not self._keeps_placement(steps[-1]):
            return list(self._steps(most_factor, self._keeps_placement))
        return steps

    def _steps(self, most_factor: float, is_allowed: Callable[[Lists], bool]) -> Iterator[Lists]:
        moves = [Lists(weights=(layer.name,)) for layer in self._layers if layer.kind in WEIGHTED]
        moves += [Lists(outputs=(layer.name,)) for layer in self._layers]
        queue = [(-float("inf"), place) for place in range(len(moves))]
        lists, gain, factor = Lists(), 0.0, 1.0
        while queue:
            _, place = heapq.heappop(queue)
            precision = self._precision(longer := lists | moves[place])
            new_gain, new_factor = self._gain(precision), self._factor(precision)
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
        scheme = replace(
            self._narrow.scheme, wide_weights=lists.weights, wide_outputs=lists.outputs
        )
        return plan_precision(self._narrow.candidate.layers, scheme, self._narrow.network.outputs)

    def _factor(self, precision: Precision) -> float:
        wide = precision.wide_weights | precision.wide_tensors
        return 1 + sum(delay for layer, delay in self._delays.items() if layer.name in wide)

    def _gain(self, precision: Precision) -> float:
        """A vendor's method clips alike at any width. Refine clips only to make steps finer."""
        refines = self._narrow.scheme.calibration.refines
        return sum(
            causes[Cause.WEIGHTS] * (name in precision.wide_weights)
            + (causes[Cause.ROUNDING] + refines * causes[Cause.CLIPPING])
            * (name in precision.wide_tensors)
            for name, causes in self._causes.items()
        )

    def _keeps_placement(self, lists: Lists) -> bool:
        project = self._narrow.project.with_settings(self.settings(lists))
        widened = Placing(project.chip, self._narrow.network, project.settings)
        return _refusals(widened.verdicts) <= _refusals(self._narrow.verdicts)


def _work_of(layer: Layer) -> Work:
    weights = layer.head.inputs[1:2] if layer.kind in WEIGHTED else ()
    return Work(
        placement=Placement.ACCELERATOR,
        macs=sum(map(multiply_accumulates, layer.nodes)),
        weights=sum(tensor.size for tensor in weights if tensor.is_constant),
        outputs=sum(abs(tensor.size) for tensor in layer.outputs),
    )


def _refusals(verdicts: Verdicts) -> int:
    return sum(verdict.placement.is_refusal for verdict in verdicts.values())
