"""Hold figures to limits. A limit that cannot be judged is not met."""

from dataclasses import dataclass
from enum import StrEnum

from npu_workbench.project.limits import QUANTITIES, Limits
from npu_workbench.report.comparison.readings import Measure, Measures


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
