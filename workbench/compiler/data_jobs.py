"""What a window asks its workers about data. Like jobs.py, it imports onnx late."""

from pathlib import Path

from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.compiler.worker import Report
from npu_workbench.data.kinds import DataKind
from npu_workbench.data.preview import DataPreview, preview_of
from npu_workbench.project.project import Project


def data_kinds(project: Project, path: Path, report: Report) -> frozenset[DataKind]:
    """Which options apply. It answers even while the settings do not yet fit the data."""
    from npu_workbench.data.files import kinds_in

    return kinds_in(path, pipeline_for(project, report).network.inputs, project.preprocessing)


def preview_data(project: Project, path: Path, index: int, report: Report) -> DataPreview:
    """An index past the end shows the last sample."""
    from npu_workbench.compiler.datasets import read_data

    return preview_of(read_data(path, project, pipeline_for(project, report).network), index)
