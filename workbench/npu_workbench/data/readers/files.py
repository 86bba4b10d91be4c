"""Samples from whatever the user names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from npu_workbench.base.arrays import Array, without_batch
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.data.annotations import PICTURE_TASKS, Framing
from npu_workbench.data.kinds import RANDOM, DataKind, data_files, is_data_file, kind_of
from npu_workbench.data.pixels import Raster, expects_levels
from npu_workbench.data.preprocessing import NO_LABELS, Preprocessing, Profile, assignments
from npu_workbench.data.readers import labels
from npu_workbench.data.readers.images import photos_of, read_images
from npu_workbench.data.readers.signals import read_audio, read_tables
from npu_workbench.data.readers.tensors import check_counts, read_arrays, read_raw
from npu_workbench.data.rows import LazyRows, Reading, Rows, fingerprint_of
from npu_workbench.data.samples import Port, Samples, as_input, spread
from npu_workbench.data.state import fixed_values

_PLAIN = Preprocessing()
_PROBED_SAMPLES, _PROBED_VALUES = 64, 1024
_READERS = {
    DataKind.RAW: read_raw,
    DataKind.IMAGES: read_images,
    DataKind.AUDIO: read_audio,
}

RANDOM_NOTICE = (
    "The data is random. Placement and sizes hold, but ranges and accuracy say nothing about "
    "real inputs: calibrate on real data before you deploy."
)


@dataclass(frozen=True, eq=False)
class _Source:
    """A file or a folder, and the inputs that it feeds."""

    path: Path
    ports: Sequence[Port]
    files: Sequence[Path]

    @property
    def kind(self) -> DataKind:
        return kind_of(self.files[0])


def read_samples(
    path: Path, ports: Sequence[Port], steps: Preprocessing = _PLAIN, is_labelled: bool = True
) -> Samples:
    """State is given as it is when a sequence starts; data/state.py carries it on.

    Read without labels, the files keep their order. With them, class folders take turns.
    Boxes and masks are not read here, since what they number depends on the model.
    """
    fixed = fixed_values(steps, ports)
    fed = [port for port in ports if port.name not in fixed]
    if not fed:
        raise InputError("The model has no input that is left to take data.")
    is_labelled = is_labelled and steps.labels != NO_LABELS
    if path == RANDOM:
        samples = replace(
            _gathered(random_readings(fed, steps), path), notices=(RANDOM_NOTICE,), is_random=True
        )
    else:
        samples = _from_files(path, fed, steps, is_labelled)
    rows = {name: _repeated(row, len(samples)) for name, row in fixed.items()} | dict(samples.rows)
    return replace(samples, rows={port.name: rows[port.name] for port in ports}, task=steps.task)


def prepared_anew(samples: Samples, ports: Sequence[Port], steps: Preprocessing) -> Samples:
    """The same photos, with their labels, but preprocessed in another way."""
    pictured = next(name for name, each in samples.readings.items() if each.profile.pixel_bits)
    port = next(port for port in ports if port.name == pictured)
    reading = read_images([photo.path for photo in samples.photos], port, steps)
    photos = tuple(
        replace(photo, framing=Framing.of(photo.framing.photo, photo.framing.canvas, steps))
        for photo in samples.photos
    )
    return replace(samples, rows={**samples.rows, pictured: reading.rows}, photos=photos)


def kinds_in(path: Path, ports: Sequence[Port], steps: Preprocessing) -> dict[str, DataKind]:
    """By the inputs that it feeds. Nothing is decoded."""
    fixed = assignments(steps.feedback + steps.constants)
    fed = [port for port in ports if port.name not in fixed]
    if path == RANDOM:
        return {port.name: DataKind.RANDOM for port in fed}
    return {port.name: each.kind for each in _sources(path, fed, steps) for port in each.ports}


def unranged_pictures(
    path: Path, ports: Sequence[Port], steps: Preprocessing
) -> tuple[str, int] | None:
    """An input that gets pictures whose range is open to choice, with its number of channels.

    Whole numbers and a sensor's counts go in as they are.
    """
    kinds = kinds_in(path, ports, steps)
    for port in ports:
        if kinds.get(port.name) is DataKind.IMAGES and np.dtype(port.dtype).kind == "f":
            reading = read_samples(path, ports, steps, is_labelled=False).readings[port.name]
            if not reading.profile.has_counts:
                return port.name, Raster.of(port, steps.layout).channels
    return None


def profile_of(samples: Samples) -> Profile:
    if samples.is_random:
        return Profile()
    parts = [reading.profile for reading in samples.readings.values()]
    return Profile(
        sample_rate=max(part.sample_rate for part in parts),
        columns={name: columns for part in parts for name, columns in part.columns.items()},
        classes=samples.classes,
        ranges={
            name: (float(values.min()), float(values.max()))
            for name, reading in samples.readings.items()
            if (values := _some_values(reading.rows)).size
        },
        pixel_bits=max(part.pixel_bits for part in parts),
        has_counts=any(part.has_counts for part in parts),
    )


def _from_files(
    path: Path, ports: Sequence[Port], steps: Preprocessing, is_labelled: bool
) -> Samples:
    sources = _sources(path, ports, steps)
    pictures = next((at for at, each in enumerate(sources) if each.kind is DataKind.IMAGES), None)
    is_labelled = is_labelled and (pictures is None or steps.task not in PICTURE_TASKS)
    is_of_photos = steps.task in PICTURE_TASKS and not is_data_file(Path(steps.labels))
    label_file = (
        labels.label_file(path, steps)
        if is_labelled and not (steps.labels and is_of_photos)
        else None
    )
    if is_labelled and label_file is None and len(sources) == 1 and path.is_dir():
        (only,) = sources
        sources = [replace(only, files=labels.classes_in_turn(only.path, only.files))]
    readings: dict[str, Reading] = {}
    for source in sources:
        readings |= _read(source, steps)
        for port in source.ports if source.kind in (DataKind.ARRAYS, DataKind.RAW) else ():
            _check_units(readings[port.name], port, source.path, steps)
    samples = _gathered(readings, path)
    if pictures is not None:
        source = sources[pictures]
        samples = replace(samples, photos=photos_of(source.files, source.ports[0], steps))
    truth = labels.Truth()
    if is_labelled:
        truth = _truth(path, sources[0], readings[ports[0].name], label_file, steps)
    return replace(
        samples,
        truth=truth.values,
        classes=truth.classes,
        has_guessed_labels=truth.is_guessed,
        notices=(*samples.notices, *truth.notices),
    )


def _some_values(rows: Rows) -> Array:
    """The extremes of samples from all over the data, and an even pick of their other values."""
    picked = (np.ravel(rows[index]) for index in spread(len(rows), min(len(rows), _PROBED_SAMPLES)))
    parts = [
        np.append(row[:: -(-row.size // _PROBED_VALUES)], (row.min(), row.max()))
        for row in picked
        if row.size
    ]
    return np.concatenate(parts or [np.empty(0)]).astype(np.float64)


def _check_units(reading: Reading, port: Port, path: Path, steps: Preprocessing) -> None:
    """Arrays are in the model's units. Refuse those that plainly still need their preprocessing."""
    span, pixel_bits = steps.like.ranges.get(port.name), steps.like.pixel_bits
    if not (span or steps.normalizes) or not (values := _some_values(reading.rows)).size:
        return
    low, high = values.min(), values.max()
    are_whole = bool((values == np.rint(values)).all())
    are_levels = are_whole and low >= 0 and 64 <= high <= 255
    if span is None:
        is_wrong, expected = are_levels and expects_levels(steps), ""
    else:
        width, expected = (
            span[1] - span[0],
            f", which were {span[0]:.3g} to {span[1]:.3g} in calibration",
        )
        is_far = np.mean((values < span[0] - width) | (values > span[1] + width)) > 0.1
        is_raw = steps.normalizes or (are_levels and max(map(abs, span)) < 4)
        is_shrunk = bool(pixel_bits) and not are_whole and 100 * (high - low) < width
        is_wrong = bool(is_far and is_raw) or is_shrunk
    if is_wrong:
        raise InputError(
            f"{path.name} runs from {low:.3g} to {high:.3g}, but arrays are taken in the units of "
            f"input '{port.name}'{expected}. Prepare the array as the model's input; mean and "
            "scale apply only to pictures, tables and audio."
        )


def _sources(path: Path, ports: Sequence[Port], steps: Preprocessing) -> list[_Source]:
    """A folder may hold a file or a folder for each input, named after it."""
    if len(ports) > 1 and path.is_dir():
        with file_access("read", path):
            entries = {
                _file_name(entry.name if entry.is_dir() else entry.stem): entry
                for entry in sorted(path.iterdir())
            }
        named = [(port, entries.get(_file_name(port.name))) for port in ports]
        own = [
            _Source(entry, [port], data_files(entry, steps.labels))
            for port, entry in named
            if entry
        ]
        if len(own) == len(ports):
            return own
    return [_Source(path, ports, data_files(path, steps.labels))]


def _file_name(name: str) -> str:
    """Without the marks that a tensor's name may have and a file's may not."""
    return re.sub(r"\W", "_", name).casefold()


def _read(source: _Source, steps: Preprocessing) -> dict[str, Reading]:
    files, ports, kind = source.files, source.ports, source.kind
    if kind is DataKind.ARRAYS:
        return read_arrays(files, ports)
    if kind is DataKind.TABLE:
        return {
            port.name: read_tables(files, port, steps, port.name if len(ports) > 1 else "")
            for port in ports
        }
    if len(ports) > 1:
        raise InputError(
            f"{source.path.name} feeds one input, and the model has "
            f"{', '.join(repr(port.name) for port in ports)}. Wire state to its output with "
            "feedback=INPUT=OUTPUT, fix a value with constants=INPUT=VALUE, or give a folder "
            "that has a file or a folder named after each input."
        )
    return {ports[0].name: _READERS[kind](files, ports[0], steps)}


def _gathered(readings: Mapping[str, Reading], path: Path) -> Samples:
    check_counts({name: len(reading.rows) for name, reading in readings.items()}, path)
    notices = [notice for reading in readings.values() for notice in reading.notices]
    for name, reading in readings.items():
        if sameness := _sameness(reading.rows):
            notices.append(f"{path.name} is constant for input '{name}': {sameness}.")
    counts = next(iter(readings.values())).counts
    # Files of one sample each, such as the frames of a video, make one sequence together.
    starts = accumulate(counts[:-1], initial=0) if max(counts) > 1 else [0]
    return Samples(
        {name: reading.rows for name, reading in readings.items()},
        notices=tuple(dict.fromkeys(notices)),
        starts=frozenset(starts).union(*(reading.restarts for reading in readings.values())),
        readings=readings,
    )


def _sameness(rows: Rows) -> str | None:
    """Stops at the first sample that differs, which is nearly always the second."""
    first = np.asarray(rows[0])
    if not first.size or any(not np.array_equal(row, first) for row in rows):
        return None
    if len(rows) * first.size > 1 and first.min() == first.max():
        return f"every value is {float(first.min()):g}"
    return f"all {len(rows):,} samples are the same" if len(rows) > 1 else None


def _truth(
    path: Path, source: _Source, reading: Reading, label_file: Path | None, steps: Preprocessing
) -> labels.Truth:
    if reading.labels is not None and not steps.labels:
        return labels.typed_truth(reading.labels, path, steps)
    truth = labels.Truth()
    if label_file:
        truth = labels.truth_in_file(label_file, path, source.files, reading.counts, steps)
    if truth.values is None and (names := labels.class_folders(source.path, source.files)):
        # Numbered before they are repeated, since a short file may yield no sample.
        by_file = labels.truth_from(np.array(names), steps)
        values = np.repeat(np.asarray(by_file.values), reading.counts)
        # Folders that are called 1, 2 and 3 may be classes, or days.
        return replace(by_file, values=values, is_guessed=by_file.is_guessed or not by_file.classes)
    if truth.values is None and steps.label_column and source.kind is DataKind.TABLE:
        raise InputError(f"label_column is '{steps.label_column}', which {path.name} lacks.")
    return truth


def _repeated(row: Array, count: int) -> Rows:
    return LazyRows(count, lambda _: row, fingerprint_of([], row.dtype.name, row.tobytes()))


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
