"""Group accelerated nodes into subgraphs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from npu_workbench.model.graph import Node
from npu_workbench.placement.verdicts import Placement, Verdict, Verdicts


def consecutive_runs(order: Iterable[Node], verdicts: Verdicts) -> list[list[Node]]:
    """Runs of accelerated nodes. In a running order these can never form a cycle."""
    running = (node for node in order if verdicts[node].placement is not Placement.FOLDED)
    runs = groupby(running, lambda node: verdicts[node].placement is Placement.ACCELERATOR)
    return [list(run) for is_accelerated, run in runs if is_accelerated]


def numbered(verdicts: Verdicts, subgraphs: Sequence[Sequence[Node]]) -> dict[Node, Verdict]:
    numbers = {node: number for number, nodes in enumerate(subgraphs) for node in nodes}
    return {
        node: replace(verdict, subgraph=numbers.get(node)) for node, verdict in verdicts.items()
    }
