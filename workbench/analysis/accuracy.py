"""Compare a program's outputs with the float model's, and both with the truth."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from msgspec import Struct

from npu_workbench.analysis.confusion import Confusion, confusion_of
from npu_workbench.analysis.estimates import Estimate, area_under_curve, proportion, ratio
from npu_workbench.analysis.metrics import Metric
from npu_workbench.arrays import Array, Arrays, Shape
from npu_workbench.data.samples import Samples, squeezed
from npu_workbench.wording import counted

_SCATTER_POINTS = 2000
_MOST_AUC_CLASSES = 100
"""AUC needs every score kept, and several samples of each class."""


class Accuracy(Struct, frozen=True):
    """Emulated, never measured. The first metric is the one that matters most."""

    samples: int
    is_held_out: bool
    """Whether the samples are other than the calibration data."""
    metrics: tuple[Metric, ...]
    scatter: Array
    """Pairs of float and quantized values, drawn evenly from the first output."""
    confusion: Confusion | None = None
    is_random: bool = False
    """Calibrated on random data."""
    notices: tuple[str, ...] = ()

    @property
    def basis(self) -> str:
        return basis_text(self.samples, self.is_held_out, self.is_random)


def basis_text(samples: int, is_held_out: bool, is_random: bool) -> str:
    kind = "evaluation" if is_held_out else "calibration"
    return counted(samples, f"{kind} sample") + ", random calibration" * is_random


def measure_accuracy(
    results: Iterable[tuple[Arrays, Arrays]],
    samples: Samples,
    is_held_out: bool,
    is_random: bool = False,
) -> Accuracy:
    """Takes each sample's float and quantized outputs. The truth is about the first output."""
    tally = _Tally(samples)
    with np.errstate(all="ignore"):
        for index, (expected, found) in enumerate(results):
            tally.add(index, expected, found)
        of_truth = tuple(tally.against_truth())
        metrics = (*of_truth, *tally.against_float())
    notices = []
    if samples.truth is not None and not of_truth:
        notices.append("The labels do not fit the first output, so it is compared with float only.")
    scatter = np.concatenate(tally.scatter)
    return Accuracy(
        len(samples), is_held_out, metrics, scatter, tally.confusion(), is_random, tuple(notices)
    )


def decibels(signal_power: float, noise_power: float) -> float | None:
    has_ratio = 0 < signal_power < np.inf and 0 < noise_power < np.inf
    return float(10 * np.log10(signal_power / noise_power)) if has_ratio else None


def paired(expected: Array, found: Array) -> Array:
    """Two flat rows. Outputs whose length depends on the data are padded with zeros."""
    pair = np.zeros((2, max(np.size(expected), np.size(found))))
    pair[0, : np.size(expected)], pair[1, : np.size(found)] = np.ravel(expected), np.ravel(found)
    return pair


class _Tally:
    """A few numbers for each sample. A pair of them is of the float and the quantized model."""

    def __init__(self, samples: Samples) -> None:
        self.scatter: list[Array] = []
        self._samples, self._labels = samples, class_labels(samples.truth)
        self._is_binary = self._labels is not None and set(self._labels.tolist()) == {0, 1}
        self._powers: dict[str, list[Array]] = defaultdict(list)
        self._series: dict[str, list[Array]] = defaultdict(list)
        self._largest_error = 0.0

    def add(self, index: int, expected: Arrays, found: Arrays) -> None:
        pairs = {name: paired(values, found[name]) for name, values in expected.items()}
        for name, pair in pairs.items():
            error = np.abs(pair[0] - pair[1])
            self._powers[name].append(np.array([np.square(pair[0]).sum(), np.square(error).sum()]))
            self._largest_error = float(error.max(initial=self._largest_error))
        first, shape = next(iter(pairs.values())), np.shape(next(iter(expected.values())))
        stride = max(first.shape[1] * len(self._samples) // _SCATTER_POINTS, 1)
        self.scatter.append(first[:, index % stride :: stride].T.astype(np.float32))
        self._add_first_output(index, first, shape)

    def _add_first_output(self, index: int, pair: Array, shape: Shape) -> None:
        series, truth, size = self._series, self._samples.truth, pair.shape[1]
        if self._is_binary and size == 1:
            series["score"].append(pair)
        elif self._is_binary and size > 2 and (source := self._input(index, shape)) is not None:
            series["anomaly"].append(np.square(pair - source).mean(axis=1, keepdims=True))
        elif len(squeezed(shape)) == 1 and size and (truth is None or self._are_classes(size)):
            series["answer"].append(pair.argmax(axis=1))
            if truth is not None and size <= _MOST_AUC_CLASSES:
                series["score"].append(np.diff(pair) if size == 2 else pair)
        elif truth is not None and truth[index].size == size and truth.dtype.kind in "fiu":
            error = pair - truth[index].reshape(-1)
            series["error"].append(np.stack([np.abs(error), np.square(error)]).mean(axis=2))

    def _are_classes(self, count: int) -> bool:
        return self._labels is not None and 0 <= self._labels.min() <= self._labels.max() < count

    def _input(self, index: int, shape: Shape) -> Array | None:
        """What an autoencoder with an output of this shape would reproduce."""
        source = next(iter(self._samples.rows.values()))[index]
        return np.ravel(source) if squeezed(np.shape(source)) == squeezed(shape) else None

    def _whole(self, name: str) -> Array | None:
        """A series, if every sample has added to it."""
        rows = self._series[name]
        is_whole = len(rows) == len(self._samples) and len({row.shape for row in rows}) == 1
        return np.array(rows) if is_whole else None

    def against_truth(self) -> Iterator[Metric]:
        labels, truth = self._labels, self._samples.truth
        if labels is not None and (answers := self._whole("answer")) is not None:
            hits = [proportion(column == labels) for column in answers.T]
            yield _metric("top1", "Top-1 accuracy", "%", *hits, form=_percent)
        for series, name in (("score", "AUC"), ("anomaly", "AUC of the reconstruction error")):
            if labels is not None and (scores := self._whole(series)) is not None:
                classes = [1] if scores.shape[2] == 1 else np.arange(scores.shape[2])
                is_positive = labels[:, None] == classes
                areas = [area_under_curve(scores[:, model], is_positive) for model in (0, 1)]
                yield _metric("auc", name, "", *areas)
        if truth is not None and (errors := self._whole("error")) is not None:
            rows, ones = truth.reshape(len(truth), -1), np.ones(len(truth))
            variance = np.square(rows - rows.mean(axis=0, dtype=np.float64)).mean(axis=1)
            absolute, squared = errors[:, 0].T, errors[:, 1].T
            yield _metric("mae", "Mean absolute error", "", *(ratio(e, ones) for e in absolute))
            yield _metric("rmse", "RMSE", "", *(ratio(e, ones) for e in squared), form=np.sqrt)
            unexplained = (ratio(each, variance) for each in squared)
            yield _metric("r2", "R²", "", *unexplained, form=lambda share: 1 - share)

    def against_float(self) -> Iterator[Metric]:
        for output, powers in self._powers.items():
            name = "Output SQNR" if len(self._powers) == 1 else f"SQNR of {output}"
            signal, noise = np.array(powers).T
            if not noise.any():
                yield Metric(name, "dB", None, key="sqnr", is_exact=True)
            else:
                estimate = ratio(noise, signal)
                yield _metric("sqnr", name, "dB", estimate, form=lambda x: -10 * np.log10(x))
        if (answers := self._whole("answer")) is not None:
            agreement = proportion(answers[:, 0] == answers[:, 1])
            yield _metric("agreement", "Top-1 agreement with float", "%", agreement, form=_percent)
        largest = self._largest_error if np.isfinite(self._largest_error) else None
        yield _metric("max_error", "Largest error against float", "", (largest, None))

    def confusion(self) -> Confusion | None:
        if (answers := self._whole("answer")) is None:
            return None
        return confusion_of(answers, self._labels, self._samples.classes)


def _percent(share: float) -> float:
    return round(100 * share, 10)  # so that 57 of 100 meets a limit of 57


def _metric(
    key: str, name: str, unit: str, *estimates: Estimate, form: Callable[[float], float] = float
) -> Metric:
    """The last estimate is the quantized model's. One before it is the float model's."""
    *in_float, quantized = (None if value is None else float(form(value)) for value, _ in estimates)
    interval = None
    if ends := estimates[-1][1]:
        low, high = sorted(float(form(end)) for end in ends)
        interval = low, high
    return Metric(name, unit, quantized, in_float[0] if in_float else None, key, interval)


def class_labels(truth: Array | None) -> Array | None:
    """Class indices, from a column of whole numbers or from one-hot rows."""
    if truth is None or truth.dtype.kind not in "buif":
        return None
    rows = truth.reshape(len(truth), -1)
    if rows.shape[1] == 1:
        return rows[:, 0].astype(np.int64) if (rows == np.rint(rows)).all() else None
    is_one_hot = np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all()
    return rows.argmax(axis=1) if is_one_hot else None
