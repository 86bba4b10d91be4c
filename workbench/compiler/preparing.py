"""From a project to the network that its target is to run."""

from dataclasses import dataclass

from npu_workbench.compiler.cache import cache_key
from npu_workbench.compiler.opening import OpenModel, open_model
from npu_workbench.model.graph import Graph
from npu_workbench.project.project import Project


@dataclass(frozen=True, eq=False)
class Prepared:
    model: OpenModel
    network: Graph
    """What is left to run of the model."""
    key: str
    """Equal for equal networks, whatever the target."""


def prepare(project: Project) -> Prepared:
    model = open_model(project)
    key = cache_key(model.digest, [tensor.shape for tensor in model.graph.inputs])
    return Prepared(model, model.graph.pruned(), key)
