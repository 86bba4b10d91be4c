"""What became of one project of a comparison. None of it needs onnx."""

from dataclasses import dataclass, field

from npu_workbench.base.progress import Step
from npu_workbench.compare.weights import Sketches
from npu_workbench.compiler.results import Budgets, Inspection, Quantization
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Project


@dataclass(frozen=True)
class Outcome:
    """The results of the stages that it got through."""

    project: Project
    inspection: Inspection | None = None
    quantization: Quantization | None = None
    budgets: Budgets | None = None
    failure: str = ""
    """Why it got no further."""
    layer_errors: dict[int, float] | None = None
    """What each layer's own rounding costs, under its first node. None if that was not sought."""
    weights: Sketches = field(default_factory=dict, compare=False)

    @property
    def problems(self) -> list[str]:
        """Why this model cannot be deployed in this way, whatever the limits."""
        return [each for each in (self.failure, self._blockage, self._overflow) if each]

    @property
    def lacks_layer_errors(self) -> bool:
        """They could be found, and have not been."""
        has_float = self.inspection is not None and not self.inspection.is_prequantized
        is_quantized = self.quantization is not None and not self.failure
        return has_float and is_quantized and self.layer_errors is None

    @property
    def notices(self) -> tuple[str, ...]:
        stages = (self.inspection, self.quantization)
        notices = (notice for stage in stages if stage for notice in stage.notices)
        return tuple(notice for notice in notices if notice not in self.failure)

    @property
    def _blockage(self) -> str:
        if self.inspection is None:
            return ""
        pairs = zip(self.inspection.nodes, self.inspection.verdicts, strict=True)
        blocked = [pair for pair in pairs if pair[1].placement is Placement.BLOCKED]
        if not blocked:
            return ""
        (node, verdict), more = blocked[0], len(blocked) - 1
        which = f"{node.label} and {more:,} more" if more else node.label
        return " ".join((f"Blocked at {which}.", *(each.message for each in verdict.reasons[:1])))

    @property
    def _overflow(self) -> str:
        if self.budgets is None:
            return ""
        memory = self.budgets.memory
        return " ".join(
            f"It needs {memory.unit.text(need.used)} of {name}, "
            f"and has {memory.unit.text(need.available)}."
            for name, need in (("RAM", memory.ram), ("flash", memory.flash))
            if need.available and need.used > need.available
        )


@dataclass(frozen=True)
class Progress:
    place: int
    """Of the project under way, from 0."""
    count: int
    step: Step

    @property
    def title(self) -> str:
        return f"{self.place + 1} of {self.count}: {self.step.stage}"
