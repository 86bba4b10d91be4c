"""Recordings, from tables and audio files, cut into windows."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, compress, pairwise
from pathlib import Path
from statistics import median_low

import numpy as np
import soundfile
import soxr

from npu_workbench.base.arrays import Array, without_batch
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.wording import counted, percent_text
from npu_workbench.data.features.notation import step_text
from npu_workbench.data.features.plan import SignalPlan, plan_signal
from npu_workbench.data.features.presets import PRESET_RATES
from npu_workbench.data.preprocessing import Preprocessing, Profile
from npu_workbench.data.readers.tables import pick_columns, read_table
from npu_workbench.data.readers.times import TimeBase
from npu_workbench.data.rows import LazyRows, Reading, fingerprint_of, locator
from npu_workbench.data.samples import Port, as_input

_BLOCK = 2**16
_RESAMPLING_MARGIN = 512
"""Samples at the lower rate on each side of a window. The filter reaches less far."""
_RATE_TOLERANCE = 0.1
_NOTABLE_JITTER = 0.1


@dataclass(frozen=True, eq=False)
class Track:
    path: Path
    channels: tuple[str, ...]
    length: int
    read: Callable[[int, int], Array]
    """From a start and a length to time × channels."""
    labels: Array | None = None
    """One for each step."""
    notices: tuple[str, ...] = ()
    has_named_channels: bool = False
    time: TimeBase | None = None

    def starts(self, plan: SignalPlan) -> Array:
        """Of its windows, none of which spans a gap."""
        edges = pairwise((0, *(self.time.gaps if self.time else ()), self.length))
        return np.concatenate([np.arange(a, b - plan.window + 1, plan.hop) for a, b in edges])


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
        length, names = len(table.values), table.names
        return Track(
            path, names, length, read, table.labels, table.notices, table.has_header, table.time
        )

    recordings = list(map(recording, files))
    rates = [each.time.sample_rate for each in recordings if each.time and each.time.sample_rate]
    rate = steps.sample_rate or steps.like.sample_rate or median_low(rates or [0])
    return _windows(recordings, rate, port, steps)


def read_audio(files: Sequence[Path], port: Port, steps: Preprocessing) -> Reading:
    """Without a rate to keep to, that of most files holds."""
    stated = steps.sample_rate or round(steps.like.sample_rate) or PRESET_RATES.get(steps.features)
    rate = stated or Counter(map(sample_rate_of, files)).most_common(1)[0][0]
    recordings = [_sound_in(path, rate, port, steps) for path in files]
    return _windows(recordings, rate, port, steps, pads=True)


def sample_rate_of(audio: Path) -> int:
    with _opened(audio) as sound:
        return int(sound.samplerate)


def _windows(
    recordings: Sequence[Track], rate: float, port: Port, steps: Preprocessing, pads: bool = False
) -> Reading:
    """With `pads`, silence fills a clip up to one window. A sensor has no such neutral value."""
    first = recordings[0]
    for other in recordings:
        _check_alike(first, other)
    try:
        plan = plan_signal(port, len(first.channels), rate, steps)
    except InputError as error:
        raise InputError(f"{first.path.name} ({_listed(first.channels)}): {error}") from error
    if plan.window == 1 and not steps.feedback:  # Rows that stand alone may come at any time.
        recordings = [replace(each, time=None) for each in recordings]
    is_padded = [pads and 0 < each.length < plan.window for each in recordings]
    starts = [
        np.zeros(1, int) if pad else each.starts(plan)
        for each, pad in zip(recordings, is_padded, strict=True)
    ]
    counts = list(map(len, starts))
    if not any(counts):
        raise _too_short(recordings, plan, port)
    locate = locator(counts)

    def original(index: int) -> Array:
        file, place = locate(index)
        recording = recordings[file]
        values = recording.read(int(starts[file][place]), min(plan.window, recording.length))
        return (
            np.pad(values, ((0, plan.window - len(values)), (0, 0))) if is_padded[file] else values
        )

    def decode(index: int) -> Array:
        file, place = locate(index)
        source = f"Window {place} of {recordings[file].path.name}"
        return as_input(plan(original(index)), port, source).reshape(without_batch(port.shape))

    def trace(index: int) -> Iterator[tuple[str, Array]]:
        results = plan.trace(original(index))
        return ((step_text(step), values) for step, values in results if step in plan.steps)

    files, layout = [each.path for each in recordings], (first.channels, port.shape, port.dtype)
    # A decision acts on the outputs, so it leaves the samples as they are.
    fingerprint = fingerprint_of(files, replace(steps, smoothing=1, threshold=""), rate, layout)
    notices = [*_notices(recordings, counts, plan), *_time_notices(recordings, rate, steps)]
    return Reading(
        LazyRows(sum(counts), decode, fingerprint),
        counts,
        f"{_listed(first.channels)}: {plan}",
        original,
        _window_labels(recordings, starts, plan),
        tuple(notices),
        first.channels,
        Profile(rate, {port.name: first.channels} if first.has_named_channels else {}),
        tuple(compress(accumulate(counts, initial=0), is_padded)),
        _restarts(recordings, starts),
        trace,
    )


def _too_short(recordings: Sequence[Track], plan: SignalPlan, port: Port) -> InputError:
    longest = max(recordings, key=lambda recording: recording.length)
    needs = f"one window of input '{port.name}' needs {plan.window:,}."
    if longest.time is None or longest.length < plan.window:
        return InputError(f"{longest.path.name} has {longest.length:,} steps, and {needs}")
    stretch = np.diff([0, *longest.time.gaps, longest.length]).max()
    return InputError(
        f"{longest.path.name} has at most {stretch:,} steps between the gaps in "
        f"'{longest.time.column}', and {needs} With time_column=none, windows span the gaps."
    )


def _restarts(recordings: Sequence[Track], starts: Sequence[Array]) -> tuple[int, ...]:
    restarts, earlier = set(), 0
    for recording, own in zip(recordings, starts, strict=True):
        following = np.searchsorted(own, recording.time.gaps if recording.time else ())
        restarts |= {earlier + int(place) for place in following if place < len(own)}
        earlier += len(own)
    return tuple(sorted(restarts))


def _check_alike(first: Track, other: Track) -> None:
    if other.channels != first.channels:
        raise InputError(
            f"{first.path.name} has {_listed(first.channels)}, but {other.path.name} has "
            f"{_listed(other.channels)}. Choose the same ones with columns."
        )
    if (other.labels is None) != (first.labels is None):
        raise InputError(f"Only one of {first.path.name} and {other.path.name} has labels.")


def _listed(channels: Sequence[str]) -> str:
    return ", ".join(channels if len(channels) <= 8 else [*channels[:3], "…", channels[-1]])


def _window_labels(
    recordings: Sequence[Track], starts: Sequence[Array], plan: SignalPlan
) -> Array | None:
    """A window has the label of its last step."""
    pairs = zip(recordings, starts, strict=True)
    labels = [each.labels[own + plan.window - 1] for each, own in pairs if each.labels is not None]
    return np.concatenate(labels) if labels else None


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


def _time_notices(recordings: Sequence[Track], rate: float, steps: Preprocessing) -> Iterator[str]:
    """A table is never resampled, since the board would not do that either."""
    timed = [(each.path.name, each.time) for each in recordings if each.time]
    for name, time in timed:
        if time.sample_rate and abs(time.sample_rate / rate - 1) > _RATE_TOLERANCE:
            found = f"{name} is sampled at {time.sample_rate:g} Hz by its column '{time.column}'"
            if not steps.sample_rate:
                raise InputError(
                    f"{found}, and the other data at {rate:g} Hz. Resample it, or set sample_rate "
                    "if its times are wrong."
                )
            yield f"{found}, but it is taken at the sample_rate of {rate:g} Hz."
            break
    if flawed := [(name, time) for name, time in timed if time.flaw]:
        name, time = flawed[0]
        yield f"The column '{time.column}' of {name} {time.flaw}, so it tells no rate and no gaps."
    elif timed and not rate:
        yield (
            f"The column '{timed[0][1].column}' does not say its unit, so the sample rate is "
            "unknown. Set sample_rate, or call the column time_s, time_ms or time_us."
        )
    if broken := [(name, time.gaps) for name, time in timed if time.gaps]:
        name, gaps = broken[0]
        yield (
            f"No window spans the {counted(sum(len(gaps) for _, gaps in broken), 'gap')} in time. "
            f"The first is after {counted(gaps[0], 'row')} of {name}."
        )
    for name, time in sorted(timed, key=lambda each: -each[1].jitter)[:1]:
        if time.jitter > _NOTABLE_JITTER:
            yield (
                f"The time steps of {name} vary by {percent_text(time.jitter)}. Its rows are taken "
                "as evenly spaced."
            )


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


def _sound_in(path: Path, wanted: int, port: Port, steps: Preprocessing) -> Track:
    with _opened(path) as sound:
        count, length, rate = sound.channels, sound.frames, sound.samplerate
        if sound.subtype in ("FLOAT", "DOUBLE"):
            _check_finite(sound, path)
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

    track = Track(path, tuple(names[index] for index in chosen), length, read)
    if is_mixed:
        notice = f"Audio of {count} channels is averaged into one. columns=1 takes the first."
        track = replace(track, channels=(names[0],), notices=(notice,))
    return track if rate == wanted else _resampled(track, rate, wanted)


def _resampled(track: Track, rate: int, wanted: int) -> Track:
    """Each window is resampled with its surroundings, so that a long file is never in memory."""
    up, down = Fraction(wanted, rate).as_integer_ratio()
    margin = _RESAMPLING_MARGIN * -(-up // down)

    def read(start: int, frames: int) -> Array:
        # Once in `up` samples, the two rates have one at the same instant.
        shared = max(start - margin, 0) // up
        end = min((start + frames + margin) * down // up, track.length)
        values = soxr.resample(track.read(shared * down, end - shared * down), rate, wanted)
        return np.asarray(values[start - shared * up :][:frames])

    notice = f"Audio at {rate} Hz is resampled to {wanted} Hz."
    if rate < wanted:
        notice += f" It has nothing above {rate / 2:g} Hz."
    return replace(
        track, length=track.length * up // down, read=read, notices=(*track.notices, notice)
    )


def _check_finite(sound: soundfile.SoundFile, path: Path) -> None:
    for number, block in enumerate(sound.blocks(_BLOCK, always_2d=True)):
        if not (is_finite := np.isfinite(block).all(axis=1)).all():
            seconds = (number * _BLOCK + is_finite.argmin()) / sound.samplerate
            raise InputError(f"{path.name} holds NaN or infinity at {seconds:.3f} s.")
