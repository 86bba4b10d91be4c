"""A project's data files as samples for its network."""

from pathlib import Path

from npu_workbench.data.files import read_samples
from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Graph
from npu_workbench.project.project import Project


def read_data(path: Path, project: Project, network: Graph) -> Samples:
    return read_samples(path, network.inputs)
