import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_workbench.live.protocols.workbench import WorkbenchDecoder
from npu_workbench.live.signals import Role
from tests.support import boards
from tests.support.boards import (
    FAULTS,
    PLACES,
    columns,
    cut,
    damaged,
    decode,
    description,
    framed,
    sample,
)


def connected():
    decoder = WorkbenchDecoder()
    decoder.connect(0)
    return decoder


def test_a_board_describes_its_channels_and_is_timed_by_its_own_clock():
    block = decode(connected(), description() + sample(0) + sample(1, ticks=250))
    (trace,) = block.traces
    assert [(c.name, c.unit, c.role) for c in trace.channels] == [
        ("x", "V", Role.INPUT),
        ("y", "", Role.OUTPUT),
    ]
    assert np.diff(trace.times) == pytest.approx([0.25])
    assert block.timings.stages == ("infer",)
    assert block.timings.seconds.tolist() == [[0.002], [0.002]]
    assert (block.timings.basis, block.timings.deadline) == ("measured on the board", 0.001)
    assert (block.inferences.model, block.health.device) == ("feed", "bench")


def test_a_start_in_mid_frame_loses_nothing_that_was_whole():
    decoder = connected()
    block = decode(decoder, sample(6)[5:] + sample(7), sample(8), description(9, 9) + sample(9))
    assert columns(block)["x"] == [7, 8, 9]
    assert (block.health.damaged_frames, block.health.lost_samples) == (0, 0)
    assert decoder.outgoing() == bytes.fromhex("00 07 81 01 63 8B 46 14 00")


def test_a_reset_is_a_gap_and_time_goes_on():
    before = description(500, 500) + sample(500) + sample(501)[:9]
    block = decode(connected(), before + description() + sample(0) + sample(1))
    assert columns(block)["x"] == [500, None, 0, 1]
    assert (np.diff(block.traces[0].times) > 0).all()
    assert block.health.lost_samples == 0
    assert block.health.notices == ("The board has restarted once.",)


def test_after_a_reset_the_old_description_is_not_trusted():
    other = [("p", "", boards.INPUT, 1), ("q", "", boards.OUTPUT, 1)]
    block = decode(
        connected(), description(9, 9) + sample(9), sample(0), description(1, 1, other) + sample(1)
    )
    assert columns(block) == {"x": [9], "y": [-9], "p": [0, 1], "q": [0, -1]}


def test_sequence_numbers_wrap():
    stream = description(2**32 - 1) + sample(2**32 - 1, [5, 5], 0) + sample(1)
    block = decode(connected(), stream)
    assert (columns(block)["x"], block.health.lost_samples) == ([5, None, 1], 1)


def test_a_long_input_is_a_waveform_and_is_kept_whole_for_the_emulator():
    signals = [("window", "", boards.INPUT, 300), ("class", "", boards.SCORE, 20)]
    rows = np.arange(640).reshape(2, 320)
    block = decode(connected(), description(signals=signals) + b"".join(map(sample, (0, 1), rows)))
    assert columns(block)["window"] == rows[:, :300].ravel().tolist()
    assert (np.diff(block.traces[0].times) > 0).all()
    assert columns(block)["class[15]"] == [315, 635]
    assert block.inferences.outputs.tolist() == rows[:, 300:].tolist()


@pytest.mark.parametrize(
    ("stream", "notice"),
    [
        (description(version=2), "version 2"),
        (description(signals=[("x", "", 9, 1)]), "malformed"),
        (description(signals=[("x", "", 1, 2**31)]), "cannot be"),
        (description() + sample(0, [1, 2, 3]), "do not fit"),
    ],
)
def test_a_board_that_cannot_be_understood_is_named(stream, notice):
    block = decode(connected(), stream)
    assert not block.traces
    assert notice in block.health.notices[0]


@given(FAULTS, PLACES)
def test_no_damaged_frame_is_plotted_and_every_loss_is_counted(faults, places):
    frames = [sample(number) for number in range(60)]
    middle = damaged(b"".join(frames), faults)
    block = decode(connected(), *cut(description() + middle + description(60, 60), places))
    intact = [n for n, frame in enumerate(frames) if b"\0" + frame in b"\0" + middle + b"\0"]
    expected = []
    for number in intact:
        expected += [None, number] if expected and expected[-1] != number - 1 else [number]
    found = columns(block)
    assert found.get("x", []) == expected
    assert found.get("y", []) == [x and -x for x in expected]
    assert (block.health.samples, block.health.lost_samples) == (len(intact), 60 - len(intact))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), st.binary(max_size=40))))
def test_whole_frames_with_any_content_raise_nothing(messages):
    stream = b"".join(framed(struct.pack("<BIQ", k, n, n) + body) for k, n, body in messages)
    block = decode(connected(), description() + stream)
    assert all((np.diff(trace.times) >= 0).all() for trace in block.traces)


def test_memory_is_bounded_without_an_end_of_frame_or_a_description():
    decoder, undescribed = connected(), sample(0, np.ones(20_000))
    tracemalloc.start()
    for chunk in [undescribed] * 200 + [b"\1" * 2**20] * 30:
        decode(decoder, chunk)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 7e6
