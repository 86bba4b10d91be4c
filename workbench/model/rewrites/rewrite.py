"""What every rewrite has: a pattern, a guard and a replacement."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.rewrites.edit import Edit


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
        # New nodes between a Dequantize and its Quantize would have no scales.
        producers = (graph.producers.get(tensor.name) for tensor in node.reads)
        is_quantized = any(each and each.op == "DequantizeLinear" for each in producers)
        has_values = all(tensor.size for tensor in node.variables + node.writes)
        if is_quantized or not has_values or not node.is_static or len(node.writes) != 1:
            return False
        return not node.is_adapter and self.matches(node) and self.allows(node)

    @abstractmethod
    def matches(self, node: Node) -> bool:
        """Whether the node has the form that this rewrite removes."""

    def allows(self, node: Node) -> bool:
        """Whether the algebra holds for a node that matches."""
        return True

    @abstractmethod
    def replace(self, node: Node, edit: Edit) -> Tensor:
        """Add the new nodes, and return the tensor that stands for the old result."""
