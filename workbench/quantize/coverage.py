"""Whether the frames that a method takes from the start of the data stand for the rest."""

from collections.abc import Iterator

import numpy as np

from npu_workbench.data.samples import Samples
from npu_workbench.quantize.scheme import Calibration
from npu_workbench.quantize.statistics import Statistics

_MOST_SCANNED = 64
_TOLERATED_SHARE = 0.02


def coverage_notice(samples: Samples, statistics: Statistics, calibration: Calibration) -> str:
    """Empty if they do. The statistics are those of the frames."""
    frames = calibration.frames
    if frames is None or frames >= len(samples):
        return ""
    gaps = [*_missed_classes(samples, frames), *_missed_values(samples, frames, statistics)]
    if not gaps:
        return ""
    return (
        f"Only the first {frames:,} of {len(samples):,} calibration samples are used, "
        f"and {gaps[0]}. {calibration.frames_advice}"
    )


def _missed_classes(samples: Samples, frames: int) -> Iterator[str]:
    truth = samples.truth
    if truth is not None and truth.dtype.kind in "biu" and truth.size == len(truth):
        seen, classes = len(np.unique(truth[:frames])), len(np.unique(truth))
        # Shuffled data misses some of many classes too, so only a lack of variety counts.
        if 2 * seen <= min(classes, frames):
            yield f"they hold {seen} of its {classes:,} classes"


def _missed_values(samples: Samples, frames: int, statistics: Statistics) -> Iterator[str]:
    others = np.unique(np.linspace(frames, len(samples) - 1, _MOST_SCANNED).astype(int)).tolist()
    for name, reading in samples.readings.items():
        if span := statistics.spans.get(name):
            low, high = span.extreme
            rows = (np.asarray(reading.rows[index]) for index in others)
            share = float(np.mean([np.mean((row < low) | (row > high)) for row in rows]))
            if share > _TOLERATED_SHARE:
                yield (
                    f"in them '{name}' spans {low:.3g} … {high:.3g}, which leaves out about "
                    f"{100 * share:.0f} % of the others' values"
                )
