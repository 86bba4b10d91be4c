"""Collecting data: stretches of a live signal, kept as labelled takes.

A take is added to its label's subfolder, which makes the folder a data set with classes.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import count
from math import prod
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

from npu_workbench.base.arrays import Array
from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.data.outputs import write_outputs
from npu_workbench.data.samples import Port
from npu_workbench.live.alignment import Aligner, unbroken
from npu_workbench.live.flat import size_of, tensors_in
from npu_workbench.live.recording import header_line
from npu_workbench.live.scope.history import Past, Series
from npu_workbench.live.signals import (
    FULL_SCALE,
    MOST_ELEMENTS,
    Role,
    Trace,
    element_names,
)

CALIBRATION, EVALUATION = "calibration", "evaluation"
_HELD_OUT_EVERY = 4
_TAKE = re.compile(r"take-(\d{1,9})(-\d+)?")
_LABEL = re.compile(r"\w(?:[\w .+-]{0,62}[\w+-])?")
_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


@dataclass(frozen=True)
class Take:
    label: str
    number: int
    files: tuple[Path, ...]
    is_held_out: bool
    """It is kept for evaluation."""


def takes_in(folder: Path) -> list[Take]:
    groups: dict[tuple[str, int, str], list[Path]] = {}
    for part in (CALIBRATION, EVALUATION):
        for path in sorted((folder / part).glob("*/take-*")):
            if found := _TAKE.fullmatch(path.stem):
                groups.setdefault((path.parent.name, int(found[1]), part), []).append(path)
    return [
        Take(label, number, tuple(files), part == EVALUATION)
        for (label, number, part), files in sorted(groups.items())
    ]


def save_take(stretch: Past, ports: Sequence[Port], label: str, folder: Path) -> Take:
    """Every fourth of a label is held out. `ports` are the model's inputs that take data."""
    label = _checked(label)
    # Windows would put both spellings into one folder.
    earlier = [take for take in takes_in(folder) if take.label.casefold() == label.casefold()]
    label, number = (
        earlier[0].label if earlier else label,
        1 + max((t.number for t in earlier), default=0),
    )
    is_held_out = _HELD_OUT_EVERY * (1 + sum(t.is_held_out for t in earlier)) <= len(earlier) + 1
    place = folder / (EVALUATION if is_held_out else CALIBRATION) / label
    stems = (place / (f"take-{number:04}" + f"-{part:03}" * (part > 1)) for part in count(1))
    return Take(label, number, tuple(_save_stretch(stretch, ports, stems)), is_held_out)


def hold_out(take: Take, is_held_out: bool) -> None:
    """Move it to the evaluation data, or back."""
    for path in take.files:
        part = path.parents[2] / (EVALUATION if is_held_out else CALIBRATION)
        place = part / take.label / path.name
        with file_access("move", path):
            if not place.exists():
                place.parent.mkdir(parents=True, exist_ok=True)
                path.rename(place)
    _tidy(take)


def delete_take(take: Take) -> None:
    for path in take.files:
        with file_access("delete", path):
            path.unlink(missing_ok=True)
    _tidy(take)


def _tidy(take: Take) -> None:
    """An empty folder would count as a class."""
    with suppress(OSError):
        take.files[0].parent.rmdir()


def save_labelled(stretch: Trace, label: str, folder: Path) -> list[Path]:
    """A sensor's signal, which the project's preprocessing will cut into windows."""
    return _save_signal(stretch, _free_stems(folder, label))


def save_labelled_inputs(rows: Array, ports: Sequence[Port], label: str, folder: Path) -> Path:
    """Inputs as the network had them, a row of `Inferences.inputs` each. No step applies again."""
    return _save_inputs(rows, ports, next(_free_stems(folder, label)))


def _checked(label: str) -> str:
    label = label.strip()
    if not _LABEL.fullmatch(label) or _RESERVED_ON_WINDOWS.fullmatch(label):
        raise InputError(
            f"'{label}' cannot be a label, as it names a folder. Use up to 64 letters, digits, "
            "spaces and hyphens."
        )
    return label


def _free_stems(folder: Path, label: str) -> Iterator[Path]:
    place = folder / _checked(label)
    stems = (place / f"stretch-{number:04}" for number in count(1))
    return (stem for stem in stems if not any(place.glob(f"{stem.name}.*")))


def _save_stretch(stretch: Past, ports: Sequence[Port], stems: Iterator[Path]) -> list[Path]:
    """Pictures, or the channels that feed the model, or its own inputs, or any sensor's signal."""
    if pictures := [pixels for pixels in stretch.images.values() if pixels.dtype == np.uint8]:
        return [_save_picture(pixels, next(stems)) for pixels in pictures]
    if any(f"{port.name} mean" in stretch.series for port in ports):
        raise InputError("The emulator's pictures are the project's own data, and make no take.")
    feed, names = stretch.feed, [_channels_of(port) for port in ports]
    # Only the emulator and the workbench protocol say which quantity a channel shows.
    quantities = {series.channel.quantity for series in stretch.series.values()}
    if ports and all(
        name in quantities and name in stretch.series for own in names for name in own
    ):
        rows = _inferences(stretch, ports, [stretch.pick(own) for own in names])
        return [_save_inputs(rows, ports, next(stems))]
    roles = {
        name: series.channel.role
        for name, series in stretch.series.items()
        if len(series.times) > 1
    }
    signal = [name for name, role in roles.items() if role is Role.INPUT]
    signal = titles = signal or [name for name, role in roles.items() if role is Role.OTHER]
    if feed and feed.channels:
        signal, titles = list(feed.channels), list(feed.columns)
    if not signal or len(picked := stretch.pick(signal)) < len(signal):
        raise InputError("The stretch holds no samples of an input channel.")
    channels = tuple(
        replace(s.channel, name=title) for s, title in zip(picked, titles, strict=True)
    )
    times, rows = Aligner(signal).rows(stretch.traces(signal, stretch.start, stretch.end))
    return _save_signal(Trace(channels, times, rows), stems)


def _save_signal(stretch: Trace, stems: Iterator[Path]) -> list[Path]:
    """Each piece between gaps gets a file of its own, so that no window spans a gap."""
    if not (runs := unbroken(stretch.values)):
        raise InputError("The stretch holds no sample in which every chosen channel has a value.")
    is_sound = all(channel.unit == FULL_SCALE for channel in stretch.channels)
    step = float(np.median(np.diff(stretch.times))) if len(stretch.times) > 1 else 0
    paths = []
    for values in (stretch.values[run] for run in runs):
        paths.append(path := next(stems).with_suffix(".wav" if is_sound and step else ".csv"))
        with replacing(path) as draft, draft.open("wb") as file:
            if is_sound and step:
                # soundfile writes through callbacks, which swallow the error of a full disk.
                soundfile.write(sound := BytesIO(), values, round(1 / step), "FLOAT", format="WAV")
                file.write(sound.getvalue())
            else:
                file.write(header_line([channel.name for channel in stretch.channels]))
                file.writelines(
                    f"{','.join(row)}\n".encode() for row in values.astype(str).tolist()
                )
    return paths


def _save_picture(pixels: Array, stem: Path) -> Path:
    with replacing(path := stem.with_suffix(".png")) as draft:
        Image.fromarray(pixels).save(draft, "PNG", compress_level=1)
    return path


def _save_inputs(rows: Array, ports: Sequence[Port], stem: Path) -> Path:
    whole = [row for row in rows if len(row) == size_of(ports) and np.isfinite(row).all()]
    if not whole:
        raise InputError("The stretch holds no whole input of this model.")
    write_outputs(path := stem.with_suffix(".npz"), [tensors_in(row, ports) for row in whole])
    return path


def _channels_of(port: Port) -> list[str]:
    size = prod(port.shape)
    return [port.name] if size > MOST_ELEMENTS else element_names(port.name, size)


def _inferences(stretch: Past, ports: Sequence[Port], inputs: Sequence[list[Series]]) -> Array:
    """A row for each whole input. The sparsest channel has one sample at the end of each."""
    sampled = (series for series in stretch.series.values() if len(series.times))
    marker = min(sampled, key=lambda series: len(series.times), default=inputs[0][0])
    ends = marker.times[np.isfinite(marker.values)]
    columns = []
    for port, channels in zip(ports, inputs, strict=True):
        steps = prod(port.shape) // len(channels)
        for series in channels:
            places = series.times.searchsorted(ends, "right")[:, None] + np.arange(1 - steps, 1)
            columns.append(np.append(np.nan, series.values)[places.clip(0)])
    return np.hstack(columns)
