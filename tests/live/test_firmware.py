"""The bundle's firmware, and its protocol library on processors unlike this one."""

import re
import shlex
import struct
import subprocess
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.features.decision import Decider
from npu_workbench.live.link import open_link
from npu_workbench.live.protocols.workbench import WorkbenchDecoder
from npu_workbench.live.recording import Recorder
from npu_workbench.live.signals import Role
from npu_workbench.live.sources.comparison import Compared
from npu_workbench.live.sources.replay import read_inputs
from npu_workbench.live.sources.validator import validate_on_board
from npu_workbench.live.sources.virtual_board import Machine, VirtualBoard
from npu_workbench.live.takes import save_labelled_inputs
from npu_workbench.project.project import Stimulus, Waveform
from npu_workbench.project.sources import open_source
from npu_workbench_resources import FOLDER
from tests.codegen.toolchains import SANITIZED, STRICT, call, require, write_files
from tests.support.boards import FAULTS, columns, damaged, decode, framed, read_until
from tests.support.nets import Net
from tests.support.projects import project_of

CHAIN = FOLDER / "firmware" / "chain"
SIZE = 200
# As on the C28x, the smallest type has 16 bits, so a value that is not masked shows.
WIDE_STDINT = """
#pragma once
typedef __UINT16_TYPE__ uint_least8_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
#pragma GCC poison int8_t uint8_t sizeof
"""
# Streams each input that it is asked to run.
ECHO = rf"""
#include "workbench_link.h"
int get(void);
void put(unsigned byte);

static void checked_put(uint_least8_t byte) {{ put(byte > 255 ? '!' : byte); }}
static const wb_signal signals[] = {{{{"x", "\302\265V", WB_INPUT, {SIZE}}}}};
static const wb_description board = {{
    .device = "echo", .model_hash = "", .ticks_per_second = 70000, .signals = signals,
    .signal_count = 1,
}};
static float inputs[{SIZE}];
static wb_sender sender = {{.put = checked_put, .description = &board, .time = 0xFFFFFFFF}};
static wb_receiver receiver = {{.inputs = inputs, .input_count = {SIZE}}};

void echo(void)
{{
    wb_send_description(&sender);
    for (int byte = get(); byte >= 0; byte = get()) {{
        if (wb_receive(&receiver, (uint_least8_t)byte) == WB_RUN) {{
            sender.time += receiver.number;
            wb_send_sample(&sender, inputs, 0);
        }}
    }}
    wb_send_text(&sender, "done");
}}
"""
HOST_MAIN = """
#include <stdio.h>
void echo(void);
int get(void) { return getchar(); }
void put(unsigned byte) { putchar(byte); }
int main(void) { echo(); }
"""
AVR_MAIN = r"""
#include <avr/io.h>
#include <avr/sleep.h>
static const unsigned char request[] = {%s};
void echo(void);
int get(void) { static unsigned next; return next < sizeof request ? request[next++] : -1; }
static void print(char letter) { loop_until_bit_is_set(UCSR0A, UDRE0); UDR0 = letter; }
void put(unsigned byte) { print('k' + byte / 16); print('K' + byte %% 16); print('\n'); }
int main(void) { UCSR0B = 1 << TXEN0; echo(); sleep_mode(); }
"""


def request(values, number=70_000):
    return framed(struct.pack("<BI", 0x82, number) + np.asarray(values, "<f4").tobytes())


def build_echo(folder, compiler, main):
    write_files(folder, {"echo.c": ECHO, "main.c": main})
    write_files(folder / "wide", {"stdint.h": WIDE_STDINT})
    sources = ["echo.c", CHAIN / "workbench_link.c"]
    call(folder, *compiler, *STRICT, "-nostdinc", "-Iwide", f"-I{CHAIN}", "-c", *sources)
    call(folder, *compiler, "main.c", "echo.o", "workbench_link.o", "-o", "echo")


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("echo")
    build_echo(folder, ["gcc", *SANITIZED], HOST_MAIN)

    def run(stream):
        output = subprocess.check_output(folder / "echo", input=stream)
        return decode(WorkbenchDecoder(), output)

    return run


def test_a_zero_may_fall_anywhere_in_a_long_frame(echo):
    rows = np.full((4 * SIZE, 4 * SIZE), 0x41, np.uint8)
    np.fill_diagonal(rows, 0)
    block = echo(b"".join(map(request, rows.view("<f4"))))
    assert block.traces[0].values.tobytes() == rows.tobytes()
    assert (block.traces[0].channels[0].unit, block.lines) == ("µV", ("done",))


@settings(max_examples=30)
@given(FAULTS, st.integers(0, 2 * SIZE))
def test_no_damaged_request_is_run(echo, faults, other_size):
    requests = [request(np.full(SIZE, number + 0.1)) for number in range(8)]
    stream = damaged(b"".join(requests), faults)
    misfit = request(np.ones(other_size + (other_size == SIZE)))
    intact = [n for n, each in enumerate(requests) if b"\0" + each in b"\0" + stream + b"\0"]
    found = columns(echo(misfit + stream + b"\0")).get("x", [])
    assert found == np.repeat(np.float32(np.add(intact, 0.1)), SIZE).tolist()


def test_the_library_needs_no_32_bit_int(tmp_path):
    require("avr-gcc", "simavr")
    values = np.random.default_rng(0).normal(size=SIZE).astype(np.float32)
    main = AVR_MAIN % ",".join(map(str, request(values)))
    build_echo(tmp_path, ["avr-gcc", "-mmcu=atmega1284p", "-Os"], main)
    pairs = re.findall(r"([k-z])([K-Z])\.", call(tmp_path, "simavr", "-m", "atmega1284p", "echo"))
    output = bytes(16 * (ord(high) - ord("k")) + ord(low) - ord("K") for high, low in pairs)
    assert columns(decode(WorkbenchDecoder(), output))["x"] == values.tolist()


def test_the_commands_in_the_bundle_build_without_a_warning(cli, tmp_path):
    require("arm-none-eabi-gcc")
    cli("compile", "example:sine", "-o", tmp_path / "bundle")
    folder = tmp_path / "bundle" / "firmware"
    commands = (folder / "README.md").read_text("utf-8").split("```")[1].splitlines()[1:]
    for command in commands:
        call(folder, *shlex.split(command), *STRICT)
    output = subprocess.check_output(folder / "firmware.exe", input=framed(b"\x81\0"))
    assert decode(WorkbenchDecoder(), output).health.device == "this computer"
    assert (folder / "firmware.elf").exists()
    assert "NOT TRIED ON HARDWARE" in (folder / "f28p55x" / "port.c").read_text("utf-8")


def stream(pipeline, samples, machine=Machine.HOST):
    with (
        VirtualBoard(pipeline, machine) as board,
        closing(Compared(open_link(board.url), pipeline)) as source,
    ):
        blocks = read_until(source, lambda health: health.compared >= samples)
    assert (blocks[-1].health.mismatches, blocks[-1].health.notices) == (0, ())
    return blocks


def test_a_classifier_streams_validates_and_gives_its_inputs_back_as_data(tmp_path):
    net = Net((1, 3, 1, 40))
    net.conv(4, (1, 3))
    net.add("Flatten")
    net.dense(3)
    net.add("Softmax", name='p"??/\\µ')
    project = replace(project_of(net, tmp_path, "cortex-m4"), stimulus=Stimulus(rate=200))
    pipeline, recorder = Pipeline(project), Recorder(tmp_path / "r.csv")
    for block in (blocks := stream(pipeline, 8)):
        recorder.write(block)
    roles = {c.name: c.role for block in blocks for trace in block.traces for c in trace.channels}
    assert roles['p"??/\\µ_out[2]'] is Role.SCORE
    with VirtualBoard(pipeline) as board:
        assert validate_on_board(pipeline, board.url).exact_matches == 8

    inputs, output = pipeline.network.inputs, pipeline.network.outputs[0]
    times = np.concatenate([block.inferences.times for block in blocks if block.inferences])
    for label, start, end in (("a", 1, 2), ("b", 5, 5)):
        rows = read_inputs(recorder.path, inputs, output, times[start] - 1e-4, times[end] + 1e-4)
        save_labelled_inputs(rows, inputs, label, tmp_path / "set")
    saved = Pipeline(replace(project, calibration=tmp_path / "set")).data.as_given
    assert (saved.classes, saved.truth.tolist()) == (("a", "b"), [0, 0, 1])
    original = np.load(project.calibration)[[1, 2, 5]]
    np.testing.assert_array_equal(np.asarray(saved.rows["x"]), original)


def test_recurrent_state_is_carried_on_the_board(tmp_path):
    net = Net((1, 2))
    net.node("Add", net.dense(2), net.input("h", (1, 2)))
    net.add("Tanh", name="next")
    project = project_of(net, tmp_path, "cortex-m4", {"feedback": "h=next_out"})
    found = columns(*stream(Pipeline(replace(project, stimulus=Stimulus(rate=500))), 20))
    assert found["h[1]"] == [0, *found["next_out[1]"][:-1]]
    assert any(found["h[1]"])


def test_an_integer_input_takes_a_waveform(tmp_path):
    net = Net((1, 4), dtype="uint8")
    net.add("DequantizeLinear", np.float32(0.1), np.uint8(128))
    net.add("Relu")
    net.add("QuantizeLinear", np.float32(0.1), np.uint8(0), name="y")
    ramp = Stimulus(waveform=Waveform.RAMP, low=0, high=400, frequency=100, rate=200)
    project = replace(project_of(net, tmp_path, "cortex-m4"), stimulus=ramp)
    found = columns(*stream(Pipeline(project), 4))
    assert (found["x[3]"][:4], found["y_out[3]"][:2]) == ([150, 255, 150, 255], [22, 127])


def example(name, **settings):
    return Pipeline(open_source(f"example:{name}", None).with_settings(settings))


@pytest.mark.parametrize("machine", Machine)
@pytest.mark.parametrize("name", ["motor-fault", "tone-detector"])
def test_the_examples_go_from_raw_samples_to_the_emulators_decisions(name, machine):
    if machine is not Machine.HOST:
        require("arm-none-eabi-gcc", "qemu-system-arm")
    pipeline = example(name)
    with VirtualBoard(pipeline, machine) as board:
        result = validate_on_board(pipeline, board.url, most_samples=8)
    assert (result.has_passed, result.raw_chain.same_decisions) == (True, 8)
    assert result.raw_chain.feature_error < 1e-4
    assert result.latencies[0].stage == "features"


def test_overlapping_windows_stream_and_validate_with_smoothed_decisions():
    pipeline = example("tone-detector", hop=256, smoothing=3, threshold=0.9)
    blocks = stream(pipeline, 12)
    inferences = [block.inferences for block in blocks if block.inferences]
    decide = Decider(pipeline.signal_plan.decision)
    expected = [decide(row[:3]) for each in inferences for row in each.outputs]
    assert columns(*blocks)["decision"] == expected
    times = np.concatenate([each.times for each in inferences])
    assert np.median(np.diff(times)) == pytest.approx(256 / 8000)
    with VirtualBoard(pipeline) as board:
        assert validate_on_board(pipeline, board.url, most_samples=40).has_passed


def test_a_board_with_other_features_fails_although_its_model_is_the_same():
    pipeline = example("tone-detector")
    others = [example("tone-detector", taper="hamming"), example("tone-detector", frame_step=32)]
    for other in others:
        other.program = pipeline.program
    with VirtualBoard(pipeline) as board:
        result = validate_on_board(others[0], board.url, most_samples=4)
        assert (result.is_same_model, result.exact_matches) == (True, 0)
        with pytest.raises(InputError, match="other windows"):
            validate_on_board(others[1], board.url, most_samples=4)


def test_state_and_constants_go_with_a_raw_signal_and_start_afresh_at_a_gap(tmp_path):
    net = Net((1, 8))
    net.node("Add", net.dense(2), net.input("h", (1, 2)))
    net.add("Mul", net.input("gain", (1, 2)))
    net.add("Tanh", name="next")
    rows = "".join(f"{(row + 50 * (row >= 40)) / 1000},{np.sin(row)}\n" for row in range(80))
    (tmp_path / "log.csv").write_text("time,x\n" + rows)
    settings = {"feedback": "h=next_out", "constants": "gain=0.5,h=0.25", "hop": 4}
    project = project_of(net, tmp_path, "cortex-m4", settings)
    pipeline = Pipeline(replace(project, calibration=tmp_path / "log.csv", evaluation=None))
    found = columns(*stream(pipeline, 11))
    assert found["h[0]"][:11] == [0.25, *found["next_out[0]"][:8], 0.25, found["next_out[0]"][9]]
    with VirtualBoard(pipeline) as board:
        result = validate_on_board(pipeline, board.url)
    assert (result.exact_matches, result.raw_chain.same_decisions) == (18, None)
