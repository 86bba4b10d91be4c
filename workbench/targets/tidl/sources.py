"""Where TIDL's rules are written down."""

from npu_workbench.placement.verdicts import Source

OPERATORS = Source(
    "edgeai-tidl-tools, docs/operators.md",
    "https://github.com/TexasInstruments/edgeai-tidl-tools/blob/master/docs/operators.md",
)
IMPORTER = Source(
    "TIDL importer 11_02_04_00, tidlModelImport",
    "https://github.com/TexasInstruments/ProcessorSDK",
)
