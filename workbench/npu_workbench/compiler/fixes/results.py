"""What a front end is told about fixes. None of it needs onnx."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FixOutline:
    """An entry of the `fixes` setting."""

    entry: str
    title: str
    is_exact: bool
    origins: tuple[int, ...]
    """The node that it rewrites; none if it found nothing to do."""


@dataclass(frozen=True)
class FixOffer:
    origins: tuple[int, ...]
    """The node to rewrite, then the others that gain by it."""
    title: str
    is_exact: bool
    entries: tuple[str, ...]
    """What to add to the `fixes` setting."""


@dataclass(frozen=True)
class ToolsOffer:
    """A release of the vendor's tools that takes nodes which the project's refuses."""

    tools: str
    origins: tuple[int, ...]

    @property
    def summary(self) -> str:
        count = len(self.origins)
        return (
            f"Tools {self.tools} take {count:,} more node{'s' * (count > 1)}. "
            "The board's SDK must go with them."
        )


@dataclass(frozen=True)
class FixCheck:
    fix: FixOutline
    difference: float
    """The largest change in the node's result, on random inputs."""


@dataclass(frozen=True)
class Fixing:
    setting: tuple[str, ...]
    """The whole new value of `fixes`."""
    checks: tuple[FixCheck, ...]
    difference: float | None
    """The largest change in any output, through all fixes; None if the model cannot be run."""

    @property
    def summary(self) -> str:
        if self.difference is None:
            return "The whole model cannot be run on random inputs, so each fix was checked alone."
        return f"The outputs differ by at most {self.difference:.2g} (onnxruntime, random inputs)."
