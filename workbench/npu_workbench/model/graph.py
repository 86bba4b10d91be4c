"""A model as immutable Python objects, free of onnx, so that rules can be plain functions."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.model.tflite.records import TfliteModel

UNKNOWN = -1
FLOAT_TYPES = frozenset({"float16", "float32", "float64"})
QUANTIZERS = frozenset({"QuantizeLinear", "DequantizeLinear"})

# Arguments that are attributes in old opsets and inputs in new ones, by input position.
_ARGUMENT_INPUTS = {
    "Clip": ("", "min", "max"),
    "Dropout": ("", "ratio"),
    "Pad": ("", "pads", "value", "axes"),
    "Resize": ("", "roi", "scales", "sizes"),
    "Slice": ("", "starts", "ends", "axes", "steps"),
    "Split": ("", "split"),
    "Squeeze": ("", "axes"),
    "TopK": ("", "k"),
    "Unsqueeze": ("", "axes"),
    "Upsample": ("", "scales"),
}


@dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    name: str
    dtype: str = ""
    """NumPy's name for the element type; empty when it is unknown or this is no tensor."""
    shape: Shape = ()
    """With UNKNOWN for each size that only a run can tell."""
    has_rank: bool = False
    value: Array | None = field(default=None, repr=False)
    """The contents, when they are known without running the model."""
    container_type: bytes = b""
    """The encoded ONNX type of a sequence, map or optional."""

    @classmethod
    def constant(cls, name: str, value: Array) -> "Tensor":
        return cls(name, value.dtype.name, value.shape, True, value)

    @property
    def is_constant(self) -> bool:
        return self.value is not None

    @property
    def is_static(self) -> bool:
        return self.has_rank and UNKNOWN not in self.shape

    @property
    def is_float(self) -> bool:
        return self.dtype in FLOAT_TYPES

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape) if self.is_static else 0

    @property
    def contents(self) -> Array:
        """The value of a tensor that the caller knows to be constant."""
        assert self.value is not None, f"{self.name} is not constant"
        return self.value


ABSENT = Tensor("")
"""An optional input or output that is left out."""


@dataclass(frozen=True)
class Encoded:
    """An attribute that only needs to be written back, such as a subgraph."""

    attribute: bytes


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    op_type: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    attributes: Mapping[str, Any]
    """Numbers, text, tuples of them and arrays. The operator's defaults are not filled in."""
    opset: int
    origins: tuple[int, ...]
    """Where this node comes from: indices among the nodes of the opened file."""
    name: str = ""
    domain: str = ""
    bodies: Mapping[str, "Graph"] = field(default_factory=dict)
    captures: tuple[Tensor, ...] = ()
    """What the bodies read from the graph around them."""
    is_adapter: bool = False
    """A Reshape, Pad or Slice that a fix added only to fit a layer to its neighbours."""
    reads: tuple[Tensor, ...] = field(init=False, repr=False)
    """The inputs that are not left out, and the captures."""
    writes: tuple[Tensor, ...] = field(init=False, repr=False)
    variables: tuple[Tensor, ...] = field(init=False, repr=False)
    """What it reads that is not constant."""

    def __post_init__(self) -> None:
        # Rules ask for these dozens of times a node.
        reads = tuple(tensor for tensor in self.inputs + self.captures if tensor.name)
        object.__setattr__(self, "reads", reads)
        object.__setattr__(self, "writes", tuple(t for t in self.outputs if t.name))
        object.__setattr__(self, "variables", tuple(t for t in reads if not t.is_constant))

    @property
    def op(self) -> str:
        """The operator, qualified so that a custom one never passes for ONNX's own."""
        return f"{self.domain}.{self.op_type}" if self.domain else self.op_type

    @property
    def label(self) -> str:
        return self.name or self.output.name

    @property
    def output(self) -> Tensor:
        return self.writes[0] if self.writes else ABSENT

    @property
    def is_constant(self) -> bool:
        return all(tensor.is_constant for tensor in self.writes)

    @property
    def is_folded(self) -> bool:
        """Whether it is gone before the model runs. Quantized weights keep their Q and DQ nodes."""
        return self.is_constant and self.op not in QUANTIZERS

    @property
    def is_static(self) -> bool:
        return all(tensor.is_static for tensor in self.reads + self.writes)

    def input(self, position: int) -> Tensor:
        return self.inputs[position] if position < len(self.inputs) else ABSENT

    def rewired(self, changes: Mapping[str, Tensor]) -> "Node":
        """With other tensors in the place of the named inputs and outputs."""
        if not any(tensor.name in changes for tensor in self.inputs + self.outputs):
            return self
        return replace(
            self,
            inputs=tuple(changes.get(tensor.name, tensor) for tensor in self.inputs),
            outputs=tuple(changes.get(tensor.name, tensor) for tensor in self.outputs),
        )

    def argument(self, name: str, default: Any = None) -> Any:
        """An attribute, or the constant input that took its place in a later opset.

        An input that is computed at run time reads as None, whatever the default.
        """
        if name in self.attributes:
            return self.attributes[name]
        names = self._argument_inputs()
        tensor = self.input(names.index(name)) if name in names else ABSENT
        if tensor.value is None:
            return None if tensor.name else default
        if tensor.value.size == 0:
            return default
        if name in ("min", "max", "value", "ratio", "k"):
            return tensor.value.item(0)
        return tuple(tensor.value.reshape(-1).tolist())

    def _argument_inputs(self) -> tuple[str, ...]:
        if self.op.startswith("Reduce"):
            return ("", "axes")
        old_resize = self.op == "Resize" and self.opset < 11
        return _ARGUMENT_INPUTS.get("Upsample" if old_resize else self.op, ())


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: tuple[Node, ...]
    """Producers come before their consumers."""
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    opsets: Mapping[str, int]
    ir_version: int
    functions: tuple[bytes, ...] = ()
    """The model's own operators, encoded."""
    tflite: TfliteModel | None = None
    """The model that this is the translation of, for vendors who take that. A fix drops it."""

    @cached_property
    def producers(self) -> Mapping[str, Node]:
        return {tensor.name: node for node in self.nodes for tensor in node.writes}

    @cached_property
    def consumers(self) -> Mapping[str, list[Node]]:
        consumers = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(tensor.name for tensor in node.reads):
                consumers[name].append(node)
        return dict(consumers)

    @cached_property
    def tensors(self) -> Mapping[str, Tensor]:
        inner = (tensor for node in self.nodes for tensor in node.reads + node.writes)
        return {tensor.name: tensor for tensor in (*self.inputs, *inner, *self.outputs)}

    @cached_property
    def _output_names(self) -> frozenset[str]:
        return frozenset(tensor.name for tensor in self.outputs)

    @cached_property
    def _positions(self) -> Mapping[Node, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    def sole_consumer(self, tensor: Tensor) -> Node | None:
        """The only node that reads a tensor, unless the user sees the tensor too."""
        consumers = self.consumers.get(tensor.name, [])
        is_output = tensor.name in self._output_names
        return consumers[0] if len(consumers) == 1 and not is_output else None

    def needed(self) -> "Graph":
        """Only the nodes that the outputs depend on."""
        names, kept = {tensor.name for tensor in self.outputs}, []
        for node in reversed(self.nodes):
            if any(tensor.name in names for tensor in node.writes):
                names.update(tensor.name for tensor in node.reads)
                kept.append(node)
        return replace(self, nodes=tuple(reversed(kept)))

    def pruned(self) -> "Graph":
        """Only the nodes that must run."""
        needed = {tensor.name for tensor in self.outputs}
        kept = []
        for node in reversed(self.nodes):
            if not node.is_folded and any(tensor.name in needed for tensor in node.writes):
                needed.update(tensor.name for tensor in node.reads)
                has_idle_mask = node.op == "Dropout" and node.outputs[-1].name not in needed
                kept.append(replace(node, outputs=node.outputs[:1]) if has_idle_mask else node)
        return replace(self, nodes=tuple(reversed(kept)))

    def excerpt(self, nodes: Iterable[Node]) -> "Graph":
        """Some nodes as a graph of their own, with all that they write as its outputs."""
        nodes = tuple(nodes)
        written = {tensor.name: tensor for node in nodes for tensor in node.writes}
        read = {tensor.name: tensor for node in nodes for tensor in node.variables}
        inputs = tuple(tensor for name, tensor in read.items() if name not in written)
        outputs = tuple(written.values())
        return replace(self, nodes=nodes, inputs=inputs, outputs=outputs, tflite=None)

    def around(self, centre: Iterable[Node], count: int) -> "Graph":
        """An excerpt of some nodes and the nearest others, which gives only what leaves it."""
        near: set[Node] = set()
        waiting = deque(centre)
        while waiting:
            node = waiting.popleft()
            # A layer is never parted from the nodes that dequantize its weights.
            if node not in near and (len(near) < count or node.is_constant):
                near.add(node)
                waiting += (self.producers[t.name] for t in node.reads if t.name in self.producers)
                waiting += (each for t in node.writes for each in self.consumers.get(t.name, ()))
        part = self.excerpt(sorted(near, key=self._positions.__getitem__))
        outputs = tuple(
            tensor
            for tensor in part.outputs
            if tensor.name in self._output_names
            or not near.issuperset(self.consumers.get(tensor.name, ()))
        )
        return replace(part, outputs=outputs)
