"""A sketch of each node's weights: small enough to keep, and enough to tell how far they move."""

from functools import cache

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Graph

Sketches = dict[int, Array]
"""By the nodes' indices in the user's file."""
_BUCKETS = 1024
"""Fewer weights are kept as they are. For more, a distance is typically within 2 % of itself."""
_CHUNK = 1024 * _BUCKETS


def sketches_of(graph: Graph) -> Sketches:
    """Each bucket sums some weights under random signs, which keeps lengths and distances."""
    sketches = {}
    for node in graph.nodes:
        stored = [t.value for t in node.inputs if t.value is not None and t.value.dtype.kind == "f"]
        if stored and not node.is_constant:
            sketches[node.origins[0]] = _sketch(np.concatenate([*map(np.ravel, stored)]))
    return sketches


def relative_change(before: Array, after: Array) -> float:
    """The distance between two sketches of one size, over the length of the first."""
    if np.array_equal(before, after, equal_nan=True):
        return 0.0
    distance, length = (float(np.linalg.norm(each)) for each in (after - before, before))
    return distance / length if length and np.isfinite(distance) else np.inf


def _sketch(values: Array) -> Array:
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0).clip(-1e15, 1e15)
    if values.size <= _BUCKETS:
        return values
    buckets = np.zeros(_BUCKETS, np.float32)
    for number, start in enumerate(range(0, values.size, _CHUNK)):
        chunk = values[start : start + _CHUNK]
        signed = np.pad(chunk * _signs()[: chunk.size], (0, -chunk.size % _BUCKETS))
        buckets += np.roll(signed.reshape(-1, _BUCKETS).sum(axis=0), number)
    return buckets


@cache
def _signs() -> Array:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), _CHUNK)
