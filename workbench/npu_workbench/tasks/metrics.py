"""A figure of merit with its interval, and the limits that a user sets on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf, isfinite

from msgspec import Struct

from npu_workbench.base.errors import InputError, unknown_name

Interval = tuple[float, float]
TITLES = {
    "top1": "Top-1",
    "map": "mAP",
    "map50": "mAP at 0.5",
    "map75": "mAP at 0.75",
    "boxes_kept": "Boxes kept",
    "miou": "Mean IoU",
    "pixel_accuracy": "Pixel accuracy",
    "agreement": "Agreement",
    "auc": "AUC",
    "r2": "R²",
    "sqnr": "SQNR",
    "mae": "MAE",
    "rmse": "RMSE",
    "max_error": "Largest error",
}
"""By the metrics' keys."""
IN_PER_CENT = ("top1", "map", "map50", "map75", "boxes_kept", "miou", "pixel_accuracy", "agreement")
FALLING = ("mae", "rmse", "max_error")
"""The keys of the metrics for which less is better."""
RISING = tuple(key for key in TITLES if key not in FALLING)


class Metric(Struct, frozen=True):
    name: str
    unit: str
    quantized: float | None
    """None when the metric has no finite value."""
    float_model: float | None = None
    """None when the metric compares with the float model itself."""
    key: str = ""
    """What limits call it. The SQNRs of several outputs share one."""
    interval: Interval | None = None
    """Of the quantized value, at 95 %."""
    is_exact: bool = False
    """An SQNR without any noise."""

    def text(self, value: float | None) -> str:
        return "–" if value is None else f"{self._number(value)} {self.unit}".rstrip()

    @property
    def quantized_text(self) -> str:
        return "exact" if self.is_exact else self.text(self.quantized)

    @property
    def float_text(self) -> str:
        return "" if self.float_model is None else self.text(self.float_model)

    @property
    def interval_text(self) -> str:
        if self.interval is None:
            return ""
        return f"{self._number(self.interval[0])} to {self.text(self.interval[1])}"

    @property
    def merit(self) -> float:
        """Larger is better, whichever way the metric runs."""
        if self.quantized is None:
            return inf if self.is_exact else -inf
        return -self.quantized if self.key in FALLING else self.quantized

    def _number(self, value: float) -> str:
        if self.unit:
            return f"{value:.1f}"
        return f"{value:.4f}" if self.key in ("auc", "r2") and value > -10 else f"{value:.3g}"


class ClassScore(Struct, frozen=True):
    name: str
    count: int
    """Of its true boxes or pixels."""
    quantized: float
    float_model: float | None
    """None without labels. The truth is then the float model's."""

    @property
    def texts(self) -> tuple[str, str, str]:
        in_float = "" if self.float_model is None else f"{self.float_model:.1f} %"
        return f"{self.count:,}", in_float, f"{self.quantized:.1f} %"

    @property
    def lost(self) -> float:
        return (100 if self.float_model is None else self.float_model) - self.quantized


class ClassScores(Struct, frozen=True):
    """In per cent, with the class that loses most first."""

    metric: str
    counted: str
    classes: tuple[ClassScore, ...]

    @classmethod
    def of(cls, metric: str, counted: str, classes: Iterable[ClassScore]) -> "ClassScores":
        return cls(metric, counted, tuple(sorted(classes, key=lambda each: -each.lost)))


@dataclass(frozen=True)
class Limit:
    """The worst value that a metric may have."""

    key: str
    value: float

    @classmethod
    def parse(cls, text: str) -> "Limit":
        """As in top1=90, sqnr=25dB or mae=0.01."""
        name, _, figure = text.casefold().partition("=")
        key = limit_key(name)
        try:
            value = float(figure.strip().removesuffix("%").removesuffix("db"))
        except ValueError:
            value = inf
        if not isfinite(value):
            raise InputError(f"'{text}' is not a metric with a number, such as sqnr=25 or top1=90.")
        if key not in TITLES:
            raise unknown_name("metric", key, TITLES)
        return cls(key, value)

    def is_met(self, metrics: Sequence[Metric]) -> bool:
        least = -self.value if self.key in FALLING else self.value
        return worst(metrics, self.key).merit >= least

    def verdict(self, metrics: Sequence[Metric]) -> str:
        metric = worst(metrics, self.key)
        side = "at most" if self.key in FALLING else "at least"
        must = "meets" if self.is_met(metrics) else "misses"
        bound = f"{self.value:g} {metric.unit}".rstrip()
        return f"{metric.name} is {metric.quantized_text}, which {must} {side} {bound}."


def worst(metrics: Sequence[Metric], key: str) -> Metric:
    """The metric with this key or, where each output has one, the worst of them."""
    if found := [metric for metric in metrics if metric.key == key]:
        return min(found, key=lambda metric: metric.merit)
    known = ", ".join(dict.fromkeys(metric.key for metric in metrics))
    raise InputError(f"This model and data give no {key}, only {known}. Are the labels missing?")


def limit_key(typed: str) -> str:
    """From a name as people write it before an equals sign, such as "Top-1 >"."""
    return typed.lower().strip(" <>").replace("top-1", "top1").replace("-", "_")
