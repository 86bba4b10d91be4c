"""All that the stages know of one project."""

from dataclasses import dataclass, replace

from msgspec import structs

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.sensitivity.errors import LayerErrors
from npu_workbench.compare.outcome import Outcome
from npu_workbench.compiler.accuracy_check import ACCURACY, check_accuracy
from npu_workbench.compiler.fixes.results import Fixing
from npu_workbench.compiler.results import Budgets, Check, Inspection, Quantization
from npu_workbench.compiler.vendor.results import Measurement, ReadBack
from npu_workbench.diagram.diagram import Diagram
from npu_workbench.project.project import Project
from npu_workbench.targets.vendor.toolchain import ToolchainReview


@dataclass(frozen=True, kw_only=True)
class Findings:
    """Made in one go from one project, so that no part is older than another."""

    project: Project
    inspection: Inspection
    overview: Diagram
    whole_graph: Diagram | None
    """Every layer, if the overview does not have them and they are not too many to print."""
    fixing: Fixing | None
    checks: tuple[Check, ...]
    read_back: ReadBack | None
    unread: str
    """Why the project's imported results could not be read back."""
    digests: dict[str, str]
    """Of the data and the weights, by their role."""
    versions: dict[str, str]
    variants: tuple[Outcome, ...] = ()
    # The rest needs a quantized model.
    quantization: Quantization | None = None
    errors: LayerErrors | None = None
    budgets: Budgets | None = None

    @property
    def accuracy(self) -> Accuracy | None:
        return self.quantization.accuracy if self.quantization else None

    @property
    def pairing(self) -> ToolchainReview | None:
        toolchain = self.project.chip.vendor.toolchain
        return toolchain.review(self.project.settings, self.inspection.facts) if toolchain else None

    def names(self, nodes: tuple[int, ...] | list[int]) -> tuple[str, ...]:
        return tuple(self.inspection.nodes[node].label for node in nodes)

    @property
    def board_run(self) -> Measurement | None:
        """Of this very build. Only a board's run is timed."""
        run = self.read_back.run if self.read_back else None
        return run if run and run.is_current and run.time else None

    @property
    def accuracy_check(self) -> Check:
        return check_accuracy(self.project, self.accuracy, self.errors)

    def held_to(self, project: Project) -> "Findings":
        """With the project's limits, which may have changed since."""
        held = replace(self, project=structs.replace(self.project, limits=project.limits))
        checks = (held.accuracy_check if each.title == ACCURACY else each for each in self.checks)
        return replace(held, checks=tuple(checks))

    def answers(self, project: Project) -> bool:
        return have_same_findings(self.project, project)


def have_same_findings(one: Project, other: Project) -> bool:
    is_beside_the_same = (one.results, one.variants) == (other.results, other.variants)
    return one.recipe == other.recipe and is_beside_the_same
