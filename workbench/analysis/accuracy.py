"""Compare a program's outputs with the float model's, and both with the truth."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from npu_workbench.arrays import Array, Arrays

_SCATTER_POINTS = 2000


class Metric(Struct, frozen=True):
    name: str
    unit: str
    quantized: float | None
    """None when the metric has no finite value, as SQNR without any noise."""
    float_model: float | None = None
    """None when the metric compares with the float model itself."""

    def text(self, value: float | None) -> str:
        if value is None:
            return "–"
        return f"{value:.1f} {self.unit}" if self.unit else f"{value:.3g}"


class Accuracy(Struct, frozen=True):
    """Emulated, never measured. The first metric is the one that matters most."""

    samples: int
    is_held_out: bool
    """Whether the samples are other than the calibration data."""
    metrics: tuple[Metric, ...]
    scatter: Array
    """Pairs of float and quantized values, drawn evenly from the first output."""

    @property
    def basis(self) -> str:
        kind = "evaluation" if self.is_held_out else "calibration"
        return f"{self.samples:,} {kind} sample{'s' * (self.samples != 1)}"


def measure_accuracy(
    results: Iterable[tuple[Arrays, Arrays]], count: int, truth: Array | None, is_held_out: bool
) -> Accuracy:
    """Takes each sample's float and quantized outputs. The truth is about the first output."""
    signal: dict[str, float] = {}
    noise: dict[str, float] = {}
    largest_error, scatter, answers, errors = 0.0, [], [], []
    for index, (expected, found) in enumerate(results):
        pairs = {name: _paired(values, found[name]) for name, values in expected.items()}
        for name, pair in pairs.items():
            signal[name] = signal.get(name, 0.0) + float(np.square(pair[0]).sum())
            noise[name] = noise.get(name, 0.0) + float(np.square(pair[0] - pair[1]).sum())
        first, shape = next(iter(pairs.values())), np.shape(next(iter(expected.values())))
        largest_error = max(largest_error, float(np.abs(first[0] - first[1]).max(initial=0)))
        stride = max(first.shape[1] * count // _SCATTER_POINTS, 1)
        scatter.append(first[:, index % stride :: stride].T.astype(np.float32))
        if _holds_class_scores(shape):
            answers.append(first.argmax(axis=1))
        if truth is not None and truth[index].size == first.shape[1] and truth.dtype.kind in "fiu":
            errors.append(np.abs(first - truth[index].reshape(-1)).mean(axis=1))

    labels = _labels_in(truth) if len(answers) == count else None
    metrics = []
    if labels is not None:
        metrics.append(
            _against_truth("Top-1 accuracy", "%", 100 * (np.array(answers) == labels[:, None]))
        )
    elif len(errors) == count:
        metrics.append(_against_truth("Mean absolute error", "", np.array(errors)))
    for name in signal:
        title = "Output SQNR" if len(signal) == 1 else f"SQNR of {name}"
        metrics.append(Metric(title, "dB", decibels(signal[name], noise[name])))
    if len(answers) == count and (labels is not None or truth is None):
        agreement = 100 * float(np.mean([a == b for a, b in answers]))
        metrics.append(Metric("Top-1 agreement with float", "%", agreement))
    metrics.append(Metric("Largest error against float", "", largest_error))
    return Accuracy(count, is_held_out, tuple(metrics), np.concatenate(scatter))


def decibels(signal_power: float, noise_power: float) -> float | None:
    has_ratio = 0 < signal_power < np.inf and 0 < noise_power < np.inf
    return float(10 * np.log10(signal_power / noise_power)) if has_ratio else None


def _paired(expected: Array, found: Array) -> Array:
    """Two flat rows. Outputs whose length depends on the data are padded with zeros."""
    pair = np.zeros((2, max(np.size(expected), np.size(found))))
    pair[0, : np.size(expected)], pair[1, : np.size(found)] = np.ravel(expected), np.ravel(found)
    return pair


def _holds_class_scores(shape: tuple[int, ...]) -> bool:
    return sum(size != 1 for size in shape) == 1 and 0 not in shape


def _labels_in(truth: Array | None) -> Array | None:
    """Class indices, from a column of whole numbers or from one-hot rows."""
    if truth is None or truth.dtype.kind not in "buif":
        return None
    rows = truth.reshape(len(truth), -1)
    if rows.shape[1] == 1:
        return rows[:, 0] if (rows == np.rint(rows)).all() else None
    is_one_hot = np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all()
    return rows.argmax(axis=1) if is_one_hot else None


def _against_truth(name: str, unit: str, scores: Array) -> Metric:
    in_float, quantized = scores.mean(axis=0).tolist()
    return Metric(name, unit, quantized, in_float)
