"""What views say about a TFLite operator, from the file's own shapes. They may be any."""

from math import prod

from npu_workbench.base.geometry import Window
from npu_workbench.model.graph import Node

_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D")


def macs_of(node: Node) -> int:
    source, weights = node.input(0), node.input(1)
    match node.op_type:
        case "CONV_2D" | "FULLY_CONNECTED":
            return node.output.size * prod(weights.shape[1:])
        case "DEPTHWISE_CONV_2D":
            return node.output.size * prod(weights.shape[1:3])
        case "TRANSPOSE_CONV":
            return node.input(2).size * prod(weights.shape[:3])
        case "BATCH_MATMUL":
            depth = source.shape[-2:-1] if node.argument("adj_x") else source.shape[-1:]
            return node.output.size * prod(depth)
        case kind if kind == _LSTM:
            return prod(source.shape[:2]) * sum(tensor.size for tensor in node.inputs[1:9])
    return 0


def parameters_of(node: Node) -> int:
    """An int32 is a bias in a layer with weights, and elsewhere an axis or a size."""
    operands = node.inputs[1:18] if macs_of(node) else node.inputs
    counted = (t for t in operands if macs_of(node) or t.dtype not in ("int32", "int64"))
    return sum(tensor.size for tensor in counted if tensor.is_constant)


def detail_of(node: Node) -> str:
    activation = node.argument("fused_activation_function", "NONE")
    is_fused = activation != "NONE" and node.op_type != _LSTM
    return ", ".join(filter(None, (_form(node), activation * is_fused)))


def _form(node: Node) -> str:
    weights = node.input(1).shape
    if node.op_type in _CONVOLUTIONS and len(weights) == 4:
        is_depthwise = node.op_type == "DEPTHWISE_CONV_2D"
        channels = f"{weights[3]}" if is_depthwise else f"{weights[3]} → {weights[0]}"
        return f"{_window(node, weights[1:3])}, {channels}"
    if node.op_type in _POOLS:
        return _window(node, (node.argument("filter_height"), node.argument("filter_width")))
    if node.op_type in ("FULLY_CONNECTED", _LSTM) and len(weights) == 2:
        return f"{weights[1]} → {weights[0]}"
    return f"axis {node.attributes['axis']}" if "axis" in node.attributes else ""


def _window(node: Node, kernel: tuple[int, ...]) -> str:
    strides = tuple(node.argument(f"stride_{axis}", 1) for axis in "hw")
    dilations = tuple(node.argument(f"dilation_{axis}_factor", 1) for axis in "hw")
    return str(Window(kernel, strides, dilations, (0, 0), (0, 0)))
