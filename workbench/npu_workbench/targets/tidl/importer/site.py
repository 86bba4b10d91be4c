"""What TIDL's rules look at. It right-aligns shapes: W is axis -1, H is -2 and C is -3."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import astuple

from npu_workbench.base.geometry import Window
from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.layers import Layer
from npu_workbench.model.operators import window_of
from npu_workbench.settings.options import Settings
from npu_workbench.targets.target import Candidate
from npu_workbench.targets.tidl.importer.lists import NodeLists
from npu_workbench.targets.tidl.options import PREQUANTIZED
from npu_workbench.targets.tidl.placement_options import FIRMWARE
from npu_workbench.targets.tidl.releases import SOURCE_TAG

W, H, C = -1, -2, -3
MOST_AXES = 6


@dataclass(frozen=True, eq=False)
class Import:
    """One run of TIDL's importer."""

    candidate: Candidate
    graph: Graph
    """As onnxruntime hands it over."""
    device: str
    tag: str
    line: str
    """Whose rules apply."""
    lists: NodeLists
    blocks: Mapping[Node, tuple[Node, ...]]
    """The fused pattern that each node is part of, if any."""

    @property
    def settings(self) -> Settings:
        return self.candidate.settings

    @property
    def is_past_source(self) -> bool:
        """Whether the tools may have what only the later state of the importer has."""
        return self.tag > SOURCE_TAG

    @cached_property
    def firmware(self) -> str:
        return FIRMWARE.of(self.settings) or self.tag

    @cached_property
    def is_prequantized(self) -> bool:
        return PREQUANTIZED.of(self.settings)

    @cached_property
    def has_scales(self) -> bool:
        return self.is_prequantized and any(node.op in QUANTIZERS for node in self.graph.nodes)

    @cached_property
    def layers(self) -> Mapping[str, Layer]:
        """By each tensor that is written inside them."""
        layers = self.candidate.layers
        return {node.output.name: layer for layer in layers for node in layer.nodes}

    def producer(self, tensor: Tensor, op: str) -> Node | None:
        node = self.graph.producers.get(tensor.name)
        return node if node and node.op == op else None

    def is_stored(self, tensor: Tensor) -> bool:
        """Dequantized weights count as stored only in a model that is declared pre-quantized."""
        is_computed = tensor.name in self.graph.producers and not self.is_prequantized
        return tensor.is_constant and not is_computed


@dataclass(frozen=True)
class TidlSite:
    node: Node
    run: Import

    @property
    def source(self) -> Tensor:
        return self.node.input(0)

    @cached_property
    def window(self) -> Window:
        """TIDL ignores kernel axes after the second, as long as they are 1."""
        window = window_of(self.node)
        if any(size > 1 for size in window.kernel[2:] + window.strides[2:]):
            return window
        return Window(*(sizes[:2] for sizes in astuple(window)))

    @property
    def bits(self) -> int:
        """The widest of the weights and tensors of the node's layer."""
        precision, layer = self.run.candidate.precision, self.run.layers.get(self.node.output.name)
        return precision.widest(layer) if layer else precision.tensor_bits(self.node.output)

    def unless(self, **wanted: object) -> str | None:
        """A finding that names the arguments that differ from the wanted ones, their defaults."""
        found = {name: self.node.argument(name, default) for name, default in wanted.items()}
        odd = [
            f"{name} is {_text(value)}" for name, value in found.items() if value != wanted[name]
        ]
        return f"Its {' and '.join(odd)}." if odd else None

    def computed(self, *positions: int) -> str | None:
        """A finding that names those of these inputs that are not constants."""
        tensors = (self.node.input(position) for position in positions)
        names = [f"'{t.name}'" for t in tensors if t.name and not self.run.is_stored(t)]
        return f"It reads {' and '.join(names)}, computed at run time." if names else None


def varying_axes(tensor: Tensor) -> set[int]:
    """The axes longer than 1, counted from the end."""
    return {axis for axis in range(-tensor.rank, 0) if tensor.shape[axis] > 1}


def _text(value: object) -> str:
    if value is None:
        return "computed at run time"
    return f"{value:g}" if isinstance(value, float) else str(value)
