"""Find the fixes that help, by trying each and placing the network again."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick, ticking
from npu_workbench.compiler.fixes.cost import cost_of, start_seconds
from npu_workbench.compiler.fixes.entries import Fix, FixOutcome
from npu_workbench.compiler.fixes.equivalence import check
from npu_workbench.compiler.fixes.results import FixCost, FixOffer, ToolsOffer
from npu_workbench.compiler.stages.network import Prepared
from npu_workbench.compiler.stages.placement import Placing, placing_of, shown_verdicts
from npu_workbench.model.graph import Node
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.placement.verdicts import Placement
from npu_workbench.settings.options import NameList, Settings

_LONGEST_CHAIN = 3
"""A rewrite may help only with another: a dense layer as a convolution, then padded."""
_MOST_PLACED = 50_000
"""Candidates times all nodes. Beyond it, a fix is tried among the node's neighbours alone."""
_NEIGHBOURS = 40


@dataclass(frozen=True)
class Trial:
    prepared: Prepared
    settings: Settings

    @cached_property
    def placing(self) -> Placing:
        return placing_of(self.prepared.target, self.prepared.network, self.settings)

    @cached_property
    def shortfalls(self) -> Counter[int]:
        """How far each node of the file is from the accelerator; 0 if nothing is to be gained.

        The nodes of a branch or a function add up, so that each can be helped alone.
        """
        found, normal = Counter[int](), self.prepared.model.normal
        for node, verdict in shown_verdicts(self.placing.verdicts).items():
            shortfall = max(verdict.placement.severity - Placement.ACCELERATOR.severity, 0)
            for origin in node.origins:
                others = found[origin] if normal.is_inlined(origin) else 0
                found[origin] = max(found[origin], others + shortfall)
        return +found

    @cached_property
    def refused(self) -> list[int]:
        """The nodes to be helped. A fix must not get round the user's own deny lists."""
        target, nodes = self.prepared.target, self.prepared.model.outlines
        if not target.placer.takes_fixes(self.prepared.network, self.settings):
            return []
        lists = (each for each in target.options if isinstance(each, NameList))
        operators = {name for each in lists for name in each.of(self.settings)}
        labels = target.placer.deny_list.of(self.settings) if target.placer.deny_list else ()
        return [
            origin
            for origin in sorted(self.shortfalls)
            if nodes[origin].op_type not in operators and nodes[origin].label not in labels
        ]

    @cached_property
    def candidates(self) -> list[int]:
        """The refused nodes to which some rewrite applies."""
        return [
            each for each in self.refused if self.may_take(each, self.prepared.target.placer.fixes)
        ]

    @property
    def is_large(self) -> bool:
        return len(self.candidates) * len(self.prepared.network.nodes) > _MOST_PLACED

    def around(self, origin: int) -> "Trial":
        network = self.prepared.network.around(self.parts[origin], _NEIGHBOURS)
        near = Trial(replace(self.prepared, network=network), self.settings)
        try:
            _ = near.shortfalls
        except InputError:  # The settings name a node that is further away.
            return self
        return near

    def may_take(self, origin: int, rewrites: Sequence[Rewrite]) -> bool:
        network = self.prepared.network
        return any(each.applies(node, network) for each in rewrites for node in self.parts[origin])

    @cached_property
    def parts(self) -> dict[int, list[Node]]:
        """What each node of the file has become."""
        parts = defaultdict(list)
        for node in self.prepared.network.nodes:
            for origin in node.origins:
                parts[origin].append(node)
        return parts

    def cost_since(self, start: "Trial") -> FixCost | None:
        return cost_of(self.prepared.model, start.placing, self.placing)

    def outcomes_since(self, start: "Trial") -> Sequence[FixOutcome]:
        return self.prepared.outcomes[len(start.prepared.outcomes) :]


def find_offers(start: Trial, tick: Tick) -> tuple[FixOffer, ...]:
    """For each node, the simplest exact fix, and an inexact one if there is such a choice."""
    offers, fixes = [], start.prepared.target.placer.fixes
    rewritten: set[int] = set()
    for origin in ticking(start.candidates, tick):
        if origin in rewritten:  # With the node of an earlier offer.
            continue
        scene = start.around(origin) if start.is_large else start
        for is_exact in (True, False):
            rewrites = [each for each in fixes if each.is_exact == is_exact]
            if trial := _simplest_help(scene, origin, rewrites):
                refused = (each for each in scene.refused if start.shortfalls[each])
                offers.append(_offer(scene, trial, origin, refused))
                parts = (old for each in trial.outcomes_since(scene) for old, _ in each.excerpts)
                rewritten.update(at for part in parts for node in part.nodes for at in node.origins)
    costs = [offer.cost for offer in offers if offer.cost and offer.is_recommended]
    if sum(cost.saving for cost in costs) >= (delay := start_seconds(start.placing)):
        return tuple(offers)
    return tuple(replace(each, cost=each.cost and each.cost.delayed(delay)) for each in offers)


def find_better_tools(start: Trial) -> ToolsOffer | None:
    """The default release, which is the newest validated, if it is a gain for the network."""
    toolchain = start.prepared.target.vendor.toolchain
    if toolchain is None or toolchain.tools.key not in start.settings:
        return None
    tools = toolchain.tools
    trial = Trial(start.prepared, {**start.settings, tools.key: tools.default})
    if not start.refused or _total_shortfall(trial) >= _total_shortfall(start):
        return None
    gains = (each for each in start.refused if trial.shortfalls[each] < start.shortfalls[each])
    return ToolsOffer(tools.default, tuple(gains))


def with_every_exact_fix(start: Trial, tick: Tick) -> Trial:
    """But for those that are estimated to be slower, alone or all together."""
    best, delay = _with_helpful_fixes(start, tick), start_seconds(start.placing)
    cost = best.cost_since(start) if delay and best is not start else None
    return start if cost and cost.delayed(delay).saving < 0 else best


def _with_helpful_fixes(start: Trial, tick: Tick) -> Trial:
    """Goes round until nothing helps, since one fix can open the way for another."""
    rewrites = [rewrite for rewrite in start.prepared.target.placer.fixes if rewrite.is_exact]
    best, previous = start, None
    if start.is_large:
        best = min(start, _with_local_fixes(start, rewrites, tick), key=_total_shortfall)
        if best.is_large:
            return best
    while best is not previous:
        previous = best
        for origin in ticking(previous.refused, tick):
            if best.shortfalls[origin]:
                best = _unless_slower(best, origin, rewrites) or best
    return best


def _with_local_fixes(start: Trial, rewrites: Sequence[Rewrite], tick: Tick) -> Trial:
    """Never places the whole network."""
    best = start
    for origin in ticking(start.candidates, tick):
        if best.may_take(origin, rewrites):
            scene = best.around(origin)
            if trial := _unless_slower(scene, origin, rewrites):
                for outcome in trial.outcomes_since(scene):
                    best = Trial(best.prepared.with_fix(outcome.fix), best.settings)
    return best


def _total_shortfall(trial: Trial) -> int:
    return trial.shortfalls.total()


def _unless_slower(start: Trial, origin: int, rewrites: Sequence[Rewrite]) -> Trial | None:
    trial = _simplest_help(start, origin, rewrites)
    cost = trial.cost_since(start) if trial and start.prepared.target.device.timing else None
    return None if cost and cost.saving < 0 else trial


def _simplest_help(start: Trial, origin: int, rewrites: Sequence[Rewrite]) -> Trial | None:
    """The shortest chain of rewrites that is a gain for the node, and for the network."""
    waiting = deque([start] if start.shortfalls[origin] else [])
    while waiting:
        for trial in _one_step_from(waiting.popleft(), origin, rewrites):
            outcomes = trial.outcomes_since(start)
            is_gain = trial.shortfalls[origin] < start.shortfalls[origin]
            if is_gain and _total_shortfall(trial) < _total_shortfall(start) and _pass(outcomes):
                return trial
            if len(outcomes) < _LONGEST_CHAIN:
                waiting.append(trial)
    return None


def _one_step_from(trial: Trial, origin: int, rewrites: Sequence[Rewrite]) -> Iterator[Trial]:
    prepared, network = trial.prepared, trial.prepared.network
    nodes = trial.parts[origin]
    for rewrite in rewrites:
        if any(rewrite.applies(node, network) for node in nodes):
            fix = Fix(rewrite, prepared.model.outlines[origin].outputs[0].name)
            if fix.entry in prepared.entries:
                continue
            # The new operators may not take the node's element type in this opset.
            with suppress(InputError):
                yield Trial(prepared.with_fix(fix), trial.settings)


def _pass(outcomes: Sequence[FixOutcome]) -> bool:
    try:
        for outcome in outcomes:
            check(outcome)
    except InputError:
        return False
    return True


def _offer(start: Trial, trial: Trial, origin: int, refused: Iterable[int]) -> FixOffer:
    fixes = [outcome.fix for outcome in trial.outcomes_since(start)]
    gains = [each for each in refused if trial.shortfalls[each] < start.shortfalls[each]]
    return FixOffer(
        origins=tuple(dict.fromkeys([origin, *gains])),
        title=". ".join(fix.rewrite.title for fix in fixes),
        is_exact=all(fix.rewrite.is_exact for fix in fixes),
        entries=tuple(fix.entry for fix in fixes),
        cost=trial.cost_since(start),
    )
