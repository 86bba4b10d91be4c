"""Take projects through the pipeline. The window names these jobs, so they import onnx late."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from npu_workbench.compiler.accuracy_jobs import analyse
from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.compiler.results import Step
from npu_workbench.compiler.worker import Report
from npu_workbench.errors import InputError
from npu_workbench.project.project import Project
from npu_workbench.report.comparison.changes import NodeChange, changes_between
from npu_workbench.report.comparison.outcome import Outcome


@dataclass(frozen=True)
class Progress:
    place: int
    """Of the project under way, from 0."""
    count: int
    step: Step

    @property
    def title(self) -> str:
        return f"{self.place + 1} of {self.count}: {self.step.stage}"


def run_all(projects: Sequence[Project], wants_errors: bool, report: Report) -> None:
    """Reports Progress and each Outcome. The layers' errors take longest, so they come last."""

    def tell(place: int, step: Step) -> None:
        report(Progress(place, len(projects), step))

    outcomes = []
    for place, project in enumerate(projects):
        outcomes.append(run(project, partial(tell, place)))
        report(outcomes[-1])
    for place, outcome in enumerate(outcomes if wants_errors else ()):
        report(with_layer_errors(outcome, partial(tell, place)))


def run(project: Project, report: Callable[[Step], None]) -> Outcome:
    from npu_workbench.compiler.budgeting import budgets_of

    pipeline, outcome = pipeline_for(project, report), Outcome(project)
    try:
        if project.conflicts:  # Placement would go on with other settings than those asked for.
            return replace(outcome, failure=" ".join(each.reason for each in project.conflicts))
        outcome = replace(outcome, inspection=pipeline.inspection)
        if project.calibration or pipeline.is_prequantized:
            outcome = replace(outcome, quantization=pipeline.quantization)
            outcome = replace(outcome, budgets=budgets_of(pipeline))
    except InputError as error:
        return replace(outcome, failure=str(error))
    return outcome


def find_changes(first: Outcome, second: Outcome, _: Report) -> list[NodeChange]:
    return changes_between(first, second)


def with_layer_errors(outcome: Outcome, report: Callable[[Step], None]) -> Outcome:
    if not outcome.lacks_layer_errors:
        return outcome
    try:
        layers = analyse(outcome.project, report).by_node().values()
    except InputError as error:
        return replace(outcome, failure=str(error))
    errors = {layer.origins[0]: layer.local or 0.0 for layer in layers}
    return replace(outcome, layer_errors=errors)
