"""`tune` and `widen`, as `npu_workbench` exports them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.api import accuracy, models
from npu_workbench.api.arguments import Subject, Watcher, project_of, working
from npu_workbench.api.results import Result
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import table_text
from npu_workbench.compiler.accuracy_check import accuracy_limits, check_accuracy
from npu_workbench.compiler.results import Status
from npu_workbench.data.kinds import RANDOM
from npu_workbench.report.text import accuracy_text
from npu_workbench.settings.options import setting_text
from npu_workbench.tasks.metrics import Limit, Metric
from npu_workbench.tuning import text
from npu_workbench.tuning.curve import Curve, CurvePoint, SearchGoal, changed

Goal = Mapping[str, float]
"""The worst values that metrics may have, as in {"top1": 90}."""


@dataclass(frozen=True, repr=False)
class TuneResult(Result):
    curve: Curve
    goal: SearchGoal
    accuracy: Accuracy | None
    """Of the chosen settings on the evaluation data, as compiling will give it."""
    shortfalls: tuple[str, ...]
    """What stands in the way of the goal, the limits or the device."""

    @property
    def chosen(self) -> CurvePoint | None:
        return None if self.curve.choice is None else self.curve.points[self.curve.choice]

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.accuracy.metrics if self.accuracy else ()

    @property
    def passes(self) -> bool:
        return not self.shortfalls

    @property
    def notices(self) -> tuple[str, ...]:
        return (self.curve.time_basis, *self.shortfalls)

    def _paragraphs(self) -> Iterator[str]:
        curve, keys = self.curve, text.shown_keys(self.curve, self.goal)
        rows = [
            ("→" * (place == curve.choice), *text.cells(point, keys))
            for place, point in enumerate(curve.points)
        ]
        table = table_text([("", *text.headings(keys)), *rows])
        yield f"Accuracy (emulated, {curve.basis}) against time (estimated)\n{table}"
        if curve.choice is not None and self.chosen:
            gains = list(text.gains(curve, curve.choice, keys))
            yield (
                f"What each change bought\n{table_text(gains)}" if gains else "Nothing did better."
            )
            settings = self.chosen.settings.items()
            yield "\n".join(f"{key}={setting_text(value)}" for key, value in settings)
        if self.accuracy:
            yield accuracy_text(self.accuracy)


def tune(
    project: Subject,
    goal: Goal | None = None,
    *,
    factor: float | None = None,
    progress: Watcher | None = None,
    watch: Callable[[Curve], None] | None = None,
) -> TuneResult:
    """Find the best settings on the calibration data, and score them on the evaluation data.

    `factor` is the time allowed over the time with 8 bits. `watch` is given the curve as it grows.
    Ctrl-C ends the search with the best so far.
    """
    project = project_of(project)
    if project.calibration == RANDOM:
        raise InputError("Random data says nothing of accuracy. Tuning needs real samples.")
    project = replace(project, limits=project.limits | {k.key: k.value for k in _limits(goal)})
    wanted, curves = SearchGoal(tuple(accuracy_limits(project)), factor), []

    with working(progress) as tell:

        def follow(news: object) -> None:
            if isinstance(news, Curve):
                curves.append(news)
                if watch:
                    watch(news)
            tell(news)

        try:
            curve, is_finished = accuracy.search(project, wanted, follow), True
        except KeyboardInterrupt:
            if not curves:
                raise
            curve, is_finished = curves[-1], False
        assert curve.choice is not None
        chosen = curve.points[curve.choice]
        project = changed(project, chosen.settings)
        score = models.pipeline_for(project, tell).accuracy if is_finished else None

    shortfalls = list(chosen.obstacles)
    if score is None:
        shortfalls.append("The search was stopped, and these are the best settings so far.")
    elif (check := check_accuracy(project, score)).status is Status.FAILED:
        verdict = check.summary.partition(". ")[0]
        shortfalls.append(f"On {score.basis}: {verdict}. {_way_out(curve, chosen, wanted)}")
    return TuneResult(project, curve, wanted, score, tuple(shortfalls))


def widen(
    project: Subject,
    goal: Goal | None = None,
    *,
    factor: float | None = None,
    progress: Watcher | None = None,
) -> TuneResult:
    """Trace accuracy against the time of 16-bit layers, and take the lists that answer the goal."""
    project, wanted = project_of(project), SearchGoal(_limits(goal), factor, lists_only=True)
    with working(progress) as tell:
        curve = accuracy.search(project, wanted, tell)
    if curve.choice is not None:
        project = changed(project, curve.points[curve.choice].settings)
        return TuneResult(project, curve, wanted, None, ())
    longest = curve.points[-1].metrics
    missed = (limit.verdict(longest) for limit in wanted.limits if not limit.is_met(longest))
    shortfalls = (f"No lists meet the goal. With the longest: {each}" for each in missed)
    return TuneResult(project, curve, wanted, None, tuple(shortfalls))


def _limits(goal: Goal | None) -> tuple[Limit, ...]:
    return tuple(Limit.parse(f"{key}={value}") for key, value in (goal or {}).items())


def _way_out(curve: Curve, chosen: CurvePoint, goal: SearchGoal) -> str:
    best = max(curve.points, key=lambda point: point.fidelity)
    if best.fidelity > chosen.fidelity + 1:
        gain = f"'{best.title}' is {best.fidelity - chosen.fidelity:.0f} dB nearer to float"
        if len(best.obstacles) > len(chosen.obstacles):
            return f"{gain}, but does not fit. {best.obstacles[-1]}"
        return f"{gain}, and needs a factor of {best.factor + 0.005:.2f} in time."
    if goal.limits and goal.may_be_met(chosen.metrics):
        return f"The {curve.basis} did not show this. Give more of them, or a larger factor."
    return "Nothing that was tried comes nearer. More time, fine-tuning or another target may."
