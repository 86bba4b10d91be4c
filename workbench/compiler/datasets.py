"""A project's data files as samples for its network."""

from pathlib import Path

from npu_workbench.compiler.preparing import prepare
from npu_workbench.data.files import read_samples
from npu_workbench.data.samples import Samples
from npu_workbench.data.state import Feedback, with_state
from npu_workbench.model.graph import Graph
from npu_workbench.model.writing import float_session
from npu_workbench.project.project import Project


def read_data(path: Path, project: Project, network: Graph) -> Samples:
    """State is the float model's, so each sample can be run alone."""
    steps = project.preprocessing
    feedback = Feedback.of(steps, network.inputs, [tensor.name for tensor in network.outputs])
    samples = read_samples(path, network.inputs, steps)
    if not feedback.wires:
        return samples
    samples = with_state(samples, feedback, float_session(network), prepare(project).key)
    # A wire that does not fit shows at the second sample, and is better reported now.
    samples.feed(min(1, len(samples) - 1), network.inputs)
    return samples
