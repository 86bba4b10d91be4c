"""Compare a program's outputs with the float model's, and both with the truth."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from npu_workbench.analysis.accuracy.parts import Join, Part
from npu_workbench.analysis.accuracy.worst import WorstSamples
from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.wording import counted, percent_text
from npu_workbench.data.samples import Samples
from npu_workbench.tasks.catalog import scores_first, task_of
from npu_workbench.tasks.confusion import Confusion
from npu_workbench.tasks.estimates import metric_of, ratio
from npu_workbench.tasks.metrics import ClassScores, Metric
from npu_workbench.tasks.results import SampleResults
from npu_workbench.tasks.task import PictureTask, Task, first_output

_SCATTER_POINTS = 2000
_TOLERATED_OVERLAP = 0.01
"""Public data sets have a few duplicates too."""
_FEWEST_FOR_A_MEAN = 8
_DWARFED = 8
"""A part whose output has values this many times as large has lost three of its bits to them."""


class Split(Struct, frozen=True):
    """How the scored samples stand to those that the quantizer has seen."""

    seen: float = 0.0
    """The share of them that it has seen, going by their content."""
    is_of_calibration: bool = False
    """They were kept back from the calibration data."""
    is_random: bool = False
    """It was calibrated on random data."""

    @property
    def is_held_out(self) -> bool:
        return self.seen <= _TOLERATED_OVERLAP

    def text(self, samples: int) -> str:
        if self.seen == 1:
            text = counted(samples, "calibration sample")
        elif not self.is_held_out:
            text = f"{counted(samples, 'sample')}, {percent_text(self.seen)} seen in calibration"
        else:
            text = counted(
                samples, f"{'held-out' if self.is_of_calibration else 'evaluation'} sample"
            )
        return text + ", random calibration" * self.is_random


class Fidelity(Struct, frozen=True):
    """How much is left of an output, or of a part of one."""

    output: str
    name: str
    noise: float
    """The error's power over the variance of the float values or, of answers, the share changed."""
    worst: float
    """The largest error over the largest float value."""
    dwarfed: float = 0.0
    """How many times larger the rest of its output is, if that is why it suffers."""
    join: Join | None = None
    are_answers: bool = False


class Accuracy(Struct, frozen=True):
    """Emulated, never measured. The first metric is the one that matters most."""

    samples: int
    split: Split
    metrics: tuple[Metric, ...]
    scatter: Array
    """Pairs of float and quantized values, drawn evenly from the first output."""
    confusion: Confusion | None = None
    parts: tuple[Fidelity, ...] = ()
    notices: tuple[str, ...] = ()
    by_class: ClassScores | None = None
    worst: tuple[SampleResults, ...] = ()
    """The samples that quantizing changes most, the worst first."""
    classes: tuple[str, ...] = ()
    harm: float | None = None
    """Of boxes or masks: the power of their change, over that of losing them all."""

    @property
    def is_held_out(self) -> bool:
        return self.split.is_held_out

    @property
    def is_random(self) -> bool:
        return self.split.is_random

    @property
    def basis(self) -> str:
        return self.split.text(self.samples)


def measure_accuracy(
    results: Iterable[tuple[Arrays, Arrays]],
    samples: Samples,
    split: Split,
    parts: Sequence[Part] = (),
) -> Accuracy:
    """Takes each sample's float and quantized outputs. The truth is about the first output."""
    tally = _Tally(samples, parts)
    with np.errstate(all="ignore"):
        for index, (expected, found) in enumerate(results):
            tally.add(index, scores_first(expected), found)
        task, seen = tally.task, tally.seen
        assert task
        of_truth, of_task, confusion, by_class = [], [], None, None
        if len(seen) == len(samples):
            of_truth, of_task = list(task.against_truth(seen)), list(task.against_float(seen))
            confusion = task.confusion(seen, samples.classes)
            by_class = task.by_class(seen, samples.classes)
        sqnrs = list(tally.sqnrs())
        others = (*of_task, *sqnrs) if isinstance(task, PictureTask) else (*sqnrs, *of_task)
        has_classes = confusion is not None and confusion.float_model is not None
        return Accuracy(
            len(samples),
            split,
            (*of_truth, *others, tally.largest_error()),
            np.concatenate(tally.scatter),
            confusion,
            tuple(tally.fidelities(has_classes)),
            tuple(_notices(task, samples, of_truth, of_task)),
            by_class,
            tally.worst.results(task),
            samples.classes,
            _over(tally.harm, tally.power) if isinstance(task, PictureTask) else None,
        )


def _notices(
    task: Task[Any], samples: Samples, of_truth: Sequence[Metric], of_task: Sequence[Metric]
) -> Iterator[str]:
    if samples.truth is not None and not of_truth:
        yield "The labels do not fit the first output, so it is compared with float only."
    if isinstance(task, PictureTask) and not of_task:
        yield "The float model finds nothing in these samples. Check how pictures go into it."


def decibels(signal_power: float, noise_power: float) -> float | None:
    has_ratio = 0 < signal_power < np.inf and 0 < noise_power < np.inf
    return float(10 * np.log10(signal_power / noise_power)) if has_ratio else None


def paired(expected: Array, found: Array) -> Array:
    """Two flat rows. Outputs whose length depends on the data are padded with zeros."""
    pair = np.zeros((2, max(np.size(expected), np.size(found))))
    pair[0, : np.size(expected)], pair[1, : np.size(found)] = np.ravel(expected), np.ravel(found)
    return pair


class _Sums:
    """Over all samples, of the float values of one part and of their errors."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.count = self.nonzero = self.unequal = 0
        self.total = self.power = self.noise = self.worst = 0.0
        self.low, self.high = np.inf, -np.inf

    def add(self, pair: Array) -> None:
        exact, found = pair[:, np.isfinite(pair[0])]
        errors = np.nan_to_num(np.abs(exact - found), nan=np.inf, posinf=np.inf)
        self.count += exact.size
        self.nonzero += int(np.count_nonzero(exact))
        self.unequal += int(np.count_nonzero(errors))
        self.total += exact.sum()
        self.power += np.square(exact).sum()
        self.noise += np.square(errors).sum()
        self.worst = errors.max(initial=self.worst)
        self.low, self.high = exact.min(initial=self.low), exact.max(initial=self.high)

    @property
    def peak(self) -> float:
        return float(max(-self.low, self.high, self.part.peak))

    def fidelity(self, dwarfed: float) -> Fidelity:
        part, has_mean = self.part, self.count >= _FEWEST_FOR_A_MEAN
        variance = self.power - self.total**2 / self.count * has_mean
        noise = self.unequal / self.count if part.are_answers else _over(self.noise, variance)
        worst = _over(self.worst, self.peak)
        return Fidelity(part.output, part.name, noise, worst, dwarfed, part.join, part.are_answers)


def _over(error: float, size: float) -> float:
    """Finite, so that it can be stored."""
    return float(min(error / size, 1e9)) if size > 0 else 1e9 * bool(error)


class _Tally:
    """A few numbers for each sample. A pair of them is of the float and the quantized model."""

    def __init__(self, samples: Samples, parts: Sequence[Part]) -> None:
        self.scatter: list[Array] = []
        self.task: Task[Any] | None = None
        self._samples, self._sums = samples, list(map(_Sums, parts))
        self._powers: dict[str, list[Array]] = defaultdict(list)
        self.seen: list[Any] = []
        """It falls short if the first output's length changes, and the task cannot have that."""
        self.worst = WorstSamples(samples)
        self.harm = self.power = 0.0
        self._size = 0
        self._largest_error = 0.0

    def add(self, index: int, expected: Arrays, found: Arrays) -> None:
        found = {name: found[name] for name in expected}
        pairs = {name: paired(values, found[name]) for name, values in expected.items()}
        for name, pair in pairs.items():
            error = np.abs(pair[0] - pair[1])
            self._powers[name].append(np.array([np.square(pair[0]).sum(), np.square(error).sum()]))
            self._largest_error = float(error.max(initial=self._largest_error))
        for sums in self._sums:
            sums.add(sums.part.of(pairs[sums.part.output]))
        first = next(iter(pairs.values()))
        stride = max(first.shape[1] * len(self._samples) // _SCATTER_POINTS, 1)
        self.scatter.append(first[:, index % stride :: stride].T.astype(np.float32))
        if self.task is None:
            self.task = task_of(np.shape(next(iter(expected.values()))), self._samples)
            self._size = first.shape[1]
        loss = 0.0
        sizes = {np.size(first_output(each)) for each in (expected, found)}
        if (sizes == {self._size} and self._size) or not self.task.needs_fixed_size:
            self.seen.append(self.task.observe(index, expected, found))
            loss = self.task.loss(self.seen[-1])
        if isinstance(self.task, PictureTask):
            self.harm += self.task.harm(expected, found)
            self.power += self.task.power(expected)
        signal, noise = next(iter(self._powers.values()))[-1]
        rank = (loss, _over(np.nan_to_num(noise, nan=np.inf), signal))
        self.worst.offer(self.task, index, rank, expected, found)

    def sqnrs(self) -> Iterator[Metric]:
        for output, powers in self._powers.items():
            name = "Output SQNR" if len(self._powers) == 1 else f"SQNR of {output}"
            signal, noise = np.array(powers).T
            if not noise.any():
                yield Metric(name, "dB", None, key="sqnr", is_exact=True)
            else:
                estimate = ratio(noise, signal)
                yield metric_of("sqnr", name, "dB", estimate, form=lambda x: -10 * np.log10(x))

    def largest_error(self) -> Metric:
        largest = self._largest_error if np.isfinite(self._largest_error) else None
        return metric_of("max_error", "Largest error against float", "", (largest, None))

    def fidelities(self, has_classes: bool) -> Iterator[Fidelity]:
        """A single value counts only if it is small, and is no class's score or probability."""
        filled = [sums for sums in self._sums if sums.count]
        for sums in filled:
            beside = [other for other in filled if other.part.output == sums.part.output]
            dwarfed = _over(max(other.peak for other in beside), sums.peak)
            if sums.part.is_element:
                are_scores = has_classes and sums.part.output == next(iter(self._powers))
                are_shares = all(0 <= other.low <= other.high <= 1 for other in beside)
                is_lively = 2 * sums.nonzero > sums.count >= _FEWEST_FOR_A_MEAN
                if are_scores or are_shares or not is_lively or dwarfed < _DWARFED:
                    continue
            yield sums.fidelity(dwarfed if dwarfed >= _DWARFED else 0.0)
