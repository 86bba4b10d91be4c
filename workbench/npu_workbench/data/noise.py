"""Random samples, for trying a model before there is any data."""

from collections.abc import Sequence

import numpy as np

from npu_workbench.arrays import Array, without_batch
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.rows import LazyRows, Reading, fingerprint_of
from npu_workbench.data.samples import Port, as_input
from npu_workbench.errors import InputError

RANDOM_NOTICE = (
    "The data is random. Placement and sizes hold, but ranges and accuracy say nothing about "
    "real inputs: calibrate on real data before you deploy."
)


def random_readings(ports: Sequence[Port], steps: Preprocessing) -> dict[str, Reading]:
    if steps.random_low >= steps.random_high:
        raise InputError("random_low must be below random_high.")
    return {port.name: _noise(port, seed, steps) for seed, port in enumerate(ports)}


def _noise(port: Port, seed: int, steps: Preprocessing) -> Reading:
    low, high, count = steps.random_low, steps.random_high, steps.random_samples
    kind = np.dtype(port.dtype).kind

    def decode(index: int) -> Array:
        random = np.random.default_rng([seed, index])
        values: Array = random.uniform(low, high, without_batch(port.shape))
        if kind == "b":
            values = values > (low + high) / 2
        elif kind in "iu":
            values = np.rint(values).clip(np.iinfo(port.dtype).min, np.iinfo(port.dtype).max)
        return as_input(np.asarray(values), port, "Random data")

    rows = LazyRows(count, decode, fingerprint_of([], seed, low, high, port.shape, port.dtype))
    return Reading(rows, [count], f"Uniform from {low:g} to {high:g}")
