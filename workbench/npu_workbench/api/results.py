"""What scripts get back, and commands print: frozen records that read well as text."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.base.wording import table_text
from npu_workbench.compare.table import Comparison, Row
from npu_workbench.compiler.fixes.results import Fixing, FixOffer
from npu_workbench.compiler.results import Budgets, Check, Compilation, Inspection, Status
from npu_workbench.placement.verdicts import Placement, Reason
from npu_workbench.project.project import Project
from npu_workbench.report import text
from npu_workbench.report.blocks import Report, Tone
from npu_workbench.tasks.metrics import Limit, Metric, worst

LAYERS_SHOWN = 10


@dataclass(frozen=True, repr=False)
class Result(ABC):
    project: Project
    """What it is about, with any change that the job has made."""

    @property
    @abstractmethod
    def passes(self) -> bool:
        """False where the command exits with 1."""

    @property
    def notices(self) -> tuple[str, ...]:
        return ()

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, self._paragraphs()))

    def __repr__(self) -> str:
        notes = "\n".join(f"Note: {notice}" for notice in self.notices)
        return f"{self.text}\n\n{notes}".rstrip()

    @abstractmethod
    def _paragraphs(self) -> Iterator[str]: ...


class CheckedReason(Struct, frozen=True):
    rule: str
    message: str
    source: str
    remedy: str
    full_limit: str

    @classmethod
    def of(cls, reason: Reason) -> "CheckedReason":
        source = str(reason.source)
        return cls(reason.rule, reason.message, source, reason.remedy, reason.full_limit)


class CheckedNode(Struct, frozen=True):
    name: str
    op_type: str
    outputs: tuple[str, ...]
    placement: str
    subgraph: int | None
    uncertain: bool
    reported_to_fail: bool
    reasons: tuple[CheckedReason, ...]
    warnings: tuple[CheckedReason, ...]


@dataclass(frozen=True, repr=False)
class CheckResult(Result):
    inspection: Inspection
    fixes: tuple[FixOffer, ...]

    @cached_property
    def nodes(self) -> tuple[CheckedNode, ...]:
        """One for each node of the file's main graph, in its order."""
        return tuple(
            CheckedNode(
                node.name,
                node.op_type,
                tuple(tensor.name for tensor in node.outputs),
                verdict.placement.value,
                verdict.subgraph,
                verdict.uncertain,
                verdict.foretells_failure,
                tuple(map(CheckedReason.of, verdict.reasons)),
                tuple(map(CheckedReason.of, verdict.warnings)),
            )
            for node, verdict in zip(self.inspection.nodes, self.inspection.verdicts, strict=True)
        )

    @property
    def subgraphs(self) -> int:
        return self.inspection.subgraphs

    @property
    def offloaded_mac_share(self) -> float | None:
        return self.inspection.offloaded_share

    @property
    def passes(self) -> bool:
        return not self.inspection.count(Placement.BLOCKED)

    @property
    def notices(self) -> tuple[str, ...]:
        return self.inspection.notices

    def _paragraphs(self) -> Iterator[str]:
        project, inspection = self.project, self.inspection
        yield text.reasons_text(inspection)
        yield text.offers_text(inspection, self.fixes)
        summary = table_text(text.placement_summary(inspection))
        yield f"{project.model.name} on {project.chip.title} ({inspection.basis})\n{summary}"


@dataclass(frozen=True, repr=False)
class FixResult(Result):
    fixing: Fixing
    before: Inspection
    after: Inspection
    left_out: tuple[FixOffer, ...]
    path: Path | None

    @property
    def passes(self) -> bool:
        return not self.after.count(Placement.BLOCKED)

    @property
    def notices(self) -> tuple[str, ...]:
        return self.after.notices

    def _paragraphs(self) -> Iterator[str]:
        yield text.fixing_text(self.fixing, self.after)
        yield text.offers_text(self.after, self.left_out)
        yield f"Wrote {self.path}" if self.path else ""
        rows = zip(*map(text.placement_summary, (self.before, self.after)), strict=True)
        table = table_text([("", "Before", "After"), *((*old, new) for old, (_, new) in rows)])
        yield f"Placement on {self.project.chip.title} ({self.after.basis})\n{table}"


@dataclass(frozen=True, repr=False)
class EvaluateResult(Result):
    accuracy: Accuracy
    basis: str
    layers: LayerErrors | None
    limits: tuple[Limit, ...]
    checks: tuple[Check, ...]
    remarks: tuple[str, ...]
    layers_shown: int | None = LAYERS_SHOWN

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.accuracy.metrics

    def metric(self, key: str) -> Metric:
        """Where each output has one, the worst of them."""
        return worst(self.metrics, key)

    @property
    def passes(self) -> bool:
        return _all_pass(self.checks) and all(each.is_met(self.metrics) for each in self.limits)

    @property
    def notices(self) -> tuple[str, ...]:
        return self.remarks

    def _paragraphs(self) -> Iterator[str]:
        yield f"{self.project.model.name} on {self.project.chip.title}. {self.basis}"
        yield text.accuracy_text(self.accuracy)
        if self.accuracy.by_class:
            yield text.by_class_text(self.accuracy.by_class)
        if self.accuracy.confusion:
            yield text.confusion_text(self.accuracy.confusion)
        if self.layers:
            yield text.layers_text(self.layers, self.layers_shown)
            yield "`npu-workbench tune` tries the cures, and measures what each gains."
        yield "\n".join(limit.verdict(self.metrics) for limit in self.limits)
        yield text.checks_text(self.checks)


@dataclass(frozen=True, repr=False)
class CompileResult(Result, os.PathLike[str]):
    """It stands for its bundle wherever a path is taken."""

    path: Path
    inspection: Inspection
    compilation: Compilation

    def __fspath__(self) -> str:
        return str(self.compilation.bundle)

    @property
    def metrics(self) -> tuple[Metric, ...]:
        accuracy = self.compilation.quantization.accuracy
        return accuracy.metrics if accuracy else ()

    @property
    def budgets(self) -> Budgets:
        return self.compilation.budgets

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.compilation.checks

    @property
    def passes(self) -> bool:
        return _all_pass(self.checks)

    @property
    def notices(self) -> tuple[str, ...]:
        return self.compilation.notices

    def _paragraphs(self) -> Iterator[str]:
        quantization = self.compilation.quantization
        yield f"Wrote {self.path} for {self.project.chip.title}"
        summary = table_text(text.placement_summary(self.inspection))
        yield f"Placement ({self.inspection.basis})\n{summary}"
        if quantization.tuning and not quantization.tuning.stale:
            yield f"Fine-tuning (emulated)\n{quantization.tuning.history.summary}"
        if quantization.accuracy:
            yield text.accuracy_text(quantization.accuracy)
        yield text.budgets_text(self.budgets)
        yield text.checks_text(self.checks)


@dataclass(frozen=True, repr=False)
class CompareResult(Result):
    comparison: Comparison

    @property
    def rows(self) -> tuple[Row, ...]:
        return self.comparison.rows

    @property
    def passes(self) -> bool:
        return all(row.passes for row in self.rows)

    @property
    def notices(self) -> tuple[str, ...]:
        numbers: dict[str, list[str]] = {}
        for row in self.rows:
            for notice in row.outcome.notices if row.outcome else ():
                numbers.setdefault(notice, []).append(str(row.number))
        of_runs = (f"Run {', '.join(runs)}: {notice}" for notice, runs in numbers.items())
        return (*of_runs, *self.comparison.caveats)

    def _paragraphs(self) -> Iterator[str]:
        yield text.comparison_text(self.comparison)


@dataclass(frozen=True, repr=False)
class ReportResult(Result):
    path: Path
    content: Report

    @property
    def passes(self) -> bool:
        return all(point.tone is not Tone.BAD for point in self.content.open_points)

    def _paragraphs(self) -> Iterator[str]:
        yield f"Wrote {self.path}"
        yield self.content.decision.text
        yield table_text([(a.question, a.headline, a.basis) for a in self.content.answers])


def _all_pass(checks: tuple[Check, ...]) -> bool:
    return all(check.status is not Status.FAILED for check in checks)
