"""Where the NPU's rules are written down."""

from npu_workbench.placement.verdicts import Source

COMPILER_GUIDE = Source(
    "TI Neural Network Compiler for MCUs User's Guide",
    "https://software-dl.ti.com/mctools/nnc/mcu/users_guide/",
)
GUIDELINES = Source(
    "tinyml-tensorlab, NPU configuration guidelines",
    "https://github.com/TexasInstruments/tinyml-tensorlab",
)
C2000WARE = Source(
    "C2000Ware 26.01, libraries/ai",
    "https://github.com/TexasInstruments/c2000ware-core-sdk",
)
