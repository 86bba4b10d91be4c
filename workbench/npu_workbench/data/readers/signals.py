"""Recordings, from tables and audio files, cut into windows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, compress
from pathlib import Path

import numpy as np
import soundfile

from npu_workbench.base.arrays import Array, without_batch
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.data.features.plan import SignalPlan, plan_signal
from npu_workbench.data.preprocessing import Preprocessing, Profile
from npu_workbench.data.readers.tables import pick_columns, read_table
from npu_workbench.data.rows import LazyRows, Reading, fingerprint_of, locator
from npu_workbench.data.samples import Port, as_input

_BLOCK = 2**16


@dataclass(frozen=True, eq=False)
class Track:
    path: Path
    channels: tuple[str, ...]
    length: int
    sample_rate: int
    """0 when it is unknown."""
    read: Callable[[int, int], Array]
    """From a start and a length to time × channels."""
    labels: Array | None = None
    """One for each step."""
    notices: tuple[str, ...] = ()
    has_named_channels: bool = False


def read_tables(
    files: Sequence[Path], port: Port, steps: Preprocessing, prefix: str = ""
) -> Reading:
    """A prefix keeps only the columns whose names begin with it."""
    known = steps.like.columns.get(port.name, ())
    # One table is in memory at a time, however many the folder has.
    table_in = lru_cache(1)(lambda path: read_table(path, steps, prefix, known))

    def recording(path: Path) -> Track:
        def read(start: int, length: int) -> Array:
            return table_in(path).values[start : start + length]

        table = table_in(path)
        length, rate = len(table.values), steps.sample_rate or steps.like.sample_rate
        return Track(
            path, table.names, length, rate, read, table.labels, table.notices, table.has_header
        )

    return _windows(list(map(recording, files)), port, steps)


def read_audio(files: Sequence[Path], port: Port, steps: Preprocessing) -> Reading:
    return _windows([_sound_in(path, port, steps) for path in files], port, steps, pads=True)


def sample_rate_of(audio: Path) -> int:
    with _opened(audio) as sound:
        return int(sound.samplerate)


def _windows(
    recordings: Sequence[Track], port: Port, steps: Preprocessing, pads: bool = False
) -> Reading:
    """With `pads`, silence fills a clip up to one window. A sensor has no such neutral value."""
    first = recordings[0]
    for other in recordings:
        _check_alike(first, other)
    try:
        plan = plan_signal(port, len(first.channels), first.sample_rate, steps)
    except InputError as error:
        raise InputError(f"{first.path.name} ({_listed(first.channels)}): {error}") from error
    is_padded = [pads and 0 < each.length < plan.window for each in recordings]
    counts = [
        plan.count(each.length) + pad for each, pad in zip(recordings, is_padded, strict=True)
    ]
    if not any(counts):
        longest = max(recordings, key=lambda recording: recording.length)
        raise InputError(
            f"{longest.path.name} has {longest.length:,} steps, and one window of input "
            f"'{port.name}' needs {plan.window:,}."
        )
    locate = locator(counts)

    def original(index: int) -> Array:
        file, place = locate(index)
        recording = recordings[file]
        values = recording.read(place * plan.hop, min(plan.window, recording.length))
        return (
            np.pad(values, ((0, plan.window - len(values)), (0, 0))) if is_padded[file] else values
        )

    def decode(index: int) -> Array:
        file, place = locate(index)
        source = f"Window {place} of {recordings[file].path.name}"
        return as_input(plan(original(index)), port, source).reshape(without_batch(port.shape))

    files = [recording.path for recording in recordings]
    fingerprint = fingerprint_of(files, steps, first.channels, port.shape, port.dtype)
    return Reading(
        LazyRows(sum(counts), decode, fingerprint),
        counts,
        f"{_listed(first.channels)}: {plan}",
        original,
        _window_labels(recordings, plan),
        _notices(recordings, counts, plan),
        first.channels,
        Profile(first.sample_rate, {port.name: first.channels} if first.has_named_channels else {}),
        tuple(compress(accumulate(counts, initial=0), is_padded)),
    )


def _check_alike(first: Track, other: Track) -> None:
    if other.sample_rate != first.sample_rate:
        raise InputError(
            f"{first.path.name} is sampled at {first.sample_rate} Hz and {other.path.name} at "
            f"{other.sample_rate} Hz. Resample them to one rate."
        )
    if other.channels != first.channels:
        raise InputError(
            f"{first.path.name} has {_listed(first.channels)}, but {other.path.name} has "
            f"{_listed(other.channels)}. Choose the same ones with columns."
        )
    if (other.labels is None) != (first.labels is None):
        raise InputError(f"Only one of {first.path.name} and {other.path.name} has labels.")


def _listed(channels: Sequence[str]) -> str:
    return ", ".join(channels if len(channels) <= 8 else [*channels[:3], "…", channels[-1]])


def _window_labels(recordings: Sequence[Track], plan: SignalPlan) -> Array | None:
    """A window has the label of its last step."""
    columns = [each.labels for each in recordings if each.labels is not None]
    ends = slice(plan.window - 1, None, plan.hop)
    return np.concatenate([column[ends] for column in columns]) if columns else None


def _notices(
    recordings: Sequence[Track], counts: Sequence[int], plan: SignalPlan
) -> tuple[str, ...]:
    notices = list(dict.fromkeys(notice for each in recordings for notice in each.notices))[:5]
    if short := [
        each.path.name for each, count in zip(recordings, counts, strict=True) if not count
    ]:
        notices.append(
            f"Left out as shorter than a window of {plan.window:,}: {len(short)} of "
            f"{len(recordings)} files, such as {short[0]}."
        )
    return tuple(notices)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    with file_access("read", path), path.open("rb") as file:
        try:
            with soundfile.SoundFile(file) as sound:
                yield sound
        except soundfile.LibsndfileError as error:
            raise InputError(
                f"{path.name} is not a whole audio file: {error.error_string}"
            ) from error


def _sound_in(path: Path, port: Port, steps: Preprocessing) -> Track:
    with _opened(path) as sound:
        count, length, rate = sound.channels, sound.frames, sound.samplerate
        if sound.subtype in ("FLOAT", "DOUBLE"):
            _check_finite(sound, path)
    if (wanted := steps.sample_rate or steps.like.sample_rate) not in (0, rate):
        whose = "sample_rate is" if steps.sample_rate else "the calibration data was at"
        raise InputError(
            f"{path.name} is sampled at {rate} Hz, but {whose} {wanted} Hz. Resample the file."
        )
    names = [f"channel {number}" for number in range(1, count + 1)]
    chosen = pick_columns(steps.columns, names, path) or list(range(count))
    is_mixed = count > 1 and not steps.columns and count not in port.shape

    def read(start: int, frames: int) -> Array:
        with _opened(path) as sound:
            sound.seek(start)
            values: Array = sound.read(frames, always_2d=True)[:, chosen]
        if len(values) < frames:
            raise InputError(f"{path.name} is truncated: it ends before its header says.")
        return values.mean(axis=1, keepdims=True) if is_mixed else values

    if is_mixed:
        notice = f"Audio of {count} channels is averaged into one. columns=1 takes the first."
        return Track(path, (names[0],), length, rate, read, notices=(notice,))
    return Track(path, tuple(names[index] for index in chosen), length, rate, read)


def _check_finite(sound: soundfile.SoundFile, path: Path) -> None:
    for number, block in enumerate(sound.blocks(_BLOCK, always_2d=True)):
        if not (is_finite := np.isfinite(block).all(axis=1)).all():
            seconds = (number * _BLOCK + is_finite.argmin()) / sound.samplerate
            raise InputError(f"{path.name} holds NaN or infinity at {seconds:.3f} s.")
