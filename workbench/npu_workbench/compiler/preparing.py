"""From a project to the network that its target is to run: open, cut, fix."""

from dataclasses import dataclass, replace
from functools import lru_cache

from npu_workbench.compiler.cache import cache_key
from npu_workbench.compiler.fixes import Fix, FixOutcome, apply
from npu_workbench.compiler.opening import OpenModel, open_model
from npu_workbench.errors import unknown_name
from npu_workbench.model.graph import Graph
from npu_workbench.project.project import Project
from npu_workbench.targets.common import FIXES
from npu_workbench.targets.target import Target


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
