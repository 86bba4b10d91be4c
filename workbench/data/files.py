"""Samples from whatever the user names, and results back to a file."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from npu_workbench.arrays import Array, Arrays, without_batch
from npu_workbench.data import labels
from npu_workbench.data.images import read_images
from npu_workbench.data.kinds import RANDOM, DataKind, data_files, kind_of
from npu_workbench.data.noise import RANDOM_NOTICE, random_readings
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.rows import LazyRows, Reading, Rows, fingerprint_of
from npu_workbench.data.samples import Port, Samples
from npu_workbench.data.signals import read_audio, read_tables
from npu_workbench.data.state import fixed_values
from npu_workbench.data.tensors import check_counts, read_arrays, read_raw
from npu_workbench.disk import replacing
from npu_workbench.errors import InputError, file_access

_PLAIN = Preprocessing()
_READERS = {
    DataKind.RAW: read_raw,
    DataKind.IMAGES: read_images,
    DataKind.AUDIO: read_audio,
}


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
    """
    fixed = fixed_values(steps, ports)
    fed = [port for port in ports if port.name not in fixed]
    if not fed:
        raise InputError("The model has no input that is left to take data.")
    if path == RANDOM:
        samples = replace(
            _gathered(random_readings(fed, steps), path), notices=(RANDOM_NOTICE,), is_random=True
        )
    else:
        samples = _from_files(path, fed, steps, is_labelled)
    rows = {name: _repeated(row, len(samples)) for name, row in fixed.items()} | dict(samples.rows)
    return replace(samples, rows={port.name: rows[port.name] for port in ports})


def kinds_in(path: Path, ports: Sequence[Port], steps: Preprocessing) -> frozenset[DataKind]:
    """More than one where each input has its own files. Nothing is decoded."""
    if path == RANDOM:
        return frozenset({DataKind.RANDOM})
    return frozenset(source.kind for source in _sources(path, ports, steps))


def write_outputs(path: Path, results: Sequence[Arrays]) -> None:
    """An .npz with one array per output, one sample a row."""
    # np.savez takes names as keywords, and so cannot store an output that is called "file".
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name in results[0]:
            rows = [np.asarray(result[name]) for result in results]
            if any(row.shape != rows[0].shape for row in rows):
                raise InputError(
                    f"The shape of output '{name}' changes from sample to sample, so its rows "
                    "make no array. Run one sample at a time, or cut the model before it."
                )
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.reshape(rows, (len(rows), *without_batch(rows[0].shape))))


def _from_files(
    path: Path, ports: Sequence[Port], steps: Preprocessing, is_labelled: bool
) -> Samples:
    sources = _sources(path, ports, steps)
    label_file = labels.label_file(path, steps) if is_labelled else None
    if is_labelled and label_file is None and len(sources) == 1 and path.is_dir():
        (only,) = sources
        sources = [replace(only, files=labels.classes_in_turn(only.path, only.files))]
    readings: dict[str, Reading] = {}
    for source in sources:
        readings |= _read(source, steps)
    samples = _gathered(readings, path)
    truth = labels.Truth()
    if is_labelled:
        truth = _truth(path, sources[0], readings[ports[0].name], label_file, steps)
    notices = [*samples.notices, *truth.notices]
    is_stored = all(source.kind in (DataKind.ARRAYS, DataKind.RAW) for source in sources)
    if is_stored and (steps.mean, steps.scale) != (_PLAIN.mean, _PLAIN.scale):
        notices.append(f"{path.name} is taken in the model's units: mean and scale do not apply.")
    return replace(samples, truth=truth.values, classes=truth.classes, notices=tuple(notices))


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
        starts=frozenset(starts),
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
        return replace(by_file, values=np.repeat(np.asarray(by_file.values), reading.counts))
    if truth.values is None and steps.label_column and source.kind is DataKind.TABLE:
        raise InputError(f"label_column is '{steps.label_column}', which {path.name} lacks.")
    return truth


def _repeated(row: Array, count: int) -> Rows:
    return LazyRows(count, lambda _: row, fingerprint_of([], row.dtype.name, row.tobytes()))
