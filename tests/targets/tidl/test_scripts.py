"""The hand-off's scripts against a stand-in for TI's provider, and their results read back."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from msgspec.structs import replace
from PIL import Image

from npu_workbench.api.vendor import read_back
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.samples import spread
from npu_workbench.project.file import save_project
from npu_workbench.project.project import Project
from npu_workbench.settings.options import Choice, Count, Flag, NameList
from npu_workbench.targets.tidl.compile_options import passed_on_options
from npu_workbench.targets.tidl.option_kinds import Fraction, Prototxt
from npu_workbench.targets.tidl.socs import AM67A
from tests.support import tidl_provider
from tests.support.handoffs import HOSTILE, handed_over, run_script
from tests.support.nets import Net
from tests.support.projects import project_of
from tests.targets.tidl.test_delegate import in_int8
from tests.targets.tidl.test_handoff import FRAMES, WIDE_WEIGHTS, classifier, hand_over

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="TI's tools need Linux")


def seen_in(artifacts):
    return json.loads((artifacts / "subgraph_0_tidl_net.bin").read_bytes())


@pytest.fixture(scope="module")
def compiled_once(tmp_path_factory):
    """A classifier of labelled pictures, with default settings."""
    folder, random = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for index in range(20):
        (home := folder / "data" / "abcde"[index % 5]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (8, 8, 3), np.uint8)).save(home / f"{index}.png")
    settings = {"mean": "120,125,130", "scale": "1/64", "channel_order": "bgr"}
    settings |= {"resize": "crop", "crop_fraction": 0.8, "classes": "a,b,c,d,e"}
    project = Project(classifier().save(folder), "am67a", folder / "data").with_settings(settings)
    vendor = handed_over(project, folder)[2]
    run_script(vendor, "compile.py")
    return project, vendor


@pytest.fixture
def compiled(compiled_once, tmp_path):
    """In another place than where it was compiled, as on a board."""
    return compiled_once[0], shutil.copytree(compiled_once[1], tmp_path / "copy")


def test_a_run_on_the_board_is_read_back_as_accuracy_and_latency(compiled, cli, tmp_path):
    project, vendor = compiled
    assert "Latency: 5.00 ms" in run_script(vendor, "infer.py", board=True).stdout
    found, emulated = read_back(project, vendor), Pipeline(project).accuracy.metrics[0]
    assert (found.problems, found.disagreements, found.subgraphs) == ((), (), 1)
    assert (found.run.place, found.run.time.total, found.run.time.accelerator) == (
        "the board",
        5e-3,
        4e-3,
    )
    assert found.facts["DDR traffic"] == "3.0 MB read, 0.5 MB written"
    assert (found.run.metrics[0].key, found.run.metrics[0].float_model) == (
        "top1",
        emulated.float_model,
    )

    with_results = replace(project, results=(vendor / "artifacts" / "measured.json",))
    save_project(with_results, tmp_path / "p.npuproj")
    assert "Run on" in cli("read-back", tmp_path / "p.npuproj").stdout
    record = json.loads(cli("read-back", tmp_path / "p.npuproj", "--json").stdout)
    assert record["run"]["time"]["total"] == 5e-3

    refitted = budgets_of(Pipeline(with_results)).latency
    assert (refitted.is_refitted, refitted.seconds) == (True, pytest.approx(5e-3))
    widened = with_results.with_settings({WIDE_WEIGHTS: "second"})
    assert budgets_of(Pipeline(widened)).latency.seconds > refitted.seconds
    stale = read_back(widened).run
    assert (stale.is_current, stale.metrics) == (False, ())

    without_data = read_back(replace(with_results, calibration=None))
    assert (without_data.run.time.total, without_data.run.metrics) == (5e-3, ())
    assert "It had other samples" in without_data.problems[0].text

    (path,) = with_results.results
    path.write_text(path.read_text()[:-50])
    with pytest.raises(InputError, match=r"measured\.json is damaged"):
        read_back(with_results)


def test_wrong_outputs_fail_the_script_and_the_read_back(compiled):
    project, vendor = compiled
    assert "too far" in run_script(vendor, "infer.py", status=1, board=True, gain=-1).stderr
    found = read_back(project, vendor)
    assert found.has_failed
    assert found.run.is_ruined


def test_the_float_route_is_one_flag_away_and_the_host_gives_no_latency(compiled):
    project, vendor = compiled
    assert "Run compile.py first" in run_script(vendor, "infer.py", "--float", status=1).stderr
    run_script(vendor, "compile.py", "--float")
    run_script(vendor, "infer.py", "--float")
    assert seen_in(vendor / "artifacts-float")["model"] == "model-float.onnx"
    found = read_back(project, vendor / "artifacts-float")
    assert (found.run.place, found.run.time) == ("TI's host emulation, by the float route", None)
    assert found.run.metrics
    assert not found.problems


def test_the_result_is_laid_out_for_the_apps_of_the_sdk(compiled, tmp_path):
    folder = tmp_path / "zoo"
    run_script(compiled[1], "package.py", folder)
    param, dataset = (
        yaml.safe_load((folder / f"{n}.yaml").read_text()) for n in ("param", "dataset")
    )
    session = param["session"]
    assert (folder / session["model_path"]).read_bytes() == (
        compiled[1] / "model.onnx"
    ).read_bytes()
    assert (folder / session["artifacts_folder"] / "allowedNode.txt").exists()
    assert (session["input_mean"], session["input_scale"]) == ([120, 125, 130], [1 / 64] * 3)
    assert param["preprocess"] == {
        "resize": [10, 10],
        "crop": [8, 8],
        "data_layout": "NCHW",
        "reverse_channels": True,
    }
    assert param["task_type"] == "classification"
    assert [(each["id"], each["name"]) for each in dataset["categories"]] == list(
        enumerate("abcde")
    )
    assert "exists already" in run_script(compiled[1], "package.py", folder, status=1).stderr


def test_a_yolo_with_the_detection_layer_is_laid_out_as_a_detector(corpus, tmp_path):
    model, pictures = corpus / "models/yolov8n_320.onnx", tmp_path / "pictures"
    pictures.mkdir()
    shutil.copy(min((corpus / "data/photos/calibration").iterdir()), pictures)
    settings = {"object_detection:meta_arch_type": 8, "scale": "1/255", "accuracy_level": 0}
    hand_off = handed_over(Project(model, "am67a", pictures).with_settings(settings), tmp_path)[1]
    param = yaml.safe_load(hand_off.files["sdk/param.yaml"])
    assert (param["task_type"], param["preprocess"]["crop"]) == ("detection", [320, 320])
    assert param["postprocess"]["formatter"] == {"src_indices": [5, 4], "dst_indices": [4, 5]}


def test_no_preprocessing_is_made_up_for_prepared_arrays(tmp_path):
    vendor = hand_over(classifier(), tmp_path)[2]
    assert "mean and scale" in run_script(vendor, "package.py", tmp_path / "zoo", status=1).stderr


def test_a_transformer_is_compiled_and_run_with_the_optimizer_off(tmp_path):
    net = Net((1, 4, 4))
    net.add("Softmax")
    net.add("MatMul", "x")
    project = project_of(net, tmp_path, "am67a")
    vendor = handed_over(project, tmp_path)[2]
    (entry,) = yaml.safe_load((vendor / "config.yaml").read_text())["models"].values()
    run_script(vendor, "compile.py")
    run_script(vendor, "infer.py", board=True)
    assert (entry["disable_onnx_optimizer"], seen_in(vendor / "artifacts")["optimizes"]) == (
        True,
        False,
    )
    assert not read_back(project, vendor).problems


def test_a_quantized_tflite_file_goes_through_the_delegate(tmp_path):
    project = Project(in_int8().save(tmp_path), "am67a")
    vendor = handed_over(project, tmp_path)[2]
    (package := tmp_path / "site" / "tflite_runtime").mkdir(parents=True)
    shutil.copy(
        Path(tidl_provider.__file__).with_name("tidl_delegate.py"), package / "interpreter.py"
    )
    run_script(vendor, "compile.py")
    run_script(vendor, "infer.py", board=True)
    found = read_back(project, vendor)
    assert (found.has_failed, found.run.time.total, any(found.nodes)) == (False, 5e-3, False)
    assert found.run.metrics


def test_the_script_feeds_exactly_the_calibration_frames(tmp_path):
    net = Net((1, 4))
    net.add("Add", net.input(HOSTILE, (1, 4)))
    rows = {HOSTILE: net.rows(), "x": net.rows()}
    np.savez(tmp_path / "data.npz", **rows)
    model = net.save(tmp_path, name=f"{HOSTILE.replace('/', '')}.onnx")
    project = Project(model, "tda4vm", calibration=tmp_path / "data.npz")
    vendor = handed_over(project.with_settings({FRAMES: 2, "tools": "11_00_06_00"}), tmp_path)[2]
    run_script(vendor, "compile.py", environment={"LD_LIBRARY_PATH": ""})
    seen = seen_in(vendor / "artifacts")
    assert seen["frames"] == [
        {name: [rows[name][i].tolist()] for name in rows} for i in spread(8, 2)
    ]
    assert seen["soc"] == "am68pa"
    assert "empty folder" in run_script(vendor, "compile.py", status=1).stderr


def other_than_default(option, prototxt):
    match option:
        case Flag():
            return int(not option.default)
        case Count():
            return option.default + 1
        case Choice():
            return list(option.choices)[-1]
        case Fraction():
            return 1.0
        case Prototxt():
            return str(prototxt)
    return "relu_out" if isinstance(option, NameList) else "1"


def test_every_option_reaches_tis_provider(tmp_path):
    (prototxt := tmp_path / "heads.prototxt").write_text("name: 'heads'")
    settings = {each.key: other_than_default(each, prototxt) for each in passed_on_options(AM67A)}
    settings["advanced_options:c7x_firmware_version"] = "11_01_06_00"
    vendor = hand_over(classifier(), tmp_path, settings)[2]
    run_script(vendor, "compile.py")
    seen = seen_in(vendor / "artifacts")["options"]
    for key, value in settings.items():
        if value == str(prototxt):
            assert (vendor / seen[key]).read_text() == "name: 'heads'"
        else:
            assert seen[key] == str(value)
    unset = tidl_provider.OPTIONS.keys() - seen.keys()
    assert unset <= {option.key for option in Project(vendor, "am67a").chip.options}


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"writes_nothing": True}, "no network binary"),
        ({"says": "*   Network compiler returned with error   *"}, "reports: Network compiler"),
        ({"environment": {"SOC": "J721E"}}, "this model is for J722S"),
        ({"environment": {"TIDL_TOOLS_PATH": ""}}, "Set TIDL_TOOLS_PATH"),
        ({"environment": {"PYTHONPATH": ""}}, "has no TIDLCompilationProvider"),
    ],
)
def test_the_script_says_why_it_fails(compiled, how, message):
    project, vendor = compiled
    shutil.rmtree(vendor / "artifacts")
    assert message in run_script(vendor, "compile.py", status=1, **how).stderr
    if "says" in how:
        assert read_back(project, vendor).has_failed
        assert "The compile failed" in run_script(vendor, "infer.py", status=1).stderr
