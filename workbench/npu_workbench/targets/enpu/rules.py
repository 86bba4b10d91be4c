"""What the eNPU accepts. It has no fallback: one node in breach stops the build."""

from dataclasses import dataclass

from npu_workbench.base.arrays import shape_text
from npu_workbench.model.graph import FLOAT_TYPES, Node, Tensor
from npu_workbench.model.operators import POOLS, RESHAPES
from npu_workbench.placement.rules import Rulebook
from npu_workbench.placement.verdicts import Citation, Placement
from npu_workbench.targets.enpu import operators

OPERATOR_TABLE = Citation(
    "QNN SDK 2.25, LPAI backend op definition supplement (a third party's copy)",
    "https://github.com/qdsp6sw/qualcomm-ai-engine-direct-sdk",
)
SDK_DOCUMENTS = Citation(
    "Qualcomm AI Runtime SDK, LPAI backend",
    "https://docs.qualcomm.com/doc/80-63442-10",
)
EXECUTORCH = Citation(
    "ExecuTorch, backends/qualcomm",
    "https://github.com/pytorch/executorch",
)
MATHWORKS = Citation(
    "MathWorks, hexagon.ENPU",
    "https://www.mathworks.com/help/ecoder/qualcommhexagon",
)


MOST_AXES = 4
ACTIVATION_TYPES = FLOAT_TYPES | {"int8", "uint8", "int16", "uint16"}

_RESIZES = ("Resize", "Upsample")
_RELAXED = "That table predates v5, and later SDKs relax some of its limits."
_OTHER_OPERATORS = "Express it with listed operators."
_TRY_THE_SDK = "Try your SDK's converter, or express it with listed operators."


@dataclass(frozen=True)
class EnpuSite:
    node: Node
    operation: str
    ports: tuple[Tensor, ...]
    """The inputs and outputs of the model that the node reads or writes."""
    activation_bits: int


BOOK = Rulebook[EnpuSite]("enpu")
BOOK.tables.append(operators.TABLE)


def is_one_sample(tensor: Tensor) -> bool:
    return tensor.rank < 2 or tensor.shape[0] <= 1


@BOOK.rule(
    limit="A model compiles only if the backend has all its operators.",
    source=OPERATOR_TABLE,
    remedy=_OTHER_OPERATORS,
    outcome=Placement.BLOCKED,
)
def operator(site: EnpuSite) -> str | None:
    lists = (operators.LISTED, operators.ANNOUNCED, operators.ADDED_IN, operators.REWRITTEN)
    is_known = any(site.operation in each for each in lists)
    return None if is_known else f"The eNPU has no {site.operation}."


@BOOK.rule(
    limit="A model compiles only if the backend has all its operators.",
    source=OPERATOR_TABLE,
    remedy=_TRY_THE_SDK,
    outcome=Placement.BLOCKED,
    other_reading="The release notes of SDK 2.23.1 and 2.24.1 announce it all the same.",
)
def announced_operator(site: EnpuSite) -> str | None:
    is_announced = site.operation in operators.ANNOUNCED
    return f"{site.operation} is not in the table of SDK 2.25." if is_announced else None


@BOOK.rule(
    limit="Older SDKs lack it.",
    source=SDK_DOCUMENTS,
    remedy=_TRY_THE_SDK,
    outcome=Placement.BLOCKED,
    devices=["enpu-v5"],
    other_reading="A newer one may compile it for v5, within limits that are not published.",
)
def later_operator(site: EnpuSite) -> str | None:
    return _added_later(site)


@BOOK.rule(
    limit="Every SDK for v6, from 2.39 on, has it.",
    source=SDK_DOCUMENTS,
    remedy="Try your SDK's converter.",
    outcome=Placement.ACCELERATOR,
    devices=["enpu-v6"],
    other_reading="It is not in the only public table, so its limits are unknown.",
)
def unpublished_limits(site: EnpuSite) -> str | None:
    return _added_later(site)


def _added_later(site: EnpuSite) -> str | None:
    release = operators.ADDED_IN.get(site.operation)
    return f"{site.operation} is in SDK {release} and later." if release else None


@BOOK.rule(
    limit="A model compiles only if the backend has all its operators.",
    source=EXECUTORCH,
    remedy="Write HardSigmoid as Mul, Add and Clip, and Reciprocal as Div.",
    outcome=Placement.BLOCKED,
    other_reading="ExecuTorch rewrites it into other operators for v6, and so may your converter.",
)
def rewritten_operator(site: EnpuSite) -> str | None:
    return f"The eNPU has no {site.operation}." if site.operation in operators.REWRITTEN else None


@BOOK.rule(
    limit="Compiling is offline, and needs every size.",
    source=OPERATOR_TABLE,
    remedy="Export the model with static shapes.",
    outcome=Placement.BLOCKED,
)
def static_shapes(site: EnpuSite) -> str | None:
    return None if site.node.is_static else "A shape here is known only at run time."


@BOOK.rule(
    limit=f"Tensors have at most {MOST_AXES} axes.",
    source=OPERATOR_TABLE,
    remedy="Merge neighbouring axes.",
    outcome=Placement.BLOCKED,
)
def rank(site: EnpuSite) -> str | None:
    found = max((tensor.rank for tensor in site.node.reads + site.node.writes), default=0)
    is_inside_one_op = site.operation == operators.CHANNEL_SHUFFLE
    return f"A tensor has {found} axes." if found > MOST_AXES and not is_inside_one_op else None


@BOOK.rule(
    limit="The model's inputs and outputs have a batch of 1.",
    source=MATHWORKS,
    remedy="Run one sample at a time, or put an axis of size 1 in front.",
    outcome=Placement.BLOCKED,
)
def batch(site: EnpuSite) -> str | None:
    port = next((tensor for tensor in site.ports if not is_one_sample(tensor)), None)
    return f"'{port.name}' is {shape_text(port.shape)}." if port else None


@BOOK.rule(
    *operators.LISTED,
    limit="Operators compute on real numbers, quantized to 8 or 16 bits.",
    source=OPERATOR_TABLE,
    remedy="Keep indices and flags out of the arithmetic.",
    outcome=Placement.BLOCKED,
)
def element_type(site: EnpuSite) -> str | None:
    node = site.node
    tensors = (
        (node.inputs[0],) if node.op in ("ArgMax", "ArgMin") else (node.inputs[0], node.output)
    )
    odd = next((t.dtype for t in tensors if t.dtype and t.dtype not in ACTIVATION_TYPES), None)
    return f"It works on {odd}." if odd else None


@BOOK.rule(
    *_RESIZES,
    "GRU",
    "LSTM",
    limit="Resizing and recurrent layers take 8-bit activations.",
    source=OPERATOR_TABLE,
    remedy="Quantize the activations to 8 bits.",
    outcome=Placement.BLOCKED,
    other_reading=_RELAXED,
)
def narrow_activations(site: EnpuSite) -> str | None:
    return f"Its input has {site.activation_bits} bits." if site.activation_bits > 8 else None


@BOOK.rule(
    "MatMul",
    limit="Each operand has two axes, or three of which the first has size 1.",
    source=OPERATOR_TABLE,
    remedy="Reshape the operands into matrices.",
    outcome=Placement.BLOCKED,
    other_reading=_RELAXED,
)
def matrix_operands(site: EnpuSite) -> str | None:
    odd = (t for t in site.node.inputs if t.rank < 2 or t.shape[:-2] not in ((), (1,)))
    return next((f"An operand is {shape_text(tensor.shape)}." for tensor in odd), None)


@BOOK.rule(
    *POOLS,
    limit="Pools round their output size down.",
    source=OPERATOR_TABLE,
    remedy="Pad the end of each axis instead.",
    outcome=Placement.BLOCKED,
    other_reading=_RELAXED,
)
def ceil_mode(site: EnpuSite) -> str | None:
    return "Its ceil_mode is 1." if site.node.argument("ceil_mode") else None


@BOOK.rule(
    "AveragePool",
    limit="Pads that are not counted do not go with VALID padding.",
    source=OPERATOR_TABLE,
    remedy="Drop auto_pad, or the pads.",
    outcome=Placement.BLOCKED,
    other_reading=_RELAXED,
)
def valid_with_pads(site: EnpuSite) -> str | None:
    node = site.node
    has_both = node.argument("auto_pad") == "VALID" and any(node.argument("pads", ()))
    return "It has both." if has_both and not node.argument("count_include_pad") else None


@BOOK.rule(
    "Pad",
    limit="Padding is constant, or repeats the edge along the height and width of four axes.",
    source=OPERATOR_TABLE,
    remedy="Pad with a constant, and retrain.",
    outcome=Placement.BLOCKED,
    other_reading=_RELAXED,
)
def pad_mode(site: EnpuSite) -> str | None:
    mode = site.node.argument("mode", "constant")
    before, after = site.node.inputs[0].shape, site.node.output.shape
    if mode == "constant" or (mode == "edge" and len(before) == 4 and before[:2] == after[:2]):
        return None
    return f"It pads {shape_text(before)} to {shape_text(after)} in {mode} mode."


@BOOK.rule(
    *RESHAPES,
    "Gather",
    limit="Data and indices have at least one axis.",
    source=OPERATOR_TABLE,
    remedy="Keep an axis of size 1.",
    outcome=Placement.BLOCKED,
    other_reading=_RELAXED,
)
def scalar(site: EnpuSite) -> str | None:
    node = site.node
    tensors = node.inputs if node.op == "Gather" else (node.inputs[0], node.output)
    return next((f"'{tensor.name}' is a scalar." for tensor in tensors if not tensor.rank), None)


@BOOK.rule(
    *_RESIZES,
    limit="Resizing is linear, without align_corners or a crop.",
    source=OPERATOR_TABLE,
    remedy="Use linear mode with half_pixel coordinates, and retrain.",
    outcome=Placement.BLOCKED,
    other_reading=_RELAXED,
)
def resize_mode(site: EnpuSite) -> str | None:
    if (mode := site.node.argument("mode")) == "cubic":
        return f"The mode is {mode}."
    coordinates = site.node.argument("coordinate_transformation_mode", "half_pixel")
    is_listed = coordinates in ("half_pixel", "pytorch_half_pixel", "asymmetric")
    return None if is_listed else f"The coordinates are {coordinates}."


@BOOK.rule(
    *_RESIZES,
    limit="Resizing enlarges the height and the width by the same whole number.",
    source=OPERATOR_TABLE,
    remedy="Choose an input size that makes the factor whole.",
    outcome=Placement.BLOCKED,
    other_reading=_RELAXED,
)
def resize_factor(site: EnpuSite) -> str | None:
    before, after = site.node.inputs[0].shape, site.node.output.shape
    factor = max(after[-1] // max(before[-1], 1), 1)
    if after == (*before[:2], *(size * factor for size in before[2:])):
        return None
    return f"It resizes {shape_text(before)} to {shape_text(after)}."


GENERAL = tuple(rule for rule in BOOK.rules if not rule.subjects)
