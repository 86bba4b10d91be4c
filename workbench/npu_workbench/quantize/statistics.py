"""What the float model's tensors span on the calibration data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick, silent
from npu_workbench.base.runtime import MACS_WORTH_THREADS, OnnxSession
from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.model.layers import Layer
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.model.operators import axis_of, clip_bounds, multiply_accumulates
from npu_workbench.quantize.scheme import Calibration

Range = tuple[float, float]
_HISTOGRAM_BINS = 1024
_NEGLIGIBLE, _MASKED = 12, 50
"""How far below the best score of a Softmax another may lie."""


class Span(Struct, frozen=True):
    extreme: Range
    typical: Range
    """The mean of each frame's range, after its tails are dropped."""

    @property
    def is_erratic(self) -> bool:
        """Whether a typical frame spans under a quarter of what all frames do."""
        return 4 * max(map(abs, self.typical)) < max(map(abs, self.extreme))


class Statistics(Struct, frozen=True):
    spans: dict[str, Span]

    @property
    def peaks(self) -> dict[str, float]:
        return {name: max(map(abs, span.extreme)) for name, span in self.spans.items()}

    def ranges(self, graph: Graph, calibration: Calibration) -> dict[str, Range]:
        inputs = {tensor.name for tensor in graph.inputs}
        return {
            name: span.typical
            if calibration.averages_ranges and name not in inputs
            else span.extreme
            for name, span in self.spans.items()
        }

    def notices(self, layers: Sequence[Layer], calibration: Calibration) -> tuple[str, ...]:
        spans = {layer.name: self.spans[layer.name] for layer in layers if layer.name in self.spans}
        erratic = [name for name, span in spans.items() if span.is_erratic]
        if not erratic or not calibration.averages_ranges:
            return ()
        (low, high), (least, most) = spans[erratic[-1]].typical, spans[erratic[-1]].extreme
        return (
            f"Ranges are averaged over the frames, which cuts '{erratic[-1]}' to "
            f"{low:.3g} … {high:.3g} although it spans {least:.3g} … {most:.3g}. "
            + calibration.range_advice,
        )


def collect_statistics(graph: Graph, samples: Samples, tail: float, tick: Tick) -> Statistics:
    """Every float tensor is watched, so the result holds however layers are fused or placed."""
    watched = _watched(graph)
    lowest, highest = np.full(len(watched), np.inf), np.full(len(watched), -np.inf)
    total = np.zeros((len(watched), 2))
    for frame in _frames(graph, watched, samples, tail, tick):
        lowest, highest = np.minimum(lowest, frame[:, 0]), np.maximum(highest, frame[:, 1])
        total += frame[:, 2:]
    extremes = zip(lowest.tolist(), highest.tolist(), strict=True)
    rows = zip(watched, extremes, (total / len(samples)).tolist(), strict=True)
    return Statistics({tensor.name: Span(extreme, tuple(mean)) for tensor, extreme, mean in rows})


def widened_ranges(graph: Graph, samples: Samples, calibration: Calibration) -> dict[str, Range]:
    """The ranges of computed tensors, kept up frame by frame and widened where one saturates."""
    watched = [tensor for tensor in _watched(graph) if tensor.name in graph.producers]
    # With the low end negated, outwards is upwards for both.
    outwards = np.array([-1, 1])
    frames = _frames(graph, watched, samples, calibration.tail, silent)
    ends = next(frames)[:, 2:] * outwards
    for count, frame in enumerate(frames, start=2):
        found = frame[:, 2:] * outwards
        saturates = found > ends
        ends = ends + (found - ends) / count if calibration.averages_ranges else found.clip(ends)
        ends += saturates * calibration.widening * np.abs(ends)
    ranges = zip(watched, (ends * outwards).tolist(), strict=True)
    return {tensor.name: (low, high) for tensor, (low, high) in ranges}


def _watched(graph: Graph) -> list[Tensor]:
    return [t for t in graph.tensors.values() if t.is_float and t.size and not t.is_constant]


def _frames(
    graph: Graph, watched: Sequence[Tensor], samples: Samples, tail: float, tick: Tick
) -> Iterator[Array]:
    """For each sample, a row of `_frame_ranges` per tensor."""
    # Unless tails are dropped, the range after a clamp follows from the range before it.
    clamps = {} if tail else _clamps(graph, watched)
    probes = [tensor for tensor in watched if tensor.name not in clamps]
    for index, values in enumerate(probed(graph, probes, samples, tick)):
        ranges = {tensor.name: _frame_ranges(values[tensor.name], tail) for tensor in probes}
        for name, (source, (low, high)) in clamps.items():
            ranges[name] = tuple(min(max(end, low), high) for end in ranges[source])
        frame = np.array([ranges[tensor.name] for tensor in watched])
        if np.isnan(frame).any():
            culprit = watched[int(np.isnan(frame).any(axis=1).argmax())]
            raise InputError(
                f"The float model gives NaN or infinity in '{culprit.name}' "
                f"on calibration sample {index}."
            )
        yield frame.reshape(-1, 4)


def _clamps(graph: Graph, watched: Sequence[Tensor]) -> dict[str, tuple[str, Range]]:
    """For the output of each Relu and Clip, its input and its bounds, in running order."""
    names = {tensor.name for tensor in watched}
    return {
        node.output.name: (node.inputs[0].name, bounds)
        for node in graph.nodes
        if node.op in ("Relu", "Clip") and node.inputs[0].name in names
        if (bounds := clip_bounds(node))
    }


def probed(
    graph: Graph, probes: Sequence[Tensor], samples: Samples, tick: Tick
) -> Iterator[Arrays]:
    """The float model's values of the given tensors, for each sample."""
    model = to_onnx(replace(graph, outputs=tuple(probes) or graph.outputs))
    is_light = sum(map(multiply_accumulates, graph.nodes)) < MACS_WORTH_THREADS
    # The optimizer infers shapes in branches that are never taken, and fails where they clash.
    is_flat = not any(node.bodies for node in graph.nodes)
    session = OnnxSession(model.SerializeToString(), may_reorder=is_flat, one_thread=is_light)
    readers = {tensor.name: graph.sole_consumer(tensor) for tensor in probes}
    scores = {
        name: axis_of(node) for name, node in readers.items() if node and node.op == "Softmax"
    }
    for frame in map(session, samples.feeds(graph.inputs, tick)):
        yield frame | {name: _unmasked(frame[name], axis) for name, axis in scores.items()}


def _unmasked(scores: Array, axis: int) -> Array:
    """A Softmax makes nothing of scores far below their row's best, so those may saturate."""
    least_best = scores.max(axis=axis).min()
    is_masked = scores.min() < least_best - _MASKED
    return np.maximum(scores, least_best - _NEGLIGIBLE) if is_masked else scores


def _frame_ranges(values: Array, tail: float) -> tuple[float, ...]:
    """The frame's range, whole and less its tails; NaN unless every value is finite."""
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        return np.nan, np.nan, np.nan, np.nan
    dropped = int(values.size * tail)
    if not dropped or low == high:
        return low, high, low, high
    counts, edges = np.histogram(values.astype(np.float64), _HISTOGRAM_BINS, (low, high))
    first = np.searchsorted(counts.cumsum(), dropped, side="right")
    last = _HISTOGRAM_BINS - np.searchsorted(counts[::-1].cumsum(), dropped, side="right")
    return low, high, edges[first] if low < 0 else low, edges[last]
