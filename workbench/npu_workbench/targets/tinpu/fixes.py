"""The rewrites that bring a layer onto the NPU. Of two that help, the earlier is taken."""

from itertools import product

from npu_workbench.model.rewrites.cascade import Pool
from npu_workbench.model.rewrites.channels import PadChannels
from npu_workbench.model.rewrites.convolutions import LowerStride, SubsampleFirst
from npu_workbench.model.rewrites.dense import DenseAsConv
from npu_workbench.model.rewrites.kernels import FillDilation
from npu_workbench.model.rewrites.pools import PoolCascade
from npu_workbench.model.rewrites.rewrite import Rewrite

_MAX_POOLS = tuple(
    Pool((side, side), (stride, stride)) for side in (3, 4, 2) for stride in range(1, side + 1)
)
_SUBSAMPLING = tuple(Pool((1, 1), strides) for strides in product(range(1, 5), repeat=2))

TINPU_FIXES: tuple[Rewrite, ...] = (
    DenseAsConv("dense-as-conv", "Write the dense layer as a 1×1 convolution"),
    PadChannels("pad-channels", "Pad the channels to a multiple of 4", 4),
    SubsampleFirst("subsample-first", "Give the stride to a 1×1 max pool ahead of the layer"),
    LowerStride("stride-as-pool", "Convolve at stride 1, then subsample", 1, _SUBSAMPLING),
    FillDilation("undilate", "Fill the gaps of the kernel with zeros", 7),
    PoolCascade("max-pools-of-4", "Use a cascade of max pools up to 4×4", "MaxPool", _MAX_POOLS),
)
