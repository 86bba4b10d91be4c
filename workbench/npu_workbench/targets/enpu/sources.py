"""Where the eNPU's rules are written down."""

from npu_workbench.placement.verdicts import Citation

OPERATOR_TABLE = Citation(
    "QNN SDK 2.25, LPAI backend op definition supplement (a third party's copy)",
    "https://github.com/qdsp6sw/qualcomm-ai-engine-direct-sdk",
)
SDK_DOCUMENTS = Citation(
    "Qualcomm AI Runtime SDK, LPAI backend",
    "https://docs.qualcomm.com/doc/80-63442-10",
)
EXECUTORCH = Citation(
    "ExecuTorch, backends/qualcomm",
    "https://github.com/pytorch/executorch",
)
MATHWORKS = Citation(
    "MathWorks, hexagon.ENPU",
    "https://www.mathworks.com/help/ecoder/qualcommhexagon",
)
