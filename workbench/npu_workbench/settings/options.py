"""Settings as data: the command line, project files and the window all work from these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from npu_workbench.base.errors import InputError

Value = bool | int | float | str | tuple[str, ...]
Settings = Mapping[str, Value]
"""What the user has chosen, by key."""

Kind = TypeVar("Kind", bound=Value)


@dataclass(frozen=True, kw_only=True)
class Option(Generic[Kind]):
    key: str
    """In the vendor's spelling, where there is one."""
    label: str
    help: str
    default: Kind
    """The vendor's, where there is one."""
    preferred: Callable[[Settings], Kind] | None = None
    """What holds until the user chooses, where the workbench does better than the default."""
    is_a_choice: bool = False
    """Giving it at all decides something, so a project keeps it even at its default."""
    affects_placement: bool = False
    """Such an option is shown beside the graph, the others with quantization."""
    affects_output: bool = False
    """It bears on the C, the hand-off or a check, and never on the program. Compile shows it."""
    is_advanced: bool = False
    """Few people need it, so the window folds it away."""
    binds_quantized: bool = False
    """It matters even for a model that brings its own scales."""

    def of(self, settings: Settings) -> Kind:
        if self.key in settings:
            return self.parse(settings[self.key])
        return self.preferred(settings) if self.preferred else self.default

    @property
    def unset(self) -> Value:
        """The value that takes the setting back."""
        return "" if self.is_a_choice else self.default

    def parse(self, value: object) -> Kind:
        """Accept a value as a project file stores it, or as text."""
        try:
            parsed = self._convert(value.strip() if isinstance(value, str) else value)
        except msgspec.ValidationError:
            parsed = None
        if parsed is None:
            raise InputError(f"{self.key} cannot be '{value}': it takes {self.accepted}.")
        return parsed

    @property
    def accepted(self) -> str:
        raise NotImplementedError

    def _convert(self, value: object) -> Kind | None:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Flag(Option[bool]):
    @property
    def accepted(self) -> str:
        return "0 or 1 (false or true)"

    def _convert(self, value: object) -> bool:
        return msgspec.convert(value, bool, strict=False)


@dataclass(frozen=True, kw_only=True)
class Count(Option[int]):
    least: int = 1
    most: int
    least_means: str = ""
    """What the least value stands for, where it is no count."""

    @property
    def accepted(self) -> str:
        return f"a whole number from {self.least} to {self.most}"

    def _convert(self, value: object) -> int | None:
        number = msgspec.convert(value, int, strict=False)
        return number if self.least <= number <= self.most else None


@dataclass(frozen=True, kw_only=True)
class Text(Option[str]):
    default: str = ""

    @property
    def accepted(self) -> str:
        return "text"

    def _convert(self, value: object) -> str | None:
        return str(msgspec.convert(value, str | int))


@dataclass(frozen=True, kw_only=True)
class Choice(Option[Kind]):
    choices: Mapping[Kind, str] = field(hash=False)
    """Each value, with what it means."""
    refused: Mapping[Kind, str] = field(default_factory=dict, hash=False)
    """Values that the vendor knows but that cannot be used here, with the reason."""

    @property
    def accepted(self) -> str:
        return " or ".join(f"{value} ({meaning})" for value, meaning in self.choices.items())

    def _convert(self, value: object) -> Kind | None:
        for choice, reason in self.refused.items():
            if str(choice) == str(value):
                raise InputError(
                    f"{self.key} cannot be {choice}: {reason}. It takes {self.accepted}."
                )
        return next((choice for choice in self.choices if str(choice) == str(value)), None)


@dataclass(frozen=True, kw_only=True)
class NameList(Option[tuple[str, ...]]):
    default: tuple[str, ...] = ()

    @property
    def accepted(self) -> str:
        return "names separated by commas"

    def _convert(self, value: object) -> tuple[str, ...]:
        if isinstance(value, str):
            value = [name.strip() for name in value.split(",")]
        return tuple(dict.fromkeys(filter(None, msgspec.convert(value, list[str]))))


@dataclass(frozen=True, kw_only=True)
class LayerNames(NameList):
    """A list that the window shows as a column of check boxes, one per layer."""

    needs_weights: bool = False
    idle_on: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Why listing a layer has no effect, by the operator type of its first node."""


REFINE = Flag(
    key="refine",
    label="Refine",
    help="The workbench's own method. It equalises channels, rounds weights so that their errors "
    "cancel, and corrects each channel's mean. Without it, the vendor's method is used.",
    default=False,
    preferred=lambda _: True,
    is_a_choice=True,
)


def setting_text(value: Value) -> str:
    """As --set takes it."""
    if isinstance(value, tuple):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)
