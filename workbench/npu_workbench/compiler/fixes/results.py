"""What a front end is told about fixes. None of it needs onnx."""

from dataclasses import dataclass, replace

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.base.wording import byte_text, count_text, counted


@dataclass(frozen=True)
class FixOutline:
    """An entry of the `fixes` setting."""

    entry: str
    title: str
    is_exact: bool
    origins: tuple[int, ...]
    """The node that it rewrites; none if it found nothing to do."""


@dataclass(frozen=True)
class FixCost:
    """Of the layers that a fix changes. Sizes are what it adds, without a vendor's padding."""

    seconds_before: float | None
    seconds_after: float | None
    """Estimated. None where too little is published."""
    macs: int
    weight_bytes: int
    ram_bytes: int

    @property
    def saving(self) -> float:
        """In seconds; 0 where there is no telling."""
        before, after = self.seconds_before, self.seconds_after
        return 0.0 if before is None or after is None else before - after

    def delayed(self, seconds: float) -> "FixCost":
        after = self.seconds_after
        return self if after is None else replace(self, seconds_after=after + seconds)

    @property
    def text(self) -> str:
        before, after = map(latency_text, (self.seconds_before, self.seconds_after))
        if self.seconds_after is None:
            time = "No estimate of time"
        elif self.seconds_before is None:
            time = f"{after} once fixed (estimated), unknown before"
        else:
            time = f"{before} → {after} (estimated)"
        sizes = (
            ("MACs", self.macs, count_text),
            ("weights", self.weight_bytes, byte_text),
            ("RAM", self.ram_bytes, byte_text),
        )
        added = [f"{name} {'+' if n > 0 else '−'}{text(abs(n))}" for name, n, text in sizes if n]
        same = [] if self.weight_bytes or self.ram_bytes else ["same memory"]
        return f"{time}; {', '.join(added + same)}."


@dataclass(frozen=True)
class FixOffer:
    origins: tuple[int, ...]
    """The node to rewrite, then the others that gain by it."""
    title: str
    is_exact: bool
    entries: tuple[str, ...]
    """What to add to the `fixes` setting."""
    cost: FixCost | None

    @property
    def is_slower(self) -> bool:
        return self.cost is not None and self.cost.saving < 0

    @property
    def is_recommended(self) -> bool:
        """Whether Fix all would apply it."""
        return self.is_exact and not self.is_slower

    @property
    def balance(self) -> str:
        """The gain beside the cost."""
        gain = f"Helps {counted(len(self.origins), 'node')}."
        return f"{gain} {self.cost.text}" if self.cost else gain


@dataclass(frozen=True)
class ToolsOffer:
    """A release of the vendor's tools that takes nodes which the project's refuses."""

    tools: str
    origins: tuple[int, ...]

    @property
    def summary(self) -> str:
        more = counted(len(self.origins), "more node")
        return f"Tools {self.tools} take {more}. The board's SDK must go with them."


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
    cost: FixCost | None = None
    """Of all fixes together."""
    reworded: int = 0
    """How many nodes took their normal form on opening, which needs no fix."""

    @property
    def summary(self) -> str:
        if self.difference is None:
            return "The whole model cannot be run on random inputs, so each fix was checked alone."
        return f"The outputs differ by at most {self.difference:.2g} (onnxruntime, random inputs)."
