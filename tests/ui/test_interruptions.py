"""Jobs that are killed, cancelled or overtaken, and a window that is killed."""

import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest
from PySide6.QtWidgets import QMessageBox

from npu_workbench.api import models
from npu_workbench.base.progress import Stage, Step
from npu_workbench.compiler.vendor.tools import save_locations
from npu_workbench.project.file import save_project
from npu_workbench_ui.compile.stages import StageList
from tests.support.faults import compile_held, contents, descendants, wait_until, wait_until_gone
from tests.support.nets import Net
from tests.support.projects import project_of
from tests.support.vendor_results import NEVER_ENDS, stand_in

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks for processes in /proc")


def convolutions(count):
    net = Net((1, 4, 8, 8))
    for _ in range(count):
        net.conv(4)
    return net


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def work(tmp_path):
    (folder := tmp_path / "work").mkdir()
    save_project(project_of(convolutions(2), folder, "f28p55x"), folder / "p.npuproj")
    return folder


@pytest.fixture
def compile_until(user, monkeypatch, tmp_path):
    """Returns what lets the compile go on."""

    def start(stage):
        with monkeypatch.context() as patch:
            patch.setattr(models, "compile_into", partial(compile_held, stage, tmp_path / "held"))
            user.click(user.window.toolbar.compile)
        user.wait_for((tmp_path / "held").exists)
        return (tmp_path / "held").unlink

    return start


def test_a_worker_killed_while_it_writes_leaves_the_earlier_bundle(user, work, compile_until):
    user.open(work / "p.npuproj")
    user.click(user.window.toolbar.compile)
    user.wait()
    before, compiling = contents(work), user.window.compile
    user.session.change_settings({"weight_bits": 4})
    compile_until(Stage.BUNDLE)
    assert contents(work) != before
    os.kill(user.session.heavy.worker.process_id, 9)
    user.wait()
    assert "try again" in compiling.complaint.message
    assert compiling.stages.rows[Stage.BUNDLE].status.text() == "failed"
    assert contents(work) == before
    assert user.session.quantization.answers(user.session.project)


@pytest.mark.parametrize("is_cancelled", [True, False])
def test_the_c_compiler_and_its_files_go_with_the_worker(
    user, work, scratch, tmp_path, monkeypatch, is_cancelled
):
    flag = tmp_path / "compiling"
    never_ends = f"import time\nPath({str(flag)!r}).touch()\ntime.sleep(600)"
    monkeypatch.setenv("CC", str(stand_in(tmp_path / "bin", "cc", never_ends)))
    user.open(work / "p.npuproj")
    user.click(user.window.toolbar.compile)
    user.wait_for(flag.exists)
    worker = user.session.heavy.worker.process_id
    (compiler,) = descendants(worker)
    assert list(scratch.rglob("*.c"))
    user.click(user.window.compile.cancel) if is_cancelled else os.kill(worker, 9)
    user.wait_for(lambda: not user.session.compilation.is_running)
    wait_until_gone([compiler])
    assert not list(scratch.rglob("*.c"))


def test_a_compile_that_is_overtaken_answers_nothing_newer(user, work, compile_until):
    session = user.session
    user.open(work / "p.npuproj")
    two_layers = session.quantization.result.weight_bytes
    go_on = compile_until(Stage.CHECK)
    convolutions(1).save(work)
    user.window.commands["reload"].trigger()
    go_on()
    user.wait()
    assert session.compilation.result.quantization.weight_bytes == two_layers
    assert not session.compilation.answers(session.project)
    assert session.quantization.result.weight_bytes == two_layers // 2

    go_on = compile_until(Stage.CHECK)
    user.pick(user.window.toolbar.target, "TI AM67A")
    go_on()
    user.wait()
    assert session.compilation.answered.target == "f28p55x"
    assert session.quantization.answered.target == session.budgets.answered.target == "am67a"


def test_fixes_are_sought_again_in_a_reloaded_model(user, tmp_path):
    fixer, net = user.window.model.fixer, Net((1, 4, 16, 16))
    net.add("MaxPool", kernel_shape=[5, 5], pads=[2] * 4)
    user.pick(user.window.toolbar.target, "TI AM67A")
    user.open(net.save(tmp_path))
    user.wait_for(lambda: fixer.offers)
    convolutions(1).save(tmp_path)
    user.window.commands["reload"].trigger()
    assert not fixer.offers
    user.wait_for(lambda: fixer.search.answers(user.session.project))
    assert not fixer.offers


def test_cancelling_an_opening_leaves_the_open_project_placed(user, work):
    user.open(work / "p.npuproj")
    user.pick(user.window.toolbar.target, "TI AM67A")
    user.session.open(user.session.project)
    user.session.cancel()
    user.wait()
    assert user.session.inspection.answers(user.session.project)


def test_an_edit_made_while_another_project_opens_is_asked_about(user, work):
    user.open(work / "p.npuproj")
    user.will_answer(QMessageBox.Cancel)
    user.press("open")
    user.session.change_settings({"refine": True})
    user.wait()
    assert user.session.project.settings == {"refine": True}


WINDOW = """
from npu_workbench.project.sources import open_source
from npu_workbench.targets.catalog import TARGETS
from npu_workbench_ui.application import run_window
from npu_workbench_ui.compile.vendor_tools import VendorRun
from tests.support.faults import hog_with_a_board

def begin(window):
    session, run = window.session, VendorRun(window.session)
    session.opened.connect(lambda: session.live.submit("board", hog_with_a_board))
    session.live.replied.connect(lambda reply: reply.ticket and run.start())
    session.open(open_source("example:sine", None))

run_window(TARGETS[0], begin)
"""


def test_nothing_outlives_a_window_that_is_killed(tmp_path, scratch, request):
    def started_tools():
        logs = "".join(log.read_text() for log in tmp_path.rglob("build.log"))
        return re.search("processes .* started", logs)

    tools = stand_in(tmp_path / "bin", "tvmc", NEVER_ENDS).parent
    save_locations("TI MCU NPU", {"PATH": str(tools), "C2000_CG_ROOT": str(tools)})
    command, root = [sys.executable, "-c", WINDOW], request.config.rootpath
    with subprocess.Popen(command, cwd=root, env=os.environ | {"HOME": str(tmp_path)}) as window:
        try:
            line = wait_until(started_tools)[0]
            family = descendants(window.pid)
            programs = {Path(f"/proc/{each}/exe").resolve().parent.name for each in family}
        finally:
            window.kill()
    assert set(map(int, re.findall(r"\d+", line))) < set(family)
    assert "firmware" in programs
    wait_until_gone(family)
    assert not list(scratch.glob("npu-workbench-*"))


def test_a_stage_that_the_cache_passed_by_is_not_blamed(qapp):
    stages = StageList()
    for stage in (Stage.OPEN, Stage.PLACE, Stage.QUANTIZE):
        stages.advance(Step(stage, 1.0))
    stages.halt("failed")
    assert [s for s, row in stages.rows.items() if row.status.text() == "failed"] == [
        Stage.EVALUATE
    ]
