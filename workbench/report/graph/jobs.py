"""What the graph viewer asks of the resident worker. Graphviz and onnx are imported late."""

from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.compiler.worker import Report
from npu_workbench.project.project import Project
from npu_workbench.report.graph.collapsing import collapsed
from npu_workbench.report.graph.content import (
    body_at,
    body_content,
    file_content,
    node_at,
    target_content,
)
from npu_workbench.report.graph.diagram import Body, Diagram, View
from npu_workbench.report.graph.weights import NodeDetails, details_of


def draw(project: Project, view: View, report: Report) -> Diagram:
    from npu_workbench.report.graph.layout import lay_out

    pipeline = pipeline_for(project, report)
    written, inspection = pipeline.prepared.model.graph, pipeline.inspection
    if view.body:
        content = body_content(written, inspection, view.body)
    elif view.as_run:
        layers = pipeline.candidate.layers
        content = target_content(pipeline.network, layers, pipeline.verdicts, inspection)
    else:
        content = file_content(written, inspection)
    return lay_out(collapsed(content, view.collapsed), view, report)


def describe(project: Project, body: Body, index: int, _: Report) -> NodeDetails:
    from npu_workbench.compiler.opening import open_model

    return details_of(node_at(body_at(open_model(project).graph, body), index))
