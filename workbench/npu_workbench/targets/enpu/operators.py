"""Which ONNX operators the eNPU's backend has, and since when."""

from npu_workbench.model.graph import Graph, Node
from npu_workbench.placement.rules import RuleTable

LISTED = {
    "Conv": "Conv2d, DepthWiseConv2d",
    "ConvTranspose": "TransposeConv2d",
    "Gemm": "FullyConnected",
    "MatMul": "MatMul",
    "BatchNormalization": "Batchnorm",
    "Add": "ElementWiseAdd",
    "Sum": "ElementWiseAdd",
    "Sub": "ElementWiseSubtract",
    "Mul": "ElementWiseMultiply",
    "Div": "ElementWiseDivide",
    "Max": "ElementWiseMaximum",
    "Min": "ElementWiseMinimum",
    "Exp": "ElementWiseExp",
    "Log": "ElementWiseLog",
    "Sqrt": "ElementWiseSquareRoot",
    "Neg": "ElementWiseUnary",
    "Clip": "ReluMinMax",
    "ArgMax": "Argmax",
    "ArgMin": "Argmin",
    "Slice": "StridedSlice",
    "GRU": "Gru",
    "LSTM": "Lstm",
    **dict.fromkeys(("PRelu", "LeakyRelu"), "Prelu"),
    **dict.fromkeys(("MaxPool", "GlobalMaxPool"), "PoolMax2d"),
    **dict.fromkeys(("AveragePool", "GlobalAveragePool"), "PoolAvg2d"),
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), "Reshape"),
    **dict.fromkeys(("Resize", "Upsample"), "Resize, ResizeBilinear"),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), "a tensor's encoding, or Convert"),
    **{op: op for op in ("Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "Softmax", "LogSoftmax")},
    **{op: op for op in ("ReduceMax", "ReduceMin", "ReduceMean", "ReduceSum")},
    **{op: op for op in ("Concat", "Pad", "Transpose", "Gather")},
}
"""The table of SDK 2.25, with the backend's name for each operator."""

NEAREST_RESIZE = "Resize (nearest)"
CHANNEL_SHUFFLE = "A channel shuffle"
ANNOUNCED = frozenset({"Cast", "Pow", "ReduceProd", "Split", "LayerNormalization", NEAREST_RESIZE})
"""In release notes before 2.25, and yet not in its table."""
ADDED_IN = {
    CHANNEL_SHUFFLE: "2.32",
    "DepthToSpace": "2.34",
    "SpaceToDepth": "2.34",
    "RMSNormalization": "2.36",
}
REWRITTEN = frozenset({"HardSigmoid", "Reciprocal"})

TABLE = RuleTable(
    "Operators",
    ("ONNX", "In the backend"),
    tuple(
        sorted(
            [
                *LISTED.items(),
                *((op, "announced, but not in the table") for op in ANNOUNCED),
                *((op, f"in SDK {release} and later") for op, release in ADDED_IN.items()),
                *((op, "none; ExecuTorch rewrites it") for op in REWRITTEN),
            ]
        )
    ),
    "The only complete public table is that of SDK 2.25, which predates v5. The mapping from ONNX "
    "is the workbench's own. Identity and Dropout are folded.",
)


def operations(graph: Graph) -> dict[Node, str]:
    """What the backend would take each node for. Mostly that is its operator."""
    found: dict[Node, str] = {}
    for node in graph.nodes:
        if node.is_constant or node in found:
            continue
        is_resize = node.op in ("Resize", "Upsample")
        is_nearest = is_resize and node.argument("mode", "nearest") == "nearest"
        found[node] = NEAREST_RESIZE if is_nearest else node.op
        found |= dict.fromkeys(_shuffle_from(node, graph), CHANNEL_SHUFFLE)
    return found


def _shuffle_from(split: Node, graph: Graph) -> tuple[Node, ...]:
    """Reshape the channels into groups, swap the two axes, and reshape back."""
    if split.op != "Reshape" or not split.is_static:
        return ()
    swap = graph.sole_consumer(split.output)
    if not swap or swap.op != "Transpose" or swap.argument("perm") != (0, 2, 1, 3, 4):
        return ()
    merge, shape = graph.sole_consumer(swap.output), split.inputs[0].shape
    if not merge or merge.op != "Reshape" or merge.output.shape != shape:
        return ()
    return (split, swap, merge) if split.output.shape[3:] == shape[2:] else ()
