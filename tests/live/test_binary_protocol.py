import binascii
import struct
import zlib
from functools import reduce
from operator import xor

import numpy as np
import pytest
from cobs import cobs
from hypothesis import given
from msgspec.structs import replace

from npu_workbench.base.errors import InputError
from npu_workbench.live.protocols.binary.c_struct import layout_of_struct
from npu_workbench.live.protocols.binary.checksums import CHECKSUMS
from npu_workbench.live.protocols.binary.decoder import BinaryDecoder
from npu_workbench.live.protocols.binary.framing import Framer
from npu_workbench.project.frames import FrameField, FrameLayout
from tests.support.boards import FAULTS, PLACES, columns, cut, damaged, decode
from tests.support.own_firmware import SAMPLES_A_FRAME, SOURCE, build, output_of

QUIET = [b""] * 60


def read(layout, *chunks):
    decoder = BinaryDecoder(layout)
    decoder.connect(0)
    return decode(decoder, *chunks, *QUIET)


def slip(frame):
    return frame.replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc") + b"\xc0"


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    """What the C program sends for 160 rows that hold their own numbers, and its description."""
    rows = np.arange(160)[:, None] * [1.0, -1.0, 0.5]
    stream = output_of(build(tmp_path_factory.mktemp("firmware")), rows)
    decoder = BinaryDecoder(layout_of_struct(SOURCE))
    decode(decoder, stream[5:])
    return stream, decoder.layout


def test_the_source_of_a_program_and_its_bytes_describe_its_frames(firmware):
    stream, layout = firmware
    assert (layout.sync, layout.checksum, layout.checked_from) == ("5A A5", "crc16-modbus", 2)
    found = columns(read(layout_of_struct(SOURCE), stream))
    assert found["ay"] == [-number for number in range(160)]
    assert found["battery"] == [3300] * 40


@given(FAULTS, PLACES)
def test_no_damaged_frame_is_plotted_and_every_loss_is_counted(firmware, faults, places):
    stream, layout = firmware
    size = len(stream) // 40
    sent = stream[:size] + damaged(stream[size:-size], faults) + stream[-size:]
    block = read(layout, *cut(sent, places))
    found = columns(block)
    numbers = [number for number in found["ax"] if number is not None]
    whole = [n for n in range(40) if stream[n * size : (n + 1) * size] in sent]
    assert numbers == [SAMPLES_A_FRAME * n + k for n in whole for k in range(SAMPLES_A_FRAME)]
    assert found["az"] == [None if number is None else number / 2 for number in found["ax"]]
    assert block.health.samples + block.health.lost_samples == 160
    assert found["ax"].count(None) == np.count_nonzero(np.diff(whole) > 1)
    assert all((np.diff(trace.times) >= 0).all() for trace in block.traces)


@pytest.mark.parametrize(
    ("wrap", "framing"),
    [
        (lambda frame: cobs.encode(frame) + b"\0", "cobs"),
        (slip, "slip"),
        (lambda frame: b"\xaa\x55" + frame, "sync"),
    ],
)
@pytest.mark.parametrize(
    "check",
    [
        lambda body: struct.pack("<I", zlib.crc32(body)),
        lambda body: struct.pack(">H", binascii.crc_hqx(body, 0xFFFF)),
        lambda body: bytes([sum(body) % 256]),
        lambda body: b"",
    ],
)
def test_framing_and_a_checksum_outside_the_struct_are_found(wrap, framing, check):
    bodies = [struct.pack("<Bhf", n, 0xC0DB - 2**16 + 300 * n, n / 3) for n in range(40)]
    decoder = BinaryDecoder(layout_of_struct("struct __packed s { u8 seq; short a; float b; };"))
    block = decode(decoder, b"".join(wrap(body + check(body)) for body in bodies), *QUIET)
    assert decoder.layout.framing == framing
    assert columns(block)["b"] == pytest.approx(np.arange(40) / 3)


@pytest.mark.parametrize("stated", [lambda n: n, lambda n: 4 * n, lambda n: 4 * n + 7])
def test_frames_of_varying_length_are_cut_by_their_length(stated):
    source = "struct __packed s { uint16_t magic; uint8_t len; struct { int16_t i, q; } iq[]; };"
    rows = np.arange(400, dtype="<i2").reshape(-1, 2)
    parts = np.split(rows, np.cumsum([3, 7, 1, 9] * 10)[:-1])
    frames = [b"\xb5\x62" + bytes([stated(len(part))]) + part.tobytes() for part in parts]
    stream = b"".join(frame + struct.pack("<I", zlib.crc32(frame)) for frame in frames)
    assert columns(read(layout_of_struct(source), stream))["q"] == rows[:, 1].tolist()


def test_types_byte_order_scale_and_the_boards_clock():
    fields = (
        FrameField("t", "uint16", "time", scale=1e-3),
        FrameField("a", "int24", byte_order="big", scale=0.5, offset=1, unit="g"),
        FrameField("x", "int8", "sample"),
        FrameField("y", "float16", "sample"),
    )
    layout = FrameLayout(sync="7E", fields=fields, samples=2, planar=True)
    stream = b"".join(
        b"\x7e" + struct.pack("<H", ticks) + b"\xff\xff\xf6" + struct.pack("<2b2e", 1, -2, 0.5, 4)
        for ticks in (65_530, 4, 14)
    )
    block = read(layout, stream)
    assert columns(block) == {"x": [1, -2] * 3, "y": [0.5, 4] * 3, "a": [-4] * 3}
    assert np.diff(block.traces[0].times)[1:] == pytest.approx([0.005] * 4)
    assert block.traces[1].channels[0].unit == "g"


def test_without_a_counter_or_checksum_a_cut_frame_is_still_a_loss():
    layout = FrameLayout(sync="AA 55", fields=(FrameField("v", "uint32"),))
    frames = [b"\xaa\x55" + struct.pack("<I", number) for number in range(4)]
    block = read(layout, frames[0] + frames[1][:-1] + frames[2] + frames[3])
    assert columns(block) == {"v": [0, None, 2, 3]}
    assert (block.health.damaged_frames, block.health.lost_samples) == (1, 1)


def test_bytes_that_do_not_fit_are_not_plotted():
    noise = np.random.default_rng(0).bytes(4000)
    block = read(layout_of_struct(SOURCE), noise)
    assert not block.traces
    assert "do not fit" in block.health.notices[0]


def test_the_checksums_give_their_published_check_values():
    published = {
        "crc8": 0xF4, "crc8-maxim": 0xA1, "crc8-j1850": 0x4B, "crc8-dvb": 0xBC,
        "crc16-ccitt-false": 0x29B1, "crc16-xmodem": 0x31C3, "crc16-kermit": 0x2189,
        "crc16-x25": 0x906E, "crc16-mcrf4xx": 0x6F91, "crc16-modbus": 0x4B37, "crc16-arc": 0xBB3D,
        "crc32": 0xCBF43926, "crc32c": 0xE3069283, "crc32-mpeg2": 0x0376E6E7,
        "crc32-bzip2": 0xFC891918,
    }  # fmt: skip
    assert {name: CHECKSUMS[name][1](b"123456789") for name in published} == published
    assert CHECKSUMS["fletcher16"][1](b"abcde") == 0xC8F0


@pytest.mark.parametrize(
    ("body", "form", "roles"),
    [
        ("uint8_t id; float v; short w;", "@Bfh2x", "value ignored value ignored"),
        ("int16_t acc[3]; unsigned long t_us;", "@3hI", "value ignored time"),
        ("int16_t x[2 * N], y[8]; uint16_t crc16;", "@16hH", "sample checksum"),
        ("float imu[N][3]; uint8_t reserved[8];", "@12f8x", "sample ignored"),
    ],
)
def test_a_struct_that_is_not_packed_has_the_padding_of_c(body, form, roles):
    layout = layout_of_struct(f"#define N (4u)\ntypedef struct {{ {body} /* note */ }} frame_t;")
    assert Framer(layout).usual_size == struct.calcsize(form)
    found = [field.role for field in layout.fields]
    assert [role for at, role in enumerate(found) if found[at - 1 : at] != [role]] == roles.split()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int x;", "no struct"),
        ("struct s { vec3 v; };", "types that it uses"),
        ("struct s { int a : 3; };", "Bit fields"),
        ("struct s { char *p; };", "'p' is not a number"),
        ("struct s { int a[N]; };", "#define of N"),
        ("#define N N\nstruct s { int a[N]; };", "names itself"),
        ("struct s { int a[8], b[9]; };", "of one length"),
        ("struct s { double a[4000]; };", "8,192 bytes"),
    ],
)
def test_a_struct_that_cannot_be_read_says_why(source, message):
    with pytest.raises(InputError, match=message):
        layout_of_struct(source)


def test_a_flawed_description_is_explained_and_reads_nothing():
    layout = FrameLayout(fields=(FrameField("v", "int8", "sample"),))
    assert "need a length" in read(replace(layout, samples=0), b"abc").health.notices[0]


def test_fields_that_are_only_named_like_the_framing_stay_values():
    source = "struct __packed s { short heading; u8 count; u8 length; u8 id; };"
    bodies = [b"\xaa\x55" + struct.pack("<hBBB", 7 * n, n * n % 9, n, 1) for n in range(40)]
    stream = b"".join(body + bytes([reduce(xor, body)]) for body in bodies)
    found = columns(read(layout_of_struct(source), stream))
    assert list(found) == ["heading", "count", "length", "id"]
    assert found["heading"] == [7 * n for n in range(40)]
