"""The kinds of value that only TIDL's options take."""

from dataclasses import dataclass
from math import inf
from pathlib import Path

import msgspec

from npu_workbench.settings.options import Choice, Text, setting_text


@dataclass(frozen=True, kw_only=True)
class Switch(Choice[str]):
    """A flag that can also be left to the workbench."""

    def _convert(self, value: object) -> str | None:
        if value == self.default:
            return self.default
        return setting_text(msgspec.convert(value, bool, strict=False))


@dataclass(frozen=True, kw_only=True)
class Fraction(Text):
    """A number that may be left empty. TI writes -1 for that."""

    least: float = 0.0
    most: float = inf

    @property
    def accepted(self) -> str:
        upper = f"to {self.most:g}" if self.most < inf else "on"
        return f"a number from {self.least:g} {upper}, with a decimal point, or nothing"

    def _convert(self, value: object) -> str | None:
        if value == "" or (number := msgspec.convert(value, float, strict=False)) == -1:
            return ""
        return repr(number) if self.least <= number <= self.most and number < inf else None


@dataclass(frozen=True, kw_only=True)
class Prototxt(Text):
    """A file that the hand-off takes along."""

    @property
    def accepted(self) -> str:
        return "the path of a .prototxt file"

    def _convert(self, value: object) -> str | None:
        if not (text := msgspec.convert(value, str).strip('"')):
            return ""
        return str(Path(text).absolute()) if text.lower().endswith(".prototxt") else None
