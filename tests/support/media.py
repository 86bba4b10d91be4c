"""Stand-ins for a microphone and a camera, which reach no device, and small video files."""

import os
import select
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from tests.support.tools import not_installed

_ALSA = """
pcm.!default {{ type file; infile "{sound}"; file "{pipe}"; format raw; slave.pcm {{ type null }} }}
"""
_PIECE_BYTES = 256


def through_microphone(samples, rate, folder, *arguments):
    """Run a command for which ALSA's only device plays these 16-bit samples, and then silence.

    The device copies what it gives to a pipe, which is emptied at the pace of real time.
    """
    if sys.platform != "linux":
        pytest.skip("needs ALSA")
    import fcntl

    sound, pipe = folder / "sound.raw", folder / "pace"
    np.pad(samples / 2**15, (0, 60 * rate)).astype("<f4").tofile(sound)
    os.mkfifo(pipe)
    (folder / "alsa.conf").write_text(_ALSA.format(sound=sound, pipe=pipe))
    wire, is_done = os.open(pipe, os.O_RDWR), threading.Event()
    fcntl.fcntl(wire, fcntl.F_SETPIPE_SZ, 4096)

    def play():
        taken, start = 0, time.monotonic()
        while not is_done.wait(start + taken / 4 / rate - time.monotonic()):
            if select.select([wire], [], [], 0.01)[0]:
                start = start if taken else time.monotonic()
                taken += len(os.read(wire, _PIECE_BYTES))

    (player := threading.Thread(target=play)).start()
    try:
        return subprocess.run(
            [sys.executable, "-m", "npu_workbench", *map(str, arguments)],
            env=os.environ | {"ALSA_CONFIG_PATH": str(folder / "alsa.conf")},
            capture_output=True,
            text=True,
            timeout=300,
        )
    finally:
        is_done.set()
        player.join()
        os.close(wire)


def opencv():
    try:
        import cv2
    except ImportError:
        not_installed("the extra video")
    return cv2


def write_video(path, pictures, rate=25):
    """Without loss, so that a frame is the picture that it was made from."""
    cv2, (height, width, _) = opencv(), pictures[0].shape
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"FFV1"), rate, (width, height))
    for picture in pictures:
        writer.write(np.ascontiguousarray(picture[..., ::-1]))
    writer.release()
    return path
