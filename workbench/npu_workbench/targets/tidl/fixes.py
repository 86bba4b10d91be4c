"""The rewrites that bring a node within TIDL's limits. Of two that help, the earlier is taken."""

from npu_workbench.model.rewrites.axes import ExpandNorm, MoveAxis
from npu_workbench.model.rewrites.cascade import Pool
from npu_workbench.model.rewrites.convolutions import LineAsPlane, LowerStride, TransposedAsConv
from npu_workbench.model.rewrites.dense import PlainGemm
from npu_workbench.model.rewrites.elementwise import ChainOperands, ExpandGelu, TanhGeluAsErf
from npu_workbench.model.rewrites.kernels import (
    CropKernel,
    ExtendKernel,
    FillDilation,
    SplitKernel,
)
from npu_workbench.model.rewrites.pools import (
    AverageAsConv,
    GlobalAverageAsProduct,
    PlaneAsGlobalPool,
    PoolCascade,
)
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.model.rewrites.separable import AverageAsProducts, ResizeAsProducts
from npu_workbench.model.rewrites.slices import (
    GatherRows,
    SliceEachAxis,
    StepsAsPool,
)
from npu_workbench.targets.tidl.detection.heads import LOGITS_FIRST

_W, _H, _C = -1, -2, -3
_KERNEL_SIDES = (1, 3, 5, 7)
_HALVING = Pool((2, 2), (2, 2))
_MAX_POOLS = (
    Pool((3, 3), (1, 1)),
    Pool((3, 3), (2, 2)),
    _HALVING,
    *(Pool(line, line) for line in ((1, 2), (2, 1), (1, 3), (3, 1))),
    *(Pool((1, 1), strides) for strides in ((2, 2), (1, 2), (2, 1), (1, 3), (3, 1))),
)

TIDL_FIXES: tuple[Rewrite, ...] = (
    PlaneAsGlobalPool("global-pool", "Write it as a global pool"),
    PoolCascade("max-pool-cascade", "Use a cascade of small max pools", "MaxPool", _MAX_POOLS),
    PoolCascade("average-cascade", "Use a cascade of 2×2 averages", "AveragePool", (_HALVING,)),
    AverageAsConv("average-as-conv", "Average with a depthwise convolution"),
    AverageAsProducts("average-as-matmul", "Average rows and columns with two matrix products"),
    GlobalAverageAsProduct("global-average-as-matmul", "Average with a matrix product"),
    ResizeAsProducts("resize-as-matmul", "Resize rows and columns with two matrix products"),
    CropKernel("crop-kernel", "Drop the part of the kernel that only meets padding"),
    ExtendKernel("odd-kernel", "Extend the kernel with zeros to odd sides", _KERNEL_SIDES),
    ExtendKernel("square-kernel", "Extend the kernel with zeros to a square", _KERNEL_SIDES, True),
    SplitKernel("split-kernel", "Split the kernel into small ones, and add up", _KERNEL_SIDES),
    FillDilation("fill-dilation", "Fill the gaps of the kernel with zeros", _KERNEL_SIDES[-1]),
    LowerStride("conv-stride-2", "Convolve at stride 2, then subsample", 2, _MAX_POOLS),
    LowerStride("conv-stride-1", "Convolve at stride 1, then subsample", 1, _MAX_POOLS),
    TransposedAsConv("transposed-as-conv", "Write it as a plain convolution"),
    LineAsPlane("line-as-plane", "Write the 1-D layer as a 2-D one"),
    MoveAxis("softmax-on-width", "Move the Softmax to the last axis", frozenset({"Softmax"}), _W),
    MoveAxis("arg-on-channels", "Search along the channels", frozenset({"ArgMax", "ArgMin"}), _C),
    MoveAxis("concat-on-height", "Concatenate along the height", frozenset({"Concat"}), _H),
    MoveAxis(
        "extreme-on-height",
        "Reduce along the height",
        frozenset({"ReduceMax", "ReduceMin", "GlobalMaxPool"}),
        _H,
    ),
    MoveAxis(
        "sum-on-width", "Reduce one axis at a time", frozenset({"ReduceMean", "ReduceSum"}), _W
    ),
    ExpandNorm("expand-norm", "Write the norm as Mul, ReduceSum and Sqrt"),
    StepsAsPool("slice-as-pool", "Take the steps with a 1×1 max pool", _MAX_POOLS),
    SliceEachAxis("slice-each-axis", "Slice one axis at a time, gathering where there is a step"),
    GatherRows("gather-rows", "Gather with the axis in front"),
    PlainGemm("plain-gemm", "Fold alpha and beta into the weights and a bias row"),
    ExpandGelu("expand-gelu", "Write Gelu out in plain operators"),
    TanhGeluAsErf("gelu-as-erf", "Use the erf form of Gelu, which TIDL runs as one layer"),
    LOGITS_FIRST,
    ChainOperands("chain-operands", "Chain nodes of two inputs"),
)
