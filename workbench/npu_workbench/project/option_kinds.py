"""The kinds of option that data needs, beyond those of the targets."""

from dataclasses import dataclass

import msgspec

from npu_workbench.data.preprocessing import number_in
from npu_workbench.targets.options import NameList, Option


@dataclass(frozen=True, kw_only=True)
class Text(Option[str]):
    default: str = ""

    @property
    def accepted(self) -> str:
        return "text"

    def _convert(self, value: object) -> str:
        return str(msgspec.convert(value, str | int))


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


@dataclass(frozen=True, kw_only=True)
class ClassNames(NameList):
    """A name's place is its number, so one that comes twice stays twice."""

    def _convert(self, value: object) -> tuple[str, ...]:
        if isinstance(value, str):
            value = [name.strip() for name in value.split(",")]
        return tuple(filter(None, msgspec.convert(value, list[str])))


@dataclass(frozen=True, kw_only=True)
class Assignments(Option[tuple[str, ...]]):
    default: tuple[str, ...] = ()
    form: str

    @property
    def accepted(self) -> str:
        return f"{self.form}, once for each input, separated by commas"

    def _convert(self, value: object) -> tuple[str, ...] | None:
        if isinstance(value, dict):
            value = [f"{name}={given}" for name, given in value.items()]
        items = value.split(",") if isinstance(value, str) else msgspec.convert(value, list[str])
        pairs = [[side.strip() for side in item.split("=", 1)] for item in items if item.strip()]
        is_whole = all(len(pair) == 2 and all(pair) for pair in pairs)
        is_unique = len({pair[0] for pair in pairs}) == len(pairs)
        return tuple(map("=".join, pairs)) if is_whole and is_unique else None


def _number_or_none(text: str) -> float | None:
    try:
        return number_in(text)
    except ValueError:
        return None
