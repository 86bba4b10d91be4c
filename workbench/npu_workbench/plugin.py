"""All that the author of a target imports. docs/guides/plug-ins.md has a whole example."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from npu_workbench.analysis.cost.latency import Error, Latency, LayerLatency, Rates, Timing
from npu_workbench.analysis.cost.memory import Capacity, Memory, Moment, Need, Unit
from npu_workbench.base.errors import InputError, TargetUnavailable
from npu_workbench.base.installation import NO_CONSOLE, how_to_install, module_command
from npu_workbench.base.progress import Tick, silent
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.rewrites.rewrite import Rewrite
from npu_workbench.model.tflite.records import Operator, TfliteModel
from npu_workbench.placement.rules import Rulebook, judge
from npu_workbench.placement.verdicts import (
    Citation,
    Placement,
    Reason,
    Verdict,
    Verdicts,
    consecutive_runs,
    numbered,
)
from npu_workbench.program.program import Program
from npu_workbench.quantize.scheme import REFINING, Calibration, Scheme, always
from npu_workbench.settings.advice import Change, Conflict
from npu_workbench.settings.options import REFINE, Choice, Count, Flag, Option, Settings
from npu_workbench.targets.settings import C_MODULE, MEMORY_OPTIONS, allowed, tuned_c
from npu_workbench.targets.target import (
    Candidate,
    Device,
    Numerics,
    Placer,
    Target,
    VendorRuntime,
    VendorTools,
)
from npu_workbench.targets.vendor.handoff import Build, HandOff, Handover, OwnCheck

if TYPE_CHECKING:
    from npu_workbench.model.tflite.file import decode_tflite, encode_tflite
    from npu_workbench.quantize.exchange.tflite.writer import Export
    from npu_workbench.targets.vendor.tflite import as_int8_tflite, of_origins, runs_in_litert

__all__ = [
    "C_MODULE",
    "MEMORY_OPTIONS",
    "NO_CONSOLE",
    "REFINE",
    "REFINING",
    "Build",
    "Calibration",
    "Candidate",
    "Capacity",
    "Change",
    "Choice",
    "Citation",
    "Conflict",
    "Count",
    "Device",
    "Error",
    "Export",
    "Flag",
    "Graph",
    "HandOff",
    "Handover",
    "InputError",
    "Kind",
    "Latency",
    "Layer",
    "LayerLatency",
    "Memory",
    "Moment",
    "Need",
    "Node",
    "Numerics",
    "Operator",
    "Option",
    "OwnCheck",
    "Placement",
    "Placer",
    "Program",
    "Rates",
    "Reason",
    "Rewrite",
    "Rulebook",
    "Scheme",
    "Settings",
    "Target",
    "TargetUnavailable",
    "Tensor",
    "TfliteModel",
    "Tick",
    "Timing",
    "Unit",
    "VendorRuntime",
    "VendorTools",
    "Verdict",
    "Verdicts",
    "allowed",
    "always",
    "as_int8_tflite",
    "consecutive_runs",
    "decode_tflite",
    "encode_tflite",
    "how_to_install",
    "judge",
    "module_command",
    "numbered",
    "of_origins",
    "runs_in_litert",
    "silent",
    "tuned_c",
]
_NEEDING_ONNX = {
    "Export": "quantize.exchange.tflite.writer",
    "as_int8_tflite": "targets.vendor.tflite",
    "decode_tflite": "model.tflite.file",
    "encode_tflite": "model.tflite.file",
    "of_origins": "targets.vendor.tflite",
    "runs_in_litert": "targets.vendor.tflite",
}
"""Imported on first use, since the window loads every target as it starts."""


def __getattr__(name: str) -> Any:
    if name not in _NEEDING_ONNX:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"npu_workbench.{_NEEDING_ONNX[name]}"), name)
