"""The worst figures that a project accepts, by key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.tasks.metrics import FALLING, IN_PER_CENT, TITLES, limit_key

Limits = Mapping[str, float]
_NUMBER_AND_UNIT = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(.*)")
_BYTES = {"b": 1, "kb": 1e3, "mb": 1e6, "kib": 2**10, "mib": 2**20}


@dataclass(frozen=True)
class Quantity:
    title: str
    unit: str = ""
    is_cost: bool = True
    """Less is better, so its limit is a most and not a least."""
    multiples: Mapping[str, float] = field(default_factory=dict)
    """Other units that may be typed, in lower case."""

    @property
    def side(self) -> str:
        return "at most" if self.is_cost else "at least"

    def text(self, value: float) -> str:
        return f"{value:.12g} {self.unit}".rstrip()


_METRIC_UNITS = dict.fromkeys(IN_PER_CENT, "%") | {"sqnr": "dB"}
QUANTITIES = {
    **{key: Quantity(TITLES[key], _METRIC_UNITS.get(key, ""), key in FALLING) for key in TITLES},
    "offload": Quantity("Offload", "%", is_cost=False),
    "subgraphs": Quantity("Subgraphs"),
    "fallbacks": Quantity("Fallbacks"),
    "ram": Quantity("RAM", "bytes", multiples=_BYTES),
    "flash": Quantity("Flash", "bytes", multiples=_BYTES),
    "latency": Quantity("Latency", "ms", multiples={"s": 1e3, "us": 1e-3, "µs": 1e-3}),
}


def with_limits(limits: Limits, changes: Mapping[str, object]) -> dict[str, float]:
    """A value is a number, with or without a unit. `none` or nothing lifts the limit."""
    result = dict(limits)
    for name, value in changes.items():
        key = limit_key(name)
        if key not in QUANTITIES:
            raise unknown_name("limit", key, QUANTITIES)
        if (text := str(value).strip()).lower() in ("", "none"):
            result.pop(key, None)
        else:
            result[key] = _number(key, text)
    return result


def _number(key: str, text: str) -> float:
    quantity = QUANTITIES[key]
    factors = {"": 1.0, quantity.unit.lower(): 1.0, **quantity.multiples}
    match = _NUMBER_AND_UNIT.fullmatch(text.lower())
    if match and match[2] in factors and isfinite(value := float(match[1]) * factors[match[2]]):
        return float(f"{value:.12g}")
    unit = f", in {quantity.unit}" if quantity.unit else ""
    raise InputError(f"The limit {key} cannot be '{text}': it takes a number{unit}.")
