"""Changes of settings that a target proposes: better ones, and ways out of refused ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from npu_workbench.base.errors import InputError
from npu_workbench.settings.options import REFINE, Option, Settings


@dataclass(frozen=True)
class Change:
    title: str
    settings: Settings


@dataclass(frozen=True)
class Conflict:
    """Settings that a project can hold, but that its target cannot be quantized with."""

    reason: str
    ways_out: tuple[Change, ...]
    """Until the user takes one, nodes are placed as if it were the first."""

    @property
    def keys(self) -> set[str]:
        return {key for way in self.ways_out for key in way.settings}


USE_REFINE = Change("Use Refine", {REFINE.key: True})


def reset(title: str, *options: Option[Any]) -> Change:
    return Change(title, {option.key: option.default for option in options})


def foreign_values(options: Iterable[Option[Any]], settings: Settings) -> Iterator[Conflict]:
    """Values that were chosen for another target, and that this one does not take."""
    for option in options:
        try:
            option.of(settings)
        except InputError as error:
            title = f"Set {option.label.lower()} to {option.default}"
            yield Conflict(str(error), (reset(title, option),))


def refuse(conflicts: Sequence[Conflict]) -> None:
    if conflicts:
        raise InputError(" ".join(conflict.reason for conflict in conflicts))
