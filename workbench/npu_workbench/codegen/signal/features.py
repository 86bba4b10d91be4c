"""The C twin of a signal's plan: its features, its stream, its decision and their self-test."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.codegen.memory import Size
from npu_workbench.codegen.schedule import Schedule
from npu_workbench.codegen.signal.kernels import FLOAT, frame_code
from npu_workbench.codegen.steps import CTable
from npu_workbench.codegen.templates import render
from npu_workbench.data.features.plan import SignalPlan
from npu_workbench.data.preprocessing import CHANNELS_FIRST

TOLERANCE = 1 / 256
"""Of the features' range: what float32 may cost before it is worth a step of an 8-bit input."""

_FEWEST_WAITING, _MOST_WAITING = 64, 2048
"""Values that can arrive while the main loop is busy."""
_TESTED_WINDOWS = 2
_MOST_TESTED_VALUES = 512
"""Of a window. They take flash."""


@dataclass(frozen=True)
class Features:
    files: dict[str, str]
    tables: list[CTable]
    ram: Size


@dataclass(frozen=True)
class FeatureWork:
    products: float
    """Multiplications, each with about one addition, and copies."""
    calls: float
    """Of the maths library."""


@dataclass(frozen=True)
class _Ring:
    """How the stream walks through its samples. Lengths are time steps."""

    kept: int
    """The frames that a window shares with the one before."""
    held: int
    """What must stay in the ring for a frame to be computed."""
    backlog: int

    @classmethod
    def of(cls, plan: SignalPlan) -> "_Ring":
        moved, is_off_grid = divmod(plan.hop, plan.frame_step)
        kept = 0 if is_off_grid else max(plan.frames - moved, 0)
        revisited = 0 if kept else max((plan.frames - 1) * plan.frame_step - plan.hop, 0)
        held = revisited + plan.frame_length + plan.window - plan.span
        fewest, most = _FEWEST_WAITING // plan.channels, _MOST_WAITING // plan.channels
        return cls(kept, held, min(max(plan.hop, fewest), max(plan.frame_length, most)))


def generate_features(
    plan: SignalPlan, module: str, scores: int = 0, has_self_test: bool = False
) -> Features:
    """`scores` is the size of the output that a decision is made from."""
    code, ring = frame_code(plan), _Ring.of(plan)
    decision = plan.decision if scores else None
    tables = code.tables + [
        CTable(name, FLOAT, np.broadcast_to(values, plan.channels).tolist())
        for name, values in (("mean", plan.normalize.mean), ("scale", plan.normalize.scale))
    ]
    values = {
        "module": module,
        "plan": plan,
        "code": code,
        "tables": tables,
        "strides": _strides(plan),
        "ring": ring,
        "decision": decision,
        "scores": scores,
        "test": _self_test(plan) if has_self_test else None,
    }
    parts = ["features.h", "features.c", "stream.h", "stream.c"]
    parts += ["stream_selftest.c"] * has_self_test
    files = {f"{module}_{part}": render(f"signal/{part}", **values) for part in parts}
    remembered = scores * decision.smoothing if decision else 0
    waiting = (ring.held + ring.backlog) * plan.channels
    floats = waiting + sum(code.buffers.values()) + plan.size + remembered
    return Features(files, tables, Size(floats * FLOAT.bytes, floats * FLOAT.words))


def work_of_features(plan: SignalPlan) -> FeatureWork:
    """For each inference of a stream, which computes only the frames that are new."""
    code, times = frame_code(plan), plan.channels * (plan.frames - _Ring.of(plan).kept)
    products = code.products + plan.frame_length + plan.bins
    return FeatureWork(times * products, times * code.calls)


def score_count(schedule: Schedule) -> int:
    """The size of the output that a decision is made from. 0 if it holds no scores."""
    scores = schedule.outputs[0].storage
    return scores.count if scores.ctype == FLOAT else 0


def tolerance_of(features: Array) -> float:
    """The second part is for features that hardly vary."""
    return float(TOLERANCE * np.ptp(features) + 1e-5 * np.abs(features).max())


def _strides(plan: SignalPlan) -> dict[str, int]:
    """Within the model's input."""
    sizes = {"frame": plan.frames, "bin": plan.bins}
    if plan.is_frequency_first:
        sizes = dict(reversed(sizes.items()))
    channels = {"channel": plan.channels}
    sizes = channels | sizes if plan.layout == CHANNELS_FIRST else sizes | channels
    strides, stride = {}, 1
    for axis, size in reversed(sizes.items()):
        strides[axis], stride = stride, stride * size
    return strides


def _self_test(plan: SignalPlan) -> dict[str, object]:
    """The C makes the same noise for itself, so that no samples take flash."""
    stride = -(-plan.size // _MOST_TESTED_VALUES) | 1
    starts = range(0, _TESTED_WINDOWS * plan.hop, plan.hop)
    inputs = np.array([plan(_noise(start, plan)).ravel() for start in starts])
    expected = CTable("expected", FLOAT, inputs[:, ::stride].ravel().tolist())
    tolerance = tolerance_of(inputs)
    return {"windows": len(inputs), "stride": stride, "table": expected, "tolerance": tolerance}


def _noise(start: int, plan: SignalPlan) -> Array:
    places = start * plan.channels + np.arange(plan.window * plan.channels)
    mixed = places.astype(np.uint32) * np.uint32(2654435761)
    mixed = (mixed ^ mixed >> 15) * np.uint32(2246822519)
    return np.reshape((mixed >> 16) / 4096 - 8, (plan.window, plan.channels))
