"""What a change of settings would do to placement, found by trying it."""

from dataclasses import dataclass

from npu_workbench.compiler.jobs import inspect
from npu_workbench.compiler.worker import Report
from npu_workbench.placement.verdicts import Verdict
from npu_workbench.project.project import Project


@dataclass(frozen=True)
class Demotion:
    """A node of the user's file that would be placed worse than it is."""

    op_type: str
    label: str
    verdict: Verdict


def demotions(before: Project, after: Project, report: Report) -> tuple[Demotion, ...]:
    old, new = inspect(before, report), inspect(after, report)
    return tuple(
        Demotion(node.op_type, node.label, verdict)
        for node, earlier, verdict in zip(new.nodes, old.verdicts, new.verdicts, strict=True)
        if verdict.placement.is_refusal and verdict.placement.severity > earlier.placement.severity
    )
