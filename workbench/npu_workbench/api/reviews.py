"""Compare projects, and gather what a report says."""

from collections.abc import Callable, Sequence
from functools import partial

from npu_workbench.api.models import pipeline_for
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Step
from npu_workbench.compare.changes import NodeChange, changes_between
from npu_workbench.compare.outcome import Outcome, Progress
from npu_workbench.compare.plan import Contender, refuse_too_many
from npu_workbench.compare.table import Comparison
from npu_workbench.project.project import Project
from npu_workbench.report.findings import Findings
from npu_workbench.workers.worker import Report


def run_all(projects: Sequence[Project], wants_errors: bool, report: Report) -> None:
    """Reports Progress and each Outcome. The layers' errors take longest, so they come last."""
    from npu_workbench.compare.runs import run, with_layer_errors

    def tell(place: int, step: Step) -> None:
        report(Progress(place, len(projects), step))

    outcomes = []
    for place, project in enumerate(projects):
        outcomes.append(run(project, partial(tell, place)))
        report(outcomes[-1])
    for place, outcome in enumerate(outcomes if wants_errors else ()):
        report(with_layer_errors(outcome, partial(tell, place)))


def compare(contenders: Sequence[Contender], watch: Callable[[Progress], None]) -> Comparison:
    """If every run fails, the input is at fault."""
    refuse_too_many(len(contenders))
    outcomes: list[Outcome] = []
    projects = [each.project for each in contenders if not each.refusal]
    run_all(projects, False, lambda n: outcomes.append(n) if isinstance(n, Outcome) else watch(n))
    comparison = Comparison.of(contenders, outcomes)
    if all(row.result == "failed" for row in comparison.rows):
        causes = (row.complaints[0] for row in comparison.rows)
        raise InputError("\n".join(dict.fromkeys(causes)))
    return comparison


def add_layer_errors(outcome: Outcome, report: Report) -> Outcome:
    from npu_workbench.compare.runs import with_layer_errors

    return with_layer_errors(outcome, report)


def find_changes(first: Outcome, second: Outcome, _: Report) -> list[NodeChange]:
    return changes_between(first, second)


def find(project: Project, report: Report) -> Findings:
    from npu_workbench.report.collector import gather

    return gather(pipeline_for(project, report))
