"""Where the NPU's rules are written down, and where TI's compiler was seen at work."""

from npu_workbench.placement.verdicts import Citation

COMPILER_GUIDE = Citation(
    "TI Neural Network Compiler for MCUs User's Guide",
    "https://software-dl.ti.com/mctools/nnc/mcu/users_guide/",
)
GUIDELINES = Citation(
    "tinyml-tensorlab, NPU configuration guidelines",
    "https://github.com/TexasInstruments/tinyml-tensorlab",
)
C2000WARE = Citation(
    "C2000Ware 26.01, libraries/ai",
    "https://github.com/TexasInstruments/c2000ware-core-sdk",
)
DAB_CONTROL = Citation(
    "A user's results on the F28P55x, compiler 2.1.0 and 2.1.1",
    "https://github.com/sysyhh/dab_control_f28p550",
)
STOPCALE = Citation(
    "A user's results on the F28P55x, Tensorlab 1.5",
    "https://github.com/STOPCALE",
)
FOX_RED = Citation(
    "A user's results on the MSPM0G5187 and AM13E230, compiler 2.1.2",
    "https://github.com/Fox-Red-Labs/fox-red-labs",
)
