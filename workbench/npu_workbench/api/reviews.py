"""Compare projects, and gather what a report says."""

from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue

from npu_workbench.api.models import pipeline_for, warm_up
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Step
from npu_workbench.compare.changes import NodeChange, changes_between
from npu_workbench.compare.outcome import Outcome, Progress
from npu_workbench.compare.plan import Contender, refuse_too_many
from npu_workbench.compare.table import Comparison
from npu_workbench.compare.weights import sketches_of
from npu_workbench.project.project import Project
from npu_workbench.report.findings import Findings
from npu_workbench.workers.worker import News, Reply, Report, Worker

CRASH = "Its process crashed. The model may need more memory than there is."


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


def compare(
    contenders: Sequence[Contender], watch: Callable[[Progress], None], is_apart: bool = False
) -> Comparison:
    """If every run fails, the input is at fault. Run apart, they can even crash one by one."""
    refuse_too_many(len(contenders))
    outcomes: list[Outcome] = []
    projects = [each.project for each in contenders if not each.refusal]

    def take(news: Outcome | Progress) -> None:
        if isinstance(news, Outcome):
            outcomes.append(news)
        else:
            watch(news)

    if is_apart and len(projects) > 1:
        _run_in_worker(projects, take)
    else:
        run_all(projects, False, take)
    comparison = Comparison.of(contenders, outcomes)
    if all(row.result == "failed" for row in comparison.rows):
        causes = (row.complaints[0] for row in comparison.rows)
        raise InputError("\n".join(dict.fromkeys(causes)))
    return comparison


def _run_in_worker(projects: Sequence[Project], take: Report) -> None:
    replies: SimpleQueue[Reply] = SimpleQueue()
    worker, waiting = Worker(replies.put, warm_up), list(projects)
    try:
        while waiting:
            worker.submit("compare", partial(run_all, list(waiting), False))
            while (reply := replies.get()).news is News.UPDATE:
                take(reply.content)
                del waiting[: isinstance(reply.content, Outcome)]
            if reply.news is News.FAILURE and waiting:
                take(Outcome(waiting.pop(0), failure=CRASH))
    finally:
        worker.kill()


def add_layer_errors(outcome: Outcome, report: Report) -> Outcome:
    from npu_workbench.compare.runs import with_layer_errors

    return with_layer_errors(outcome, report)


def revision_of(project: Project, report: Report) -> Outcome:
    """All that it takes to tell what a later version of the model's file has changed."""
    pipeline = pipeline_for(project, report)
    return Outcome(project, pipeline.inspection, weights=sketches_of(pipeline.prepared.model.graph))


def find_changes(first: Outcome, second: Outcome, _: Report) -> list[NodeChange]:
    return changes_between(first, second)


def find(project: Project, report: Report) -> Findings:
    from npu_workbench.report.collector import gather

    return gather(pipeline_for(project, report))
