"""NPU Workbench: take an ONNX model to an edge accelerator.

Only the names in ``__all__``, and those that the manual shows, are public: see docs/python.md.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npu_workbench.predictor.predictor import Predictor

# onnxruntime reads this once, on import, and reports home without it. Workers inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = ["Predictor", "__version__"]


def __getattr__(name: str) -> Any:
    """Predictor needs onnx, which the window must not wait for."""
    if name == "Predictor":
        return import_module("npu_workbench.predictor.predictor").Predictor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
