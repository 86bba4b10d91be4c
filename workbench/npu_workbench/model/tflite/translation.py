"""The ONNX nodes that a TFLite model means, under construction.

A quantized tensor becomes a QuantizeLinear and a DequantizeLinear. ONNX convolves channels first,
so a tensor stays in the order of axes that its producer found handy, and is transposed only when
a reader needs another.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from npu_workbench.base.arrays import Shape
from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import ABSENT, Graph, Node, Tensor
from npu_workbench.model.onnx.inference import Resolver
from npu_workbench.model.onnx.names import FreshNames
from npu_workbench.model.tflite.file import is_numeric
from npu_workbench.model.tflite.records import DOMAIN, Operator, Scales, TfliteModel, TfliteTensor

Order = tuple[int, ...]
"""For each axis of one of our tensors, the axis of the file's tensor that it is."""

CLAMPS = {"RELU": (0, inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


class Untranslatable(Exception):
    """The operator is valid, but has a form that nothing here computes. The text says which."""


def as_in_file(rank: int) -> Order:
    return tuple(range(rank))


def channels_first(rank: int) -> Order:
    return (0, rank - 1, *range(1, rank - 1)) if rank > 2 else as_in_file(rank)


def arranged(values: Sequence[Any], order: Order) -> tuple[Any, ...]:
    """What is listed for each of the file's axes, for each of ours."""
    return tuple(values[axis] for axis in order)


def moves_nothing(shape: Shape, order: Order) -> bool:
    """Whether transposing would leave every value where it is."""
    long_axes = [axis for axis in order if shape[axis] != 1]
    return long_axes == sorted(long_axes)


def declared(tensor: TfliteTensor) -> Tensor:
    """As the file states it."""
    if tensor.data is not None:
        return Tensor.constant(tensor.name, tensor.data)
    return Tensor(tensor.name, tensor.dtype if is_numeric(tensor.dtype) else "", tensor.shape, True)


class Translation:
    """Inputs and outputs are those of the current operator, by position."""

    def __init__(self, model: TfliteModel, context: Graph, resolver: Resolver) -> None:
        self.nodes: list[Node] = []
        self.state: list[tuple[Tensor, Tensor]] = []
        """Each input that was added for a variable, with the output that carries it on."""
        self._model, self._context, self._resolver = model, context, resolver
        self._fresh = FreshNames(model.tensors)
        self._stored: dict[str, dict[Order, Tensor]] = {}
        self._real: dict[tuple[str, Order], Tensor] = {}
        self._shared: set[Tensor] = set()
        """The forms of inputs, which other operators may read too, so they keep their names."""
        for name, tensor in model.tensors.items():
            if tensor.is_variable:
                zero = tensor.scales.zero_point[0] if tensor.scales else 0
                zeros = np.broadcast_to(np.array(zero, tensor.dtype), tensor.shape)
                self._hold(name, Tensor.constant(name, zeros))
            elif tensor.data is not None or name in model.inputs:
                self._hold(name, declared(tensor))

    def begin(self, operator: Operator) -> None:
        self.operator, self._first = operator, len(self.nodes)
        subject = f"The {operator.kind} operator '{operator.name}'"
        for name in filter(None, operator.inputs):
            if name not in self._stored:
                raise InputError(f"{subject} reads '{name}', which nothing before it produces.")
        for name in operator.outputs:
            if name in self._stored:
                raise InputError(f"{subject} writes '{name}', which has a value already.")

    def in_file(self, name: str) -> Tensor | None:
        """A tensor with the file's name and axes, and what is known of it. None before it is."""
        if name not in self._stored:
            return None
        order, tensor = next(iter(self._stored[name].items()))
        if order == as_in_file(tensor.rank):
            return replace(tensor, name=name)
        back = tuple(np.argsort(order).tolist())
        value = None if tensor.value is None else tensor.value.transpose(back)
        return replace(tensor, name=name, shape=arranged(tensor.shape, back), value=value)

    def option(self, name: str, default: Any = 0) -> Any:
        return self.operator.options.get(name, default)

    def has(self, position: int) -> bool:
        return any(self.operator.inputs[position : position + 1])

    def input(self, position: int) -> Tensor:
        if not self.has(position) or not (found := self.in_file(self.operator.inputs[position])):
            raise ValueError(f"input {position} is missing.")
        return found

    @property
    def result(self) -> TfliteTensor:
        return self._model.tensors[self.operator.outputs[0]]

    def order(self, position: int = 0) -> Order:
        """That in which an input costs nothing."""
        return next(iter(self._stored[self.input(position).name]))

    def integers(self, position: int) -> list[int]:
        """An input that must be known beforehand, such as a shape or a list of axes."""
        if (tensor := self.input(position)).value is None:
            raise Untranslatable(f"'{tensor.name}' is computed at run time")
        return list(map(int, tensor.value.ravel()))

    def stored(self, position: int, order: Order | None = None) -> Tensor:
        """An input in the file's own type."""
        tensor = self.input(position)
        order = as_in_file(tensor.rank) if order is None else order
        if len(order) != tensor.rank:
            raise ValueError(f"'{tensor.name}' has {tensor.rank} axes, not {len(order)}.")
        forms = self._stored[tensor.name]
        if order not in forms:
            held, source = next(iter(forms.items()))
            forms[order] = self._transposed(source, held, order)
            self._shared.add(forms[order])
        return forms[order]

    def real(self, position: int, order: Order | None = None) -> Tensor:
        """An input as the numbers that it stands for."""
        stored, tensor = self.stored(position, order), self._record(position)
        if not (tensor.is_quantized and tensor.scales):
            return stored
        order = as_in_file(stored.rank) if order is None else order
        scales = replace(tensor.scales, axis=order.index(tensor.scales.axis) if order else 0)
        if stored.is_constant:
            return self._real_constant(stored, scales)
        if (tensor.name, order) not in self._real:
            self._real[tensor.name, order] = self._convert("DequantizeLinear", stored, scales)
            self._shared.add(self._real[tensor.name, order])
        return self._real[tensor.name, order]

    def in_sequence(self, position: int) -> Tensor:
        """An input's real numbers in the file's sequence, with any shape."""
        is_in_sequence = moves_nothing(self.input(position).shape, self.order(position))
        return self.real(position, self.order(position) if is_in_sequence else None)

    def constant(self, value: ArrayLike, dtype: str = "int64") -> Tensor:
        return Tensor.constant(self._name_for("constant"), np.asarray(value, dtype))

    def node(self, op_type: str, *inputs: Tensor, **attributes: Any) -> Tensor:
        return self.node_with(1, op_type, *inputs, **attributes)[0]

    def node_with(
        self, count: int, op_type: str, *inputs: Tensor, **attributes: Any
    ) -> tuple[Tensor, ...]:
        """One with several outputs."""
        outputs = tuple(Tensor(self._name_for(op_type)) for _ in range(count))
        node = self._resolver.resolve(self._node(op_type, inputs, outputs, attributes))
        if not node.is_constant:
            self.nodes.append(node)
        return node.outputs

    def reshaped(self, tensor: Tensor, shape: Sequence[int]) -> Tensor:
        is_same = tensor.shape == tuple(shape)
        return tensor if is_same else self.node("Reshape", tensor, self.constant(shape))

    def clamped(self, value: Tensor, activation: str) -> Tensor:
        if activation == "RELU" and value.is_float:
            return self.node("Relu", value)
        low, high = CLAMPS[activation]
        ends = [self.constant(end, value.dtype) for end in (low, high) if end != inf]
        return self.node("Clip", value, *ends)

    def activated(self, value: Tensor) -> Tensor:
        activation = self.option("fused_activation_function", "NONE")
        if activation == "NONE":
            return value
        if activation not in CLAMPS:
            raise Untranslatable(f"its fused activation is {activation}")
        return self.clamped(value, activation)

    def give(self, value: Tensor, order: Order | None = None, position: int = 0) -> None:
        """Make real numbers an output. The layer that computed them takes the file's name."""
        tensor = self._model.tensors[self.operator.outputs[position]]
        order = as_in_file(value.rank) if order is None else order
        is_port = tensor.name in self._model.outputs
        is_rounded = tensor.is_quantized and value.is_float
        # A node that only converts has no layer before it to take the name.
        is_named_first = not is_port and (not is_rounded or self._writer_of(value) is not None)
        if is_named_first:
            value = self._named(value, tensor.name)
        if is_rounded and tensor.scales:
            value = self._convert("QuantizeLinear", value, tensor.scales, tensor.dtype)
        if value.dtype != tensor.dtype:
            if tensor.scales:
                raise Untranslatable(f"it quantizes to {tensor.dtype}")
            raise ValueError(f"it gives {value.dtype}, but '{tensor.name}' is {tensor.dtype}.")
        if not (is_named_first or is_port):
            value = self._named(value, tensor.name)
        forms = self._stored[tensor.name] = {order: value}
        if is_port:
            plain = as_in_file(value.rank)
            value = value if order == plain else self._transposed(value, order, plain)
            forms[plain] = self._named(value, tensor.name)

    def rounded(self, value: Tensor, like: str) -> Tensor:
        """Real numbers as a tensor of the file would hold them."""
        tensor = self._model.tensors[like]
        if not (tensor.is_quantized and tensor.scales):
            return value
        integers = self._convert("QuantizeLinear", value, tensor.scales, tensor.dtype)
        return self._convert("DequantizeLinear", integers, tensor.scales)

    def variable(self, position: int) -> Tensor:
        """A new input of the model, for the real value that a variable has before a run."""
        tensor = self.input(position)
        return Tensor(tensor.name, "float32", tensor.shape, has_rank=True)

    def carry(self, variable: Tensor, value: Tensor) -> None:
        result = self.node("Reshape", value, self.constant(variable.shape))
        self.state.append((variable, self._named(result, self._fresh(f"next/{variable.name}"))))

    def finish(self) -> None:
        """The node that does the operator's work takes its name."""
        for at in range(self._first, len(self.nodes)):
            node = self.nodes[at]
            if not node.is_adapter and not node.op.endswith("uantizeLinear"):
                self.nodes[at] = replace(node, name=self.operator.name)
                return

    def keep_opaque(self) -> None:
        """The operator stays a node that can be shown and placed, but not run."""
        operator = self.operator
        inputs = [self.stored(at) if name else ABSENT for at, name in enumerate(operator.inputs)]
        stated = (declared(self._model.tensors[name]) for name in operator.outputs)
        # Converters leave the shapes of a custom operator's results empty.
        outputs = tuple(replace(tensor, has_rank=bool(tensor.shape)) for tensor in stated)
        self.nodes.append(replace(self._node(operator.kind, inputs, outputs, {}), domain=DOMAIN))
        for tensor in outputs:
            self._hold(tensor.name, tensor)

    def _hold(self, name: str, tensor: Tensor) -> None:
        self._stored[name] = {as_in_file(tensor.rank): tensor}

    def _record(self, position: int) -> TfliteTensor:
        return self._model.tensors[self.operator.inputs[position]]

    def _node(
        self, op_type: str, inputs: Sequence[Tensor], outputs: tuple[Tensor, ...], attributes: Any
    ) -> Node:
        opset, origins = self._context.opsets[""], self.operator.origins
        return Node(op_type, tuple(inputs), outputs, attributes, opset, origins)

    def _name_for(self, role: str) -> str:
        return self._fresh(f"{self.operator.name}/{role}")

    def _transposed(self, tensor: Tensor, held: Order, wanted: Order) -> Tensor:
        steps = tuple(held.index(axis) for axis in wanted)
        if tensor.value is not None:
            return self.constant(tensor.value.transpose(steps), tensor.dtype)
        if moves_nothing(tensor.shape, steps):
            result = self.node("Reshape", tensor, self.constant(arranged(tensor.shape, steps)))
        else:
            result = self.node("Transpose", tensor, perm=steps)
        self.nodes[-1] = replace(self.nodes[-1], is_adapter=True)
        return result

    def _convert(self, op_type: str, tensor: Tensor, scales: Scales, dtype: str = "") -> Tensor:
        if scales.scale.size > 1:
            raise Untranslatable("an activation has a scale for each channel")
        return self.node(op_type, tensor, *self._grid(scales, dtype or tensor.dtype))

    def _grid(self, scales: Scales, dtype: str) -> tuple[Tensor, Tensor]:
        scale, zero_point = scales.scale.squeeze(), scales.zero_point.squeeze()
        return self.constant(scale, "float32"), self.constant(zero_point, dtype)

    def _real_constant(self, stored: Tensor, scales: Scales) -> Tensor:
        """Integer weights among float activations are only a way to store a float model."""
        value = Tensor.constant(self._name_for("weights"), scales.real(stored.contents))
        if self.result.is_quantized and stored.dtype != "int64":
            inputs = (stored, *self._grid(scales, stored.dtype))
            axis = {"axis": scales.axis} if scales.scale.size > 1 else {}
            self.nodes.append(self._node("DequantizeLinear", inputs, (value,), axis))
        return value

    def _named(self, value: Tensor, name: str) -> Tensor:
        renamed = replace(value, name=name)
        if value.is_constant:
            return renamed
        if (at := self._writer_of(value)) is None:
            self.nodes.append(self._node("Identity", (value,), (renamed,), {}))
        else:
            self.nodes[at] = self.nodes[at].rewired({value.name: renamed})
        return renamed

    def _writer_of(self, value: Tensor) -> int | None:
        """Among the current operator's nodes, if no other operator can read the value."""
        own = () if value in self._shared else range(self._first, len(self.nodes))
        return next((at for at in own if value in self.nodes[at].outputs), None)
