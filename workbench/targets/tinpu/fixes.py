"""The rewrites that bring a layer onto the NPU."""

from npu_workbench.model.rewrites.dense import DenseAsConv
from npu_workbench.model.rewrites.rewrite import Rewrite

TINPU_FIXES: tuple[Rewrite, ...] = (
    DenseAsConv("dense-as-conv", "Write the dense layer as a 1×1 convolution"),
)
