"""What the stages hand to a front end. None of it needs onnx."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.analysis.cost.latency import Latency
from npu_workbench.analysis.cost.memory import Memory
from npu_workbench.compiler.fixes.results import FixOutline, ToolsOffer
from npu_workbench.model.layers import Kind
from npu_workbench.model.outline import NodeOutline, TensorOutline
from npu_workbench.placement.verdicts import Placement, Verdict, count_subgraphs
from npu_workbench.quantize.training.records import Tuning
from npu_workbench.targets.target import Target
from npu_workbench.targets.vendor.handoff import Build
from npu_workbench.targets.vendor.toolchain import ModelFacts

TIGHT_SHARE = 0.8
"""Of a memory. Code, stack and the rest of the firmware need room too."""


class LayerOutline(Struct, frozen=True, gc=False):
    name: str
    kind: Kind
    op_types: tuple[str, ...]
    origins: tuple[int, ...]
    weight_bits: int | None
    """None without weights, or where the layer runs in float."""
    output_bits: int | None
    is_pulled_in: bool = False
    """The output is wide only because a neighbour cannot change width."""


@dataclass(frozen=True)
class Inspection:
    """A model and its placement. Nodes and verdicts are in the file's order."""

    inputs: tuple[TensorOutline, ...]
    outputs: tuple[TensorOutline, ...]
    nodes: tuple[NodeOutline, ...]
    verdicts: tuple[Verdict, ...]
    layers: tuple[LayerOutline, ...]
    notices: tuple[str, ...]
    opset: int
    """Of ONNX's own operators; 0 if the model uses none."""
    ir_version: int
    is_prequantized: bool
    fixes: tuple[FixOutline, ...]
    basis: str
    """Of the verdicts: predicted, or measured by the vendor's compiler."""
    digest: str
    """A hash of the model's file and its external weights."""
    better_tools: ToolsOffer | None = None
    inner: Mapping[int, Sequence[tuple[int, Verdict]]] = field(default_factory=dict)
    """For an If or a function that was inlined, the MACs and the verdict of each node inside."""

    @cached_property
    def subgraphs(self) -> int:
        return count_subgraphs(verdict for _, verdict in self._work)

    @cached_property
    def offloaded_share(self) -> float | None:
        """The share of MACs on the accelerator; None for a model without any."""
        total = self._macs(
            *(placement for placement in Placement if placement is not Placement.CUT)
        )
        return self._macs(Placement.ACCELERATOR) / total if total else None

    @property
    def facts(self) -> ModelFacts:
        """What a toolchain needs to know of the model."""
        is_refused = any(placement.is_refusal for placement in self._counts)
        return ModelFacts(self.opset, self.ir_version, is_fully_offloaded=not is_refused)

    def traced(self, start: Iterable[int], downstream: bool) -> list[int]:
        """These nodes, with all that depend on them or all that they depend on."""

        def sides(node: NodeOutline) -> list[set[str]]:
            names = [{tensor.name for tensor in side} for side in (node.inputs, node.outputs)]
            return names if downstream else names[::-1]

        takers = defaultdict(list)
        for index, node in enumerate(self.nodes):
            for name in sides(node)[0] - {""}:
                takers[name].append(index)
        pending = list(found := set(start))
        while pending:
            fresh = {
                n for name in sides(self.nodes[pending.pop()])[1] for n in takers[name]
            } - found
            found |= fresh
            pending += fresh
        return sorted(found)

    def count(self, placement: Placement) -> int:
        return self._counts[placement]

    @cached_property
    def _counts(self) -> Counter[Placement]:
        return Counter(verdict.placement for verdict in self.verdicts)

    @cached_property
    def _work(self) -> list[tuple[int, Verdict]]:
        pairs = enumerate(zip(self.nodes, self.verdicts, strict=True))
        return [each for at, (node, v) in pairs for each in self.inner.get(at, [(node.macs, v)])]

    def _macs(self, *placements: Placement) -> int:
        return sum(macs for macs, verdict in self._work if verdict.placement in placements)


@dataclass(frozen=True)
class Quantization:
    accuracy: Accuracy | None
    """None for a model that was quantized already, and has no data to be scored on."""
    weight_bytes: int
    """Integer weights at their stated widths, with no vendor's padding or packing."""
    notices: tuple[str, ...]
    is_random: bool
    """Calibrated on random data, so that the ranges mean nothing."""
    tuning: Tuning | None


class Status(StrEnum):
    PASSED = "passed"
    WARNING = "warning"
    FAILED = "failed"
    NOT_RUN = "not run"
    ESTIMATED = "estimated"
    """A figure, with no limit to hold it to."""


class Check(Struct, frozen=True):
    title: str
    status: Status
    detail: str
    """Its first line stands alone. Any others are a tool's own words."""
    origins: tuple[int, ...] = ()
    """The nodes of the user's file that it is about."""

    @property
    def summary(self) -> str:
        return self.detail.partition("\n")[0]

    @property
    def log(self) -> str:
        return self.detail.partition("\n")[2]


@dataclass(frozen=True)
class Budgets:
    memory: Memory
    latency: Latency | None
    """None where there is no basis for an estimate."""


@dataclass(frozen=True)
class Compilation:
    quantization: Quantization
    budgets: Budgets
    checks: tuple[Check, ...]
    notices: tuple[str, ...]
    """Of every stage."""
    bundle: Path
    files: dict[str, int]
    """Each file's size in bytes, by its path inside the bundle."""
    build: Build | None
    """How the vendor's tools compile the bundle's vendor folder, if it has one."""

    def count(self, status: Status) -> int:
        return sum(check.status is status for check in self.checks)


def why_no_latency(target: Target) -> str:
    if target.vendor.costs:
        return "The vendor's compiler gave no estimate: it accelerates none of the model."
    if target.device.timing is None:
        return f"Too few timings are published for the {target.title} to estimate latency."
    return "No timings are published for such layers: blocked, 16 bits wide, or in float."
