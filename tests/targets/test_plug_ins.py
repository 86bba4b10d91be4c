"""The manual's toy target, as a package of its own beside broken ones."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = Path(__file__).parents[2] / "docs" / "guides" / "plug-ins.md"
ENTRY_POINTS = """[npu_workbench.targets]
toy = toy_npu:TOY
absent = no_such_module:TARGET
no_target = toy_npu:BOOK
twice = toy_npu:TOY
brittle = brittle_npu:BRITTLE
"""
BRITTLE = """
import dataclasses, os
from toy_npu import TOY, Placer

BRITTLE = dataclasses.replace(TOY, name="brittle", placer=Placer(lambda _: os._exit(9)))
"""
WINDOW = """
from npu_workbench_ui.application import start_offscreen
from npu_workbench_ui.shell.window import MainWindow

application = start_offscreen()
window = MainWindow()
print(window.toolbar.target.findData("toy") > 0)
"""


@pytest.fixture
def python(tmp_path):
    module = re.search(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    assert set(re.findall(r"^(?:from|import) (\S+)", module, re.M)) == {"npu_workbench.plugin"}
    (tmp_path / "toy_npu.py").write_text(module, "utf-8")
    (tmp_path / "brittle_npu.py").write_text(BRITTLE)
    (record := tmp_path / "toy_npu-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-npu\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(ENTRY_POINTS)
    path = os.pathsep.join(filter(None, (str(tmp_path), os.environ.get("PYTHONPATH"))))

    def run(*arguments, status=0):
        environment = os.environ | {"PYTHONPATH": path}
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stderr
        return done

    return run


def test_it_is_listed_and_each_broken_one_costs_a_warning(python):
    done = python("-m", "npu_workbench", "targets")
    assert done.stdout.splitlines()[-1].split()[:3] == ["toy", "Toy", "NPU"]
    assert re.findall(r"plug-in '(\w+)'", done.stderr) == ["absent", "no_target", "twice"]


def test_it_is_compared_with_our_own_and_a_crash_costs_one_row(python):
    arguments = ("compare", "example:motor-fault", "--target", "toy,brittle,cortex-m4", "--json")
    toy, lost, cpu = json.loads(python("-m", "npu_workbench", *arguments, status=1).stdout)["runs"]
    assert (lost["result"], cpu["result"]) == ("failed", "fits")
    assert (toy["target"], cpu["target"]) == ("toy", "cortex-m4")
    assert toy["figures"]["offload"]["value"] > 50
    assert toy["figures"]["sqnr"]["value"] > 20


def test_the_window_offers_it(python):
    assert python("-c", WINDOW).stdout.strip() == "True"
