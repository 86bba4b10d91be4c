"""All that the author of a target imports. docs/plug-ins.md has a whole example."""

from npu_workbench.analysis.cost.latency import Error, Rates, Timing
from npu_workbench.analysis.cost.memory import Capacity
from npu_workbench.base.errors import InputError, TargetUnavailable
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.rewrites.rewrite import Rewrite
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
from npu_workbench.quantize.scheme import REFINING, Calibration, Scheme
from npu_workbench.settings.options import REFINE, Choice, Count, Flag, Settings
from npu_workbench.targets.target import (
    Candidate,
    Device,
    Numerics,
    Placer,
    Target,
    VendorRuntime,
    VendorTools,
)
from npu_workbench.targets.vendor.handoff import Build, HandOff, Handover

__all__ = [
    "REFINE",
    "REFINING",
    "Build",
    "Calibration",
    "Candidate",
    "Capacity",
    "Choice",
    "Citation",
    "Count",
    "Device",
    "Error",
    "Flag",
    "Graph",
    "HandOff",
    "Handover",
    "InputError",
    "Kind",
    "Layer",
    "Node",
    "Numerics",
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
    "Timing",
    "VendorRuntime",
    "VendorTools",
    "Verdict",
    "Verdicts",
    "consecutive_runs",
    "judge",
    "numbered",
]
