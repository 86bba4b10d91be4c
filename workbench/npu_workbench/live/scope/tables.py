"""The numbers behind each kind of plot, for the screen and as CSV."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError
from npu_workbench.live.recording import Recorder, header_line
from npu_workbench.live.scope.frames import Frame
from npu_workbench.live.scope.history import Series
from npu_workbench.live.scope.measurements import spectrogram, spectrum
from npu_workbench.live.signals import Block, Health, State
from npu_workbench.project.monitor import Plot, PlotKind

_SPECTROGRAM_ROWS = 512


def scores_in(frame: Frame, names: Sequence[str]) -> list[tuple[str, float]]:
    """Each class and its score, at the first cursor or else at the end of the view."""
    if not names:
        return [(frame.class_name(index), score) for index, score in frame.past.leaders.items()]
    instant = frame.cursors[0] if frame.cursors else frame.end
    picked = frame.past.pick(names)
    is_of_one_origin = len({series.channel.origin for series in picked}) == 1
    scores = []
    for series in picked:
        quantity = series.channel.quantity if is_of_one_origin else ""
        index = quantity.rpartition("[")[2].removesuffix("]")
        is_class = index.isdecimal() and int(index) < len(frame.classes)
        title = frame.classes[int(index)] if is_class else quantity or series.channel.name
        scores.append((title, series.at(instant)))
    return scores


def held_at(series: Series, times: Array) -> Array:
    """The last value up to each time, or NaN."""
    counts, held = series.times.searchsorted(times, "right"), np.full(len(times), np.nan)
    held[counts > 0] = series.values[counts[counts > 0] - 1]
    return held


def write_csv(plot: Plot, frame: Frame, path: Path) -> None:
    """Plots over time are written as recordings, and so can be played again."""
    selected = frame.selected(plot.channels)
    if not (any(len(series.times) for series in selected) or _is_timeless(plot, frame)):
        raise InputError("The plot holds no samples to write.")
    match plot.kind:
        case PlotKind.TRACES | PlotKind.CLASSES | PlotKind.TRANSFER:
            traces = frame.past.traces(plot.channels, *frame.stretch)
            Recorder(path).write(Block(Health(State.ENDED), tuple(traces)))
        case PlotKind.SPECTRUM:
            spectra = [spectrum(series) for series in selected]
            hertz = np.unique(np.concatenate([bins for bins, _ in spectra]))
            table = np.full((len(hertz), len(spectra)), np.nan)
            for column, (bins, levels) in enumerate(spectra):
                table[hertz.searchsorted(bins), column] = levels
            names = [f"{series.channel.name} (dB)" for series in selected]
            _write(path, ["frequency (Hz)", *names], np.column_stack([hertz, table]))
        case PlotKind.SPECTROGRAM:
            instants = np.linspace(*frame.stretch, _SPECTROGRAM_ROWS)
            hertz, levels = spectrogram(selected[0], instants)
            names = [f"{each:.6g} Hz (dB)" for each in hertz]
            _write(path, ["time", *names], np.column_stack([instants, levels]))
        case PlotKind.SCORES:
            titles, scores = zip(*scores_in(frame, plot.channels), strict=True)
            _write(path, titles, np.array([scores]))
        case PlotKind.IMAGE:
            image = frame.past.images[plot.channels[0]]
            places = np.indices(image.shape[:2]).reshape(2, -1).T
            names = ["red", "green", "blue"] if image.shape[2] == 3 else ["value"]
            pixels = image.reshape(len(places), -1)
            _write(path, ["row", "column", *names], np.hstack([places, pixels]))


def _is_timeless(plot: Plot, frame: Frame) -> bool:
    if plot.kind is PlotKind.IMAGE:
        return bool(plot.channels) and plot.channels[0] in frame.past.images
    return plot.kind is PlotKind.SCORES and bool(scores_in(frame, plot.channels))


def _write(path: Path, names: Iterable[str], rows: Array) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        file.write(header_line(list(names)))
        np.savetxt(file, rows, "%.9g", ",")
