"""A camera and a video file as sources. They need the extra "video"."""

import os
import threading
import time
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.installation import how_to_install
from npu_workbench.live.signals import PICTURE, Block, Channel, Health, Role, State, Trace

_BRIGHTNESS = Channel(f"{PICTURE} mean", role=Role.INPUT, quantity=f"{PICTURE} mean")
_USUAL_RATE = 25.0
_TOLERATED_LAG_SECONDS = 0.25


def _library() -> Any:
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # Its faults are told in our own words.
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        import cv2
    except ImportError as error:
        raise InputError(f"Cameras and videos need OpenCV. {how_to_install('video')}") from error
    return cv2


def _block(health: Health, at: float, bgr: Array) -> Block:
    """The picture's mean is a channel, which gives it its time."""
    mean = Trace((_BRIGHTNESS,), np.array([at]), np.array([[bgr[::4, ::4].mean()]], np.float32))
    return Block(health, (mean,), images={PICTURE: np.ascontiguousarray(bgr[..., ::-1])})


class VideoFile:
    """It gives every frame, one a block, and so falls behind the clock if the model is slow."""

    def __init__(self, path: Path) -> None:
        cv2 = _library()
        with file_access("read", path):
            if not path.resolve(strict=True).is_file():
                raise InputError(f"{path.name} is not a file.")
        self._name, self._file = path.name, cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
        self._next = self._file.read()[1]
        if self._next is None:
            raise InputError(f"{path.name} is not a video, or is damaged.")
        rate = self._file.get(cv2.CAP_PROP_FPS)
        self._period = 1 / (rate if isfinite(rate) and rate > 0 else _USUAL_RATE)
        self._count, self._due, self._late_until = 0, time.monotonic(), 0.0

    def read(self, seconds: float) -> Block:
        now = time.monotonic()
        if now > self._due + _TOLERATED_LAG_SECONDS:
            self._due, self._late_until = now, now + 1 if self._count else 0
        time.sleep(min(max(self._due - now, 0), seconds))
        if self._next is None or time.monotonic() < self._due:
            return Block(self._health())
        frame, self._next = self._next, self._file.read()[1]
        self._count, self._due = self._count + 1, self._due + self._period
        return _block(self._health(), (self._count - 1) * self._period, frame)

    def send(self, line: str) -> None:
        """A video hears nothing."""

    def close(self) -> None:
        self._file.release()
        self._next = None

    def _health(self) -> Health:
        state, advice = State.ENDED if self._next is None else State.STREAMING, ""
        if state is State.STREAMING and time.monotonic() < self._late_until:
            state, advice = State.LATE, "This computer cannot keep up, so the video runs slowly."
        return Health(state, advice, samples=self._count, device=self._name)


class Camera:
    """It gives the latest frame. A thread takes all of them, so that none grows old in a queue."""

    def __init__(self, number: int) -> None:
        self._name, self._camera = f"Camera {number}", _library().VideoCapture(number)
        if not self._camera.isOpened():
            raise InputError(
                f"{self._name} cannot be opened. There may be no such camera, another program may "
                "have it, or the system's privacy settings may keep it from this one."
            )
        self._latest: tuple[int, float, Array] | None = None
        self._count = self._given = 0
        self._start, self._late_until = time.perf_counter(), 0.0
        self._has_news, self._is_closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def read(self, seconds: float) -> Block:
        self._has_news.wait(seconds)
        self._has_news.clear()
        if (latest := self._latest) is None or latest[0] == self._count:
            return Block(self._health())
        if self._count and latest[0] > self._count + 1:
            self._late_until = time.monotonic() + 1
        self._count, self._given = latest[0], self._given + 1
        return _block(self._health(), *latest[1:])

    def send(self, line: str) -> None:
        """A camera hears nothing."""

    def close(self) -> None:
        self._is_closing.set()
        self._thread.join(2)

    def _watch(self) -> None:
        count = 0
        while not self._is_closing.is_set() and (frame := self._camera.read()[1]) is not None:
            count += 1
            self._latest = count, time.perf_counter() - self._start, frame
            self._has_news.set()
        self._camera.release()

    def _health(self) -> Health:
        state, advice = State.STREAMING if self._count else State.CONNECTING, ""
        if not self._thread.is_alive():
            state, advice = State.DISCONNECTED, "The camera has stopped. Connect again."
        elif time.monotonic() < self._late_until:
            state, advice = State.LATE, "This computer cannot keep up, and skips frames."
        skipped = self._count - self._given
        return Health(state, advice, samples=self._count, skipped=skipped, device=self._name)
