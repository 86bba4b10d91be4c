"""The limits of the hardware, for layers that the compiler has recognised."""

from math import prod

from npu_workbench.placement.rules import Rulebook
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tinpu.sites import TYPE, NpuKind, NpuSite
from npu_workbench.targets.tinpu.sources import (
    C2000WARE,
    COMPILER_GUIDE,
    DAB_CONTROL,
    GUIDELINES,
)

CHANNEL_MULTIPLE = 4
WIDEST_FIRST_KERNEL = 8
LARGEST_KERNEL_SIDE = 7
GENERIC_STRIDES = ((1, 1), (2, 1), (2, 2))
LARGEST_POOL_SIDE = 4
SMALLEST_GLOBAL_AREA = 3
FEWEST_FEATURES = {8: 16, 4: 8}
MOST_FEATURES = 2032

LIMITS = Rulebook[NpuSite]("tinpu")

_POINTWISE = (NpuKind.PWCONV, NpuKind.PWCONVRES)
_CONVOLUTIONS = (NpuKind.FCONV, NpuKind.GCONV, NpuKind.DWCONV, *_POINTWISE)
_POOLS = (NpuKind.AVGPOOL, NpuKind.MAXPOOL)
_WITH_DENSE_HARDWARE = ("mspm0g5187", "am13e2")
_SMALLER_KERNELS = "Stack smaller kernels, and retrain."
_SMALLER_POOLS = "Pool in several steps."
_AS_CONVOLUTION = f"Write it as a 1×1 convolution with channels in multiples of {CHANNEL_MULTIPLE}."
_UNKNOWN = "No source says what the compiler does with anything else."


@LIMITS.rule(
    limit="TI's compiler then runs every layer that it recognises in its software library, "
    "which the NPU's limits do not bind.",
    source=COMPILER_GUIDE,
    remedy=f"Set {TYPE.key}=hard to use the NPU.",
    outcome=Placement.SOFTWARE,
)
def soft(site: NpuSite) -> str | None:
    is_soft = TYPE.of(site.candidate.settings) == "soft"
    return f"The setting is {TYPE.key}=soft." if is_soft else None


@LIMITS.rule(
    *_CONVOLUTIONS,
    *_POOLS,
    limit=f"Output channels come in multiples of {CHANNEL_MULTIPLE}.",
    source=GUIDELINES,
    remedy="Pad the channels with zeros.",
)
def output_channels(site: NpuSite) -> str | None:
    channels = site.layer.head.output.shape[1]
    return f"The output has {channels}." if channels % CHANNEL_MULTIPLE else None


@LIMITS.rule(
    *_POINTWISE,
    limit=f"A 1×1 convolution takes input channels in multiples of {CHANNEL_MULTIPLE}, "
    "even as the first layer.",
    source=GUIDELINES,
    remedy="Pad the channels with zeros.",
)
def input_channels(site: NpuSite) -> str | None:
    channels = site.source.shape[1]
    return f"The input has {channels}." if channels % CHANNEL_MULTIPLE else None


@LIMITS.rule(
    NpuKind.GCONV,
    *_POINTWISE,
    limit="TI documents one group, or a group for each channel with as many outputs as inputs.",
    source=GUIDELINES,
    remedy="Use one group, with zero weights between the former groups.",
    other_reading=_UNKNOWN,
)
def groups(site: NpuSite) -> str | None:
    count = site.layer.head.argument("group", 1)
    return f"It has {count} groups." if count > 1 else None


@LIMITS.rule(
    NpuKind.FCONV,
    NpuKind.GCONV,
    NpuKind.DWCONV,
    *_POOLS,
    limit="TI documents only undilated windows.",
    source=GUIDELINES,
    remedy="Fill the gaps of a kernel with zero weights, or use a stride.",
    other_reading=_UNKNOWN,
)
def dilation(site: NpuSite) -> str | None:
    return f"The window is {site.window}." if site.window.reach != site.window.kernel else None


@LIMITS.rule(
    NpuKind.FCONV,
    limit=f"The kernel is at most {WIDEST_FIRST_KERNEL} wide, and of any height.",
    source=GUIDELINES,
    remedy="Lay the long side along the height.",
)
def first_kernel_width(site: NpuSite) -> str | None:
    return _kernel_if(site, site.kernel[1] > WIDEST_FIRST_KERNEL)


@LIMITS.rule(
    NpuKind.FCONV,
    limit="The compiler's guide shows a padded 5×1 layer at stride 2 being refused. That is "
    "probably from a release before 2.1.0, which widened the coverage.",
    source=COMPILER_GUIDE,
    remedy="Use compiler 2.1.0 or later, and look for this layer in its report.",
    outcome=None,
)
def first_padded_stride(site: NpuSite) -> str | None:
    is_both = max(site.strides) > 1 and any(site.window.pads)
    return f"The kernel is {site.window}, with padding." if is_both else None


@LIMITS.rule(
    NpuKind.GCONV,
    limit=f"A kernel of several columns is at most {LARGEST_KERNEL_SIDE} high.",
    source=GUIDELINES,
    remedy=_SMALLER_KERNELS,
)
def kernel_height(site: NpuSite) -> str | None:
    height, width = site.kernel
    return _kernel_if(site, height > LARGEST_KERNEL_SIDE and width > 1)


@LIMITS.rule(
    NpuKind.GCONV,
    limit=f"One passage of TI's guidelines limits every kernel's height to {LARGEST_KERNEL_SIDE}.",
    source=GUIDELINES,
    remedy=_SMALLER_KERNELS,
    other_reading="Another leaves one side free if the other is 1.",
)
def column_kernel(site: NpuSite) -> str | None:
    height, width = site.kernel
    return _kernel_if(site, height > LARGEST_KERNEL_SIDE and width == 1)


@LIMITS.rule(
    NpuKind.GCONV,
    limit=f"One passage of TI's guidelines allows a side above {LARGEST_KERNEL_SIDE} only if the "
    "other is 1.",
    source=GUIDELINES,
    remedy=_SMALLER_KERNELS,
    other_reading="Another allows any width.",
)
def kernel_width(site: NpuSite) -> str | None:
    height, width = site.kernel
    return _kernel_if(site, 1 < height <= LARGEST_KERNEL_SIDE < width)


@LIMITS.rule(
    NpuKind.GCONV,
    limit=f"The strides are {' or '.join(map(str, GENERIC_STRIDES))}.",
    source=GUIDELINES,
    remedy="Use a listed stride, followed by a pool.",
)
def strides(site: NpuSite) -> str | None:
    return None if site.strides in GENERIC_STRIDES else f"The strides are {site.strides}."


@LIMITS.rule(
    NpuKind.DWCONV,
    NpuKind.AVGPOOL,
    limit=f"The window is at most {LARGEST_KERNEL_SIDE} wide, and of any height, unless it is a "
    "global average.",
    source=GUIDELINES,
    remedy="Lay the long side along the height, or work in several steps.",
)
def depthwise_width(site: NpuSite) -> str | None:
    is_exempt = site.kind is NpuKind.AVGPOOL and site.is_global
    return _kernel_if(site, site.kernel[1] > LARGEST_KERNEL_SIDE and not is_exempt)


@LIMITS.rule(
    *_POINTWISE,
    limit="A 1×1 convolution has stride 1.",
    source=GUIDELINES,
    remedy="Give the stride to a neighbouring layer, or extend the kernel with zeros.",
)
def pointwise_stride(site: NpuSite) -> str | None:
    return _kernel_if(site, max(site.strides) > 1)


@LIMITS.rule(
    NpuKind.TCONV,
    limit="Up to 2.1.2, which TI's training tools install, a layout fault in the compiler keeps "
    "it off the NPU.",
    source=COMPILER_GUIDE,
    remedy="Use compiler 2.1.3, and look for this layer in its report.",
    other_reading="Release 2.1.3 mends that; the limits that then apply are not known here.",
)
def transposed(_: NpuSite) -> str:
    return "This is a transposed convolution."


@LIMITS.rule(
    NpuKind.FC,
    limit="On the C28x, TI's compiler sends dense layers to its tuned software routine, "
    "although its report shows them as offloaded.",
    source=C2000WARE,
    remedy=_AS_CONVOLUTION,
    outcome=Placement.SOFTWARE,
    devices=["f28p55x"],
)
def dense_in_software(_: NpuSite) -> str:
    return "This is a dense layer."


@LIMITS.rule(
    NpuKind.FC,
    limit=f"A dense layer takes at least {FEWEST_FEATURES[8]} features with 8-bit weights, and "
    f"{FEWEST_FEATURES[4]} with 4-bit weights.",
    source=GUIDELINES,
    remedy=_AS_CONVOLUTION,
    devices=_WITH_DENSE_HARDWARE,
)
def dense_features(site: NpuSite) -> str | None:
    features, bits = site.source.shape[-1], site.weight_bits
    is_short = features < FEWEST_FEATURES.get(bits, 0)
    return f"It takes {features}, with {bits}-bit weights." if is_short else None


@LIMITS.rule(
    NpuKind.FC,
    limit="A dense layer has 4-bit or 8-bit weights.",
    source=GUIDELINES,
    remedy=_AS_CONVOLUTION,
    devices=_WITH_DENSE_HARDWARE,
)
def dense_weights(site: NpuSite) -> str | None:
    return "The weights have 2 bits." if site.weight_bits == 2 else None


@LIMITS.rule(
    NpuKind.FC,
    limit=f"Beyond {MOST_FEATURES} features the CPU has to finish the layer.",
    source=DAB_CONTROL,
    remedy="Pool before the layer.",
    outcome=None,
    devices=_WITH_DENSE_HARDWARE,
)
def long_dense(site: NpuSite) -> str | None:
    features = site.source.shape[-1]
    return f"It takes {features} features." if features > MOST_FEATURES else None


@LIMITS.rule(
    NpuKind.AVGPOOL,
    limit=f"A global average covers at least {SMALLEST_GLOBAL_AREA} values.",
    source=GUIDELINES,
    remedy="Drop a pool over one value, and leave one over two to the next layer's weights.",
)
def global_area(site: NpuSite) -> str | None:
    area = prod(site.kernel)
    return f"It covers {area}." if site.is_global and area < SMALLEST_GLOBAL_AREA else None


@LIMITS.rule(
    NpuKind.MAXPOOL,
    limit=f"At least one side of the window is at most {LARGEST_POOL_SIDE}.",
    source=GUIDELINES,
    remedy=_SMALLER_POOLS,
)
def pool_size(site: NpuSite) -> str | None:
    return _kernel_if(site, min(site.kernel) > LARGEST_POOL_SIDE)


@LIMITS.rule(
    NpuKind.MAXPOOL,
    limit=f"One passage of TI's guidelines limits both sides to {LARGEST_POOL_SIDE}, and only k×1 "
    "windows were seen to go beyond that.",
    source=GUIDELINES,
    remedy=_SMALLER_POOLS,
    other_reading="Another leaves one side free, yet calls 128×2 invalid.",
)
def pool_side(site: NpuSite) -> str | None:
    is_long = min(site.kernel) <= LARGEST_POOL_SIDE < max(site.kernel)
    return _kernel_if(site, is_long and site.kernel[1] > 1)


def _kernel_if(site: NpuSite, is_breach: bool) -> str | None:
    return f"The window is {site.window}." if is_breach else None
