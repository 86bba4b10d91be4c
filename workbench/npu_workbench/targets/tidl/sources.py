"""Where TIDL's rules are written down."""

from npu_workbench.placement.verdicts import Source

_TOOLS = "https://github.com/TexasInstruments/edgeai-tidl-tools"

OPERATORS = Source(
    "edgeai-tidl-tools, docs/operators.md",
    f"{_TOOLS}/blob/master/docs/operators.md",
)
IMPORTER = Source(
    "TIDL importer 11_02_04_00, tidlModelImport",
    "https://github.com/TexasInstruments/ProcessorSDK",
)
LATER_IMPORTER = Source(
    "TIDL importer after 11_02_04_00, tidlModelImport",
    "https://github.com/TexasInstruments/Processor-SDK-TDA",
)
OPERATORS_11_00 = Source(
    "edgeai-tidl-tools 11_00_06_00, docs/supported_ops_rts_versions.md",
    f"{_TOOLS}/blob/11_00_06_00/docs/supported_ops_rts_versions.md",
)
COMPILATION = Source(
    "edgeai-tidl-tools, docs/model_compilation.md",
    f"{_TOOLS}/blob/master/docs/model_compilation.md",
)
QUANTIZATION = Source(
    "edgeai-tidl-tools, docs/quantization.md", f"{_TOOLS}/blob/master/docs/quantization.md"
)
COMPATIBILITY = Source(
    "edgeai-tidl-tools, docs/sdk_version_compatibility_table.md",
    f"{_TOOLS}/blob/master/docs/sdk_version_compatibility_table.md",
)
OPTIMIZER = Source(
    "ONNX Runtime, graph optimizations",
    "https://onnxruntime.ai/docs/performance/model-optimizations/graph-optimizations.html",
)
AM62A_REPORT = Source("InHand Networks, mo-62a, doc/", "https://github.com/inhandnet/mo-62a")
AM67A_REPORT = Source(
    "Cepton's fork of edgeai-tidl-tools", "https://github.com/ceptontech/edgeai-tidl-tools"
)
