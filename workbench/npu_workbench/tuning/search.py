"""Search for the best settings. It uses calibration data alone, so that the rest can judge."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf, log2, log10
from statistics import fmean

import numpy as np

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Aside, Stage, Step, silent
from npu_workbench.base.wording import counted
from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Budgets
from npu_workbench.model.operators import multiply_accumulates
from npu_workbench.project.project import Project
from npu_workbench.settings.advice import refuse
from npu_workbench.tasks.metrics import worst
from npu_workbench.tuning.changes import ADVISERS, Proposal, Situation, at_8_bits, wide_activations
from npu_workbench.tuning.curve import (
    USUAL_FACTOR,
    Curve,
    CurvePoint,
    SearchGoal,
    changed,
    why_no_lists,
)
from npu_workbench.tuning.lists import Lists, Widener

Obstacles = Callable[[Pipeline, Budgets], Sequence[str]]

_AMPLE, _EXACT = 40.0, 120.0
"""Decibels. Beyond the first, no time is spent to come nearer to float."""
_PRICE = 4
"""The decibels that twice the time must buy."""
_QUICK_VALUES = 5e7
"""Of all tensors on all samples. Up to this, a trial takes a few seconds."""
_RUNGS, _RUNGS_IF_SLOW, _WIDEST_SPACING = 7, 3, 2.5
_UNTIMED = "No timings are published for this target. Time is taken to grow with MACs and widths."


@dataclass(frozen=True, eq=False)
class _Trial:
    point: CurvePoint
    cost: float
    """In seconds or, for want of those, in MACs of 8 bits."""
    credit: float
    rung: int = 0
    """Of the ladder of 16-bit lists."""

    @property
    def rank(self) -> tuple[int, float]:
        """Greater is better."""
        merit = min(self.point.fidelity, _AMPLE) - _PRICE * log2(self.cost) + self.credit
        return -len(self.point.obstacles), merit


def search(
    project: Project,
    goal: SearchGoal,
    obstacles: Obstacles = lambda *_: (),
    report: Callable[[Step | Curve], None] = silent,
) -> Curve:
    """Reports the curve whenever it grows."""
    refuse(project.conflicts)
    if goal.lists_only and (reason := why_no_lists(project)):
        raise InputError(reason)
    found = _Search(project, goal, obstacles, report)
    if not goal.lists_only:
        found.try_settings()
    found.try_16_bits()
    return found.curve()


class _Search:
    def __init__(
        self,
        project: Project,
        goal: SearchGoal,
        obstacles: Obstacles,
        report: Callable[[Step | Curve], None],
    ) -> None:
        self._project, self._goal, self._obstacles, self._report = project, goal, obstacles, report
        self._trials: list[_Trial] = []
        self._planned = 2 + _RUNGS_IF_SLOW
        narrowing = at_8_bits(project)
        first = Proposal("As it is", {}, credit=0)
        if goal.lists_only:
            first = Proposal("8 bits in every layer", narrowing.settings if narrowing else {})
        self._base, self._pipeline = self._measure(first, None)
        """The best with 8 bits. Times are compared with its time, and lists are added to it."""
        self._check_goal()
        self._add(self._base)
        if narrowing and not goal.lists_only:
            self._base, self._pipeline = self._measure(narrowing, self._base)
            self._add(self._base)

    def try_settings(self) -> None:
        for adviser in ADVISERS:
            start = self._base
            now = Situation(self._pipeline, bool(start.point.obstacles), self._is_quick)
            for proposal in adviser(now):
                with suppress(InputError):  # The target may refuse it for this model.
                    trial, pipeline = self._measure(proposal, start)
                    if trial.rank > self._base.rank:
                        self._base, self._pipeline = trial, pipeline
                    self._add(trial)

    def try_16_bits(self) -> None:
        goal, point = self._goal, self._base.point
        is_ample = point.fidelity >= _AMPLE and goal.may_be_met(point.metrics)
        if not goal.lists_only and (is_ample or goal.is_surely_met(point.metrics)):
            return
        for proposal in wide_activations(self._pipeline.project):
            self._add(self._measure(proposal, self._base)[0])
        if not why_no_lists(self._pipeline.project):
            self._climb(Widener(self._pipeline, point.seconds))

    def curve(self) -> Curve:
        trials = sorted(self._trials, key=lambda trial: trial.rung)
        points = tuple(replace(each.point, factor=self._factor(each)) for each in trials)
        chosen = self._choice()
        choice = trials.index(chosen) if chosen else None
        return Curve(points, self._basis, self._time_basis, choice)

    def _climb(self, widener: Widener) -> None:
        """Measure a few rungs of a ladder of ever longer lists, and close in on the goal."""
        goal, is_open_ended = self._goal, self._goal.limits or self._goal.lists_only
        ladder = [
            Lists(),
            *widener.steps(self._most_factor(inf if is_open_ended else USUAL_FACTOR)),
        ]
        most = self._most_factor(inf if goal.lists_only else USUAL_FACTOR)
        usual = sum(widener.factor(lists) <= most for lists in ladder[1:])
        measured, count = (
            {0: self._base},
            _RUNGS if self._is_quick or goal.lists_only else _RUNGS_IF_SLOW,
        )

        def is_enough(rung: int) -> bool:
            if rung not in measured:
                title = f"16 bits in {counted(len(ladder[rung]), 'layer')}"
                trial, _ = self._measure(
                    Proposal(title, widener.settings(ladder[rung])), self._base
                )
                measured[rung] = replace(trial, rung=rung)
                self._add(measured[rung])
            return self._settles(measured[rung])

        rungs = _spaced(0, usual, count)
        self._planned = len(self._trials) + len(rungs)
        for rung in rungs:
            is_done = is_enough(rung) or (
                measured[rung].point.fidelity >= _AMPLE and not goal.limits
            )
            if is_done and not goal.lists_only:
                break
        for rung in _spaced(usual, len(ladder) - 1, count):
            if any(goal.may_be_met(trial.point.metrics) for trial in self._allowed(inf)):
                break
            is_enough(rung)

        if enough := [rung for rung in sorted(measured) if is_enough(rung)]:
            low, high = max((rung for rung in measured if rung < enough[0]), default=0), enough[0]
            for _ in range(count - 1):
                if high - low > 1:
                    middle = (low + high) // 2
                    low, high = (low, middle) if is_enough(middle) else (middle, high)

    def _settles(self, trial: _Trial) -> bool:
        """Whether it meets the goal, so that nothing slower is needed."""
        goal, metrics = self._goal, trial.point.metrics
        if goal.lists_only:
            return bool(goal.limits) and goal.may_be_met(metrics)
        return goal.is_surely_met(metrics)

    def _choice(self) -> _Trial | None:
        goal, allowed = self._goal, self._allowed(inf)
        if settling := list(filter(self._settles, allowed)):
            return min(settling, key=lambda each: (round(self._factor(each), 2), -each.rank[1]))
        if goal.lists_only:
            is_asked = goal.factor and not goal.limits
            return max(allowed, key=lambda each: each.point.fidelity) if is_asked else None
        # A few samples cannot show that a goal is met, so there the usual time is spent on it.
        meeting = [each for each in allowed if goal.may_be_met(each.point.metrics)]
        if usual := [each for each in self._allowed(USUAL_FACTOR) if each in meeting]:
            return max(usual, key=lambda each: each.rank)
        if meeting:
            return min(meeting, key=lambda each: each.cost)
        return max(allowed, key=lambda each: each.point.fidelity)

    def _allowed(self, unless_told: float) -> list[_Trial]:
        """The trials within the time, and of those the ones with the fewest obstacles."""
        most = max(self._most_factor(unless_told), 1)
        timely = [each for each in self._trials if self._factor(each) <= most]
        fewest = min(len(each.point.obstacles) for each in timely)
        return [each for each in timely if len(each.point.obstacles) == fewest]

    def _most_factor(self, unless_told: float) -> float:
        told = [self._goal.factor] if self._goal.factor else []
        latency, seconds = self._project.limits.get("latency"), self._base.point.seconds
        if latency and seconds and not self._goal.lists_only:
            told.append(latency / 1000 / seconds)
        return min(told, default=unless_told)

    def _factor(self, trial: _Trial) -> float:
        return trial.cost / self._base.cost

    @property
    def _is_quick(self) -> bool:
        values = sum(
            abs(t.size) for layer in self._pipeline.candidate.layers for t in layer.outputs
        )
        return values * len(self._pipeline.scored) <= _QUICK_VALUES

    def _check_goal(self) -> None:
        """A metric that needs labels may still be had from the evaluation data."""
        if self._goal.lists_only or not self._project.evaluation:
            for limit in self._goal.limits:
                worst(self._base.point.metrics, limit.key)

    def _measure(self, proposal: Proposal, parent: _Trial | None) -> tuple[_Trial, Pipeline]:
        settings = {**(parent.point.settings if parent else {}), **proposal.settings}
        pipeline = Pipeline(changed(self._project, settings), self._advance, is_trial=True)
        if pipeline.is_prequantized:
            raise InputError("The model is quantized already, and keeps its own scales and widths.")
        accuracy, budgets = pipeline.accuracy, budgets_of(pipeline)
        seconds = budgets.latency.seconds if budgets.latency else None
        self._basis = accuracy.basis
        self._time_basis = " ".join(budgets.latency.notes) if budgets.latency else _UNTIMED
        point = CurvePoint(
            proposal.title,
            settings,
            self._trials.index(parent) if parent else None,
            1.0,
            seconds,
            pipeline.program.weight_bytes,
            accuracy.metrics,
            _fidelity(accuracy),
            tuple(self._obstacles(pipeline, budgets)),
        )
        credit = proposal.credit + (parent.credit if parent else 0)
        return _Trial(point, seconds or _narrow_macs(pipeline), credit), pipeline

    def _add(self, trial: _Trial) -> None:
        self._trials.append(trial)
        self._report(self.curve())

    def _advance(self, step: Step) -> None:
        """Quantizing is most of a trial's work."""
        within = step.share if step.stage is Stage.QUANTIZE else float(step.stage is Stage.EVALUATE)
        done = len(self._trials) + within
        self._report(Step(Aside.SEARCH, done / max(self._planned, len(self._trials) + 1)))


def _spaced(start: int, end: int, count: int) -> list[int]:
    """Rungs above the start, up to the end. The first layers gain most, so they lie closest."""
    length = max(end - start, 1)
    distances = np.geomspace(max(length / _WIDEST_SPACING ** (count - 1), 1), length, count)
    return sorted({start + round(each) for each in distances}) if end > start else []


def _fidelity(accuracy: Accuracy) -> float:
    noises = [part.noise for part in accuracy.parts] if accuracy.harm is None else [accuracy.harm]
    if not noises:
        return min(max(worst(accuracy.metrics, "sqnr").merit, -_EXACT), _EXACT)
    return min(-10 * log10(fmean(noises)), _EXACT) if any(noises) else _EXACT


def _narrow_macs(pipeline: Pipeline) -> float:
    precision, total = pipeline.candidate.precision, 1.0
    for layer in pipeline.candidate.layers:
        bits = max(precision.weight_bits(layer), 8) * precision.tensor_bits(layer.output)
        total += sum(map(multiply_accumulates, layer.nodes)) * bits / 64
    return total
