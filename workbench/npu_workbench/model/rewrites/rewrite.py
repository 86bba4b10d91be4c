"""What every rewrite has: a pattern, a guard and a replacement."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.rewrites.edit import Edit, Results


@dataclass(frozen=True)
class Rewrite(ABC):
    """Knows algebra, not chips: a family passes in the sizes and axes that it wants."""

    name: str
    """Projects store it, so it never changes, and no two families share one."""
    title: str
    """What the fix does, as a button would say it."""
    is_exact: ClassVar[bool] = True
    """Whether the results differ by float rounding at most."""

    def applies(self, node: Node, graph: Graph) -> bool:
        has_values = all(tensor.size for tensor in node.variables + node.writes)
        has_side_results = len(node.writes) > 1 and node.op != "Split"
        if node.is_adapter or node.is_constant or has_side_results:
            return False
        if not (has_values and node.is_static and self.matches(node) and self.allows(node)):
            return False
        producers = (graph.producers.get(tensor.name) for tensor in node.reads)
        is_quantized = any(each and each.op == "DequantizeLinear" for each in producers)
        return not is_quantized or self.keeps_scales(node)

    @abstractmethod
    def matches(self, node: Node) -> bool:
        """Whether the node has the form that this rewrite removes."""

    def allows(self, node: Node) -> bool:
        """Whether the algebra holds for a node that matches."""
        return True

    def keeps_scales(self, node: Node) -> bool:
        """Whether it suits a QDQ model, where a new tensor or weight would have no scale."""
        return False

    def scope(self, node: Node, graph: Graph) -> list[Node]:
        """The nodes to rewrite for the sake of this one, in running order."""
        return [node]

    def tidied(self, graph: Graph) -> Graph:
        """The graph once they all are."""
        return graph

    @abstractmethod
    def replace(self, node: Node, edit: Edit) -> Results:
        """Add the new nodes, and return what stands for the old result, or for each of several."""
