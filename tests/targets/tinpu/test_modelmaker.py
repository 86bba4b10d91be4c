import shutil

import yaml

from npu_workbench.project.sources import open_source
from tests.support.handoffs import handed_over


def test_modelmaker_finds_the_model_before_and_after_it_changes_folder(tmp_path):
    _, hand_off, vendor = handed_over(open_source("example:sine", "f28p55x"), tmp_path)
    start = shutil.move(vendor, tmp_path / "on another computer")
    config = yaml.safe_load((start / "modelmaker.yaml").read_text("ascii"))
    project = start / "data" / "projects" / config["dataset"]["dataset_name"]
    for folder in (start, project / "run" / config["common"]["run_name"] / "compilation"):
        model = folder / config["compilation"]["model_path"]
        assert model.read_bytes() == hand_off.files["model.onnx"]
