"""Quantized models as plain QDQ, on their own scales."""

from collections.abc import Sequence

import numpy as np

from npu_workbench.model.graph import QUANTIZERS, Graph, Node, Tensor
from npu_workbench.model.normal.forms import Change, Form, Rewording
from npu_workbench.model.operators import RESHAPES, clip_bounds

_MICROSOFT = "com.microsoft"
_QUANTIZERS = tuple(f"{_MICROSOFT}.{op}" for op in sorted(QUANTIZERS))
_POOLS = ("AveragePool", "GlobalAveragePool")
_PLAIN = tuple(
    f"{_MICROSOFT}.QLinear{op}" for op in ("Add", "Mul", "Sigmoid", "LeakyRelu", "Softmax", *_POOLS)
)
_CONCAT, _GEMM = f"{_MICROSOFT}.QLinearConcat", f"{_MICROSOFT}.QGemm"
_OPERATORS = frozenset({"QLinearConv", "QLinearMatMul", _GEMM, _CONCAT, *_PLAIN})
_PER_CHANNEL_OPSET, _OTHER_WIDTHS_OPSET = 13, 21


def is_quantized(graph: Graph) -> bool:
    """Quantized weights alone are only a way to store a float model."""
    ops = {*QUANTIZERS, *_QUANTIZERS, *_OPERATORS}
    return any(node.op in ops and node.variables for node in graph.nodes)


def opset_needed(graph: Graph) -> int:
    """The first in which ONNX's own QuantizeLinear and DequantizeLinear can say all of it."""
    nodes = [node for node in graph.nodes if node.op in _QUANTIZERS or node.op in _OPERATORS]
    if any(tensor.dtype.endswith(("int4", "int16")) for node in nodes for tensor in node.reads):
        return _OTHER_WIDTHS_OPSET
    return _PER_CHANNEL_OPSET if nodes else 0


def _standard_quantizer(node: Node, new: Rewording) -> Tensor:
    return new.add(node.op_type, *node.inputs, **node.attributes)


def _convolution(node: Node, new: Rewording) -> Tensor:
    data, weights = _real(new, node.inputs[:3]), _real(new, node.inputs[3:6], axis=0)
    result = new.add("Conv", data, weights, *_bias(node, new, node.input(8)), **node.attributes)
    return _integers(new, result, node.inputs[6:8], node.inputs[0])


def _matrix_product(node: Node, new: Rewording) -> Tensor | None:
    if node.inputs[1].size != 1 or node.inputs[4].rank > 1:
        return None
    data, weights = _real(new, node.inputs[:3]), _real(new, node.inputs[3:6], axis=-1)
    return _integers(new, new.add("MatMul", data, weights), node.inputs[6:], node.inputs[0])


def _gemm(node: Node, new: Rewording) -> Tensor:
    """Its bias is added to the integer sum, so alpha scales both."""
    data = _real(new, node.inputs[:3])
    weights = _real(new, node.inputs[3:6], axis=0 if node.argument("transB") else 1)
    bias, beta = _bias(node, new, node.input(6)), node.argument("alpha", 1.0)
    result = new.add("Gemm", data, weights, *bias, **node.attributes, beta=beta)
    return _integers(new, result, node.inputs[7:], node.inputs[0]) if node.input(7).name else result


def _plain(node: Node, new: Rewording) -> Tensor | None:
    """Each operand comes with its scale and zero point, and those of the result come last."""
    op, attributes = node.op_type.removeprefix("QLinear"), dict(node.attributes)
    flattens = attributes.pop("opset", _PER_CHANNEL_OPSET) < _PER_CHANNEL_OPSET
    is_last_axis = attributes.get("axis", -1) in (-1, node.inputs[0].rank - 1)
    if attributes.pop("channels_last", 0) or (flattens and not is_last_axis):
        return None
    end = 6 if op in ("Add", "Mul") else 3
    operands = [_real(new, node.inputs[at : at + 3]) for at in range(0, end, 3)]
    return _integers(new, new.add(op, *operands, **attributes), node.inputs[end:], node.inputs[0])


def _concatenation(node: Node, new: Rewording) -> Tensor:
    operands = [_real(new, node.inputs[at : at + 3]) for at in range(2, len(node.inputs), 3)]
    result = new.add("Concat", *operands, **node.attributes)
    return _integers(new, result, node.inputs[:2], node.inputs[2])


def _real(new: Rewording, operand: Sequence[Tensor], axis: int = 0) -> Tensor:
    """From the integers, their scale and their zero point."""
    along = {"axis": axis % max(operand[0].rank, 1)} if operand[1].size > 1 else {}
    return new.add("DequantizeLinear", *operand, **along)


def _bias(node: Node, new: Rewording, integers: Tensor) -> list[Tensor]:
    """It is on the scale of the products."""
    if not integers.name:
        return []
    return [_real(new, [integers, new.add("Mul", node.inputs[1], node.inputs[4])], axis=-1)]


def _integers(new: Rewording, data: Tensor, grid: Sequence[Tensor], like: Tensor) -> Tensor:
    has_zero_point = len(grid) > 1 and grid[1].name
    zero_point = grid[1] if has_zero_point else np.zeros((), like.dtype)
    return new.add("QuantizeLinear", data, grid[0], zero_point)


def _narrowed(node: Node, new: Rewording) -> Tensor | None:
    """Brevitas clips the integers. Rounding keeps order, so the real values may be clipped."""
    quantizer, bounds = new.source(node.inputs[0], "QuantizeLinear"), clip_bounds(node)
    if not quantizer or not bounds or node.is_constant or len(quantizer.variables) > 1:
        return None
    data, scale, zero_point = map(quantizer.input, range(3))
    if scale.size != 1 or scale.contents.item() <= 0:
        return None
    limits, zero = np.iinfo(node.output.dtype), zero_point.contents.item() if zero_point.name else 0
    ends = (np.clip(bounds, limits.min, limits.max) - zero) * scale.contents.item()
    if not new.is_computed(data):  # No layer could take the Clip in, so it becomes one.
        data = new.add("DequantizeLinear", quantizer.output, *quantizer.inputs[1:])
    clipped = new.add("Clip", data, *(np.array(end, data.dtype) for end in ends))
    return new.add("QuantizeLinear", clipped, *quantizer.inputs[1:], **quantizer.attributes)


def _turned_weights(node: Node, new: Rewording) -> Tensor | None:
    """AIMET transposes a dense layer's weights after they are dequantized."""
    source = new.source(node.inputs[0], "DequantizeLinear")
    if not source or not node.is_constant or source.argument("block_size"):
        return None
    integers, attributes = source.inputs[0].contents, dict(source.attributes)
    is_per_channel = source.inputs[1].size > 1
    if node.op == "Transpose":
        order = node.argument("perm", tuple(range(integers.ndim))[::-1])
        integers = integers.transpose(order)
        if is_per_channel:
            attributes["axis"] = order.index(source.argument("axis", 1) % integers.ndim)
    elif is_per_channel and node.op != "Identity":
        return None
    stored = np.ascontiguousarray(integers).reshape(node.output.shape)
    return new.add("DequantizeLinear", stored, *source.inputs[1:], **attributes)


def _dynamic_layer(node: Node, new: Rewording) -> Tensor | None:
    """onnxruntime's quantize_dynamic writes Cast(integer product) × (data scale × weight scale)."""
    cast, scales = new.source(node.inputs[0], "Cast"), new.source(node.inputs[1], "Mul")
    product = cast and new.source(cast.inputs[0], "MatMulInteger", "ConvInteger")
    quantizer = product and new.source(product.inputs[0], "DynamicQuantizeLinear")
    if not (product and quantizer and scales):
        return None
    data_scale, weight_scale = sorted(scales.inputs, key=lambda tensor: tensor.is_constant)
    found = [tensor.name for tensor in (product.inputs[0], data_scale, product.input(2))]
    is_fixed = product.inputs[1].is_constant and len(product.variables) == 2
    is_conv = product.op == "ConvInteger"
    if found != [t.name for t in quantizer.outputs] or not (is_fixed and weight_scale.is_constant):
        return None
    if weight_scale.size > 1 and (is_conv or weight_scale.rank > 1):
        return None
    zero_point = product.inputs[3].contents if product.input(3).name else 0
    weights = (product.inputs[1].contents.astype(np.float32) - zero_point) * weight_scale.contents
    new.notices.append(
        "The model finds its activations' scales as it runs, which no target does. "
        "It is read as a float model with the same weights, and needs calibration data."
    )
    op = "Conv" if is_conv else "MatMul"
    return new.add(op, quantizer.inputs[0], weights.astype(np.float32), **product.attributes)


DYNAMIC_FORM = Form(("Mul",), Change.STATIC, _dynamic_layer)
QUANTIZED_FORMS = (
    Form(_QUANTIZERS, Change.STANDARD, _standard_quantizer),
    Form(("QLinearConv",), Change.QDQ, _convolution),
    Form(("QLinearMatMul",), Change.QDQ, _matrix_product),
    Form((_GEMM,), Change.QDQ, _gemm),
    Form(_PLAIN, Change.QDQ, _plain),
    Form((_CONCAT,), Change.QDQ, _concatenation),
    Form(("Clip",), Change.CLIP_FIRST, _narrowed),
    Form(("Transpose", "Identity", *RESHAPES), Change.STORED_TURNED, _turned_weights),
)
