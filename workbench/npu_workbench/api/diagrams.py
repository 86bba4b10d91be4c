"""What the graph viewer asks of the resident worker. Graphviz and onnx are imported late."""

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

from npu_workbench.api.models import export_model, pipeline_for
from npu_workbench.diagram.content import (
    body_at,
    body_content,
    file_content,
    node_at,
    target_content,
)
from npu_workbench.diagram.diagram import Body, Diagram, View
from npu_workbench.diagram.groups import collapsed
from npu_workbench.diagram.weights import NodeDetails, details_of
from npu_workbench.project.project import Project
from npu_workbench.workers.worker import Report


class NetronForm(StrEnum):
    ORIGINAL = "original"
    FIXED = "fixed"
    QUANTIZED = "quantized"


def draw(project: Project, view: View, report: Report) -> Diagram:
    from npu_workbench.diagram.layout import lay_out

    pipeline = pipeline_for(project, report)
    written, inspection = pipeline.prepared.model.graph, pipeline.inspection
    # The overview of a TFLite file shows its own operators, which are fused already.
    is_as_run = not pipeline.network.tflite if view.overview else view.as_run
    if view.body:
        content = body_content(written, inspection, view.body)
    elif is_as_run:
        content = target_content(pipeline.candidate, pipeline.verdicts, inspection)
    else:
        content = file_content(written, inspection)
    return lay_out(
        content if view.is_overview else collapsed(content, view.collapsed), view, report
    )


def describe(project: Project, body: Body, index: int, _: Report) -> NodeDetails:
    from npu_workbench.compiler.stages.network import open_model

    return details_of(node_at(body_at(open_model(project).graph, body), index))


def serve_in_netron(project: Project, form: NetronForm, report: Report) -> str:
    """The address of the page."""
    from npu_workbench.diagram.netron import serve

    content, suffix = _encoded(project, form, report)
    return serve(content, f"{project.model.stem}-{form}{suffix}")


def _encoded(project: Project, form: NetronForm, report: Report) -> tuple[bytes, str]:
    from npu_workbench.diagram.netron import program_model
    from npu_workbench.model.reader import as_one_file

    match form:
        case NetronForm.ORIGINAL:
            return as_one_file(project.model)
        case NetronForm.FIXED:
            with TemporaryDirectory() as folder:
                export_model(project, path := Path(folder, "fixed.onnx"), report)
                return path.read_bytes(), ".onnx"
        case NetronForm.QUANTIZED:
            return program_model(pipeline_for(project, report).program).SerializeToString(), ".onnx"
