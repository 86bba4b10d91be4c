import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
from hatchling.builders.wheel import WheelBuilder

from npu_workbench.base.runtime import OnnxSession
from npu_workbench_resources import EXAMPLES
from npu_workbench_resources.examples.sine.train import write_example

ROOT = Path(__file__).parent.parent


def test_the_wheel_works_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    packages = {path.name.split("-")[0] for path in (tmp_path / "site").iterdir()}
    assert packages == {"npu_workbench", "npu_workbench_resources", "npu_workbench_ui"}

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, encoding="utf-8")

    where = python("-c", "from npu_workbench_resources import FOLDER; print(FOLDER)")
    assert Path(where.strip()).is_relative_to(tmp_path.resolve())
    python("-m", "npu_workbench", "screenshot", "example:sine", "--view", "quantize", "-o", "q.png")
    assert (tmp_path / "q.png").read_bytes().startswith(b"\x89PNG")


def test_the_sine_example_is_what_its_script_makes(tmp_path):
    write_example(tmp_path)
    shipped = EXAMPLES / "sine"
    assert (tmp_path / "calibration.npy").read_bytes() == (shipped / "calibration.npy").read_bytes()
    # Training rounds differently on other processors, so compare what the models compute.
    for folder in (tmp_path, shipped):
        model = OnnxSession((folder / "sine.onnx").read_bytes())
        for angle in np.linspace(0, 2 * np.pi, 50, dtype=np.float32):
            assert abs(model({"angle": angle.reshape(1, 1)})["sine"] - np.sin(angle)) < 0.02
