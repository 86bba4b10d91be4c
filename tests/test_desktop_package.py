"""The built desktop package on Linux, with no Python to be found. It is not built here:

python packaging/bootstrap.py package
NPU_WORKBENCH_PACKAGE=dist/npu-workbench pytest tests/test_desktop_package.py
"""

import csv
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from npu_workbench.project.sources import examples
from npu_workbench_resources import EXAMPLES

PACKAGE = os.environ.get("NPU_WORKBENCH_PACKAGE")
TOOLS = ("gcc", "as", "ld")
PATIENCE_SECONDS = 300

pytestmark = pytest.mark.skipif(not PACKAGE, reason="NPU_WORKBENCH_PACKAGE is not set")


@pytest.fixture
def program():
    return Path(PACKAGE).resolve() / "npu-workbench"


@pytest.fixture
def environment(tmp_path):
    (tools := tmp_path / "bin").mkdir()
    for name in TOOLS:
        (tools / name).symlink_to(shutil.which(name))
    return {"PATH": str(tools), "HOME": str(tmp_path), "LANG": "C.UTF-8"}


@pytest.fixture
def run(program, environment, tmp_path):
    def run(*arguments, status=0):
        done = subprocess.run(
            [program, *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def display():
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1366x768x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.mark.parametrize("example", examples(), ids=lambda example: example.source)
def test_every_example_opens(run, example):
    assert '"placement"' in run("check", example.source, "--json")


def test_it_compiles_and_its_c_gives_what_the_emulator_gives(run, tmp_path):
    run("compile", "example:sine", "-o", "sine")
    for engine in ("emulator", "c"):
        data = EXAMPLES / "sine" / "calibration.npy"
        run("run", "sine", "--input", data, "--engine", engine, "-o", f"{engine}.npz")
    emulated, built = (np.load(tmp_path / name)["sine"] for name in ("emulator.npz", "c.npz"))
    assert np.ptp(emulated) > 1.9
    np.testing.assert_array_equal(built, emulated)


@pytest.mark.parametrize(("view", "words"), [("graph", "dense2"), ("quantize", "Output SQNR")])
def test_workers_lay_out_and_quantize_for_a_screenshot(run, tmp_path, view, words):
    run("screenshot", "example:sine", "--view", view, "-o", "view.svg")
    assert words in (tmp_path / "view.svg").read_text("utf-8")


def test_a_virtual_board_is_recorded(run, tmp_path):
    run("monitor", "example:sine", "--seconds", "5", "--record", "sine.csv")
    assert len(list(csv.DictReader((tmp_path / "sine.csv").read_text("utf-8").splitlines()))) > 10


def test_other_programs_do_not_get_its_libraries(run, environment, tmp_path):
    (compiler := tmp_path / "bin" / "cc").write_text(
        f'#!/bin/sh\necho "$LD_LIBRARY_PATH" > "{tmp_path}/seen"\nexec gcc "$@"\n'
    )
    compiler.chmod(0o755)
    environment["LD_LIBRARY_PATH"] = "/opt/own"
    run("compile", "example:sine", "-o", "sine")
    assert (tmp_path / "seen").read_text("utf-8").strip() == "/opt/own"


def test_extras_are_left_out_and_the_advice_is_not_pip(run, program):
    for arguments in (["check", "--target", "htp-sm8650"], ["train", "-o", "trained"]):
        advice = run(*arguments, "example:sine", status=2)
        assert "The desktop package leaves it out" in advice
    names = [path.name.lower() for path in program.parent.rglob("*")]
    unwanted = ("libqnn", "onnxruntime_qnn", "libtorch", "libreadline")
    assert not [name for name in names if name.startswith(unwanted)]


def test_the_notices_hold_the_licences_that_ask_for_that(program):
    notices = (program.parent / "THIRD-PARTY-NOTICES.txt").read_text("utf-8")
    for text in (
        "Version 3, 29 June 2007",
        "Version 2.1, February 1999",
        "Eclipse Public License -",
    ):
        assert text in notices


def test_the_window_opens_a_project_and_starts_another(program, environment, display, tmp_path):
    def xdotool(*arguments):
        done = subprocess.run(
            ["xdotool", *arguments], env=on_screen, capture_output=True, text=True
        )
        return done.stdout.split()

    def window_titled(title):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := xdotool("search", "--onlyvisible", "--name", title)):
            assert first.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.2)
        return found[0]

    on_screen = os.environ | {"DISPLAY": display}
    command = [program, "--from-desktop", EXAMPLES / "sine" / "sine.npuproj"]
    with subprocess.Popen(command, env=environment | {"DISPLAY": display}) as first:
        try:
            opened = window_titled("^sine.npuproj .* NPU Workbench$")
            xdotool("windowfocus", "--sync", opened, "sleep", "1", "key", "ctrl+n")
            window_titled("^NPU Workbench$")
            xdotool("windowfocus", "--sync", opened, "sleep", "1", "key", "ctrl+q")
            assert first.wait(PATIENCE_SECONDS) == 0
        finally:
            first.kill()  # The other ends with the display.
    logs = "".join(path.read_text("utf-8") for path in tmp_path.rglob("logs/*.log"))
    assert "(desktop package)" in logs
    assert "Traceback" not in logs
