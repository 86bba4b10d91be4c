import json

import numpy as np
import pytest
from msgspec.structs import replace

import npu_workbench as nw
from npu_workbench.project.file import load_project, save_project
from tests.support.lopsided import lopsided_net
from tests.support.nets import Net
from tests.support.projects import project_of

VENDORS_METHOD = {"accuracy_level": 0}


@pytest.fixture
def project(tmp_path):
    return project_of(lopsided_net(), tmp_path, "am67a", VENDORS_METHOD)


def sqnr_in(record):
    return next(each["quantized"] for each in record["metrics"] if each["key"] == "sqnr")


def test_the_saved_project_gives_the_gain_that_was_reported(cli, project, tmp_path):
    save_project(project, plain := tmp_path / "plain.npuproj")
    result = json.loads(cli("tune", plain, "-o", tmp_path / "tuned.npuproj", "--json").stdout)
    before, after = (
        sqnr_in(json.loads(cli("evaluate", tmp_path / f"{name}.npuproj", "--json").stdout))
        for name in ("plain", "tuned")
    )
    assert sqnr_in(result) == after > before + 10
    assert result["points"][result["choice"]]["factor"] <= 1.3
    assert load_project(plain).settings == project.settings


def test_the_evaluation_data_judges_and_has_no_say(project, tmp_path):
    results = []
    for gain in (1, 30):
        np.save(other := tmp_path / f"{gain}.npy", gain * lopsided_net().rows(5))
        results.append(nw.tune(replace(project, evaluation=other), factor=1))
    assert results[0].curve == results[1].curve
    assert results[0].passes
    assert not results[1].passes


def test_a_goal_is_met_with_16_bits_or_said_to_be_out_of_reach(project):
    met, missed = (nw.tune(project, {"sqnr": goal}) for goal in (50, 200))
    assert met.passes
    assert met.chosen.factor > 1
    assert nw.evaluate(met.project).passes
    assert "Nothing that was tried comes nearer" in missed.shortfalls[-1]


def test_ctrl_c_keeps_the_best_so_far(project):
    def stop_after_two(curve):
        if len(curve.points) == 2:
            raise KeyboardInterrupt

    result = nw.tune(project, watch=stop_after_two)
    assert result.chosen.title == "Refine"
    assert result.project.settings["refine"]
    assert not result.passes


def test_weights_get_narrower_until_they_fit_the_flash(tmp_path):
    net = Net((1, 256))
    net.dense(128)
    net.add("Relu")
    net.dense(4)
    project = replace(project_of(net, tmp_path, "f28p55x"), limits={"flash": 24_000, "sqnr": 3})
    result = nw.tune(project)
    assert result.curve.points[0].obstacles
    assert (result.project.settings["weight_bits"], result.passes) == (4, True)


def test_random_data_is_refused(cli):
    result = cli("tune", "example:sine", "--calibration", "random", status=2)
    assert "needs real samples" in result.stderr
