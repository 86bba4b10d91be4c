"""A microphone as a source, at the sample rate that the model was calibrated on."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError, file_access, unknown_name
from npu_workbench.live.protocols.decoder import Lane
from npu_workbench.live.signals import FULL_SCALE, Block, Channel, Health, Role, State

_MOST_WAITING_PIECES = 10_000
_PIECE_SECONDS = 0.02
_MUTE_SECONDS = 2.0
_MUTE = (
    "The microphone gives pure silence. It may be muted, or the system's privacy settings may "
    "keep it from this program."
)


def _library() -> Any:
    try:
        import sounddevice
    except OSError as error:
        raise InputError(
            "Sound needs the PortAudio library. On Debian and Ubuntu, install libportaudio2."
        ) from error
    return sounddevice


def microphones() -> dict[str, int]:
    """By name. Windows would list each once for every one of its interfaces."""
    library = _library()
    return {
        device["name"]: device["index"]
        for device in library.query_devices()
        if device["max_input_channels"] and device["hostapi"] == library.default.hostapi
    }


def play_sound(path: Path) -> None:
    """Returns at once."""
    library = _library()
    with file_access("read", path), path.open("rb") as file:
        try:
            library.play(*soundfile.read(file))
        except (library.PortAudioError, soundfile.LibsndfileError) as error:
            raise InputError(f"{path.name} cannot be played aloud: {error}.") from error


class Microphone:
    """Time is counted in samples, since the sound card's clock is the steadier one."""

    def __init__(self, name: str = "", rate: float = 0, width: int = 1) -> None:
        self._library, known = _library(), microphones()
        if name and known and name not in known:
            raise unknown_name("microphone", name, known)
        if not known:
            raise InputError("There is no microphone. Plug one in, and try again.")
        self._device, self._start = known.get(name), time.perf_counter()
        self._pieces: deque[tuple[int, Array, bool]] = deque(maxlen=_MOST_WAITING_PIECES)
        self._lanes: dict[int, Lane] = {}
        self._samples = self._lost = 0
        self._time = self._heard = 0.0
        self._open(rate, width)

    def tune(self, rate: float, width: int) -> None:
        """A rate of 0 is the device's own."""
        if (rate, width) != self._asked:
            self.close()
            self._lane.interrupt()
            self._open(rate, width)

    def read(self, seconds: float) -> Block:
        time.sleep(seconds)
        for _ in range(len(self._pieces)):
            self._take(*self._pieces.popleft())
        is_active = self._stream.active
        health = Health(
            State.STREAMING if is_active else State.DISCONNECTED,
            "" if is_active else "The microphone has stopped. Plug it in, and connect again.",
            samples=self._samples,
            lost_samples=self._lost,
            notices=(_MUTE,) if self._time - self._heard > _MUTE_SECONDS else (),
            device=f"{self._name} at {self._rate:,g} Hz",
        )
        return Block(health, tuple(filter(None, (lane.take() for lane in self._lanes.values()))))

    def send(self, line: str) -> None:
        """A microphone takes no text."""

    def close(self) -> None:
        self._stream.close()
        self._pieces.clear()

    def _open(self, rate: float, width: int) -> None:
        library, self._asked = self._library, (rate, width)
        self._given = self._taken = 0
        try:
            device = library.query_devices(self._device, "input")
            width, own_rate = min(width, device["max_input_channels"]), device["default_samplerate"]
            self._name, self._rate = device["name"], rate or own_rate
            with suppress(library.PortAudioError):
                library.check_input_settings(self._device, width, "float32", samplerate=self._rate)
                own_rate = self._rate
            self._stream = library.InputStream(
                own_rate, round(own_rate * _PIECE_SECONDS), self._device, width, "float32",
                callback=self._receive,
            )  # fmt: skip
            self._stream.start()
        except library.PortAudioError as error:
            raise InputError(
                f"The microphone cannot be opened: {error.args[0]}. Another program may have it, "
                "or the system's privacy settings may keep it from this one."
            ) from error
        is_native = own_rate == self._rate
        self._resampler = None if is_native else soxr.ResampleStream(own_rate, self._rate, width)
        names = (f"channel {number}" for number in range(1, width + 1))
        channels = tuple(Channel(name, FULL_SCALE, Role.INPUT) for name in names)
        self._lane: Lane = self._lanes.setdefault(width, Lane(channels))
        self._time = self._heard = max(self._time, time.perf_counter() - self._start)

    def _receive(self, samples: Array, count: int, _: object, status: Any) -> None:
        """On the sound system's thread."""
        self._pieces.append((self._given, samples.copy(), bool(status.input_overflow)))
        self._given += count

    def _take(self, start: int, samples: Array, follows_loss: bool) -> None:
        if follows_loss or start > self._taken:
            # The system does not say how much an overflow has cost. It is at least a piece.
            lost = round(
                max(start - self._taken, len(samples)) * self._rate / self._stream.samplerate
            )
            self._lost, self._time = self._lost + lost, self._time + lost / self._rate
            self._lane.interrupt()
        self._taken = start + len(samples)
        if self._resampler:
            samples = self._resampler.resample_chunk(samples)
        if len(samples):
            times = self._time + np.arange(1, len(samples) + 1) / self._rate
            self._lane.add(times, samples)
            self._samples, self._time = self._samples + len(samples), float(times[-1])
            self._heard = self._time if samples.any() else self._heard
