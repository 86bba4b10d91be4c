"""An outcome's figures, each with its basis, and how they stand to the limits."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from math import inf

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.cost.latency import Latency, latency_text
from npu_workbench.analysis.cost.memory import Memory, Unit
from npu_workbench.base.wording import byte_text, percent_text
from npu_workbench.compare.outcome import Outcome
from npu_workbench.compiler.results import Inspection, why_no_latency
from npu_workbench.data.kinds import RANDOM
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.limits import QUANTITIES, Limits, Quantity
from npu_workbench.tasks.metrics import TITLES, Interval, worst

CPU_LATENCY = "cpu_latency"
COSTS = ("latency", "ram", "flash")
FIGURES = {**QUANTITIES, CPU_LATENCY: Quantity("CPU alone", "ms")}


@dataclass(frozen=True)
class Measure:
    value: float | None = None
    """In the unit of its quantity. An SQNR without any noise is infinite."""
    text: str = "–"
    basis: str = ""
    detail: str = ""
    """How the value was found, or why there is none."""
    interval: Interval | None = None
    is_partial: bool = False
    """Some layers are left out, so the whole is more."""
    is_meaningless: bool = False
    """It was calibrated or scored on random data."""


Measures = dict[str, Measure]
_Found = Iterator[tuple[str, Measure]]


def readings_of(outcome: Outcome) -> Measures:
    """Every figure has one."""
    lack = "The run failed." if outcome.failure else "There is no calibration data."
    readings = dict.fromkeys(FIGURES, Measure(detail=lack))
    if outcome.inspection:
        readings.update(_placement(outcome.inspection))
    if outcome.quantization:
        data = outcome.project.evaluation or outcome.project.calibration
        readings.update(_accuracy(outcome.quantization.accuracy, is_noise=data == RANDOM))
    if budgets := outcome.budgets:
        readings.update(_memory(budgets.memory))
        readings.update(_latency(budgets.latency, why_no_latency(outcome.project.chip)))
    return readings


def axis_unit(cost: str, largest: float) -> tuple[float, str]:
    """The multiple that suits an axis up to this value, and its name."""
    is_size = FIGURES[cost].unit == "bytes"
    units = {1: "bytes", 1e3: "kB", 1e6: "MB"} if is_size else {1e-3: "µs", 1: "ms"}
    multiple = max((each for each in units if 2 * each <= largest), default=min(units))
    return multiple, units[multiple]


def _placement(inspection: Inspection) -> _Found:
    basis, share = inspection.basis, inspection.offloaded_share
    if share is None:
        yield "offload", Measure(detail="The model has no MACs.")
    else:
        detail = "The share of MACs on the accelerator."
        yield "offload", Measure(round(100 * share, 10), percent_text(share), basis, detail)
    yield "subgraphs", Measure(inspection.subgraphs, f"{inspection.subgraphs:,}", basis)
    refused = inspection.count(Placement.FALLBACK) + inspection.count(Placement.BLOCKED)
    detail = f"Nodes that fall back or are blocked, of {len(inspection.nodes):,}."
    yield "fallbacks", Measure(refused, f"{refused:,}", basis, detail)


def _accuracy(accuracy: Accuracy | None, is_noise: bool) -> _Found:
    if accuracy is None:
        yield from dict.fromkeys(TITLES, Measure(detail="There is no data to score on.")).items()
        return
    is_random = accuracy.is_random or is_noise
    found = dict.fromkeys(metric.key for metric in accuracy.metrics)
    for key in TITLES:
        if key not in found:
            yield key, Measure(detail=f"This model and data give only {', '.join(found)}.")
            continue
        metric = worst(accuracy.metrics, key)
        details = (
            f"{metric.name} on {accuracy.basis}.",
            metric.interval_text and f"95 % interval: {metric.interval_text}.",
            metric.float_text and f"In float: {metric.float_text}.",
        )
        reading = Measure(
            inf if metric.is_exact else metric.quantized,
            metric.quantized_text,
            "emulated" + ", random data" * is_random,
            " ".join(filter(None, details)),
            metric.interval,
            is_meaningless=is_random,
        )
        yield key, reading


def _memory(memory: Memory) -> _Found:
    """In bytes for every target, or they could not be compared."""
    for key, need in (("ram", memory.ram), ("flash", memory.flash)):
        size = need.used * (2 if memory.unit is Unit.WORDS else 1)
        detail = f"{memory.unit.text(need.used)}. {memory.basis}"
        yield key, Measure(size, byte_text(size), "estimated", detail)


def _latency(latency: Latency | None, why_none: str) -> _Found:
    if latency is None:
        yield from dict.fromkeys(("latency", CPU_LATENCY), Measure(detail=why_none)).items()
        return
    detail = " ".join((f"{str(latency.error).capitalize()}.", *latency.notes))
    is_partial = latency.untimed > 0
    for key, seconds in (("latency", latency.seconds), (CPU_LATENCY, latency.cpu_seconds)):
        if seconds is None:
            yield key, Measure(detail="No timings are published for these layers on the CPU.")
        else:
            text = "≥ " * is_partial + latency_text(seconds)
            yield key, Measure(1e3 * seconds, text, "estimated", detail, is_partial=is_partial)


class Ruling(StrEnum):
    MET = "met"
    MISSED = "missed"
    NOT_JUDGED = "not judged"


@dataclass(frozen=True)
class Judgement:
    key: str
    limit: float
    finding: Ruling
    message: str


def judge(limits: Limits, readings: Measures) -> tuple[Judgement, ...]:
    return tuple(_judge(key, limit, readings[key]) for key, limit in limits.items())


def _judge(key: str, limit: float, reading: Measure) -> Judgement:
    quantity, value = QUANTITIES[key], reading.value
    bound = f"{quantity.side} {quantity.text(limit)}"

    def not_judged(why: str) -> Judgement:
        message = f"{quantity.title} cannot be held to {bound}. {why}"
        return Judgement(key, limit, Ruling.NOT_JUDGED, message)

    if value is None:
        return not_judged("It has no finite value." if reading.basis else reading.detail)
    if reading.is_meaningless:
        return not_judged("It rests on random data.")
    is_met = value <= limit if quantity.is_cost else value >= limit
    if is_met and reading.is_partial:
        return not_judged("Some layers have no estimate.")
    # Rounded to three digits, a size could seem to meet the limit that it misses.
    shown = quantity.text(value) if quantity.unit == "bytes" else reading.text
    verb = "meets" if is_met else "misses"
    message = f"{quantity.title} is {shown} ({reading.basis}), which {verb} the limit of {bound}."
    return Judgement(key, limit, Ruling.MET if is_met else Ruling.MISSED, message)
