"""Predict what TI's compiler puts on the NPU."""

from collections.abc import Sequence

from npu_workbench.model.graph import Node
from npu_workbench.model.layers import Kind
from npu_workbench.model.operators import NO_OPS, RESHAPES
from npu_workbench.placement.rules import judge
from npu_workbench.placement.subgraphs import consecutive_runs, numbered
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tinpu.cpu_steps import CPU_STEPS
from npu_workbench.targets.tinpu.patterns import PATTERNS
from npu_workbench.targets.tinpu.rules import LIMITS, soft
from npu_workbench.targets.tinpu.sites import Form, Site, sites_of


def place(device: str, candidate: Candidate) -> Verdicts:
    sites = sites_of(candidate)
    adapters = _channel_adapters(sites)
    verdicts: dict[Node, Verdict] = {}
    for site in sites:
        head = site.layer.head
        is_folded = head.op in RESHAPES | NO_OPS or head in adapters
        verdict = Verdict(Placement.FOLDED) if is_folded else _verdict(site, device)
        verdicts |= dict.fromkeys(site.nodes, verdict)
    return numbered(verdicts, consecutive_runs(verdicts, verdicts))


def _verdict(site: Site, device: str) -> Verdict:
    if site.kind is None:
        return next(rule.verdict(found) for rule in CPU_STEPS.rules if (found := rule.breach(site)))
    limits = [soft] if soft.breach(site) else LIMITS.about(site.kind)
    return judge(site, device, [*PATTERNS.about(site.kind), *limits])


def _channel_adapters(sites: Sequence[Site]) -> set[Node]:
    """The Pads ahead of the NPU's layers and the Slices behind them that only change channels.

    They count as part of the copying by which the CPU fills and empties the NPU's buffers anyway.
    """
    computed: set[str] = set()
    for site in sites:
        if site.kind or any(tensor.name in computed for tensor in site.layer.inputs):
            computed.update(tensor.name for tensor in site.last.outputs)
    needed: set[str] = set()
    for site in reversed(sites):
        if site.kind or any(tensor.name in needed for tensor in site.last.outputs):
            needed.update(tensor.name for node in site.nodes for tensor in node.variables)

    def is_at_an_end(site: Site) -> bool:
        ends = (site.layer.head.op, site.layer.name in computed, site.layer.name in needed)
        return ends in (("Pad", False, True), ("Slice", True, False))

    return {site.layer.head for site in sites if is_at_an_end(site) and _changes_channels(site)}


def _changes_channels(site: Site) -> bool:
    if site.form is not Form.FLOAT or site.layer.kind is not Kind.MOVE:
        return False
    before, after = site.source.shape, site.layer.output.shape
    return (before[0], before[2:]) == (after[0], after[2:])
