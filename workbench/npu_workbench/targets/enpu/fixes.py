"""The rewrites that bring a node within the eNPU's table. Of two that help, the first is taken."""

from npu_workbench.model.rewrites.axes import ExpandLayerNorm, ExpandNorm
from npu_workbench.model.rewrites.dense import ProductOfMatrices
from npu_workbench.model.rewrites.elementwise import (
    AbsAsMax,
    ErfAsTanh,
    HardSigmoidAsClip,
    PowerAsProducts,
)
from npu_workbench.model.rewrites.movement import (
    GatherInLine,
    PicksAsGathers,
    ScatterAsConcat,
    SplitAsSlices,
)
from npu_workbench.model.rewrites.pools import CeilAsPads, HalvingAsPool
from npu_workbench.model.rewrites.ranks import InFourAxes
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.model.rewrites.separable import ResizeAsProducts

ENPU_FIXES: tuple[Rewrite, ...] = (
    InFourAxes("in-four-axes", "Merge axes here and in the nodes around, so that four are enough"),
    SplitAsSlices("split-as-slices", "Use a Slice for each part"),
    GatherInLine("gather-in-line", "Gather by a row of indices, or slice"),
    ScatterAsConcat("scatter-as-concat", "Join the update with Slices of the rest"),
    PicksAsGathers(
        "repeat-as-gather",
        "Gather the values that it repeats, along each axis",
        frozenset({"Resize", "Upsample", "Expand", "Tile", "Pad"}),
    ),
    HalvingAsPool("halve-as-pool", "Halve the size with a 2×2 average"),
    ResizeAsProducts("resize-by-matrices", "Resize rows and columns with two matrix products"),
    ProductOfMatrices("matmul-of-matrices", "Multiply matrices of two axes"),
    CeilAsPads("ceil-as-pads", "Pad the end of each axis in place of ceil_mode"),
    PowerAsProducts("power-as-mul", "Write the power with Mul, Sqrt or Div"),
    HardSigmoidAsClip("hard-sigmoid-as-clip", "Write it as Mul, Add and Clip"),
    AbsAsMax("abs-as-max", "Take the larger of the value and its negative"),
    ErfAsTanh("erf-as-tanh", "Approximate it with Tanh, as the tanh form of GELU does"),
    ExpandNorm("norm-as-sum", "Write the norm as Mul, ReduceSum and Sqrt"),
    ExpandLayerNorm("expand-layer-norm", "Write the normalisation out in plain operators"),
)
