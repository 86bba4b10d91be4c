"""The real firmware, built by real compilers, against the emulator."""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.link import open_link
from npu_workbench.live.orders import Machine
from npu_workbench.live.protocols.workbench import WorkbenchDecoder
from npu_workbench.live.signals import State
from npu_workbench.live.sources import comparison
from npu_workbench.live.sources.comparison import Compared, Twin
from npu_workbench.live.sources.validator import validate_on_board
from npu_workbench.live.sources.virtual_board import VirtualBoard
from npu_workbench.program.program import program_hash
from npu_workbench.project.project import Stimulus
from npu_workbench.project.sources import open_source
from tests.codegen.toolchains import require
from tests.support import boards
from tests.support.boards import columns, decode, description, read_until, sample

ARM_TOOLS = ("arm-none-eabi-gcc", "qemu-system-arm")


@pytest.fixture(scope="module")
def sine(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NPU_WORKBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        pipeline = Pipeline(open_source("example:sine", None))
        assert program_hash(pipeline.program) == program_hash(Pipeline(pipeline.project).program)
    return pipeline


@pytest.fixture(scope="module", params=Machine)
def board(request, sine):
    require(*ARM_TOOLS[: 2 * (request.param is Machine.QEMU)])
    with VirtualBoard(sine, request.param) as board:
        yield board


def test_the_sine_firmware_matches_the_emulator_on_1000_of_1000_inputs(board, sine):
    with closing(Compared(open_link(board.url), sine)) as source:
        blocks = read_until(source, lambda health: health.compared >= 1000)
    found, health = columns(*blocks), blocks[-1].health
    ramp = np.arange(1000) * 2 * np.pi / 1000
    step = 2 * np.pi / 4096  # of the example's 12-bit ADC
    assert found["angle"][:1000] == pytest.approx(np.rint(ramp / step) * step, abs=1e-4)
    assert found["sine"] == found["sine (emulator)"]
    assert found["sine"][:1000] == pytest.approx(np.sin(ramp), abs=0.05)
    assert set(found["sine (residual)"]) == {0}
    assert (health.mismatches, health.lost_samples, health.damaged_frames) == (0, 0, 0)
    assert health.notices == ()
    timings = next(block.timings for block in blocks if block.timings)
    assert timings.stages == ("sample", "normalise", "infer", "dequantize", "output", "stream")
    assert timings.basis.endswith("not on a board")
    assert (timings.seconds[:, 2] > 0).all()


def test_it_plays_the_chosen_class_of_another_file(sine, tmp_path):
    np.savez(tmp_path / "other.npz", x=[[1.0], [2.0], [3.0], [4.0]], labels=[0, 1, 0, 1])
    stimulus = Stimulus(rate=500, data=tmp_path / "other.npz", label="1")
    pipeline = Pipeline(replace(sine.project, stimulus=stimulus))
    with VirtualBoard(pipeline) as board, closing(open_link(board.url)) as link:
        blocks = read_until(link, lambda health: health.samples >= 4)
    assert columns(*blocks)["angle"][:4] == [2, 4, 2, 4]


def test_it_can_be_unplugged_and_plugged_in_again(board):
    with closing(open_link(board.url)) as link:
        blocks = read_until(link, lambda health: health.samples > 20)
        board.unplug()
        blocks += read_until(link, lambda health: health.state is State.DISCONNECTED)
        before = blocks[-1].health.samples
        board.plug_in()
        blocks += read_until(link, lambda health: health.samples > before)
    assert columns(*blocks)["angle"][before : before + 2] == [None, 0]


def test_validation_reports_matches_accuracy_and_latency(board, sine):
    result = validate_on_board(sine, board.url, most_samples=50)
    assert (result.exact_matches, result.samples, result.has_passed) == (50, 50, True)
    assert 0 < result.accuracy.metrics[0].quantized < 0.02
    assert [each.stage for each in result.latencies][1::2] == ["infer", "total"]
    assert result.basis.endswith("not on a board")


def test_validation_points_out_another_model(board, sine):
    other = Pipeline(replace(sine.project, target="cortex-m4"))
    result = validate_on_board(other, board.url, most_samples=20)
    assert not result.has_passed
    assert result.exact_matches < 20
    assert program_hash(sine.program) in result.notices[0]


def test_validation_says_why_nothing_answers(sine, tmp_path):
    with pytest.raises(InputError, match="does not answer"):
        validate_on_board(sine, str(tmp_path / "ttyNONE"))


class Canned:
    def __init__(self, stream):
        self.read = lambda _: decode(WorkbenchDecoder(), stream)


def test_residuals_are_aligned_by_sample_across_a_loss(sine):
    twin = Twin(sine)
    outputs = {n: twin.emulated(np.float32([n]))[0] + (n == 3) for n in (0, 1, 3, 4)}
    signals = [("angle", "rad", boards.INPUT, 1), ("sine", "V", boards.OUTPUT, 1)]
    stream = description(signals=signals) + b"".join(sample(n, [n, y]) for n, y in outputs.items())
    block = Compared(Canned(stream), sine).read(0)
    assert columns(block)["sine (residual)"] == [0, 0, None, pytest.approx(1), 0]
    assert columns(block)["sine (float)"][-1] == pytest.approx(np.sin(4), abs=0.01)
    assert all(trace.times.tolist() == block.traces[0].times.tolist() for trace in block.traces)
    assert {trace.channels[-1].unit for trace in block.traces} == {"V"}
    assert (block.health.compared, block.health.mismatches) == (4, 1)
    assert "its hash is feed" in block.health.notices[0]


def test_a_board_with_other_sizes_is_shown_but_not_compared(sine):
    signals = [("x", "", boards.INPUT, 2), ("y", "", boards.OUTPUT, 1)]
    block = Compared(Canned(description(signals=signals) + sample(0, [1, 2, 3])), sine).read(0)
    assert (block.health.compared, len(block.traces)) == (0, 1)
    assert "2 input and 1 output" in block.health.notices[0]


def test_a_slow_emulator_skips_samples_and_says_so(sine, monkeypatch):
    monkeypatch.setattr(comparison, "_BUDGET_SECONDS", -1)
    health = Compared(Canned(description() + sample(0) + sample(1)), sine).read(0).health
    assert health.compared == 1
    assert "slower than the board" in health.notices[1]


def processes_in(folder):
    def command(path):
        try:
            return path.read_bytes()
        except OSError:
            return b""

    return [p for p in Path("/proc").glob("[0-9]*/cmdline") if bytes(folder) in command(p)]


@pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")
def test_a_kill_leaves_the_recording_and_no_process(tmp_path):
    require(*ARM_TOOLS)
    (scratch := tmp_path / "scratch").mkdir()
    recording = tmp_path / "r.csv"
    command = ["monitor", "example:sine", "--virtual", "qemu", "--record", recording]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        [sys.executable, "-m", "npu_workbench", *command], env=environment
    ) as run:
        while run.poll() is None and not (recording.exists() and recording.stat().st_size > 5000):
            time.sleep(0.05)
        running, recorded = processes_in(scratch), recording.read_bytes()
        run.kill()
    assert len(running) == 2
    end = time.monotonic() + 60
    while processes_in(scratch):
        assert time.monotonic() < end
        time.sleep(0.05)
    assert not list(scratch.glob("npu-workbench-*"))
    assert recording.read_bytes().startswith(recorded)
    assert recorded.startswith(b"time,angle,sine,")
