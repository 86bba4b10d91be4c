"""Accuracy against the cost of 16-bit layers. None of it needs onnx."""

from dataclasses import dataclass

from npu_workbench.base.errors import InputError
from npu_workbench.project.project import Project
from npu_workbench.settings.options import REFINE, LayerNames
from npu_workbench.tasks.metrics import Limit, Metric

COST_BASIS = (
    "Time is estimated from the 8-bit rates, assuming that 16 bits take four times as long for a "
    "MAC and twice as long for a weight or an output. No board has confirmed that."
)


@dataclass(frozen=True)
class CurvePoint:
    settings: dict[str, tuple[str, ...]]
    """The target's lists, by their keys."""
    factor: float
    """The estimated time over that with 8 bits, which is TIDL's mixed_precision_factor."""
    weight_bytes: int
    metrics: tuple[Metric, ...]

    @property
    def layers(self) -> int:
        return sum(map(len, self.settings.values()))


@dataclass(frozen=True)
class Curve:
    points: tuple[CurvePoint, ...]
    """From no 16-bit layer to the most. Each has the layers of the one before."""
    basis: str
    """The samples that the metrics were emulated on."""
    choice: int | None = None
    """The point that answers the goal or the factor, if one was given and can be met."""


@dataclass(frozen=True)
class SearchGoal:
    """The cheapest lists that meet a goal, or the best within a factor, or both."""

    limit: Limit | None = None
    factor: float | None = None

    def __post_init__(self) -> None:
        if self.factor is not None and not 1 < self.factor < float("inf"):
            raise InputError(
                f"mixed_precision_factor cannot be {self.factor:g}: it is the time allowed over "
                "the time with 8 bits, and so above 1."
            )


def list_options(project: Project) -> list[LayerNames]:
    return [option for option in project.chip.options if isinstance(option, LayerNames)]


def without_lists(project: Project) -> Project:
    """Where a search starts, and so what its curve is about. Lists go with the vendor's method."""
    options = list_options(project)
    start = project.with_settings({option.key: () for option in options})
    is_refined_unasked = REFINE.key not in start.settings and start.effective_settings.get(
        REFINE.key
    )
    return start.with_settings({REFINE.key: False}) if options and is_refined_unasked else start


def with_lists(project: Project, point: CurvePoint) -> Project:
    return without_lists(project).with_settings(point.settings)


def why_no_search(project: Project) -> str:
    """Empty if 16-bit lists would have an effect."""
    options, chip = list_options(project), project.chip
    if not options:
        return f"The {chip.title} has no lists of 16-bit layers."
    try:
        chip.numerics.scheme(project.with_settings({options[0].key: ("any",)}).settings)
    except InputError as refusal:
        return str(refusal)
    return chip.numerics.idle_settings(without_lists(project).settings).get(options[0].key, "")
