"""The kinds of setting that data takes, and the groups in which the window shows them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from npu_workbench.data.kinds import DataKind
from npu_workbench.data.preprocessing import Preprocessing, number_in
from npu_workbench.settings.options import Choice, Count, Option

_USUAL = Preprocessing()
_LONGEST_WINDOW = 2**24


@dataclass(frozen=True, kw_only=True)
class Real(Option[float]):
    least: float
    most: float

    @property
    def accepted(self) -> str:
        return f"a number from {self.least:g} to {self.most:g}, with a decimal point"

    def _convert(self, value: object) -> float | None:
        number = _number_or_none(str(value))
        return number if number is not None and self.least <= number <= self.most else None


@dataclass(frozen=True, kw_only=True)
class Numbers(Option[tuple[str, ...]]):
    """Kept as they were typed, so that a quotient stays one."""

    @property
    def accepted(self) -> str:
        return "numbers or quotients separated by commas, such as 0.5 or 1/255"

    def _convert(self, value: object) -> tuple[str, ...] | None:
        items = value if isinstance(value, list | tuple) else str(value).strip("[]()").split(",")
        texts = tuple(str(item).strip() for item in items)
        if texts == ("",):
            return self.default
        return texts if texts and None not in map(_number_or_none, texts) else None


def _number_or_none(text: str) -> float | None:
    try:
        return number_in(text)
    except ValueError:
        return None


@dataclass(frozen=True)
class OptionGroup:
    title: str
    kinds: frozenset[DataKind]
    options: tuple[Option[Any], ...]


def choice_option(key: str, label: str, help: str, choices: Mapping[str, str]) -> Choice[str]:
    return Choice(key=key, label=label, help=help, default=getattr(_USUAL, key), choices=choices)


def size_option(key: str, label: str, help: str, most: int = _LONGEST_WINDOW) -> Count:
    return Count(key=key, label=label, help=help, default=0, least=0, most=most, least_means="auto")


def number_option(key: str, label: str, help: str, least: float, most: float) -> Real:
    default = getattr(_USUAL, key)
    return Real(key=key, label=label, help=help, default=default, least=least, most=most)
