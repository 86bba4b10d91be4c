"""What a target is given to read its vendor's results, and what it makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from npu_workbench.data.samples import Samples
from npu_workbench.errors import InputError
from npu_workbench.model.graph import Graph, Node
from npu_workbench.placement.verdicts import Placement, Verdicts
from npu_workbench.targets.options import Settings

if TYPE_CHECKING:
    from npu_workbench.targets.target import Candidate


@dataclass(frozen=True)
class Subject:
    """What the results should be about."""

    candidate: "Candidate"
    predicted: Verdicts
    calibration: Callable[[], Samples | None]
    """Read only if it is needed."""

    @property
    def network(self) -> Graph:
        return self.candidate.graph

    @property
    def settings(self) -> Settings:
        return self.candidate.settings


class Observation(Struct, frozen=True):
    placement: Placement
    reason: str = ""
    """In the compiler's own words, where it gives any."""
    subgraph: int | None = None


class Problem(Struct, frozen=True):
    text: str
    is_fatal: bool = False
    """What was built cannot be used as the project intends."""


class LayerTime(Struct, frozen=True):
    name: str
    """The compiler's name for its layer."""
    origins: tuple[int, ...]
    """Nodes of the user's file. A layer that the compiler added has none."""
    cycles: float
    seconds: float


@dataclass
class VendorResults:
    files: list[Path] = field(default_factory=list)
    """Those that had something to tell."""
    observed: dict[Node, Observation] = field(default_factory=dict)
    """Only the nodes that the results say something about."""
    subgraphs: int | None = None
    times: list[LayerTime] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def warn(self, text: str) -> None:
        self.problems.append(Problem(text))

    def fail(self, text: str) -> None:
        self.problems.append(Problem(text, is_fatal=True))


@dataclass(frozen=True)
class Reader:
    accepts: str
    """What the user can import, to follow the word "Import"."""
    read: Callable[[Sequence[Path], Subject], VendorResults]


def of_another_model(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path.name} is of another model, or of this one with other fixes, cuts or shapes: "
        f"{cause}."
    )
