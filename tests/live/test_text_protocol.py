import numpy as np
import pytest
from hypothesis import given

from npu_workbench.live.protocols.decoder import MOST_CHANNELS
from npu_workbench.live.protocols.text import TextDecoder
from tests.support.boards import FAULTS, PLACES, columns, cut, damaged, decode


def read(*chunks, start=1.0):
    decoder = TextDecoder()
    decoder.connect(0, may_be_midway=True)
    return decode(decoder, *chunks, start=start)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,-2.5\n3,4e2\n",
        "a, b\r\n1, -2.5,\r\n+3, 400.,\r\n",
        "\ufeffa\tb\r1\t-2.5\r3\t400\r",
        "# a b\n\n  1   -2.5\n  3  400\n",
        'Booting...\n"a";"b"\n1;-2.5\nwarning; hot\n3;400\n',
        "a:1,b:-2.5\na:3,b:400\n",
        "a: 1 b: -2.5\nb:400\ta:3\n",
        ">a:1\n>b:-2.5|np\n\x1b[32m>a:3\x1b[0m\n>b:400\n",
    ],
)
def test_every_form_gives_the_same_channels(text):
    block = read(text.encode())
    assert columns(block) == {"a": [1, 3], "b": [-2.5, 400]}
    assert block.health.damaged_frames == 0


def test_other_lines_go_to_the_console_and_name_nothing():
    block = read(b"1 2\n3 4\n5 6\nmotor on\n7 8\nIt is 12:30\n12:30\n>log:hello\n>p:1:2|xy\n")
    assert columns(block) == {"value 1": [1, 3, 5, 7], "value 2": [2, 4, 6, 8]}
    assert block.lines == ("motor on", "It is 12:30", "12:30", ">log:hello", ">p:1:2|xy")


def test_a_lone_row_is_shown_once_the_line_is_quiet():
    assert columns(read(b"7\n", *[b""] * 60)) == {"value 1": [7]}


def test_teleplot_brings_units_and_timestamps():
    (trace,) = read(">v:1000:1;1250:2§mV\n>v:1500:3§mV\n>v:5:4§mV\n".encode()).traces
    assert (trace.channels[0].unit, trace.values.ravel().tolist()) == ("mV", [1, 2, 3, 4])
    assert np.diff(trace.times)[:2] == pytest.approx([0.25, 0.25])
    assert trace.times[3] >= trace.times[2]


@pytest.mark.parametrize("first", [b"23,456\n", b"ed:5\n"])
def test_a_line_that_was_under_way_when_the_port_opened_is_not_plotted(first):
    block = read(first + b"1.23,456\n" * 3, start=0.01)
    assert columns(block) == {"value 1": [1.23] * 3, "value 2": [456] * 3}


def test_noise_and_a_lost_comma_are_gaps():
    block = read(b"a,b\n1,2\n34\n5,6\n7,\xff8\n9,10\n")
    assert columns(block)["a"] == [1, None, 5, None, 9]
    assert block.health.damaged_frames == 2


def test_a_header_after_a_reset_names_the_columns():
    assert columns(read(b"1,2\n" * 3 + b"a,a\n3,4\n"))["a (2)"] == [4]


def test_a_header_may_be_repeated_or_replaced_and_outlasts_other_rows():
    block = read(b"a,b\n1,2\na,b\n3,4\n" + b"0\n" * 3 + b"5,6\n" * 3 + b"c,d\n7,8\n")
    assert (columns(block)["a"], columns(block)["c"]) == ([1, 3, None, 5, 5, 5], [7])


def test_what_the_user_types_is_sent_as_a_line():
    decoder = TextDecoder()
    decoder.send("gain 2")
    assert decoder.outgoing() == b"gain 2\n"


def test_endless_lines_and_names_are_bounded():
    names = b"".join(b"%s:1\n" % (b"n%d" % number * 70) for number in range(1000))
    block = read(*[b"1" * 3000] * 100, b"\n", names, b"hello\n" * 10_000)
    assert block.health.damaged_frames == 1
    assert len(columns(block)) == MOST_CHANNELS
    assert max(map(len, columns(block))) == 128
    assert len(block.lines) == 2000
    assert "first 128" in block.health.notices[0]


@given(FAULTS, PLACES)
def test_cuts_change_nothing_and_the_rows_after_damage_are_right(faults, places):
    rows = [b"%d,%d\n" % (number, -number) for number in range(50)]
    stream = (
        b"a,b\n" + rows[0] + damaged(b"".join(rows[1:40]), faults) + b"\n" + b"".join(rows[40:])
    )
    whole, pieces = read(stream), read(*cut(stream, places))
    assert columns(pieces) == columns(whole)
    assert columns(pieces)["a"][-10:] == list(range(40, 50))
    assert all((np.diff(trace.times) >= 0).all() for trace in pieces.traces)


@pytest.mark.parametrize(
    "form",
    [
        "a=%s b=%s",
        "a = %s, b = %s;",
        "a:%s V b:%smA",
        "a: %s widgets | b: %s m/s^2",
        "[a:%s] [b:%s]",
        "(a=%s, b=%s)",
        "state=idle a=%s b=%s",
        "mode: slow start, a: %s, b: %s",
        '{"a": %s, "b": %s, "note": "fine"}',
        '<info> {"a":%s,"b":%s}',
        "\x1b[0;32mI (1234) imu: a=%s b=%s\x1b[0m",
        "[00:00:01.234,567] \x1b[0m<inf> main: a: %s, b: %s\x1b[K",
        "[  1234][I][main.cpp:42] loop(): a=%s b=%s",
        "12:34:56.789 -> a:%s,b:%s",
        "2026-01-02 12:34:56,789 INFO: a=%s b=%s",
        "[   12.345678] [imu] a=%s b=%s",
        "a:%s,b:%s\0\0",
    ],
)
def test_names_and_values_are_found_among_all_that_firmware_adds(form):
    block = read(f"{form % (1, -2.5)}\r\n{form % (3, 400)}\r\n".encode())
    assert columns(block) == {"a": [1, 3], "b": [-2.5, 400]}


@pytest.mark.parametrize(
    "form",
    [
        "[%s, %s]",
        "(%s,%s)",
        "<%s|%s>",
        "[%s] [%s]",
        "$%s %s;",
        "/*%s,%s*/",
        "%s V, %smA",
        "[7] %s,%s",
    ],
)
def test_a_row_may_have_brackets_units_and_a_prefix(form):
    block = read(f"{form % (1, -2.5)}\n".encode() * 3)
    assert columns(block) == {"value 1": [1] * 3, "value 2": [-2.5] * 3}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Air temp: 21.5 °C Rel hum: 40 %", {("Air temp", "°C"): 21.5, ("Rel hum", "%"): 40}),
        ("x: 1 air temp: 2", {("x", ""): 1, ("air temp", ""): 2}),
        ("Sensor 1: 5, reg=0x1F", {("Sensor 1", ""): 5, ("reg", ""): 31}),
        ("Rotation X: 1, Y: 2 rad/s", {("Rotation X", ""): 1, ("Rotation Y", "rad/s"): 2}),
        ("acc: x=1 gyro: x=2", {("acc x", ""): 1, ("gyro x", ""): 2}),
        ("acc=[1, 2] t[0]=3", {("acc[0]", ""): 1, ("acc[1]", ""): 2, ("t[0]", ""): 3}),
        ('{"imu": {"x": 1}, "v": [2]}', {("imu.x", ""): 1, ("v[0]", ""): 2}),
        ("error: 5", {("error", ""): 5}),
        ("Version: 1.2.3", {}),
        ("MAC: 12:34:56", {}),
        ("3 retries", {}),
        ("Error 404", {}),
        ("[a]:1 (b):2", {("[a]", ""): 1, ("(b)", ""): 2}),
    ],
)
def test_names_and_units_are_told_apart(line, expected):
    traces = read(f"{line}\n".encode()).traces
    assert {(t.channels[0].name, t.channels[0].unit): t.values.item() for t in traces} == expected


def test_a_value_in_another_unit_is_another_channel():
    assert columns(read(b"u: 900 mV\nu: 1.1 V\n")) == {"u": [900], "u (V)": [1.1]}


@given(PLACES)
def test_zeros_that_fill_the_buffer_after_a_line_are_no_damage(places):
    stream = b"".join((b"%04d\n" % number).ljust(5000, b"\0") for number in range(5))
    block = read(*cut(stream, places))
    assert (columns(block), block.health.damaged_frames) == ({"value 1": list(range(5))}, 0)
