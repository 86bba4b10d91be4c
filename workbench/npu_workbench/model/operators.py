"""What ONNX's operators mean, in the terms that rules, layers and views ask about."""

from math import prod

from npu_workbench.base.arrays import Shape
from npu_workbench.base.geometry import Window
from npu_workbench.model.graph import Node

CONVOLUTIONS = frozenset({"Conv", "ConvTranspose"})
POOLS = frozenset({"MaxPool", "AveragePool"})
GLOBAL_POOLS = frozenset({"GlobalMaxPool", "GlobalAveragePool"})
RESHAPES = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze"})
NO_OPS = frozenset({"Identity", "Dropout"})
RECURRENT = frozenset({"RNN", "GRU", "LSTM"})
CURVES = frozenset(
    {"Sigmoid", "HardSigmoid", "HardSwish", "Swish", "Tanh", "LeakyRelu", "Elu", "Selu", "Celu"}
    | {"Gelu", "Erf", "Mish", "Softplus", "Softsign", "ThresholdedRelu", "Shrink"}
    | {"Abs", "Sqrt", "Exp", "Log", "Reciprocal", "Sign", "Floor", "Ceil", "Round"}
    | {"Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"}
)
"""Functions of one value."""


def window_of(node: Node) -> Window:
    """The window of a convolution or pool with static shapes, auto_pad and ceil_mode resolved."""
    plane, result = node.inputs[0].shape[2:], node.output.shape[2:]
    if node.op not in CONVOLUTIONS | POOLS:
        return Window.covering(plane)
    rank = len(plane)
    kernel = node.inputs[1].shape[2:] if node.op in CONVOLUTIONS else node.argument("kernel_shape")
    strides = node.argument("strides") or (1,) * rank
    dilations = node.argument("dilations") or (1,) * rank
    pads = node.argument("pads") or (0,) * (2 * rank)
    extra = node.argument("output_padding") or (0,) * rank
    auto_pad = node.argument("auto_pad", "NOTSET")
    is_transposed = node.op == "ConvTranspose"
    is_automatic = auto_pad.startswith("SAME") or "output_shape" in node.attributes

    before, after = [], []
    for axis in range(rank):
        steps, span = (plane, result) if is_transposed else (result, plane)
        reach = (kernel[axis] - 1) * dilations[axis] + 1
        needed = (steps[axis] - 1) * strides[axis] + reach - span[axis]
        total = max(needed + extra[axis], 0)
        half = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        before.append(half if is_automatic else pads[axis])
        stated = 0 if is_automatic else pads[rank + axis]
        after.append(needed - before[-1] if is_transposed else max(needed - before[-1], stated))
    return Window(kernel, strides, dilations, tuple(before), tuple(after))


def pooled_shape(node: Node, inferred: Shape) -> Shape:
    """Less a last window that ceil_mode would start beyond the input, which no runtime has.

    ONNX's own inference counts that window in the opsets before 22.
    """
    plane, rank = node.inputs[0].shape[2:], len(inferred) - 2
    strides, pads = node.argument("strides") or (1,) * rank, node.argument("pads") or (0,) * rank
    starts = (-(-(size + pads[axis]) // strides[axis]) for axis, size in enumerate(plane))
    return (*inferred[:2], *map(min, inferred[2:], starts))


def is_depthwise(node: Node) -> bool:
    channels = node.inputs[0].shape[1]
    return channels > 1 and node.argument("group", 1) == channels == node.output.shape[1]


def axis_of(node: Node) -> int:
    """The operator's axis, counted from the end: -1 is the last."""
    softmax_default = -1 if node.opset >= 13 else 1
    defaults = {"Softmax": softmax_default, "LogSoftmax": softmax_default, "Flatten": 1}
    defaults |= dict.fromkeys(("TopK", "LayerNormalization", "RMSNormalization"), -1)
    defaults |= {"LpNormalization": -1}
    axis: int = node.argument("axis", defaults.get(node.op, 0))
    return axis - node.inputs[0].rank if axis >= 0 else axis


def softmax_axes(node: Node) -> Shape:
    """Counted from the start. Before opset 13 they run on to the last axis."""
    rank = node.inputs[0].rank
    first = axis_of(node) % rank
    return (first,) if node.opset >= 13 else tuple(range(first, rank))


def pads_of(node: Node) -> tuple[Shape, Shape]:
    """What a Pad with constant arguments adds before and after each axis. Less than 0 crops."""
    rank = node.inputs[0].rank
    axes = [axis % rank for axis in node.argument("axes", range(rank))]
    pads = node.argument("pads", (0,) * 2 * len(axes))
    before, after = (dict(zip(axes, pads[at:], strict=False)) for at in (0, len(axes)))
    return tuple(before.get(a, 0) for a in range(rank)), tuple(after.get(a, 0) for a in range(rank))


def reduced_axes(node: Node) -> Shape | None:
    """The axes of a reduction, counted from the end; None if they are computed at run time."""
    rank = node.inputs[0].rank
    every_axis = () if node.argument("noop_with_empty_axes") else range(rank)
    axes = node.argument("axes", every_axis)
    return None if axes is None else tuple(sorted(axis % rank - rank for axis in axes))


def einsum_letters(node: Node) -> tuple[str, str, str] | None:
    """A letter for each axis of two inputs and the output, if the Einsum is a matrix product."""
    terms, arrow, result = node.argument("equation").replace(" ", "").partition("->")
    if not arrow or len(node.inputs) != 2:
        return None
    tensors, words = (*node.inputs, node.output), []
    for word, tensor in zip((*terms.split(","), result), tensors, strict=False):
        unnamed = tensor.rank - len(word.replace("...", ""))
        words.append(word.replace("...", "9876543210"[10 - unnamed :]))
    sizes = [
        pair for w, t in zip(words, tensors, strict=False) for pair in zip(w, t.shape, strict=False)
    ]
    letters = "".join(words)
    is_shared = all(sum(letter in word for word in words) > 1 for letter in letters)
    is_plain = len(set(sizes)) == len(dict(sizes)) and all(len(set(w)) == len(w) for w in words)
    return (words[0], words[1], words[2]) if len(words) == 3 and is_shared and is_plain else None


def clip_bounds(node: Node) -> tuple[float, float] | None:
    """The bounds of a Relu or Clip; None if they are computed at run time."""
    if node.op == "Relu":
        return 0.0, float("inf")
    low, high = node.argument("min", float("-inf")), node.argument("max", float("inf"))
    return None if low is None or high is None else (low, high)


def multiply_accumulates(node: Node) -> int:
    """MACs of one run, counted as vendors do: for convolutions and matrix products."""
    if node.is_constant or not node.is_static:
        return 0
    match node.op:
        case "Conv":
            return node.output.size * prod(node.inputs[1].shape[1:])
        case "ConvTranspose":
            return node.inputs[0].size * prod(node.inputs[1].shape[1:])
        case "MatMul":
            return node.output.size * node.inputs[0].shape[-1]
        case "Einsum" if letters := einsum_letters(node):
            summed = zip(letters[0], node.inputs[0].shape, strict=True)
            return node.output.size * prod(size for each, size in summed if each not in letters[2])
        case "Gemm":
            return node.output.size * node.inputs[0].shape[0 if node.argument("transA") else -1]
        case op if op in RECURRENT:
            return prod(node.inputs[0].shape[:2]) * (node.inputs[1].size + node.inputs[2].size)
    return 0
