"""Open a model, place its nodes, and fix them."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from npu_workbench.base.progress import Stage, Step
from npu_workbench.compiler.fixes.results import Fixing, FixOffer
from npu_workbench.compiler.results import Budgets, Compilation, Inspection, Quantization
from npu_workbench.placement.verdicts import Verdict
from npu_workbench.project.project import Project
from npu_workbench.workers.worker import Report

if TYPE_CHECKING:
    from npu_workbench.compiler.pipeline import Pipeline


def pipeline_for(project: Project, report: Report) -> "Pipeline":
    from npu_workbench.compiler.pipeline import Pipeline

    return Pipeline(project, report)


def warm_up(_: Report) -> None:
    import npu_workbench.compiler.pipeline  # noqa: F401


def inspect(project: Project, report: Report) -> Inspection:
    return pipeline_for(project, report).inspection


def offer_fixes(project: Project, report: Report) -> tuple[FixOffer, ...]:
    from npu_workbench.compiler.fixes.search import Trial, find_offers

    start = Trial(pipeline_for(project, report).prepared, project.settings)
    return find_offers(start, lambda share: report(Step(Stage.PLACE, share)))


def apply_fix(project: Project, offer: FixOffer, _: Report) -> Fixing:
    from npu_workbench.compiler.fixes.export import add_fixes

    return add_fixes(project, offer.entries)


def fix_all(project: Project, report: Report) -> Fixing:
    """The project's own fixes, followed by every exact one that helps and is not slower."""
    from npu_workbench.compiler.fixes.export import add_every_fix

    return add_every_fix(project, lambda share: report(Step(Stage.PLACE, share)))


def export_model(project: Project, path: Path, _: Report) -> Fixing:
    """Write the cut and fixed network as ONNX."""
    from npu_workbench.compiler.fixes.export import export

    return export(project, path)


def quantize(project: Project, report: Report) -> Quantization:
    return pipeline_for(project, report).quantization


def estimate_budgets(project: Project, report: Report) -> Budgets:
    from npu_workbench.compiler.budgeting import budgets_of

    return budgets_of(pipeline_for(project, report))


def require_room(project: Project, folder: Path) -> None:
    """Refuse a place for a bundle before any long work."""
    from npu_workbench.compiler.bundle import writer

    writer.require_room(project, folder.resolve())


def compile_into(project: Project, folder: Path, report: Report) -> Compilation:
    from npu_workbench.compiler.bundle.writer import compile_bundle

    return compile_bundle(pipeline_for(project, report), folder)


@dataclass(frozen=True)
class Demotion:
    """A node of the user's file that would be placed worse than it is, or might fail there."""

    op_type: str
    label: str
    verdict: Verdict


def demotions(before: Project, after: Project, report: Report) -> tuple[Demotion, ...]:
    old, new = inspect(before, report), inspect(after, report)
    return tuple(
        Demotion(node.op_type, node.label, verdict)
        for node, earlier, verdict in zip(new.nodes, old.verdicts, new.verdicts, strict=True)
        if (
            verdict.placement.is_refusal and verdict.placement.severity > earlier.placement.severity
        )
        or verdict.foretells_failure > earlier.foretells_failure
    )
