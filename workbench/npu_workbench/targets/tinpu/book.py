"""All of the NPU's rules, as the operator page lists them."""

from npu_workbench.placement.rules import Rulebook, RuleTable
from npu_workbench.targets.tinpu.cpu_steps import CPU_STEPS
from npu_workbench.targets.tinpu.patterns import PATTERNS
from npu_workbench.targets.tinpu.rules import LIMITS
from npu_workbench.targets.tinpu.sites import NpuKind, NpuSite

BOOK = Rulebook[NpuSite]("tinpu")
BOOK.rules += CPU_STEPS.rules + PATTERNS.rules + LIMITS.rules
BOOK.tables.append(
    RuleTable(
        "Kinds of layer",
        ("Kind", "Layer"),
        (
            (NpuKind.DWCONV, "Conv with a group for each channel"),
            (NpuKind.PWCONV, "Any other Conv with a 1×1 kernel"),
            (NpuKind.PWCONVRES, "A PWCONV without ReLU, and the Add that alone reads it"),
            (NpuKind.FCONV, "Any other Conv with one input channel"),
            (NpuKind.GCONV, "Any other Conv"),
            (NpuKind.TCONV, "ConvTranspose"),
            (NpuKind.FC, "Gemm, or MatMul with constant weights"),
            (NpuKind.AVGPOOL, "AveragePool, GlobalAveragePool, or a reduction over the plane"),
            (NpuKind.MAXPOOL, "MaxPool, GlobalMaxPool"),
        ),
        "All but MAXPOOL take in the ReLU that follows, and those with weights also a bias and "
        "BatchNormalization. Reshapes are folded.",
    )
)
