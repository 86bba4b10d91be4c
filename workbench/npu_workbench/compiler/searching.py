"""Search for 16-bit lists. Only what the quantizer sees is scored, so the rest can judge."""

from bisect import bisect_left
from collections.abc import Callable
from math import inf

import numpy as np

from npu_workbench.analysis.latency import Rates
from npu_workbench.compiler.analysing import layer_errors
from npu_workbench.compiler.curve import (
    Curve,
    CurvePoint,
    SearchGoal,
    list_options,
    why_no_search,
    without_lists,
)
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Aside, Stage, Step
from npu_workbench.errors import InputError
from npu_workbench.progress import silent
from npu_workbench.project.project import Project
from npu_workbench.quantize.widening import Lists, Widener
from npu_workbench.tasks.metrics import worst

_POINTS = 8
"""Each is calibrated in full, so that it shows what applying it will give."""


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
        errors, timing = layer_errors(start), start.project.chip.timing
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
