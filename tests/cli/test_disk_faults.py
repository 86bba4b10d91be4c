"""A disk that refuses: what was there stays, and the message helps."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError
from npu_workbench.live.recording import Recorder
from npu_workbench.live.signals import FULL_SCALE, Block, Channel, Health, State, Trace
from npu_workbench.live.sources.replay import Recording
from npu_workbench.live.takes import save_labelled
from npu_workbench.project.file import save_project
from npu_workbench.project.sources import open_source
from tests.support.faults import contents, room_for, wait_until
from tests.support.vendor_results import stand_in

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and modes")


@pytest.fixture
def work(tmp_path, cli, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    save_project(open_source("example:sine", None), folder / "p.npuproj")
    for command in WRITERS:
        cli(*command.split())
    return folder


WRITERS = [
    "compile p.npuproj --set generate_c=never -o bundle",
    "run bundle --input random -o out.npz",
    "fix p.npuproj -o fixed.onnx",
]


def test_a_full_disk_costs_nothing_that_was_there(cli, work, monkeypatch, tmp_path):
    monkeypatch.setenv("NPU_WORKBENCH_CACHE", str(cache := tmp_path / "full cache"))
    before = contents(work)
    with room_for(40):
        messages = [cli(*command.split(), status=2).stderr for command in WRITERS]
        assert "SQNR" in cli("evaluate", "p.npuproj").stdout
        with pytest.raises(InputError, match=r"p\.npuproj: .*Choose a place"):
            save_project(open_source("example:sine", "am67a"), work / "p.npuproj")
    for command, message in zip(WRITERS, messages, strict=True):
        assert command.split()[-1] in message
        assert "Choose a place" in message
        assert "partial" not in message
    assert (contents(work), contents(cache)) == (before, {})


def test_what_is_read_only_stays(cli, work, monkeypatch):
    # The superuser may write anything, so the system's answer is worked out from the owner's bits.
    monkeypatch.setattr(os, "access", lambda path, wish: Path(path).stat().st_mode >> 6 & wish)
    for name in ("bundle/vendor/model.onnx", "out.npz", "fixed.onnx"):
        (work / name).chmod(0o444)
    for command in WRITERS:
        assert "read-only. Change its permissions" in cli(*command.split(), status=2).stderr


def test_a_replaced_file_keeps_its_link_and_mode(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), real.read_text("utf-8"), real.stat().st_mode & 0o777) == (
        1,
        "new",
        0o600,
    )
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="not a file"), replacing(pipe):
        pass


def test_a_full_temporary_folder_is_no_internal_error(cli, monkeypatch):
    def refuse(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tempfile, "mkdtemp", refuse)
    message = cli("monitor", "example:sine", "--seconds", 1, status=2).stderr
    assert "temporary file (see TMPDIR): No space left on device. Free some space" in message


def test_a_recording_on_a_full_disk_ends_with_a_whole_row(tmp_path):
    recorder, channels = Recorder(tmp_path / "r.csv"), (Channel("a"),)

    def block(time):
        trace = Trace(channels, np.array([time]), np.array([[1.2345]]))
        return Block(Health(State.STREAMING), (trace,))

    recorder.write(block(0.0))
    size = recorder.path.stat().st_size
    with room_for(size + 15), pytest.raises(InputError, match="more than 1 rows"):
        recorder.write(block(1.0))
    assert list(Recording(recorder.path)) == [[0.0, 1.2345]]


@pytest.mark.parametrize("unit", ["g", FULL_SCALE])
def test_a_take_on_a_full_disk_leaves_the_data_set_as_it_was(tmp_path, unit):
    stretch = Trace((Channel("a", unit),), np.arange(800) / 8000, np.full((800, 1), 0.125))
    save_labelled(stretch, "idle", data := tmp_path / "data")
    before = sorted(data.rglob("*")), contents(data)
    for label in ("idle", "fault"):
        with room_for(200), pytest.raises(InputError, match="Choose a place"):
            save_labelled(stretch, label, data)
    assert (sorted(data.rglob("*")), contents(data)) == before


def test_a_command_that_is_ended_clears_up(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    never_ends = "import time\nPath('compiling').touch()\ntime.sleep(600)"
    variables = {"TMPDIR": str(scratch), "CC": str(stand_in(tmp_path / "bin", "cc", never_ends))}
    command = [sys.executable, "-m", "npu_workbench", "compile", "example:sine", "-o", "bundle"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables) as run:
        wait_until(lambda: list(scratch.glob("*/compiling")))
        run.terminate()
    assert run.returncode == 128 + signal.SIGTERM
    assert not list(scratch.glob("npu-workbench-*"))
