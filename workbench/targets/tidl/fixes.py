"""The rewrites that bring a node within TIDL's limits, the cheaper of two coming first."""

from npu_workbench.model.rewrites.dense import PlainGemm
from npu_workbench.model.rewrites.rewrite import Rewrite

TIDL_FIXES: tuple[Rewrite, ...] = (
    PlainGemm("plain-gemm", "Fold alpha and beta into the weights and a bias row"),
)
