"""Conv, ConvTranspose and DeformConv."""

from npu_workbench.base.geometry import Window
from npu_workbench.model.operators import CONVOLUTIONS, is_depthwise
from npu_workbench.placement.rules import Rulebook
from npu_workbench.targets.tidl.importer.site import TidlSite, W
from npu_workbench.targets.tidl.options import TENSOR_BITS
from npu_workbench.targets.tidl.releases import LINE_11_00
from npu_workbench.targets.tidl.socs import LARGE_MMA, SMALL_MMA
from npu_workbench.targets.tidl.sources import IMPORTER, OPERATORS, OPERATORS_11_00

_ANY_DILATION = (
    *("1×1 s1", "1×1 s2", "2×2 s1", "3×3 s1", "5×5 s1", "7×7 s1"),
    *("1×3 s1", "3×1 s1", "1×5 s1", "5×1 s1", "1×7 s1", "7×1 s1"),
)
_UNDILATED = ("2×2 s2", "3×3 s2", "5×5 s2", "7×7 s2", "3×3 s3")
_DEPTHWISE = ("1×1 s1", "1×3 s1", "3×3 s1", "3×3 s2", "5×5 s1", "5×5 s2", "7×7 s1", "7×7 s2")
_TRANSPOSED = ("2×2 s2", "3×3 s2", "4×4 s2", "5×5 s4")
_TRANSPOSED_PADS = {"2×2 s2": 0, "4×4 s2": 1, "5×5 s4": 1}
_LARGEST_SIDE = 7
_SMALL_MMA_WIDTH, _LARGE_MMA_WIDTH = 32, 64
_USE_A_LISTED_KERNEL = "Use a listed kernel: zero-extend an even one, or stack smaller ones."
_CROP = "Crop the kernel's outer columns, which only ever see padding."
_RESIZE_INSTEAD = "Use a Resize and a Conv instead, and retrain."
_EIGHT_BITS_ONLY = "ConvTranspose has no 16-bit form."

RULES = Rulebook[TidlSite]("tidl")


def form_of(window: Window) -> str:
    """The kernel and strides as the lists here spell them, without the dilation."""
    return str(window).partition(" d")[0]


@RULES.rule(
    *CONVOLUTIONS,
    limit="Weights and bias are constants.",
    source=OPERATORS,
    remedy="Store the weights in the model. If they are dequantized, declare it pre-quantized.",
)
def constant_weights(site: TidlSite) -> str | None:
    return site.computed(1, 2)


@RULES.rule(
    "Conv",
    limit="Both axes have the same stride.",
    source=OPERATORS,
    remedy="Convolve at the smaller stride, and subsample with a 1×1 MaxPool.",
)
def conv_equal_strides(site: TidlSite) -> str | None:
    strides = site.window.strides[:2]
    return f"The strides are {strides[0]} and {strides[1]}." if len(set(strides)) > 1 else None


@RULES.rule(
    "Conv",
    limit=f"Kernels are {', '.join(_ANY_DILATION)}; undilated {', '.join(_UNDILATED)}; or N×N "
    "patches at stride N that tile the input, ungrouped and unpadded.",
    source=IMPORTER,
    remedy=_USE_A_LISTED_KERNEL,
    has_long_limit=True,
)
def conv_kernel(site: TidlSite) -> str | None:
    window = site.window
    is_listed = form_of(window) in _ANY_DILATION or str(window) in _UNDILATED
    if is_listed or _is_patch(site) or len(set(window.strides[:2])) > 1:
        return None
    return f"The kernel is {window}; {_nearest_limit(window)}."


@RULES.rule(
    "Conv",
    limit=f"Depthwise kernels are {', '.join(_DEPTHWISE)}.",
    source=IMPORTER,
    remedy=_USE_A_LISTED_KERNEL,
    has_long_limit=True,
)
def depthwise_kernel(site: TidlSite) -> str | None:
    if _depthwise_form(site) in (None, *_DEPTHWISE):
        return None
    return f"The depthwise kernel is {site.window}; 3×3, 5×5 and 7×7 are taken, at stride 1 or 2."


@RULES.rule(
    "Conv",
    limit="Depthwise 1×3 came with later tools.",
    source=OPERATORS_11_00,
    remedy="Zero-extend the kernel to 3×3, or use tools of the 11_02 line.",
    tools=[LINE_11_00],
)
def depthwise_row(site: TidlSite) -> str | None:
    return "The depthwise kernel is 1×3 s1." if _depthwise_form(site) == "1×3 s1" else None


@RULES.rule(
    "Conv",
    limit=f"A depthwise Conv pads the width by at most {_LARGE_MMA_WIDTH}, or {_SMALL_MMA_WIDTH} "
    "on the AM62A and AM67A; by half of that at 16 bits.",
    source=IMPORTER,
    remedy="Use a smaller dilation.",
)
def depthwise_pad(site: TidlSite) -> str | None:
    if not is_depthwise(site.node):
        return None
    width = _SMALL_MMA_WIDTH if site.run.device in SMALL_MMA else _LARGE_MMA_WIDTH
    pad = _width_pad(site)
    return f"It pads by {pad} at {site.bits} bits." if pad > width * 8 // site.bits else None


@RULES.rule(
    "Conv",
    limit="The smaller matrix unit has no 3×3 at stride 3.",
    source=OPERATORS,
    remedy="Convolve at stride 1, and subsample with 1×1 MaxPools.",
    devices=SMALL_MMA,
)
def conv_stride_three(site: TidlSite) -> str | None:
    return f"The kernel is {site.window}." if form_of(site.window) == "3×3 s3" else None


@RULES.rule(
    "Conv",
    limit="Neither the left nor the right pad is wider than the input.",
    source=OPERATORS,
    remedy=_CROP,
    devices=SMALL_MMA,
)
def conv_pad_width(site: TidlSite) -> str | None:
    pad, width = _width_pad(site), site.source.shape[W]
    return f"It pads a width of {width} by {pad}." if pad > width else None


@RULES.rule(
    "Conv",
    limit="With these tools, no SoC takes a left or right pad that is wider than the input.",
    source=OPERATORS_11_00,
    remedy=f"{_CROP} Or use tools of the 11_02 line.",
    devices=LARGE_MMA,
    tools=[LINE_11_00],
)
def conv_pad_width_everywhere(site: TidlSite) -> str | None:
    return conv_pad_width.breach(site)


@RULES.rule(
    "ConvTranspose",
    limit=f"Kernels are {', '.join(_TRANSPOSED)}, undilated.",
    source=IMPORTER,
    remedy=_RESIZE_INSTEAD,
)
def deconv_kernel(site: TidlSite) -> str | None:
    return None if str(site.window) in _TRANSPOSED else f"The kernel is {site.window}."


@RULES.rule(
    "ConvTranspose",
    limit=f"Pads are {', '.join(f'{n} for {form}' for form, n in _TRANSPOSED_PADS.items())}.",
    source=IMPORTER,
    remedy="Use that padding, and crop or pad the result.",
)
def deconv_pads(site: TidlSite) -> str | None:
    wanted, pads = _TRANSPOSED_PADS.get(str(site.window)), site.window.pads_before
    return None if wanted is None or set(pads) == {wanted} else f"The pads are {pads}."


@RULES.rule(
    "ConvTranspose",
    limit="Groups, and kernels of 3×3 and 5×5, came with later tools.",
    source=OPERATORS_11_00,
    remedy="Use tools of the 11_02 line.",
    tools=[LINE_11_00],
)
def deconv_early_forms(site: TidlSite) -> str | None:
    is_newer = site.window.kernel in ((3, 3), (5, 5))
    return f"The kernel is {site.window}." if is_newer else site.unless(group=1)


@RULES.rule(
    "ConvTranspose",
    limit=_EIGHT_BITS_ONLY,
    source=OPERATORS,
    remedy=f"Set {TENSOR_BITS.key} to 8, and widen single layers.",
    devices=SMALL_MMA,
)
def deconv_bits(site: TidlSite) -> str | None:
    return f"{TENSOR_BITS.key} is 16." if TENSOR_BITS.of(site.run.settings) == 16 else None


@RULES.rule(
    "ConvTranspose",
    limit=f"{_EIGHT_BITS_ONLY} The importer does not notice, so it may fail on the board.",
    source=OPERATORS,
    remedy="Take it and its neighbours off the 16-bit lists.",
    devices=SMALL_MMA,
    outcome=None,
    foretells_failure=True,
)
def deconv_widened(site: TidlSite) -> str | None:
    is_widened = site.bits > TENSOR_BITS.of(site.run.settings)
    return "The 16-bit lists widen it." if is_widened else None


@RULES.rule(
    "DeformConv",
    limit="The kernel is 3×3 at stride 1.",
    source=OPERATORS,
    remedy="Use that kernel, and retrain.",
)
def deform_kernel(site: TidlSite) -> str | None:
    if (kernel := site.node.inputs[1].shape[2:]) != (3, 3):
        return f"The kernel is {'×'.join(map(str, kernel))}."
    return site.unless(strides=(1, 1))


def _nearest_limit(window: Window) -> str:
    """The one thing that keeps a kernel off the list."""
    kernel, stride = window.kernel, window.strides[0]
    if len(kernel) != 2:
        return "a kernel has two axes"
    if stride > 2:
        return "above stride 2, only unpadded, ungrouped patches that tile the input are taken"
    if max(kernel) > _LARGEST_SIDE:
        return f"the largest is {_LARGEST_SIDE}×{_LARGEST_SIDE}"
    if form_of(window) in _UNDILATED:
        return "a dilated kernel needs stride 1"
    if any(side % 2 == 0 for side in kernel):
        return "the only even one is 2×2"
    return f"a kernel is square{', or one row or column' if stride == 1 else ' at stride 2'}"


def _is_patch(site: TidlSite) -> bool:
    window, side = site.window, site.window.kernel[0]
    is_square = window.kernel == window.strides == (side, side) and side >= 3
    is_plain = not (any(window.pads) or window.is_dilated) and site.node.argument("group", 1) == 1
    return is_square and is_plain and not any(size % side for size in site.source.shape[2:])


def _depthwise_form(site: TidlSite) -> str | None:
    return form_of(site.window) if is_depthwise(site.node) else None


def _width_pad(site: TidlSite) -> int:
    return max(site.window.pads_before[W], site.window.pads_after[W])
