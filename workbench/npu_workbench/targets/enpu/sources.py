"""Where the eNPU's rules are written down."""

from npu_workbench.placement.verdicts import Source

OPERATOR_TABLE = Source(
    "QNN SDK 2.25, LPAI backend op definition supplement (a third party's copy)",
    "https://github.com/qdsp6sw/qualcomm-ai-engine-direct-sdk",
)
SDK_DOCUMENTS = Source(
    "Qualcomm AI Runtime SDK, LPAI backend",
    "https://docs.qualcomm.com/doc/80-63442-10",
)
EXECUTORCH = Source(
    "ExecuTorch, backends/qualcomm",
    "https://github.com/pytorch/executorch",
)
MATHWORKS = Source(
    "MathWorks, hexagon.ENPU",
    "https://www.mathworks.com/help/ecoder/qualcommhexagon",
)
