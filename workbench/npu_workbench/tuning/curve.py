"""What a search for settings is after, and what it has found. None of it needs onnx."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from npu_workbench.base.errors import InputError
from npu_workbench.project.project import Project
from npu_workbench.settings.options import LayerNames, Value
from npu_workbench.tasks.metrics import FALLING, Limit, Metric, worst

USUAL_FACTOR = 1.3
"""The time allowed over the time with 8 bits, unless a goal needs more."""
_AGAINST_FLOAT = ("sqnr", "agreement", "max_error")
"""Without labels, any other metric is missing or only stands in for the real one."""


@dataclass(frozen=True)
class CurvePoint:
    """Settings that were quantized in full, so that it shows what applying them gives."""

    title: str
    settings: Mapping[str, Value]
    """The changes to the project that was searched."""
    parent: int | None
    """The place on the curve of the point to which this one made its change."""
    factor: float
    """The estimated time over that with 8 bits, which is TIDL's mixed_precision_factor."""
    seconds: float | None
    weight_bytes: int
    metrics: tuple[Metric, ...]
    fidelity: float
    """Decibels to the float model. It moves smoothly, so a few samples can rank points by it."""
    obstacles: tuple[str, ...]
    """What does not fit the device, or a limit on anything but accuracy."""


@dataclass(frozen=True)
class Curve:
    points: tuple[CurvePoint, ...]
    """Those without 16-bit lists as they were tried, then those with ever longer lists."""
    basis: str
    """The samples that the metrics were emulated on."""
    time_basis: str
    choice: int | None
    """The best so far. A search for lists alone has none unless its goal or factor picks one."""

    def path_to(self, place: int) -> Iterator[tuple[CurvePoint, CurvePoint]]:
        """Each change that leads to a point, as the points before and after it."""
        if (parent := self.points[place].parent) is not None:
            yield from self.path_to(parent)
            yield self.points[parent], self.points[place]


@dataclass(frozen=True)
class SearchGoal:
    """The cheapest settings that meet some limits, or the best within a factor, or both."""

    limits: tuple[Limit, ...] = ()
    factor: float | None = None
    lists_only: bool = False
    """Change only the 16-bit lists, and trace their whole curve."""

    def __post_init__(self) -> None:
        if self.factor is not None and not 1 <= self.factor < inf:
            raise InputError(
                f"The factor cannot be {self.factor:g}: it is the time allowed over the time with "
                "8 bits, and so 1 or above 1."
            )

    def may_be_met(self, metrics: Sequence[Metric]) -> bool:
        """As far as these metrics tell."""
        known = {metric.key for metric in metrics}
        return all(limit.is_met(metrics) for limit in self.limits if limit.key in known)

    def is_surely_met(self, metrics: Sequence[Metric]) -> bool:
        """On other samples too: each metric's whole interval is within its limit."""
        known = {metric.key for metric in metrics}
        return bool(self.limits) and all(
            limit.key in known and _is_beyond_doubt(limit, worst(metrics, limit.key))
            for limit in self.limits
        )


def _is_beyond_doubt(limit: Limit, metric: Metric) -> bool:
    if metric.float_model is None and metric.key not in _AGAINST_FLOAT:
        return False
    if metric.interval:
        metric = replace(metric, quantized=metric.interval[metric.key in FALLING])
    return limit.is_met([metric])


def changed(project: Project, settings: Mapping[str, Value]) -> Project:
    """Fine-tuned weights suit only the settings that they were trained with."""
    result = project.with_settings(settings)
    return project if result == project else replace(result, trained=None)


def list_options(project: Project) -> list[LayerNames]:
    return [option for option in project.chip.options if isinstance(option, LayerNames)]


def without_lists(project: Project) -> Project:
    return project.with_settings({option.key: () for option in list_options(project)})


def why_no_lists(project: Project) -> str:
    """Empty if 16-bit lists would have an effect."""
    if not (options := list_options(project)):
        return f"The {project.chip.title} has no lists of 16-bit layers."
    idle = project.chip.numerics.idle_settings(without_lists(project).settings)
    return idle.get(options[0].key, "")
