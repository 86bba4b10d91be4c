"""Find the fixes that help, by trying each and placing the network again."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from npu_workbench.compiler.fix_results import FixOffer, ToolsOffer
from npu_workbench.compiler.fixes import Fix, Outcome
from npu_workbench.compiler.inspecting import file_verdicts
from npu_workbench.compiler.preparing import Prepared
from npu_workbench.compiler.verifying import check
from npu_workbench.errors import InputError
from npu_workbench.model.graph import Node
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.placement.verdicts import Placement
from npu_workbench.progress import Tick, ticking
from npu_workbench.targets.options import Names, Settings

_LONGEST_CHAIN = 3
"""A rewrite may help only with another: a dense layer as a convolution, then padded."""


@dataclass(frozen=True)
class Trial:
    prepared: Prepared
    settings: Settings

    @cached_property
    def shortfalls(self) -> list[int]:
        """How far each node of the file is from the accelerator; 0 if nothing is to be gained."""
        target = self.prepared.target
        verdicts = target.place(target.candidate(self.prepared.network, self.settings))
        return [
            max(verdict.placement.severity - Placement.ACCELERATOR.severity, 0)
            for verdict in file_verdicts(self.prepared, verdicts)
        ]

    @cached_property
    def refused(self) -> list[int]:
        """The nodes to be helped. A fix must not get round the user's own deny lists."""
        target, nodes = self.prepared.target, self.prepared.model.outlines
        lists = (each for each in target.options if isinstance(each, Names))
        operators = {name for each in lists for name in each.of(self.settings)}
        labels = target.deny_list.of(self.settings) if target.deny_list else ()
        return [
            origin
            for origin, (node, shortfall) in enumerate(zip(nodes, self.shortfalls, strict=True))
            if shortfall and node.op_type not in operators and node.label not in labels
        ]

    @cached_property
    def parts(self) -> dict[int, list[Node]]:
        """What each node of the file has become."""
        parts = defaultdict(list)
        for node in self.prepared.network.nodes:
            for origin in node.origins:
                parts[origin].append(node)
        return parts

    def outcomes_since(self, start: "Trial") -> Sequence[Outcome]:
        return self.prepared.outcomes[len(start.prepared.outcomes) :]


def find_offers(start: Trial, tick: Tick) -> tuple[FixOffer, ...]:
    """For each node, the simplest exact fix, and an inexact one if there is such a choice."""
    offers = []
    for origin in ticking(start.refused, tick):
        for is_exact in (True, False):
            rewrites = [each for each in start.prepared.target.fixes if each.is_exact == is_exact]
            if trial := _simplest_help(start, origin, rewrites):
                offers.append(_offer(start, trial, origin))
    return tuple(offers)


def find_better_tools(start: Trial) -> ToolsOffer | None:
    """The default release, which is the newest validated, if it is a gain for the network."""
    toolchain = start.prepared.target.toolchain
    if toolchain is None or toolchain.tools.key not in start.settings:
        return None
    tools = toolchain.tools
    trial = Trial(start.prepared, {**start.settings, tools.key: tools.default})
    if not start.refused or sum(trial.shortfalls) >= sum(start.shortfalls):
        return None
    gains = (each for each in start.refused if trial.shortfalls[each] < start.shortfalls[each])
    return ToolsOffer(tools.default, tuple(gains))


def with_every_exact_fix(start: Trial, tick: Tick) -> Trial:
    """Goes round until nothing helps, since one fix can open the way for another."""
    rewrites = [rewrite for rewrite in start.prepared.target.fixes if rewrite.is_exact]
    best, previous = start, None
    while best is not previous:
        previous = best
        for origin in ticking(previous.refused, tick):
            if best.shortfalls[origin]:
                best = _simplest_help(best, origin, rewrites) or best
    return best


def _simplest_help(start: Trial, origin: int, rewrites: Sequence[Rewrite]) -> Trial | None:
    """The shortest chain of rewrites that is a gain for the node, and for the network."""
    waiting = deque([start])
    while waiting:
        for trial in _one_step_from(waiting.popleft(), origin, rewrites):
            outcomes = trial.outcomes_since(start)
            is_gain = trial.shortfalls[origin] < start.shortfalls[origin]
            if is_gain and sum(trial.shortfalls) < sum(start.shortfalls) and _pass(outcomes):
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


def _pass(outcomes: Sequence[Outcome]) -> bool:
    try:
        for outcome in outcomes:
            check(outcome)
    except InputError:
        return False
    return True


def _offer(start: Trial, trial: Trial, origin: int) -> FixOffer:
    fixes = [outcome.fix for outcome in trial.outcomes_since(start)]
    gains = [each for each in start.refused if trial.shortfalls[each] < start.shortfalls[each]]
    return FixOffer(
        origins=tuple(dict.fromkeys([origin, *gains])),
        title=". ".join(fix.rewrite.title for fix in fixes),
        is_exact=all(fix.rewrite.is_exact for fix in fixes),
        entries=tuple(fix.entry for fix in fixes),
    )
