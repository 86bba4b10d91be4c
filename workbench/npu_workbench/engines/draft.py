"""An ONNX graph under construction, and exact integer sums on its float32 kernels.

float32 holds every integer below 2^24, so a convolution of integers is exact while the sum of the
products' magnitudes stays below that. onnxruntime has no wider convolution. Larger sums are
therefore split, like long multiplication, into digits whose partial sums do fit.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, DTypeLike
from onnx import compose, helper, numpy_helper

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.errors import InputError
from npu_workbench.model.onnx.protos import element_type
from npu_workbench.program.ops import OLDEST_OPSET

FLOAT32_EXACT = 2**24


class GraphDraft:
    def __init__(self, opset: int = OLDEST_OPSET, prefix: str = "") -> None:
        self._prefix = prefix
        graph = helper.make_graph([], "program", [], [])
        self._model = helper.make_model(graph, ir_version=7, opset_imports=[])
        self._graph = self._model.graph
        self._opsets = {"": opset}

    def input(self, dtype: str, shape: Shape | None = None) -> str:
        name = f"{self._prefix}in{len(self._graph.input)}"
        self._graph.input.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return name

    def output(self, value: str) -> None:
        self._graph.output.add(name=self.node("Identity", value))

    def constant(self, values: ArrayLike, dtype: DTypeLike) -> str:
        name = f"{self._prefix}k{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}v{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.node("Cast", value, to=element_type(dtype))

    def look_up(self, table: str, index: str) -> str:
        """For single values, onnxruntime's GatherElements is ten times as fast as its Gather."""
        flat = self.node("Reshape", self.cast(index, np.int32), self.constant([-1], np.int64))
        found = self.node("GatherElements", table, flat)
        return self.node("Reshape", found, self.node("Shape", index))

    def body(self) -> "GraphDraft":
        """A draft for the next `scan`."""
        return GraphDraft(prefix=f"s{len(self._graph.node)}/")

    def scan(
        self, body: "GraphDraft", states: Sequence[str], sequence: str, is_reversed: bool
    ) -> list[str]:
        """The body takes the states and a step, and gives the states and what is collected."""
        names = [f"{body._prefix}out{index}" for index in range(len(states) + 1)]
        ways = dict.fromkeys(("scan_input_directions", "scan_output_directions"), (+is_reversed,))
        attributes: dict[str, Any] = {"body": body._graph, "num_scan_inputs": 1, **ways}
        self._graph.node.append(helper.make_node("Scan", [*states, sequence], names, **attributes))
        return names

    def inline(self, encoded: bytes, inputs: Sequence[str], outputs: int) -> list[str]:
        """Splice in a model. All such models of one program share their opsets."""
        model = _parsed(encoded)
        if (len(model.graph.input), len(model.graph.output)) != (len(inputs), outputs):
            raise InputError("The model of a float layer is damaged. Compile again.")
        graph = compose.add_prefix_graph(model.graph, f"m{len(self._graph.node)}/")
        for source, port in zip(inputs, graph.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [source], [port.name]))
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        self._opsets |= {opset.domain: opset.version for opset in model.opset_import}
        self._model.ir_version = max(self._model.ir_version, model.ir_version)
        if not self._model.functions:
            self._model.functions.extend(model.functions)
        return [self.node("Identity", port.name) for port in graph.output]

    def fragment(self) -> bytes:
        """Without opsets, so that it takes those of the model that it is spliced into."""
        return self._model.SerializeToString()

    def encoded(self) -> bytes:
        del self._model.opset_import[:]
        self._model.opset_import.extend(helper.make_opsetid(*item) for item in self._opsets.items())
        return self._model.SerializeToString()


def _parsed(encoded: bytes) -> onnx.ModelProto:
    try:
        return onnx.ModelProto.FromString(encoded)
    except DecodeError:
        return onnx.ModelProto()


def weighted_sum(
    draft: GraphDraft, x: str, reach: int, weights: Array, apply: Callable[[str, Array], str]
) -> tuple[str, type[np.floating]]:
    """`apply(x, weights)` for |x| <= reach, and its type. Weights are output channel first."""
    if _gain(weights) * reach < FLOAT32_EXACT:
        return apply(x, weights), np.float32

    # Digits of x need at least one bit.
    weight_bits = next(
        bits
        for bits in (16, 8, 4, 2, 1)
        if max(_gain(digit) for _, digit in _weight_digits(weights, bits)) * 2 < FLOAT32_EXACT
    )
    terms = []
    for weight_place, weight_digit in _weight_digits(weights, weight_bits):
        room = (FLOAT32_EXACT - 1) // max(_gain(weight_digit), 1)
        for place, digit in _input_digits(draft, x, reach, base=1 << room.bit_length() - 1):
            partial = draft.cast(apply(digit, weight_digit), np.float64)
            factor = draft.constant(place * weight_place, np.float64)
            terms.append(draft.node("Mul", partial, factor))
    return reduce(lambda a, b: draft.node("Add", a, b), terms), np.float64


def _gain(weights: Array) -> int:
    return int(np.abs(weights.reshape(len(weights), -1), dtype=np.int32).sum(1, np.int64).max())


def _weight_digits(weights: Array, bits: int) -> list[tuple[int, Array]]:
    signs, magnitudes = np.sign(weights), np.abs(weights, dtype=np.int32)
    shifts = range(0, int(magnitudes.max()).bit_length(), bits)
    return [(1 << shift, signs * (magnitudes >> shift & (1 << bits) - 1)) for shift in shifts]


def _input_digits(draft: GraphDraft, x: str, reach: int, base: int) -> list[tuple[int, str]]:
    digits, place = [], 1
    while reach > base:
        upper = draft.node("Floor", draft.node("Mul", x, draft.constant(1 / base, np.float32)))
        taken = draft.node("Mul", upper, draft.constant(base, np.float32))
        digits.append((place, draft.node("Sub", x, taken)))
        x, place, reach = upper, place * base, -(-reach // base)
    return [*digits, (place, x)]
