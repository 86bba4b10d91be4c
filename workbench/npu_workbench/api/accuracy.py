"""Explain and improve accuracy."""

from pathlib import Path
from typing import TYPE_CHECKING

from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.api.models import pipeline_for
from npu_workbench.compare.measures import Ruling, judge, readings_of
from npu_workbench.compare.outcome import Outcome
from npu_workbench.compiler.results import Budgets
from npu_workbench.project.project import Project
from npu_workbench.quantize.training.records import MethodTable
from npu_workbench.tasks.metrics import TITLES
from npu_workbench.tuning.curve import Curve, SearchGoal
from npu_workbench.workers.worker import Report

if TYPE_CHECKING:
    from npu_workbench.compiler.pipeline import Pipeline


def analyse(project: Project, report: Report) -> LayerErrors:
    return pipeline_for(project, report).layer_errors


def search(project: Project, goal: SearchGoal, report: Report) -> Curve:
    """It reports steps, and the curve whenever that grows."""
    from npu_workbench.tuning.search import search as search_settings

    return search_settings(project, goal, _obstacles, report)


def _obstacles(pipeline: "Pipeline", budgets: Budgets) -> list[str]:
    outcome = Outcome(pipeline.project, pipeline.inspection, budgets=budgets)
    costs = {key: limit for key, limit in pipeline.project.limits.items() if key not in TITLES}
    judgements = judge(costs, readings_of(outcome))
    return outcome.problems + [
        each.message for each in judgements if each.finding is not Ruling.MET
    ]


def train(project: Project, report: Report, labels: Path | None = None) -> Project:
    """The project with fine-tuned weights. It reports steps, and the history after each epoch."""
    from npu_workbench.tuning.training import with_trained_weights

    return with_trained_weights(project, report, labels)


def compare_methods(project: Project, report: Report) -> MethodTable:
    from npu_workbench.tuning.training import method_table

    return method_table(project, report)
