"""A way in which exporters write something, with what takes its place."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.rewrites.edit import Fragment, Resolve, Results


class Change(StrEnum):
    """What became of a node."""

    DROPPED = "it is left out"
    BRANCH = "it is replaced by the branch that it takes"
    INLINED = "it is replaced by the nodes of its function"
    STANDARD = "it is written with ONNX's standard operators"
    QDQ = "it is a float operator between DequantizeLinear and QuantizeLinear"
    STATIC = "it is a float layer, to be calibrated"
    CLIP_FIRST = "it clips before QuantizeLinear"
    STORED_TURNED = "the weights are stored as the layer reads them"
    MASK = "the mask holds a moderate value"


class Rewording(Fragment):
    """A fragment that may look at the nodes before it, which are in normal form already."""

    def __init__(
        self, node: Node, resolve: Resolve, names: set[str], producers: Mapping[str, Node]
    ) -> None:
        super().__init__(node, resolve, names)
        self._producers = producers
        self.notices: list[str] = []

    def is_computed(self, tensor: Tensor) -> bool:
        return tensor.name in self._producers

    def source(self, tensor: Tensor, *ops: str) -> Node | None:
        """The node that writes a tensor, if it is one of these operators."""
        node = self._producers.get(tensor.name)
        return node if node and node.op in ops else None


@dataclass(frozen=True)
class Form:
    ops: tuple[str, ...]
    change: Change
    rewrite: Callable[[Node, Rewording], Results | None]
    """Gives what stands for each of the node's results, or None to leave the node as it is."""
