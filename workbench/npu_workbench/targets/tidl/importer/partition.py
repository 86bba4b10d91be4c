"""TIDL's steps from accepted nodes to subgraphs.

No step can form a cycle. Groups start as runs of a running order; one joins another only when it
reads from nothing else; a node leaves only from a group's edge; and a split follows the order.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from math import ceil

from npu_workbench.model.graph import Graph, Node
from npu_workbench.placement.rules import Rule, judge
from npu_workbench.placement.verdicts import Verdict, Verdicts, numbered, worst
from npu_workbench.targets.tidl.importer.groups import Group, Member
from npu_workbench.targets.tidl.importer.patterns import Block
from npu_workbench.targets.tidl.importer.site import Import
from npu_workbench.targets.tidl.placement_options import most_nodes
from npu_workbench.targets.tidl.rules import subgraphs as rules


def partition(run: Import, blocks: Sequence[Block], verdicts: Verdicts) -> dict[Node, Verdict]:
    """The verdicts again, with the subgraphs' numbers and the nodes that partitioning rejects."""
    verdicts = dict(verdicts)
    order = _breadth_first(blocks, run.graph)
    runs = groupby(order, lambda block: verdicts[block[0]].placement.is_refusal)
    groups = [Group(tuple(members), run) for is_refused, members in runs if not is_refused]

    groups = _sifted(groups, rules.compute_node, verdicts)
    groups = _sifted(groups, rules.lone_reshape, verdicts)
    groups = _sifted(_merged(groups), rules.scalar_output, verdicts)
    groups = [
        part
        for group in groups
        for part in _split(group, most_nodes(run.settings, run.is_prequantized))
    ]
    groups = _sifted(_ranked(groups), rules.subgraph_count, verdicts)
    groups = _sifted(groups, rules.subgraph_size, verdicts)
    return numbered(verdicts, [list(group.nodes) for group in groups])


def _breadth_first(blocks: Sequence[Block], graph: Graph) -> Iterator[Block]:
    """One queue, which takes the next source only when it has run empty."""
    block_of = {node: block for block in blocks for node in block}
    followers = defaultdict(list)
    waiting = {}
    for block in blocks:
        producers = (graph.producers.get(tensor.name) for node in block for tensor in node.reads)
        before = {block_of[producer] for producer in producers if producer in block_of} - {block}
        waiting[block] = len(before)
        for earlier in before:
            followers[earlier].append(block)

    for source in [block for block in blocks if not waiting[block]]:
        queue = deque([source])
        while queue:
            yield (block := queue.popleft())
            for follower in followers[block]:
                waiting[follower] -= 1
                if not waiting[follower]:
                    queue.append(follower)


def _sifted(
    groups: Iterable[Group], rule: Rule[Member], verdicts: dict[Node, Verdict]
) -> list[Group]:
    """The groups less the blocks that the rule rejects. What it says goes into the verdicts."""
    remaining = []
    for group in groups:
        for block in group.blocks:
            verdict = judge(Member(block[-1], group), group.run.device, [rule], group.run.line)
            if verdict.reasons or verdict.warnings:
                verdicts.update({node: worst([verdicts[node], verdict]) for node in block})
        kept = tuple(b for b in group.blocks if not verdicts[b[0]].placement.is_refusal)
        if kept:
            remaining.append(group if kept == group.blocks else replace(group, blocks=kept))
    return remaining


def _merged(groups: Sequence[Group]) -> list[Group]:
    """A group joins the one that makes all that it reads. That one is earlier, so one pass does."""
    members: dict[Group, list[Block]] = {}
    makers: dict[str, Group] = {}
    for group in groups:
        suppliers = {makers.get(name) for name in group.inputs}
        host = (suppliers.pop() if len(suppliers) == 1 else None) or group
        members.setdefault(host, []).extend(group.blocks)
        makers.update(dict.fromkeys(group.outputs, host))
    return [replace(host, blocks=tuple(blocks)) for host, blocks in members.items()]


def _split(group: Group, most: int) -> Iterator[Group]:
    """Into even parts, without breaking a block."""
    size = ceil(len(group.nodes) / ceil(len(group.nodes) / most))
    part: list[Block] = []
    count = 0
    for block in group.blocks:
        if part and count + len(block) > size:
            yield replace(group, blocks=tuple(part))
            part, count = [], 0
        part.append(block)
        count += len(block)
    yield replace(group, blocks=tuple(part))


def _ranked(groups: Sequence[Group]) -> list[Group]:
    """A block counts as one node, and of two equal groups the earlier wins."""
    by_size = sorted(groups, key=lambda group: -len(group.blocks))
    places = {group: place for place, group in enumerate(by_size, 1)}
    return [replace(group, place=places[group]) for group in groups]
