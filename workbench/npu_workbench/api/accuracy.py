"""Explain and improve accuracy."""

from pathlib import Path

from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.api.models import pipeline_for
from npu_workbench.project.project import Project
from npu_workbench.quantize.training.records import MethodTable
from npu_workbench.tuning.curve import Curve, SearchGoal
from npu_workbench.workers.worker import Report


def analyse(project: Project, report: Report) -> LayerErrors:

    return pipeline_for(project, report).layer_errors


def search(project: Project, goal: SearchGoal, report: Report) -> Curve:
    from npu_workbench.tuning.search import search_lists

    return search_lists(project, goal, report)


def train(project: Project, report: Report, labels: Path | None = None) -> Project:
    """The project with fine-tuned weights. It reports steps, and the history after each epoch."""
    from npu_workbench.tuning.training import with_trained_weights

    return with_trained_weights(project, report, labels)


def compare_methods(project: Project, report: Report) -> MethodTable:
    from npu_workbench.tuning.training import method_table

    return method_table(project, report)
