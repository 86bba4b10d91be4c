"""What the link costs: each decoder's speed, 1 and 3 MB/s from a port, and memory over time.

Run as `python -m tests.benchmarks.link [SECONDS]`, on Linux. 600 seconds show that memory is flat.
"""

import binascii
import multiprocessing
import resource
import struct
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from npu_workbench.live.link import open_link
from npu_workbench.live.protocols.binary.decoder import BinaryDecoder
from npu_workbench.live.protocols.dap import DapDecoder
from npu_workbench.live.protocols.text import TextDecoder
from npu_workbench.live.protocols.workbench import WorkbenchDecoder
from npu_workbench.live.recording import Recorder
from npu_workbench.project.frames import FrameField, FrameLayout
from tests.support import boards, dap_board
from tests.support.boards import Server, Terminal, decode, description, sample

BYTES_A_SECOND = 1_000_000
SIGNALS = [("x", "", boards.INPUT, 4), ("y", "", boards.OUTPUT, 4)]
FIELDS = [FrameField(f"value {n}", "int16") for n in range(6)]
LAYOUT = FrameLayout(
    sync="AA 55",
    fields=(FrameField("n", "uint8", "counter"), *FIELDS, FrameField("crc", "uint16", "checksum")),
)
VALUES = np.random.default_rng(0).normal(size=(1000, 8))


def decoding_speeds():
    dap, replies = DapDecoder(), dap_board.replies()
    for step in range(20):
        dap.feed(replies[sent[1]] if (sent := dap.outgoing()) else b"", step / 20)
    rows = "".join(",".join(f"{value:.4f}" for value in row) + "\n" for row in VALUES)
    frames = b"".join(sample(number, VALUES[number % 1000]) for number in range(20_000))
    for name, decoder, stream in (
        ("workbench", WorkbenchDecoder(), description(signals=SIGNALS) + frames),
        ("text", TextDecoder(), 20 * rows.encode()),
        ("binary", BinaryDecoder(LAYOUT), described_frames(100_000)),
        ("dap", dap, b"".join(map(dap_board.vibration, range(60_000)))),
    ):
        start = time.process_time()
        for at in range(0, len(stream), 10_000):
            health = decode(decoder, stream[at : at + 10_000]).health
        speed = len(stream) / (time.process_time() - start) / 1e6
        print(f"{name:10} {speed:5.1f} MB a CPU second ({health.samples:,} samples)")


def send(board, seconds):
    """A reader that falls behind holds it up, which shows as a lower rate."""
    board.write(description(signals=SIGNALS))
    start, number, size = time.monotonic(), 0, len(sample(0, VALUES[0]))
    while (elapsed := time.monotonic() - start) < seconds:
        due = min(int(elapsed * BYTES_A_SECOND / size), number + 1000)
        board.write(b"".join(sample(n, VALUES[n % 1000]) for n in range(number, due)))
        number = due
        time.sleep(0.002)


def described_frames(count):
    """Of 17 bytes each, since short frames cost the most."""
    bodies = (
        struct.pack("<2sB6h", b"\xaa\x55", n % 256, *range(n % 99, n % 99 + 6))
        for n in range(count)
    )
    return b"".join(body + struct.pack("<H", binascii.crc_hqx(body, 0xFFFF)) for body in bodies)


def send_described(board, seconds):
    piece, start, sent = described_frames(1024), time.monotonic(), 0
    while (elapsed := time.monotonic() - start) < seconds:
        if sent < elapsed * 3 * BYTES_A_SECOND:
            board.write(piece)
            sent += len(piece)
        else:
            time.sleep(0.002)


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def streaming(title, board, seconds, recorder=None, protocol="workbench"):
    sending = send_described if protocol == "binary" else send
    with closing(board), closing(open_link(board.port, protocol=protocol, frames=LAYOUT)) as link:
        if isinstance(board, Server):
            board.accept()
        boards.read_until(link, lambda _: link.has_connected)
        sender = multiprocessing.get_context("fork").Process(target=sending, args=(board, seconds))
        sender.start()
        start, cpu, memory = time.monotonic(), time.process_time(), []
        while sender.is_alive():
            block = link.read(1 / 60)
            if recorder:
                recorder.write(block)
            memory.append(resident_megabytes())
        elapsed, health = time.monotonic() - start, link.read(0.1).health
    print(
        f"{title}: {health.received_bytes / elapsed / 1e6:.2f} MB/s, {health.lost_samples} lost of "
        f"{health.samples:,}, {len(memory) / elapsed:.0f} blocks a second, "
        f"{100 * (time.process_time() - cpu) / elapsed:.0f} % of a core; resident "
        f"{memory[len(memory) // 10]:.0f} MB after a tenth and {memory[-1]:.0f} MB at the end"
    )


if __name__ == "__main__":
    seconds = float(sys.argv[1]) if sys.argv[1:] else 4
    decoding_speeds()
    with tempfile.TemporaryDirectory() as folder:
        streaming("Pseudo-terminal", Terminal(Path(folder)), seconds)
        streaming("Described frames", Terminal(Path(folder)), min(seconds, 10), protocol="binary")
        streaming("Socket, recorded", Server(), min(seconds, 10), Recorder(Path(folder) / "r.csv"))
