"""What a vendor's compiler and a board said, in the terms of the user's file. It needs no onnx."""

from pathlib import Path

from msgspec import Struct

from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.readback import LayerTime, Observation, Problem


class Disagreement(Struct, frozen=True):
    origin: int
    name: str
    op_type: str
    predicted: Placement
    measured: Placement
    reason: str
    """The compiler's, or else the one that the prediction had."""


class ReadBack(Struct, frozen=True):
    """All of it is measured."""

    files: tuple[Path, ...]
    nodes: tuple[Observation | None, ...]
    """For each node of the user's file, in its order. None where the results say nothing."""
    subgraphs: int | None
    disagreements: tuple[Disagreement, ...]
    times: tuple[LayerTime, ...]
    """Of the accelerator's layers, in the order in which they ran."""
    problems: tuple[Problem, ...]
    facts: dict[str, str]
    """Versions, sizes and the like, as the tools print them."""

    @property
    def seconds(self) -> float | None:
        return sum(layer.seconds for layer in self.times) if self.times else None

    @property
    def has_failed(self) -> bool:
        return any(problem.is_fatal for problem in self.problems)

    @property
    def agreement(self) -> str:
        told, differing = sum(each is not None for each in self.nodes), len(self.disagreements)
        if not told:
            return "The results do not say where any node runs."
        if differing:
            return f"The compiler disagrees with the prediction on {differing:,} of {told:,} nodes."
        return f"The compiler agrees with the prediction on {told:,} of {told:,} nodes."
