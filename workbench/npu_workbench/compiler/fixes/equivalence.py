"""Check a change to a network by running it before and after."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.fixes.entries import FixOutcome
from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.model.onnx.writer import float_session

_RUNS = 2
_ROUNDING = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-4}
"""What passes as rounding, as a share of the largest result. Other types must be equal."""


@dataclass(frozen=True)
class Deviation:
    largest: float
    is_rounding: bool


def check(outcome: FixOutcome) -> float:
    """The largest difference that a fix makes to its node's result. Raises if it is unfit."""
    try:
        found = [compare(before, after) for before, after in outcome.excerpts]
    except InputError as error:
        raise InputError(f"The fix {outcome.fix.entry} cannot be checked: {error}") from error
    largest = max((each.largest for each in found), default=0.0)
    if outcome.fix.rewrite.is_exact and not all(each.is_rounding for each in found):
        raise InputError(
            f"The fix {outcome.fix.entry} should be exact, but changes results by {largest:.2g}."
        )
    return largest


def compare(before: Graph, after: Graph) -> Deviation:
    """Run both in onnxruntime on the same seeded random inputs."""
    old, new = float_session(before), float_session(after)
    random = np.random.default_rng(0)
    found = []
    for _ in range(_RUNS):
        feeds = {tensor.name: _sample(tensor, random) for tensor in before.inputs}
        results = new(feeds)
        found += [_difference(expected, results[name]) for name, expected in old(feeds).items()]
    return Deviation(max(d.largest for d in found), all(d.is_rounding for d in found))


def _sample(tensor: Tensor, random: np.random.Generator) -> Array:
    if not tensor.is_static or tensor.dtype in ("", "object"):
        raise InputError(f"There is no way to make up values for '{tensor.name}'.")
    if tensor.is_float:
        return random.normal(size=tensor.shape).astype(tensor.dtype)
    return random.integers(0, 100, tensor.shape).astype(tensor.dtype)


def _difference(expected: Array, found: Array) -> Deviation:
    if not isinstance(expected, np.ndarray) or expected.dtype == object:
        raise InputError("Only numeric tensors can be compared.")
    if expected.shape != found.shape:
        return Deviation(np.inf, False)
    old, new = expected.astype(np.float64), found.astype(np.float64)
    differs = (old != new) & ~(np.isnan(old) & np.isnan(new))
    largest = float(np.nan_to_num(np.abs(old[differs] - new[differs]), nan=np.inf).max(initial=0))
    scale = np.abs(old[np.isfinite(old)]).max(initial=0)
    return Deviation(largest, bool(largest <= _ROUNDING.get(expected.dtype.name, 0) * scale))
