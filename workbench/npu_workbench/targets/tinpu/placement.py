"""Predict what TI's compiler puts on the NPU, by the rules that the operator page lists."""

from dataclasses import replace

from npu_workbench.model.graph import Node
from npu_workbench.model.operators import NO_OPS, RESHAPES
from npu_workbench.placement.rules import Rulebook, RuleTable, judge
from npu_workbench.placement.verdicts import (
    Placement,
    Verdict,
    Verdicts,
    consecutive_runs,
    numbered,
    worst,
)
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tinpu.cpu_steps import CPU_STEPS, channel_copy
from npu_workbench.targets.tinpu.patterns import PATTERNS
from npu_workbench.targets.tinpu.rules import LIMITS, soft
from npu_workbench.targets.tinpu.sites import NpuKind, NpuSite, sites_of

BOOK = Rulebook[NpuSite]("tinpu")


def place(device: str, candidate: Candidate) -> Verdicts:
    verdicts: dict[Node, Verdict] = {}
    for site in sites_of(candidate):
        verdicts |= dict.fromkeys(site.nodes, _verdict(site, device))
    return numbered(verdicts, consecutive_runs(verdicts, verdicts))


def _verdict(site: NpuSite, device: str) -> Verdict:
    if site.layer.head.op in RESHAPES | NO_OPS:
        return Verdict(Placement.FOLDED)
    if site.is_copy:
        return replace(judge(site, device, [channel_copy]), placement=Placement.FOLDED)
    if site.kind is None:
        return next(rule.verdict(found) for rule in CPU_STEPS.rules if (found := rule.breach(site)))
    recognition = judge(site, device, PATTERNS.about(site.kind))
    limits = [soft] if soft.breach(site) else LIMITS.about(site.kind)
    if recognition.placement.is_refusal:
        # Only a layer that the compiler recognises can reach TI's software library.
        limits = [rule for rule in limits if rule.outcome is not Placement.SOFTWARE]
    return worst([recognition, judge(site, device, limits)])


BOOK.rules += CPU_STEPS.rules + PATTERNS.rules + LIMITS.rules
BOOK.tables.append(
    RuleTable(
        "Kinds of layer",
        ("Kind", "Layer"),
        (
            (NpuKind.DWCONV, "Conv with a group for each channel"),
            (NpuKind.PWCONV, "Any other Conv with a 1×1 kernel"),
            (NpuKind.PWCONVRES, "A PWCONV without ReLU, and the Add that alone reads it"),
            (NpuKind.FCONV, "Any other Conv with one input channel"),
            (NpuKind.GCONV, "Any other Conv"),
            (NpuKind.TCONV, "ConvTranspose"),
            (NpuKind.FC, "Gemm, or MatMul with constant weights"),
            (NpuKind.AVGPOOL, "AveragePool, GlobalAveragePool, or a reduction over the plane"),
            (NpuKind.MAXPOOL, "MaxPool, GlobalMaxPool"),
        ),
        "All but MAXPOOL take in the ReLU that follows, and those with weights also a bias and "
        "BatchNormalization. Reshapes are folded.",
    )
)
