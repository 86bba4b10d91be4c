"""A subgraph in the making."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from npu_workbench.model.graph import Node
from npu_workbench.model.operators import RESHAPES
from npu_workbench.targets.tidl.importer.patterns import Block
from npu_workbench.targets.tidl.importer.site import Import

IDLE_OPERATORS = RESHAPES | {"Cast"}
"""What TIDL does not count as computing."""


@dataclass(frozen=True, eq=False)
class Group:
    blocks: tuple[Block, ...]
    """In running order."""
    run: Import
    place: int = 1
    """Its rank among the groups by size, once that is known."""

    @cached_property
    def nodes(self) -> Collection[Node]:
        return dict.fromkeys(node for block in self.blocks for node in block)

    @cached_property
    def computes(self) -> bool:
        return any(node.op not in IDLE_OPERATORS for node in self.nodes)

    @cached_property
    def inputs(self) -> frozenset[str]:
        producers = self.run.graph.producers
        names = (tensor.name for node in self.nodes for tensor in node.variables)
        return frozenset(name for name in names if producers.get(name) not in self.nodes)

    @cached_property
    def outputs(self) -> frozenset[str]:
        graph = self.run.graph
        results = {tensor.name for tensor in graph.outputs}
        return frozenset(
            name
            for name in (tensor.name for node in self.nodes for tensor in node.writes)
            if name in results
            or any(reader not in self.nodes for reader in graph.consumers.get(name, ()))
        )

    def feeds_a_member(self, node: Node) -> bool:
        consumers = self.run.graph.consumers
        return any(
            reader in self.nodes for t in node.writes for reader in consumers.get(t.name, ())
        )


@dataclass(frozen=True)
class Member:
    """What the rules of partitioning look at: a node, or the last of a block, in its group."""

    node: Node
    group: Group
