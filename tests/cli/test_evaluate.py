import json

import numpy as np
import pytest

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.file import load_project
from npu_workbench.tuning.curve import SearchGoal
from npu_workbench.tuning.search import search
from tests.support.lopsided import lopsided_net
from tests.support.nets import Net
from tests.support.projects import project_of

WEIGHTS = "advanced_options:params_16bit_names_list"
OUTPUTS = "advanced_options:output_feature_16bit_names_list"


@pytest.fixture
def source(tmp_path):
    project = project_of(lopsided_net(), tmp_path, "am67a")
    data = ("--calibration", project.calibration)
    return (
        project.model,
        "--target",
        "am67a",
        *data,
        "--set",
        "accuracy_level=2",
        "--set",
        ("advanced_options:calibration_iterations=1"),
    )


def test_evaluate_prints_metrics_the_culprit_and_the_next_step(cli, source):
    text = cli("evaluate", *source).stdout
    assert "emulated, 8 calibration samples" in text
    assert text.split("Cause\n")[1].startswith("culprit")
    assert "npu-workbench tune" in text


def test_json_agrees_with_the_labels_and_a_missed_limit_fails(cli, source, tmp_path):
    net = lopsided_net()
    rows, model = net.rows(30), net.in_onnxruntime()
    labels = [model.by_position([row[None]])[0].argmax() for row in rows]
    np.savez(tmp_path / "held.npz", x=rows, labels=labels)
    arguments = ("evaluate", *source, "--evaluation", tmp_path / "held.npz", "--json")
    result = json.loads(
        cli(*arguments, "--limit", "top1=10", "--limit", "sqnr=90", status=1).stdout
    )
    top_1 = result["metrics"][0]
    assert (top_1["key"], top_1["float_model"], result["samples"]) == ("top1", 100, 30)
    assert np.trace(result["confusion"]["quantized"]) == round(top_1["quantized"] * 0.3)
    assert [limit["is_met"] for limit in result["limits"]] == [True, False]
    assert result["layers"][0]["name"] == "culprit"
    assert sum(layer["share"] for layer in result["layers"]) == pytest.approx(1)
    cli(*arguments, "--limit", "top1=10", "--limit", "max_error=100")


def test_random_calibration_is_flagged_on_every_table(cli, source):
    for command, tables in (("evaluate", 2), ("widen", 1)):
        text = cli(command, *source, "--calibration", "random").stdout
        assert text.count("random calibration") == tables


def test_widen_finds_the_one_layer_that_meets_the_goal(cli, source, tmp_path):
    plain = json.loads(cli("evaluate", *source, "--json").stdout)["metrics"][0]["quantized"]
    saved, goal = tmp_path / "wide.npuproj", f"sqnr={plain + 6}"
    text = cli("widen", *source, "--goal", goal, "-o", saved).stdout
    lists = [load_project(saved).settings.get(key, ()) for key in (WEIGHTS, OUTPUTS)]
    assert sum(lists, ()) == ("relu3_out",)
    assert "_names_list=relu3_out" in text
    cli("evaluate", saved, "--limit", goal)


def test_a_factor_is_kept_and_the_evaluation_data_has_no_say(cli, source, tmp_path):
    curves = []
    for gain in (1, 30):
        np.save(other := tmp_path / f"{gain}.npy", gain * lopsided_net().rows(5))
        curves.append(json.loads(cli("widen", *source, "--evaluation", other, "--json").stdout))
    assert curves[0] == curves[1]
    whole = curves[0]["points"]
    assert [p["factor"] for p in whole] == sorted(p["factor"] for p in whole)
    assert whole[-1]["metrics"][0]["quantized"] > whole[0]["metrics"][0]["quantized"] + 30
    factor = (1 + whole[-1]["factor"]) / 2
    curve = json.loads(cli("widen", *source, "--mixed-precision-factor", factor, "--json").stdout)
    assert 1 < curve["points"][curve["choice"]]["factor"] <= factor


def test_a_goal_out_of_reach_fails_and_saves_nothing(cli, source, tmp_path):
    result = cli("widen", *source, "--goal", "sqnr=200", "-o", tmp_path / "x.npuproj", status=1)
    assert "No lists meet the goal" in result.stderr
    assert not (tmp_path / "x.npuproj").exists()


def test_no_layer_is_pushed_off_the_accelerator(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(8, pads=[1] * 4)
    net.add("ConvTranspose", net.weights(8, 4, 2, 2), strides=[2, 2])
    project = project_of(net, tmp_path, "am67a", {"accuracy_level": 0})
    widest = search(project, SearchGoal(lists_only=True)).points[-1]
    assert any(widest.settings.values())
    inspection = Pipeline(project.with_settings(widest.settings)).inspection
    assert inspection.count(Placement.ACCELERATOR) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("evaluate", "--limit", "top1=50"), "no top1"),
        (("widen", "--goal", "mae=1"), "no mae"),
        (("widen", "--factor", "0.5"), "above 1"),
        (("widen", "--set", "tensor_bits=16"), "16 bits already"),
        (("widen", "--target", "cortex-m4"), "no lists of 16-bit layers"),
        (("widen", "--factor", "2", "-o", "model.onnx"), "must end in .npuproj"),
    ],
)
def test_what_cannot_be_answered_is_refused(cli, source, arguments, message):
    assert message in cli(arguments[0], *source, *arguments[1:], status=2).stderr
