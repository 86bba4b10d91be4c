"""NPU Workbench: take a neural network to an edge accelerator.

Only the names in ``__all__``, and those in docs/reference/python.md, are public.
"""

import os
import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from npu_workbench.api.decoding import decode
    from npu_workbench.api.live import connect
    from npu_workbench.api.scripting import (
        check,
        compare,
        compile,
        evaluate,
        fix,
        open,
        report,
        run,
        save,
        targets,
        train,
    )
    from npu_workbench.api.tflite import export
    from npu_workbench.api.tuning import tune, widen
    from npu_workbench.api.vendor import import_settings, read_back
    from npu_workbench.base.errors import InputError
    from npu_workbench.predictor.predictor import Predictor
    from npu_workbench.predictor.signal import SignalPredictor
    from npu_workbench.project.project import Project
    from npu_workbench.tasks.detection.decoder import register_decoder

# onnxruntime reads this once, on import, and reports home without it. Workers inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Predictor",
    "Project",
    "SignalPredictor",
    "__version__",
    "check",
    "compare",
    "compile",
    "connect",
    "decode",
    "evaluate",
    "export",
    "fix",
    "import_settings",
    "open",
    "read_back",
    "register_decoder",
    "report",
    "run",
    "save",
    "targets",
    "train",
    "tune",
    "widen",
]
_HOMES = {
    "InputError": "base.errors",
    "Predictor": "predictor.predictor",
    "Project": "project.project",
    "SignalPredictor": "predictor.signal",
    "connect": "api.live",
    "import_settings": "api.vendor",
    "read_back": "api.vendor",
    "decode": "api.decoding",
    "export": "api.tflite",
    "tune": "api.tuning",
    "widen": "api.tuning",
    "register_decoder": "tasks.detection.decoder",
}


class _Package(ModuleType):
    """Its names are imported on first use, so that importing it costs nothing."""

    def __getattr__(self, name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.scripting')}"), name)

    def __setattr__(self, name: str, value: object) -> None:
        # Importing the packages compare, report and targets would hide the functions so named.
        if not (name in __all__ and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Package
