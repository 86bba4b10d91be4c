"""Predict what TI's compiler puts on the NPU."""

from dataclasses import replace

from npu_workbench.model.graph import Node
from npu_workbench.model.operators import NO_OPS, RESHAPES
from npu_workbench.placement.rules import judge
from npu_workbench.placement.subgraphs import consecutive_runs, numbered
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts, worst
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tinpu.cpu_steps import CPU_STEPS, channel_copy
from npu_workbench.targets.tinpu.patterns import PATTERNS
from npu_workbench.targets.tinpu.rules import LIMITS, soft
from npu_workbench.targets.tinpu.sites import NpuSite, sites_of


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
