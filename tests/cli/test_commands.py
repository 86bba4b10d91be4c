import json

import numpy as np
import pytest

from npu_workbench_resources import EXAMPLES
from tests.support.nets import Net

SINE = EXAMPLES / "sine"


def test_check_lists_every_node_in_the_files_order(cli, tmp_path):
    net = Net(("n", 4, "h", 8))
    size = net.add("Shape")
    net.node("MaxPool", "x", kernel_shape=[5, 5], pads=[2] * 4)
    net.add("Reshape", size)
    net.add("Relu")
    model = net.save(tmp_path)
    report = json.loads(
        cli("check", model, "--target", "J722S", "--shape", "x=1,4,8,8", "--json").stdout
    )
    assert report["subgraphs"] == 1
    assert [(node["name"], node["placement"]) for node in report["nodes"]] == [
        ("shape0", "folded"),
        ("maxpool1", "fallback"),
        ("reshape2", "accelerator"),
        ("relu3", "accelerator"),
    ]
    (reason,) = report["nodes"][1]["reasons"]
    assert "5×5" in reason["message"]
    assert "https://" in reason["source"]
    assert reason["rule"]
    assert reason["remedy"]


def test_the_sine_example_compiles_and_both_engines_draw_a_sine(cli, tmp_path):
    cli("compile", "example:sine", "-o", tmp_path / "bundle")
    angles = np.linspace(0, 2 * np.pi, 100)
    np.save(data := tmp_path / "angles.npy", angles)
    results = []
    for engine in ("emulator", "reference"):
        cli(
            "run",
            tmp_path / "bundle",
            "--input",
            data,
            "-o",
            tmp_path / "y.npz",
            "--engine",
            engine,
        )
        with np.load(tmp_path / "y.npz") as outputs:
            results.append(outputs["sine"])
    np.testing.assert_array_equal(*results)
    np.testing.assert_allclose(results[0], np.sin(angles)[:, None], atol=0.05)


def test_averaged_ranges_that_ruin_an_output_come_with_the_cure(cli, tmp_path):
    arguments = ("compile", "example:sine", "--target", "am67a", "-o", tmp_path / "bundle")
    assert "Try refine=true" in cli(*arguments, "--set", "accuracy_level=1", status=1).stdout
    cli(*arguments)


def test_a_setting_of_another_target_is_noted(cli):
    result = cli("check", "example:sine", "--set", "accuracy_level=0")
    assert "accuracy_level has no effect on f28p55x" in result.stderr


def test_targets_lists_chips_and_their_settings(cli):
    assert "j722s" in cli("targets").stdout
    assert "advanced_options:calibration_frames" in cli("targets", "am67a").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", SINE / "sine.onnx"], "needs --target"),
        (["check", "absent.onnx", "--target", "am67a"], "absent.onnx"),
        (["check", SINE, "--target", "am67a"], "Cannot read"),
        (["check", "example:sin"], "Did you mean 'example:sine'"),
        (["check", "example:sine", "--set", "acuracy_level=0"], "Did you mean 'accuracy_level'"),
        (["check", "example:sine", "--set", "accuracy_level"], "KEY=VALUE"),
        (["check", "example:sine", "--shape", "angle=1,zero"], "not a shape"),
        (["check", "example:sine", "--shape", "angel=1,1"], "Did you mean 'angle'"),
        (["compile", SINE / "sine.onnx", "--target", "am67a", "-o", "b"], "needs calibration data"),
        (["compile", "example:sine", "--calibration", SINE / "sine.onnx", "-o", "b"], "sine.onnx"),
        (["run", SINE, "--input", SINE / "calibration.npy", "-o", "y.npz"], "not a bundle"),
        (["chek", "example:sine"], "No such command"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments, status=2)
    assert cause in result.stderr
    assert not result.stdout
    assert not list(tmp_path.iterdir())


def test_a_fallback_with_few_macs_is_not_rounded_away(cli, tmp_path):
    net = Net((1, 64, 8, 8))
    for _ in range(2):
        net.conv(64)
    net.add("GlobalAveragePool")
    net.conv(1, kernel=1, name="tiny")
    told = cli(
        "check", net.save(tmp_path), "--target", "am67a", "--set", "deny_list:layer_name=tiny"
    )
    assert "MACs offloaded  99.9 %" in told.stdout
