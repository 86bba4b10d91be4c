"""Work out the types, shapes and, where possible, values of a node's outputs.

Shapes and constants depend on each other (Shape → Gather → Reshape), so both are resolved in one
walk over the graph, a node at a time.
"""

import re
from collections.abc import Hashable, Iterable
from dataclasses import replace
from math import inf, isqrt, prod
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from npu_workbench.base.arrays import Array, Shape, shape_text
from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import Encoded, Graph, Node, Tensor
from npu_workbench.model.onnx.protos import node_proto, tensor_from, type_proto
from npu_workbench.model.onnx.validity import breach_of_schema, flaw_in, flaw_in_results
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.model.operators import POOLS, pooled_shape, window_of

MOST_FOLDED = 2**28
"""Elements in all. A few bytes of ConstantOfShape or Expand could otherwise ask for any amount."""
FOLDS_OF_A_WEIGHT = 4
"""So many more for each stored element: a weight may be cast, quantized and transposed."""
_MOST_WORK = 2**36
"""Multiplications in all. What would take more is left to run with the model."""
_FOLDED_ON_TRUST = 2**22
"""Elements that are computed before it is known whether the rest keep within the limit."""
_LONGEST_SHAPE = 4096

_RANDOM = ("Random", "Bernoulli", "Multinomial")
_RESHAPES = frozenset({"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"})
_SELECTIONS = re.compile(r"NonZero|Unique|Compress|Slice|Split|TopK|Reduce.*")
"""Their results cannot outgrow their inputs by much, even if only a run can tell the size."""
_PRODUCTS = re.compile(r"Gemm|.*MatMul.*")
_COSTLY = re.compile(
    r".*(Conv|Pool|Attention).*|Einsum|LSTM|GRU|RNN|DFT|STFT|Det|LRN|RoiAlign|Resize|TfIdf.*"
)


class TooManyConstantsError(InputError):
    pass


class Resolver:
    """Remembers its answers, since deep networks repeat a few blocks many times."""

    def __init__(self, context: Graph, may_pretend: bool = False) -> None:
        """With `may_pretend`, zeros stand in for large results once many have been computed.

        They cost nothing and count towards the limit, so that a model beyond it is soon refused.
        """
        self.has_pretended = False
        self._context = context
        self._trust_left = _FOLDED_ON_TRUST if may_pretend else inf
        self._elements_left, self._work_left = MOST_FOLDED, _MOST_WORK
        self._opsets = [helper.make_opsetid(*item) for item in context.opsets.items()]
        self._answers: dict[Hashable, tuple[Tensor, ...]] = {}

    def allow_for(self, stored: Iterable[Tensor]) -> None:
        allowance = FOLDS_OF_A_WEIGHT * sum(tensor.size for tensor in stored)
        self._elements_left += allowance
        self._trust_left += allowance

    def resolve(self, node: Node) -> Node:
        """Fill in the outputs. What cannot be inferred keeps what the node came with."""
        if node.op == "Constant" and (value := _constant_value(node)) is not None:
            constant = Tensor.constant(node.output.name, value)
            self.allow_for([constant])
            return replace(node, outputs=(constant,))
        if flaw := breach_of_schema(node) or flaw_in(node):
            raise _invalid(node, flaw)
        if (signature := _signature(node)) not in self._answers:
            self._answers[signature] = self._infer(node)
        inferred = self._answers[signature]
        pairs = zip(node.outputs, inferred, strict=True)
        node = replace(node, outputs=tuple(_better(*pair) for pair in pairs))
        if flaw := flaw_in_results(node):
            raise _invalid(node, flaw)
        node = _with_dilated_pads(node)
        # A shape that the file merely declares could hide a result of any size.
        pairs = zip(node.outputs, inferred, strict=True)
        values = self._evaluate(node, all(found.is_static for t, found in pairs if t.name))
        if values is None:
            return node
        outputs = (Tensor.constant(t.name, values[t.name]) if t.name else t for t in node.outputs)
        return replace(node, outputs=tuple(outputs))

    def _infer(self, node: Node) -> tuple[Tensor, ...]:
        types = {}
        is_typed = all(tensor.dtype or tensor.container_type for tensor in node.reads)
        if is_typed and onnx.defs.has(node.op_type, node.opset, node.domain):
            try:
                types = onnx.shape_inference.infer_node_outputs(
                    onnx.defs.get_schema(node.op_type, node.opset, node.domain),
                    node_proto(node),
                    {tensor.name: type_proto(tensor) for tensor in node.reads},
                    {
                        tensor.name: numpy_helper.from_array(tensor.contents)
                        for tensor in node.inputs
                        if _may_set_a_shape(tensor)
                    },
                    opset_imports=self._opsets,
                )
            except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
                # A branch that is never taken may well not fit the shapes.
                if not node.bodies:
                    raise _invalid(node, str(error)) from error
        results = tuple(tensor_from("", types.get(t.name, onnx.TypeProto())) for t in node.outputs)
        if node.op.endswith("Pool") and node.argument("ceil_mode") and results[0].is_static:
            shape = pooled_shape(node, results[0].shape)
            return tuple(replace(tensor, shape=shape) for tensor in results)
        if node.op in ("Resize", "Upsample") and results[0].is_static and node.input(0).is_static:
            return (replace(results[0], shape=_scaled_shape(node) or results[0].shape),)
        return results

    def _evaluate(self, node: Node, is_sized: bool) -> dict[str, Array] | None:
        source, result = node.input(0), node.output
        if node.op == "Shape" and source.is_static:
            sizes = source.shape[node.argument("start") : node.argument("end")]
            return {result.name: np.array(sizes, np.int64)}
        if node.op == "Size" and source.is_static:
            return {result.name: np.array(source.size, np.int64)}
        if node.variables or node.domain or node.bodies or node.op.startswith(_RANDOM):
            return None
        if any(tensor.dtype in ("", "object") for tensor in node.writes) or not node.writes:
            return None
        if node.op in _RESHAPES and result.is_static and source.is_constant:
            return {result.name: source.contents.reshape(result.shape)}
        if _may_trap(node) or not self._afford(node, is_sized):
            return None
        if node.op == "ConstantOfShape" and result.is_static:
            fill = node.argument("value", np.zeros(1, np.float32))
            return {result.name: np.broadcast_to(fill.reshape(()), result.shape)}
        self._trust_left -= sum(tensor.size for tensor in node.writes)
        is_large = any(tensor.size > _LONGEST_SHAPE for tensor in node.reads + node.writes)
        if self._trust_left < 0 and is_sized and is_large:
            self.has_pretended = True
            return {t.name: np.broadcast_to(np.zeros((), t.dtype), t.shape) for t in node.writes}
        try:
            return float_session(self._context.excerpt([node]))({})
        except InputError:
            return None  # It stays a node, and fails by name if the model is ever run.

    def _afford(self, node: Node, is_sized: bool) -> bool:
        if is_sized:
            elements = sum(tensor.size for tensor in node.writes)
        elif node.op in _RESHAPES or _SELECTIONS.fullmatch(node.op):
            elements = node.input(0).size * max(node.input(0).rank, len(node.writes))
        else:
            return False
        if elements > self._elements_left:
            raise _invalid(
                node,
                f"the constants that the model computes come to over {MOST_FOLDED:,} elements, "
                "which is the limit.",
                TooManyConstantsError,
            )
        if (work := _work_of(node)) > self._work_left:
            return False
        self._elements_left -= elements
        self._work_left -= work
        return True


def _scaled_shape(node: Node) -> Shape | None:
    """onnxruntime scales in float32, where 5 × 1.4 is 7. ONNX's own inference makes it 6."""
    scales, shape = node.argument("scales"), np.array(node.inputs[0].shape, np.float32)
    if not scales or node.argument("coordinate_transformation_mode") == "tf_crop_and_resize":
        return None
    shape[list(node.argument("axes", range(len(shape))))] *= np.array(scales, np.float32)
    return tuple(map(int, shape))


def _with_dilated_pads(node: Node) -> Node:
    """onnxruntime leaves out a pool's dilation when it works out auto_pad, so it is given pads."""
    is_automatic = node.op in POOLS and node.argument("auto_pad", "").startswith("SAME")
    if not (is_automatic and node.is_static and (window := window_of(node)).is_dilated):
        return node
    attributes = {name: value for name, value in node.attributes.items() if name != "auto_pad"}
    return replace(node, attributes=attributes | {"pads": window.pads})


def _may_trap(node: Node) -> bool:
    """The lowest integer over -1 kills the process."""
    dividend = node.input(0).value
    if node.op != "Div" or dividend is None or dividend.dtype.kind != "i":
        return False
    return bool((dividend == np.iinfo(dividend.dtype).min).any())


def _work_of(node: Node) -> int:
    """An upper bound, or near it."""
    sizes = [max(tensor.size, 1) for tensor in node.reads + node.writes]
    if _PRODUCTS.fullmatch(node.op):
        return isqrt(prod(sorted(sizes)[-3:]))
    is_copy = node.op == "Resize" and node.argument("mode", "nearest") == "nearest"
    # Reading a value costs far more than a multiplication inside a kernel.
    return prod(sizes) if _COSTLY.fullmatch(node.op) and not is_copy else 16 * sum(sizes)


def _constant_value(node: Node) -> Array | None:
    match list(node.attributes.items()):
        case [("value", np.ndarray() as value)]:
            return value
        case [("value_int" | "value_ints", numbers)]:
            return np.array(numbers, np.int64)
        case [("value_float" | "value_floats", numbers)] if not isinstance(numbers, Encoded):
            return np.array(numbers, np.float32)
    return None


def _may_set_a_shape(tensor: Tensor) -> bool:
    longest = 8 if tensor.is_float else _LONGEST_SHAPE
    return tensor.is_constant and tensor.rank <= 1 and tensor.size <= longest


def _signature(node: Node) -> Hashable:
    def frozen(value: Any) -> Hashable:
        return (value.dtype, value.tobytes()) if isinstance(value, np.ndarray) else value

    return (
        node.op,
        tuple((name, frozen(value)) for name, value in node.attributes.items()),
        tuple(
            (
                t.dtype,
                t.shape,
                t.has_rank,
                t.container_type,
                _may_set_a_shape(t) and frozen(t.value),
            )
            for t in node.inputs + node.captures
        ),
        tuple(bool(tensor.name) for tensor in node.outputs),
    )


def _better(declared: Tensor, inferred: Tensor) -> Tensor:
    says_less = not inferred.is_static and declared.is_static
    if not declared.name or says_less or not (inferred.dtype or inferred.container_type):
        return declared
    return replace(inferred, name=declared.name)


def _invalid(node: Node, cause: str, kind: type[InputError] = InputError) -> InputError:
    shapes = ", ".join(shape_text(tensor.shape) for tensor in node.reads)
    return kind(f"{node.op} node '{node.label}' (inputs {shapes}) is not valid: {cause}")
