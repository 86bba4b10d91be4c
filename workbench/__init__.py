"""NPU Workbench: take an ONNX model to an edge accelerator.

Only the names in ``__all__`` are public. Submodules may change in any release.
"""

import os

# onnxruntime reads this once, on import, and reports home without it. Workers inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = ["__version__"]
