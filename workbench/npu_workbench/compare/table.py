"""The rows and columns of a comparison."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite

from npu_workbench.compare.measures import (
    COSTS,
    CPU_LATENCY,
    FIGURES,
    Judgement,
    Measure,
    Measures,
    Ruling,
    judge,
    readings_of,
)
from npu_workbench.compare.outcome import Outcome
from npu_workbench.compare.plan import Contender, names_of
from npu_workbench.compiler.accuracy_check import accuracy_limits, check_accuracy
from npu_workbench.compiler.results import Status
from npu_workbench.tasks.metrics import TITLES


@dataclass(frozen=True)
class Row:
    number: int
    name: str
    contender: Contender
    outcome: Outcome | None
    """None until it has run."""

    @cached_property
    def readings(self) -> Measures:
        if self.outcome is None:
            return dict.fromkeys(FIGURES, Measure(detail="It has not run."))
        return readings_of(self.outcome)

    @cached_property
    def judgements(self) -> tuple[Judgement, ...]:
        return judge(self.contender.project.limits, self.readings)

    @property
    def complaints(self) -> list[str]:
        """A failure is complaint enough for the limits that it leaves unjudged."""
        if self.outcome is None:
            return []
        told = {Ruling.MISSED} if self.outcome.failure else {Ruling.MISSED, Ruling.NOT_JUDGED}
        return (
            self.outcome.problems
            + self._ruin
            + [j.message for j in self.judgements if j.finding in told]
        )

    @property
    def _ruin(self) -> list[str]:
        """Limits on accuracy take the place of the check, and are judged with the others."""
        project, quantization = self.contender.project, self.outcome and self.outcome.quantization
        if not quantization or accuracy_limits(project):
            return []
        check = check_accuracy(project, quantization.accuracy)
        return [check.summary] if check.status is Status.FAILED else []

    @property
    def is_finished(self) -> bool:
        return self.outcome is not None and not self.outcome.lacks_layer_errors

    @property
    def passes(self) -> bool:
        return self.outcome is not None and not self.complaints

    @property
    def result(self) -> str:
        if self.outcome is None:
            return "not run"
        if self.outcome.problems:
            return "failed" if self.outcome.failure else "does not fit"
        if self._ruin:
            return "loses accuracy"
        findings = {each.finding for each in self.judgements}
        if Ruling.MISSED in findings:
            return "misses a limit"
        if Ruling.NOT_JUDGED in findings:
            return "not judged"
        return "meets limits" if findings else "fits" if self.outcome.budgets else "placed"


@dataclass(frozen=True)
class Comparison:
    rows: tuple[Row, ...]

    @classmethod
    def of(cls, contenders: Sequence[Contender], outcomes: Sequence[Outcome]) -> "Comparison":
        """A row takes the latest outcome for exactly its recipe, so none can be stale."""
        latest = [(outcome.project.recipe, outcome) for outcome in reversed(outcomes)]

        def outcome_of(each: Contender) -> Outcome | None:
            if each.refusal:
                return Outcome(each.project, failure=each.refusal)
            wanted = each.project.recipe
            return next((outcome for recipe, outcome in latest if recipe == wanted), None)

        named = enumerate(zip(names_of(contenders), contenders, strict=True), 1)
        return cls(tuple(Row(n, name, each, outcome_of(each)) for n, (name, each) in named))

    @cached_property
    def metrics(self) -> list[str]:
        """The keys of the accuracy metrics: first those that most rows have, by their weight."""
        stages = (row.outcome.quantization for row in self.rows if row.outcome)
        scores = (stage.accuracy for stage in stages if stage and stage.accuracy)
        counts = Counter(key for s in scores for key in dict.fromkeys(m.key for m in s.metrics))
        return [key for key, _ in counts.most_common()]

    @cached_property
    def columns(self) -> list[str]:
        """SQNR is always among them, since it tells runs apart that the labels cannot."""
        limited = (key for row in self.rows for key in row.contender.project.limits)
        accuracy = dict.fromkeys((*self.metrics[:1], "sqnr", *filter(TITLES.__contains__, limited)))
        has_cpu = any(row.readings[CPU_LATENCY].basis for row in self.rows)
        costs = ("ram", "flash", "latency", *[CPU_LATENCY] * has_cpu)
        return ["offload", "subgraphs", "fallbacks", *accuracy, *costs]

    def basis(self, key: str) -> str:
        """The commonest in a column."""
        bases = Counter(filter(None, (row.readings[key].basis for row in self.rows)))
        return max(bases, key=bases.__getitem__, default="")

    def cell(self, row: Row, key: str) -> str:
        """With its own basis, where that is not the column's."""
        reading = row.readings[key]
        is_usual = reading.basis in ("", self.basis(key))
        return reading.text if is_usual else f"{reading.text} ({reading.basis})"

    @property
    def caveats(self) -> list[str]:
        """What makes a column less comparable than it looks."""
        outcomes = [row.outcome for row in self.rows if row.outcome and row.outcome.budgets]
        data = {each.project.evaluation or each.project.calibration for each in outcomes}
        methods = {each.budgets.memory.is_planned for each in outcomes if each.budgets}
        caveats = {
            "The runs are scored on different data files.": len(data) > 1,
            "Memory is that of the generated C for some runs, and of bare tensors for others.": (
                len(methods) > 1
            ),
        }
        return [caveat for caveat, applies in caveats.items() if applies]

    @property
    def telling_cost(self) -> str:
        """The one that tells the most rows apart."""
        return max(COSTS, key=lambda key: len({r.readings[key].value for r in self.rows} - {None}))

    def points(self, metric: str, cost: str) -> dict[int, tuple[float, float]]:
        """Cost and accuracy, by the numbers of the rows that have both."""
        return {
            row.number: (x, y)
            for row in self.rows
            if (x := row.readings[cost].value) is not None
            if (y := row.readings[metric].value) is not None and isfinite(y)
        }

    def front(self, metric: str, cost: str) -> list[Row]:
        """The rows that no other beats in both, the cheapest first. Only those that fit count."""
        sign = -1 if FIGURES[metric].is_cost else 1
        points = sorted(
            (price, -sign * merit, row.number)
            for row in self.rows
            if row.outcome and not row.outcome.problems
            if (price := row.readings[cost].value) is not None and not row.readings[cost].is_partial
            if (merit := row.readings[metric].value) is not None
            if not row.readings[metric].is_meaningless
        )
        front = points[:1]
        for point in points[1:]:
            if point[1] < front[-1][1]:
                front.append(point)
        return [self.rows[number - 1] for *_, number in front]
