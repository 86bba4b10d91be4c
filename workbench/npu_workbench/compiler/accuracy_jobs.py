"""The jobs that explain and improve accuracy. Each imports onnx late, in the worker."""

from npu_workbench.analysis.layer_errors import LayerErrors
from npu_workbench.compiler.curve import Curve, SearchGoal
from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.compiler.worker import Report
from npu_workbench.project.project import Project


def analyse(project: Project, report: Report) -> LayerErrors:
    from npu_workbench.compiler.analysing import layer_errors

    return layer_errors(pipeline_for(project, report))


def search(project: Project, goal: SearchGoal, report: Report) -> Curve:
    from npu_workbench.compiler.searching import search_lists

    return search_lists(project, goal, report)
