"""What TI's compiler recognises as a layer. When that fails, it prints no warning."""

from math import inf

from npu_workbench.model.quantized.integer_form import IntegerLayer
from npu_workbench.placement.rules import Rulebook
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tinpu.sites import Form, NpuKind, NpuSite
from npu_workbench.targets.tinpu.sources import COMPILER_GUIDE, DAB_CONTROL, FOX_RED, STOPCALE

LONGEST_SHIFT = 31
LARGEST_SCALE = 255
WIDE_OFFSET_BITS, NARROW_OFFSET_BITS = 24, 16
ACTIVATION_SPANS = frozenset({(0, 255), (-128, 127), (0, 15), (-8, 7), (0, 3), (-2, 1)})
WRAPPER_SPAN = (-255, 255)

PATTERNS = Rulebook[NpuSite]("tinpu")

_RESCALING = tuple(kind for kind in NpuKind if kind is not NpuKind.MAXPOOL)
_WEIGHTED = tuple(kind for kind in _RESCALING if kind is not NpuKind.AVGPOOL)
_PLANAR = tuple(kind for kind in NpuKind if kind is not NpuKind.FC)
EXPORT_AGAIN = "Open the float model and let the workbench quantize it."


@PATTERNS.rule(
    *NpuKind,
    limit="The batch is 1.",
    source=COMPILER_GUIDE,
    remedy="Run one sample at a time.",
)
def batch(site: NpuSite) -> str | None:
    shape = site.source.shape
    samples = site.source.size // shape[-1] if site.kind is NpuKind.FC else shape[0]
    return f"It reads {samples} samples at once." if samples > 1 else None


@PATTERNS.rule(
    *_PLANAR,
    limit="Convolutions and pools of an integer export work on four axes, NCHW.",
    source=COMPILER_GUIDE,
    remedy="Shape a time series as 1×C×T×1, with k×1 kernels.",
)
def layout(site: NpuSite) -> str | None:
    is_flat = site.form is Form.INTEGER and site.source.rank != 4
    return f"The input has {site.source.rank} axes." if is_flat else None


@PATTERNS.rule(
    NpuKind.FC,
    limit="A dense layer of an integer export is recognised only if its input has two axes.",
    source=DAB_CONTROL,
    remedy="TI's wrapper gives the input normalisation rank-4 constants, which broadcast the "
    "input to four axes. Shape them 1×N, or use 1×1 convolutions.",
)
def dense_rank(site: NpuSite) -> str | None:
    is_broadcast = site.form is Form.INTEGER and site.source.rank != 2
    return f"The input has rank {site.source.rank}." if is_broadcast else None


@PATTERNS.rule(
    NpuKind.FC,
    limit="A Pad between two dense layers keeps the second from being recognised.",
    source=DAB_CONTROL,
    remedy="Widen the first layer with zero weights instead.",
)
def pad_between_dense(site: NpuSite) -> str | None:
    producers = site.graph.producers
    pad = node = producers.get(site.source.name)
    if not pad or pad.op != "Pad":
        return None
    while node and node.op in ("Pad", "Add", "Mul", "Div", "Floor", "Clip", "Relu"):
        node = producers.get(node.variables[0].name) if node.variables else None
    return f"It reads the Pad '{pad.label}'." if node and node.op in ("Gemm", "MatMul") else None


@PATTERNS.rule(
    *_RESCALING,
    limit="The compiler optimises a shift of 0 away, and then no longer recognises the layer.",
    source=FOX_RED,
    remedy="Double the scale, or the weights and the offset, and shift by 1.",
)
def zero_shift(site: NpuSite) -> str | None:
    return "The shift is 0." if site.rescale and not site.rescale.shift.any() else None


@PATTERNS.rule(
    *_RESCALING,
    limit=f"Shifts go up to {LONGEST_SHIFT}.",
    source=COMPILER_GUIDE,
    remedy=EXPORT_AGAIN,
)
def long_shift(site: NpuSite) -> str | None:
    longest = int(site.rescale.shift.max()) if site.rescale else 0
    return f"A channel shifts by {longest}." if longest > LONGEST_SHIFT else None


@PATTERNS.rule(
    *_WEIGHTED,
    limit="Weights have 2, 4 or 8 bits.",
    source=COMPILER_GUIDE,
    remedy=EXPORT_AGAIN,
)
def weight_range(site: NpuSite) -> str | None:
    return f"The weights need {site.weight_bits} bits." if site.weight_bits > 8 else None


@PATTERNS.rule(
    *_RESCALING,
    limit=f"The scale is 1 with 8-bit weights, and otherwise at most {LARGEST_SCALE}.",
    source=COMPILER_GUIDE,
    remedy=EXPORT_AGAIN,
)
def scale_range(site: NpuSite) -> str | None:
    largest = int(site.rescale.scale.max()) if site.rescale else 1
    only_shifts = site.kind is not NpuKind.AVGPOOL and site.weight_bits >= 8
    is_within = largest <= (1 if only_shifts else LARGEST_SCALE)
    return None if is_within else f"A channel's scale is {largest}."


@PATTERNS.rule(
    *_RESCALING,
    limit=f"Offsets have {WIDE_OFFSET_BITS} bits where the scale is 1, and otherwise "
    f"{NARROW_OFFSET_BITS}.",
    source=COMPILER_GUIDE,
    remedy=EXPORT_AGAIN,
)
def offset_range(site: NpuSite) -> str | None:
    if not site.rescale:
        return None
    bits = WIDE_OFFSET_BITS if site.rescale.scale.max() <= 1 else NARROW_OFFSET_BITS
    offsets = site.rescale.offset
    beyond = offsets[(offsets < -(1 << bits - 1)) | (offsets >= 1 << bits - 1)]
    return f"A channel's offset is {beyond[0]}." if beyond.size else None


@PATTERNS.rule(
    *_RESCALING,
    limit="A layer clips to the signed or unsigned range of 2, 4 or 8 bits.",
    source=COMPILER_GUIDE,
    remedy="Clip to −128 … 127 or 0 … 255.",
)
def clip_range(site: NpuSite) -> str | None:
    last = site.last
    if isinstance(last, IntegerLayer) and last.span not in ACTIVATION_SPANS | {WRAPPER_SPAN}:
        return f"It clips to {last.span[0]} … {last.span[1]}."
    return None


@PATTERNS.rule(
    *_RESCALING,
    limit="TI's wrapper writes that for a convolution without ReLU, but it is no 8-bit range, "
    "and such a layer was seen to stay on the CPU.",
    source=STOPCALE,
    remedy="Clip to −128 … 127, or end the layer with a ReLU.",
    other_reading="The clip was never confirmed as the cause.",
)
def wide_clip(site: NpuSite) -> str | None:
    is_wide = isinstance(site.last, IntegerLayer) and site.last.span == WRAPPER_SPAN
    return f"It clips to ±{WRAPPER_SPAN[1]}." if is_wide else None


@PATTERNS.rule(
    *_RESCALING,
    limit="TI documents a bare sum of products, followed by Add, Mul, Mul or Div, Floor and Clip.",
    source=COMPILER_GUIDE,
    remedy="Compile the model as TI's wrapper exported it, without simplifying it further.",
    outcome=Placement.ACCELERATOR,
    other_reading="The arithmetic is the same, but no report says whether the compiler "
    "recognises this spelling.",
)
def simplified(site: NpuSite) -> str | None:
    head = site.layer.head
    if site.rescale and site.rescale.is_merged:
        return "One Mul holds both the scale and the shift."
    has_bias = site.rescale and head.op in ("Conv", "ConvTranspose") and head.input(2).name
    return "The convolution holds the offset as its bias." if has_bias else None


@PATTERNS.rule(
    *_RESCALING,
    limit="TI documents only clips to the whole 8-bit range. Once quantized, this one may be "
    "narrower, and the layer may then stay on the CPU.",
    source=COMPILER_GUIDE,
    remedy="Train with a plain ReLU, or look for this layer in the compiler's report.",
    outcome=None,
)
def bounded_activation(site: NpuSite) -> str | None:
    low, high = site.last.bounds
    is_plain = site.form is not Form.FLOAT or (low in (0, -inf) and high == inf)
    return None if is_plain else f"It clips to {low:g} … {high:g}."


@PATTERNS.rule(
    NpuKind.PWCONVRES,
    limit="Before 2.1.3 the compiler crashes unless the convolution is the Add's first operand.",
    source=COMPILER_GUIDE,
    remedy="Swap the operands, or use compiler 2.1.3.",
    outcome=None,
)
def residual_order(site: NpuSite) -> str | None:
    is_second = site.form is Form.INTEGER and site.last.inputs[0].name != site.layer.name
    return "The convolution is the second operand." if is_second else None
