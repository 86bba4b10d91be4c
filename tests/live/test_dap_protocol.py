import struct

import numpy as np
import pytest
from hypothesis import given

from npu_workbench.live.protocols.dap import DapDecoder
from npu_workbench.live.signals import Role
from npu_workbench.project.connections import DapOptions
from tests.support.boards import FAULTS, PLACES, columns, cut, damaged, decode
from tests.support.dap_board import EXCHANGE, START, STOP, frame, listed, replies, vibration


class Bench:
    """A decoder, a board that answers it, and a clock."""

    def __init__(self, changes=(), **options):
        self.decoder, self.now = DapDecoder(DapOptions(**options)), 0.0
        self.replies, self.requests = replies(changes), []
        self.decoder.connect(0)

    def hear(self, *chunks):
        for chunk in chunks:
            self.now += 0.02
            self.decoder.feed(chunk, self.now)
            while request := self.decoder.outgoing():
                self.requests.append(request)
                self.decoder.feed(self.replies.get(request[1], b""), self.now)
        return self

    def wait(self, seconds):
        return self.hear(*[b""] * round(seconds / 0.02))

    def block(self):
        return decode(self.decoder)


def started(changes=(), **options):
    bench = Bench(changes, **options)
    while START not in bench.requests:
        assert bench.hear(b"").now < 10
    return bench


def test_the_worked_exchange_byte_for_byte():
    decoder, now = DapDecoder(), 0.0
    decoder.connect(now)
    decoder.feed(b"", now)
    assert decoder.outgoing() == STOP
    decoder.feed(b"", now := 0.2)
    for request, reply in EXCHANGE:
        if request == STOP:
            decoder.disconnect()
        assert decoder.outgoing() == request
        for byte in reply:
            decoder.feed(bytes([byte]), now)
    block = decode(decoder)
    assert columns(block) == {"Vibx": [100], "Viby": [-98], "Vibz": [256_000]}
    assert (block.health.device, block.health.damaged_frames) == ("f28p55x", 0)


def test_lost_samples_are_counted_across_the_wrap_and_keep_their_time():
    block = started().hear(b"".join(map(vibration, (8190, 8191, 8195, 8196)))).block()
    assert columns(block)["Vibx"] == [8190, 8191, None, 8195, 8196]
    assert block.health.lost_samples == 3
    assert np.ptp(block.traces[0].times) == pytest.approx(6 / 4000)


def test_a_damaged_counter_costs_one_sample_and_not_thousands():
    block = started().hear(vibration(1), vibration(5000, x=2), vibration(3), vibration(4)).block()
    assert columns(block)["Vibx"] == [1, None, 3, 4]
    assert (block.health.lost_samples, block.health.damaged_frames) == (1, 1)


def test_a_reply_inside_a_data_frame_is_survived():
    torn = vibration(2)[:7] + STOP + vibration(2)[7:]
    block = started().hear(vibration(1) + torn + vibration(3) + vibration(4)).block()
    assert columns(block)["Vibx"] == [1, None, 3, 4]


@pytest.mark.parametrize("repeats", [True, False])
def test_a_complete_capture_is_stopped_before_the_next_starts(repeats):
    bench = started(samples=2, repeats=repeats).hear(vibration(1), vibration(2)).wait(0.4)
    assert bench.requests[bench.requests.index(START) :] == [START, STOP, START][: 2 + repeats]
    assert bench.decoder.has_ended != repeats
    block = bench.hear(vibration(1, x=7)).block()
    assert columns(block)["Vibx"] == ([1, 2, None, 7] if repeats else [1, 2])
    assert block.health.lost_samples == 0


def test_a_board_that_resets_is_set_up_again():
    bench = started().hear(vibration(1)).wait(4)
    assert bench.requests.count(EXCHANGE[4][0]) == bench.requests.count(START) == 2
    assert columns(bench.hear(vibration(1)).block())["Vibx"] == [1, None, 1]


MSPM0 = {
    0x02: listed(2, {"name": "Motor", "type": 4, "dataFormat": 5, "labels": ["x", "y", "z"]}),
    0x0E: listed(0x0E, b"\5samples"),
    0x0A: listed(0x0A),
    0x0C: frame(0x0D, b"\0\x10\0"),
}


@pytest.mark.parametrize(("is_signed", "first"), [(False, 65531), (True, -5)])
def test_a_capture_in_one_long_frame_is_plotted_as_it_trickles_in(is_signed, first):
    bench = started(MSPM0, samples=4096, signed=is_signed)
    assert bench.now < 0.5
    assert frame(0x0D, b"\0\x10\0") in bench.requests
    capture = frame(0x11, (np.arange(3 * 4096) - 5).astype(">i2").tobytes())
    assert capture[2:5] == bytes.fromhex("C0 60 00")
    assert columns(bench.hear(capture[:14]).wait(1).block())["x"] == [first]
    assert bench.requests[-1] == START
    block = bench.hear(capture[14:]).wait(0.4).block()
    assert columns(block)["z"][-1] == 3 * 4096 - 6
    assert (block.health.samples, block.health.damaged_frames) == (4096, 0)
    assert bench.requests.count(START) == 2


def test_live_preview_names_the_scores_after_the_classes():
    changes = {
        0x0A: listed(0x0A, b"\4class", b"\x08p0", b"\x08p1"),
        0x04: listed(4, {"projectID": "p", "classIdToName": {"0": "normal", "1": "bent"}}),
    }
    bench = started(changes, live_preview=True)
    assert frame(3, b"\2\0\0") in bench.requests
    block = bench.hear(frame(0x15, struct.pack(">Bff", 1, 0.25, 0.75)), frame(0x15, b"\1")).block()
    assert columns(block) == {"class": [1], "normal": [0.25], "bent": [0.75]}
    assert [c.role for c in block.traces[0].channels] == [Role.OUTPUT, Role.SCORE, Role.SCORE]
    assert block.health.damaged_frames == 1


def test_errors_and_logs_reach_the_console():
    noise = frame(0, b"\x03\xe2") + b"\xed\x00Bad request\n\x9e" + frame(0x16, b"hot")
    assert started().hear(noise).block().lines == (
        "The board reports a bad end byte in command 03.",
        'The board reports "Bad request".',
        "hot",
    )


def test_the_test_bytes_of_the_c28x_example_are_pointed_out():
    pattern = bytes.fromhex("A1A2A3A4 B1B2B3B4 C1C2C3C4 D1D2D3D4")
    block = started(MSPM0 | {0x0E: listed(0x0E, b"\5Property1")}).hear(frame(0x11, pattern)).block()
    assert columns(block)["x"][0] == 0xA1A2
    assert "fixed test bytes" in block.health.notices[0]


@pytest.mark.parametrize(
    ("changes", "options", "notice"),
    [
        ({}, {"sensor": 3}, "no sensor 3"),
        ({2: listed(2, {"dataFormat": 10})}, {}, "data format 10"),
        ({2: listed(2, b"{\xff")}, {}, "described wrongly"),
        ({0x0A: listed(0x0A)}, {"live_preview": True}, "no inference values"),
    ],
)
def test_what_cannot_be_streamed_is_named(changes, options, notice):
    assert notice in Bench(changes, **options).wait(2).block().health.notices[0]


@given(FAULTS, PLACES)
def test_the_stream_recovers_from_any_damage(faults, places):
    frames = [vibration(counter) for counter in range(1, 61)]
    stream = frames[0] + damaged(b"".join(frames[1:40]), faults) + b"".join(frames[40:])
    block = started().hear(*cut(stream, places)).wait(1).block()
    assert columns(block)["Vibx"][-10:] == list(range(51, 61))
    assert block.health.samples + block.health.lost_samples == 60


@given(FAULTS)
def test_a_damaged_handshake_is_tried_again(faults):
    bench = Bench(
        {code: damaged(reply, faults[code % 3 :: 3]) for code, reply in replies().items()}
    )
    bench.wait(1).replies = replies()
    while bench.requests.count(EXCHANGE[0][0]) < 2 or bench.requests[-1] != START:
        assert bench.wait(0.1).now < 20
    bench.block()
    assert columns(bench.hear(vibration(1)).block())["Vibx"][-1] == 1
