"""What a window asks of its workers.

The window imports this module only to name the jobs, so each imports onnx late, in the worker.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from npu_workbench.compiler.results import Compilation, Inspection, Quantization
from npu_workbench.compiler.worker import Report
from npu_workbench.project.project import Project

if TYPE_CHECKING:
    from npu_workbench.compiler.pipeline import Pipeline


def pipeline_for(project: Project, report: Report) -> "Pipeline":
    from npu_workbench.compiler.pipeline import Pipeline

    return Pipeline(project, report)


def warm_up(_: Report) -> None:
    import npu_workbench.compiler.bundling  # noqa: F401


def inspect(project: Project, report: Report) -> Inspection:
    return pipeline_for(project, report).inspection


def check_data(project: Project, path: Path, report: Report) -> int:
    """The number of samples in a file, if they fit the model."""
    from npu_workbench.compiler.datasets import read_data

    return len(read_data(path, project, pipeline_for(project, report).network))


def quantize(project: Project, report: Report) -> Quantization:
    return pipeline_for(project, report).quantization


def compile_into(project: Project, folder: Path, report: Report) -> Compilation:
    from npu_workbench.compiler.bundling import compile_bundle

    return compile_bundle(pipeline_for(project, report), folder)
