"""A search's curve in words, for the window and the terminal."""

from collections.abc import Iterator, Sequence

from npu_workbench.base.wording import byte_text
from npu_workbench.tasks.metrics import TITLES, Metric, worst
from npu_workbench.tuning.curve import Curve, CurvePoint, SearchGoal

FIDELITY_HELP = (
    "Fidelity is the float model's outputs over their error. It moves smoothly, so a few dozen "
    "samples can rank settings by it."
)


def shown_keys(curve: Curve, goal: SearchGoal) -> list[str]:
    """The task's main metric, and those of the goal. Fidelity stands for the errors."""
    known = [metric.key for metric in curve.points[0].metrics]
    main = [key for key in known if key not in ("sqnr", "max_error")][:1]
    return list(dict.fromkeys([*main, *(each.key for each in goal.limits if each.key in known)]))


def headings(keys: Sequence[str]) -> list[str]:
    return ["Trial", "Time", "Weights", "Fidelity", *(TITLES[key] for key in keys)]


def cells(point: CurvePoint, keys: Sequence[str]) -> list[str]:
    return [
        point.title + ", does not fit" * bool(point.obstacles),
        f"{point.factor:.2f}×",
        byte_text(point.weight_bytes),
        f"{point.fidelity:.1f} dB",
        *(_figure(point.metrics, key) for key in keys),
    ]


def gains(curve: Curve, place: int, keys: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each change that leads to a point, and what it bought."""
    for before, after in curve.path_to(place):
        parts = [f"{after.fidelity - before.fidelity:+.1f} dB"]
        for key in keys:
            old, new = (_figure(each.metrics, key) for each in (before, after))
            parts += [f"{TITLES[key]} {old} → {new}"] * (old != new)
        if percent := round(100 * (after.factor / before.factor - 1)):
            parts.append(f"time {percent:+} %")
        if len(after.obstacles) < len(before.obstacles):
            parts.append("it fits")
        yield after.title, ", ".join(parts)


def _figure(metrics: Sequence[Metric], key: str) -> str:
    """A cut can change what the outputs mean."""
    return worst(metrics, key).quantized_text if any(m.key == key for m in metrics) else "–"
