"""Where TIDL's rules are written down."""

from npu_workbench.placement.verdicts import Citation

_TOOLS = "https://github.com/TexasInstruments/edgeai-tidl-tools"

OPERATORS = Citation(
    "edgeai-tidl-tools, docs/operators.md",
    f"{_TOOLS}/blob/master/docs/operators.md",
)
IMPORTER = Citation(
    "TIDL importer 11_02_04_00, tidlModelImport",
    "https://github.com/TexasInstruments/ProcessorSDK",
)
LATER_IMPORTER = Citation(
    "TIDL importer after 11_02_04_00, tidlModelImport",
    "https://github.com/TexasInstruments/Processor-SDK-TDA",
)
OPERATORS_11_00 = Citation(
    "edgeai-tidl-tools 11_00_06_00, docs/supported_ops_rts_versions.md",
    f"{_TOOLS}/blob/11_00_06_00/docs/supported_ops_rts_versions.md",
)
COMPILATION = Citation(
    "edgeai-tidl-tools, docs/model_compilation.md",
    f"{_TOOLS}/blob/master/docs/model_compilation.md",
)
DETECTION_LAYER = Citation(
    "edgeai-tidl-tools 11_00_06_00, docs/tidl_fsg_od_meta_arch.md",
    f"{_TOOLS}/blob/11_00_06_00/docs/tidl_fsg_od_meta_arch.md",
)
QUANTIZATION = Citation(
    "edgeai-tidl-tools, docs/quantization.md", f"{_TOOLS}/blob/master/docs/quantization.md"
)
COMPATIBILITY = Citation(
    "edgeai-tidl-tools, docs/sdk_version_compatibility_table.md",
    f"{_TOOLS}/blob/master/docs/sdk_version_compatibility_table.md",
)
OPTIMIZER = Citation(
    "ONNX Runtime, graph optimizations",
    "https://onnxruntime.ai/docs/performance/model-optimizations/graph-optimizations.html",
)
AM62A_REPORT = Citation("InHand Networks, mo-62a, doc/", "https://github.com/inhandnet/mo-62a")
AM67A_REPORT = Citation(
    "Cepton's fork of edgeai-tidl-tools", "https://github.com/ceptontech/edgeai-tidl-tools"
)
