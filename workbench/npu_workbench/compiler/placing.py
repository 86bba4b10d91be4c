"""A network on a target. The latest is kept, since drawing and finding fixes ask for it again."""

from dataclasses import dataclass
from functools import cached_property

from npu_workbench.model.graph import Graph
from npu_workbench.placement.verdicts import Verdicts
from npu_workbench.targets.options import Settings
from npu_workbench.targets.target import Candidate, Target


@dataclass(frozen=True)
class Placing:
    target: Target
    network: Graph
    settings: Settings

    @cached_property
    def candidate(self) -> Candidate:
        return self.target.candidate(self.network, self.settings)

    @cached_property
    def verdicts(self) -> Verdicts:
        return self.target.place(self.candidate)


_latest: list[Placing] = []


def placing_of(target: Target, network: Graph, settings: Settings) -> Placing:
    """The one that was kept, if it is the same."""
    wanted = Placing(target, network, settings)
    return _latest[0] if wanted in _latest else wanted


def kept(placing: Placing) -> Placing:
    _latest[:] = [placing]
    return placing
