"""Search for 16-bit lists. Only what the quantizer sees is scored, so the rest can judge."""

import heapq
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from math import inf

import numpy as np

from npu_workbench.analysis.cost.latency import Rates
from npu_workbench.analysis.sensitivity.errors import Cause, LayerErrors
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Aside, Stage, Step, silent
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.model.layers import WEIGHTED, Layer
from npu_workbench.model.operators import multiply_accumulates
from npu_workbench.project.project import Project
from npu_workbench.quantize.precision import Precision, plan_precision
from npu_workbench.quantize.scheme import WIDE_BITS, Scheme
from npu_workbench.tasks.metrics import worst
from npu_workbench.tuning.curve import (
    Curve,
    CurvePoint,
    SearchGoal,
    list_options,
    why_no_search,
    without_lists,
)

_WIDE_MAC = 4
"""A 16-bit product takes four 8-bit ones."""
_NEGLIGIBLE = 1e-4
"""As a share of all the error."""

_POINTS = 8
"""Each is calibrated in full, so that it shows what applying it will give."""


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


def search_lists(
    project: Project, goal: SearchGoal, report: Callable[[Step | Curve], None] = silent
) -> Curve:
    """Reports the curve as it grows."""
    if obstacle := why_no_search(project):
        raise InputError(obstacle)
    start = Pipeline(without_lists(project), report, is_trial=True)
    limit = goal.limit
    if limit:
        worst(start.accuracy.metrics, limit.key)  # to refuse a metric that the data cannot give
    search = _Search(start, goal.factor or inf, report)
    last = len(search.steps) - 1
    # The first layers gain the most, so the points lie closest there.
    for step in (0, *np.geomspace(1, max(last, 1), _POINTS - 1).round()):
        search.point(min(int(step), last))

    chosen = None
    if limit:
        tried = sorted(search.points)
        if met := [step for step in tried if limit.is_met(search.points[step].metrics)]:
            after = max((step + 1 for step in tried if step < met[0]), default=0)
            chosen = bisect_left(
                range(met[0]),
                True,
                after,
                key=lambda step: limit.is_met(search.point(step).metrics),
            )
    elif goal.factor:
        chosen = max(search.points, key=lambda s: worst(search.points[s].metrics, "sqnr").merit)
    return search.curve(chosen)


class _Search:
    def __init__(
        self, start: Pipeline, most_factor: float, report: Callable[[Step | Curve], None]
    ) -> None:
        self._start, self._report = start, report
        self.points: dict[int, CurvePoint] = {}
        errors, timing = start.layer_errors, start.project.chip.device.timing
        report(Step(Aside.SEARCH, 0.0))
        outlines = zip(start.candidate.layers, start.inspection.layers, strict=True)
        layers = {layer: bool(outline.output_bits) for layer, outline in outlines}
        rates = timing.accelerator if timing else Rates(mac=1.0)
        self._widener = Widener(layers, start.scheme, rates, errors)
        self.steps = [Lists(), *self._widener.steps(self._keeps_placement, most_factor)]

    def point(self, step: int) -> CurvePoint:
        if step not in self.points:
            lists = self.steps[step]
            trial = self._trial(lists)
            self.points[step] = CurvePoint(
                self._settings(lists),
                self._widener.factor(lists),
                trial.program.weight_bytes,
                trial.accuracy.metrics,
            )
            self._report(self.curve(None))
        return self.points[step]

    def curve(self, chosen: int | None) -> Curve:
        steps = sorted(self.points)
        choice = None if chosen is None else steps.index(chosen)
        return Curve(tuple(self.points[step] for step in steps), self._start.accuracy.basis, choice)

    def _settings(self, lists: Lists) -> dict[str, tuple[str, ...]]:
        options = list_options(self._start.project)
        return {o.key: lists.weights if o.needs_weights else lists.outputs for o in options}

    def _trial(self, lists: Lists) -> Pipeline:
        project = self._start.project.with_settings(self._settings(lists))
        return Pipeline(project, self._advance, is_trial=True)

    def _advance(self, step: Step) -> None:
        """Quantizing is most of a point's work, and the first point was done before the search."""
        within = step.share if step.stage is Stage.QUANTIZE else float(step.stage is Stage.EVALUATE)
        done = (len(self.points) - 1 + within) / (_POINTS - 1)
        self._report(Step(Aside.SEARCH, min(max(done, 0.0), 1.0)))

    def _keeps_placement(self, lists: Lists) -> bool:
        """A layer that 16 bits push off the accelerator would gain accuracy at an unknown cost."""

        def refusals(pipeline: Pipeline) -> int:
            return sum(verdict.placement.is_refusal for verdict in pipeline.verdicts.values())

        return refusals(self._trial(lists)) <= refusals(self._start)
