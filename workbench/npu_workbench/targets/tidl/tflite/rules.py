"""What TIDL's delegate asks of a TFLite operator, besides the limits of its layer."""

from collections.abc import Set
from dataclasses import dataclass

from npu_workbench.model.tflite.records import Operator, TfliteModel, TfliteTensor
from npu_workbench.placement.rules import Rulebook, RuleTable
from npu_workbench.targets.tidl.placement_options import (
    ALLOWED_NODES,
    DENIED_NODES,
    DENIED_TYPES,
    MOST_SUBGRAPHS,
)
from npu_workbench.targets.tidl.sources import COMPILATION, IMPORTER, OPERATORS_11_00
from npu_workbench.tasks.tail import QUANTIZE_TAIL

OFFLOADED = frozenset(
    {"CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"}
    | {"AVERAGE_POOL_2D", "MAX_POOL_2D", "MEAN", "ARG_MAX", "SOFTMAX", "ADD", "SUB", "MUL", "DIV"}
    | {"RELU", "PRELU", "LEAKY_RELU", "ELU", "TANH", "LOGISTIC", "QUANTIZE", "DEQUANTIZE", "CAST"}
    | {"CONCATENATION", "STRIDED_SLICE", "PAD", "SQUEEZE", "RESHAPE", "TRANSPOSE", "PACK"}
    | {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH"}
    | {"BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND"}
)
_TYPES = ("float32", "int8", "uint8")
_REEXPRESS = "Express it with supported operators, or cut the model here."


@dataclass(frozen=True)
class Lists:
    """Operators by name, however the user listed them."""

    denied: Set[str]
    allowed: Set[str]
    tail: Set[str]


@dataclass(frozen=True)
class DelegateSite:
    operator: Operator
    model: TfliteModel
    lists: Lists
    is_late: bool = False
    """All the subgraphs that are allowed come before its own."""

    def input(self, position: int) -> TfliteTensor:
        return self.model.tensors[self.operator.inputs[position]]

    def numbers(self, position: int) -> list[int] | None:
        data = self.input(position).data
        return None if data is None else list(map(int, data.ravel()))

    @property
    def output(self) -> TfliteTensor:
        return self.model.tensors[self.operator.name]


RULES = Rulebook[DelegateSite]("tidl")
RULES.tables.append(
    RuleTable(
        "TFLite operators",
        ("Operator",),
        tuple((kind,) for kind in sorted(OFFLOADED)),
        "The `tidl.tflite-` rules bind these. Convolutions, pools and resizing also have the "
        "limits of the ONNX operators that mean the same.",
    )
)


@RULES.rule(
    limit="Denied operators stay on the Arm cores, and with an allow list so do all others.",
    source=COMPILATION,
    remedy=f"Change {DENIED_NODES.key}, {DENIED_TYPES.key} or {ALLOWED_NODES.key}.",
)
def tflite_lists(site: DelegateSite) -> str | None:
    if site.operator.name in site.lists.denied:
        return "It is on a deny list."
    is_omitted = site.lists.allowed and site.operator.name not in site.lists.allowed
    return "It is not on the allow list." if is_omitted else None


@RULES.rule(
    limit="Only the TFLite operators in TI's table are offloaded.",
    source=IMPORTER,
    remedy=_REEXPRESS,
)
def tflite_operator(site: DelegateSite) -> str | None:
    kind = site.operator.kind
    is_known = kind in OFFLOADED or site.operator.is_custom
    return None if is_known else f"TIDL's delegate has no layer for {kind}."


@RULES.rule(
    limit="A custom operator stays on the Arm cores.",
    source=IMPORTER,
    remedy="Cut the model before it.",
    other_reading="The delegate takes it for SSD's post-processing, and offloads it if it is.",
)
def tflite_custom(site: DelegateSite) -> str | None:
    return f"{site.operator.kind} is custom." if site.operator.is_custom else None


@RULES.rule(
    limit="With scale type 3, Softmax and average pools stay on the Arm cores.",
    source=IMPORTER,
    remedy="Open the float model instead. A global pool that is written as MEAN is offloaded.",
)
def tflite_scale_type(site: DelegateSite) -> str | None:
    is_left = site.operator.kind in ("SOFTMAX", "AVERAGE_POOL_2D") and site.model.is_quantized
    return f"This {site.operator.kind} is in a quantized file." if is_left else None


@RULES.rule(
    limit="A STRIDED_SLICE cuts one axis of four, in steps of 1, and neither adds nor drops any. "
    "The batch is 1.",
    source=IMPORTER,
    remedy="Slice one axis at a time, and reshape afterwards.",
)
def tflite_slice(site: DelegateSite) -> str | None:
    if site.operator.kind != "STRIDED_SLICE":
        return None
    source, result = site.input(0).shape, site.output.shape
    if len(source) != 4 or len(result) != 4 or source[0] != 1:
        return f"Its input has {len(source)} axes and its output {len(result)}, or a batch."
    if any(site.operator.options.get(f"{m}_mask") for m in ("ellipsis", "new_axis", "shrink_axis")):
        return "It has an ellipsis, a new axis or a dropped one."
    if site.numbers(3) != [1] * 4:
        return "It has another step than 1."
    count = sum(old != new for old, new in zip(source, result, strict=True))
    return None if count == 1 else f"It cuts {count} axes."


@RULES.rule(
    limit="ARG_MAX runs along the channels, and PAD pads the height and the width.",
    source=OPERATORS_11_00,
    remedy=_REEXPRESS,
)
def tflite_axes(site: DelegateSite) -> str | None:
    if site.operator.kind not in ("ARG_MAX", "PAD") or (numbers := site.numbers(1)) is None:
        return None
    if (rank := len(site.input(0).shape)) != 4:
        return f"Its input has {rank} axes."
    is_astray = any(numbers[:2] + numbers[6:]) if len(numbers) > 1 else numbers[0] % rank != 3
    return "It works along another axis." if is_astray else None


@RULES.rule(
    limit="The delegate reads every MEAN as an average over height and width, so the hand-off "
    "denies any other.",
    source=IMPORTER,
    remedy="Reshape the tensor so that those are the axes to average.",
)
def tflite_mean(site: DelegateSite) -> str | None:
    if site.operator.kind != "MEAN":
        return None
    rank = len(site.input(0).shape)
    axes = sorted({axis % rank for axis in site.numbers(1) or ()})
    return None if (rank, axes) == (4, [1, 2]) else f"It averages axes {axes} of {rank}."


@RULES.rule(
    limit="TIDL quantizes all that it computes, so the hand-off denies work on indices and truth "
    "values.",
    source=IMPORTER,
    remedy="Cut the model before it, and do the rest in your own code.",
)
def tflite_types(site: DelegateSite) -> str | None:
    operator = site.operator
    names = operator.inputs if operator.kind == "ARG_MAX" else operator.inputs + operator.outputs
    flowing = (site.model.tensors[name] for name in names if name)
    odd = [t.dtype for t in flowing if t.data is None and t.dtype not in _TYPES]
    return f"It works on {odd[0]} values." if odd and operator.kind in OFFLOADED else None


@RULES.rule(
    limit="The hand-off denies a detector's decode tail, as one 8-bit step of a box's pixels is "
    "larger than any score.",
    source=COMPILATION,
    remedy=f"None is needed. {QUANTIZE_TAIL.key}=true offloads it all the same.",
    part="Decode tail",
)
def tflite_decode_tail(site: DelegateSite) -> str | None:
    return "It decodes boxes." if site.operator.name in site.lists.tail else None


@RULES.rule(
    limit=f"Only the first {MOST_SUBGRAPHS.key} subgraphs are offloaded.",
    source=IMPORTER,
    remedy=f"Raise {MOST_SUBGRAPHS.key}, or mend what parts the earlier ones.",
)
def tflite_subgraph_count(site: DelegateSite) -> str | None:
    return "Its subgraph comes too late." if site.is_late else None


DENIED_BY_US = (tflite_mean, tflite_types, tflite_decode_tail)
"""The delegate would take these operators, and compute something else."""
