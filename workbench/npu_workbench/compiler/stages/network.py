"""From a project to the network that its target is to run: open, cut, fix."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from npu_workbench.base.errors import unknown_name
from npu_workbench.compiler.cache import cache_key
from npu_workbench.compiler.fixes.entries import Fix, FixOutcome, apply
from npu_workbench.model.cut import Cut
from npu_workbench.model.graph import Graph
from npu_workbench.model.onnx.file import read_model
from npu_workbench.model.onnx.reader import read_graph
from npu_workbench.model.outline import NodeOutline
from npu_workbench.project.project import Project
from npu_workbench.settings.common import CUT_OUTPUTS, FIXES
from npu_workbench.targets.target import Target

Stamp = tuple[int, int] | None


@dataclass(frozen=True, eq=False)
class OpenModel:
    graph: Graph
    """Every node of the file, with the outputs that the cut gives it."""
    cut: Cut
    metadata: dict[str, str]
    """What the exporter noted in the file, such as the names of the classes."""
    digest: str
    notices: tuple[str, ...]
    stamps: dict[Path, Stamp]

    @cached_property
    def outlines(self) -> tuple[NodeOutline, ...]:
        in_file_order = sorted(self.graph.nodes, key=lambda node: node.origins)
        return tuple(map(NodeOutline.of, in_file_order))


_latest: dict[object, OpenModel] = {}


def open_model(project: Project) -> OpenModel:
    cut_outputs = CUT_OUTPUTS.of(project.settings)
    key = (project.model, tuple(sorted(project.shapes.items())), cut_outputs)
    model = _latest.get(key)
    if model is None or any(_stamp(path) != stamp for path, stamp in model.stamps.items()):
        file = read_model(project.model)
        stamps = {path: _stamp(path) for path in file.paths}
        reading = read_graph(file.proto, project.shapes, cut_outputs)
        metadata = {entry.key: entry.value for entry in file.proto.metadata_props}
        model = OpenModel(
            reading.graph, reading.cut, metadata, file.digest, reading.notices, stamps
        )
        _latest.clear()
        _latest[key] = model
    return model


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


@dataclass(frozen=True, eq=False)
class Prepared:
    target: Target
    model: OpenModel
    network: Graph
    """What is left to run of the model."""
    outcomes: tuple[FixOutcome, ...]

    @property
    def key(self) -> str:
        """Equal for equal networks, whatever the target."""
        shapes = [tensor.shape for tensor in self.network.inputs]
        return cache_key(self.model.digest, shapes, self.model.cut.outputs, self.entries)

    @property
    def entries(self) -> tuple[str, ...]:
        return tuple(outcome.fix.entry for outcome in self.outcomes)

    @property
    def notices(self) -> tuple[str, ...]:
        return self.model.notices + tuple(
            f"The fix {outcome.fix.entry} was not applied. {self._why_idle(outcome)}"
            for outcome in self.outcomes
            if not outcome.excerpts and outcome.origin not in self.model.cut.removed
        )

    def with_fix(self, fix: Fix) -> "Prepared":
        network, outcome = apply(fix, self.model.graph, self.network)
        return replace(self, network=network, outcomes=(*self.outcomes, outcome))

    def _why_idle(self, outcome: FixOutcome) -> str:
        if outcome.origin is None:
            return str(unknown_name("tensor", outcome.fix.tensor, self.model.graph.producers))
        return "The node does not have the form that it rewrites."


def prepare(project: Project) -> Prepared:
    model = open_model(project)
    return Prepared(project.chip, model, *_fixed(model, FIXES.of(project.settings)))


@lru_cache(maxsize=1)
def _fixed(model: OpenModel, entries: tuple[str, ...]) -> tuple[Graph, tuple[FixOutcome, ...]]:
    """Remembered, so that a change of target only has to place the nodes again."""
    network, outcomes = model.graph.pruned(), []
    for entry in entries:
        network, outcome = apply(Fix.parse(entry), model.graph, network)
        outcomes.append(outcome)
    return network, tuple(outcomes)
