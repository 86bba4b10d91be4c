"""The model for TI's compiler: in onnxruntime against the emulator, and opened again."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import yaml
from msgspec.structs import replace

from npu_workbench.api import models
from npu_workbench.base.progress import silent
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Project
from npu_workbench.targets.tinpu.sites import NpuKind, sites_of
from tests.support.fixes import fixed_at_any_cost
from tests.support.handoffs import HOSTILE, handed_over
from tests.support.nets import Net
from tests.support.projects import fidelity, project_of
from tests.support.random_nets import random_net
from tests.support.schemes import SCHEMES

TARGET = "mspm0g5187"


def matched_layers(pipeline):
    """What TI's compiler would recognise, and where it would put each."""
    return {
        site.layer.head.label: (site.kind, pipeline.verdicts[site.layer.head].placement)
        for site in sites_of(pipeline.candidate)
        if site.kind
    }


def assert_round_trip(project, folder):
    pipeline, hand_off, vendor = handed_over(project, folder)
    onnx.checker.check_model(vendor / "model.onnx", full_check=True)
    reopened = Pipeline(Project(vendor / "model.onnx", project.target))
    expected, found = matched_layers(pipeline), matched_layers(reopened)
    assert {name: found.get(name) for name in expected} == expected
    # A softmax is spelled out for the CPU, with a pool for its maximum.
    assert {found[name][1] for name in found.keys() - expected.keys()} <= {Placement.FALLBACK}

    emulator, session = Emulator(pipeline.program), OnnxSession(hand_off.files["model.onnx"])
    samples = pipeline.calibration.first(16)
    saturating = Samples({name: 3 * np.array(rows[:2]) for name, rows in samples.rows.items()})
    ports = pipeline.program.input_buffers
    for feed in (*samples.feeds(ports), *saturating.feeds(ports)):
        np.testing.assert_equal(session(feed), emulator(feed))
    return pipeline, hand_off, reopened


@pytest.mark.parametrize("bits", [8, 4, 2])
@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("tinpu/sine_float.onnx", "tinpu/sine_float.npz"),
        ("tinpu/cnn1d_float.onnx", "tinpu/cnn1d_float.npz"),
        ("models/tiny_kws_float.onnx", "data/kws/calibration.npy"),
        ("models/tiny_resnet8_float.onnx", "data/cifar10/calibration.npy"),
    ],
)
def test_corpus_models_match_exactly_and_keep_their_placement(corpus, tmp_path, model, data, bits):
    project = Project(corpus / model, TARGET, calibration=corpus / data)
    pipeline, hand_off, reopened = assert_round_trip(
        project.with_settings({"weight_bits": bits}), tmp_path
    )
    assert reopened.inspection.subgraphs == pipeline.inspection.subgraphs
    assert not hand_off.warnings


@pytest.mark.parametrize("seed", range(24))
def test_random_networks_match_exactly_and_keep_their_placement(tmp_path, seed):
    settings = {"weight_bits": (8, 4, 2)[seed % 3], "refine": seed % 4 == 0}
    assert_round_trip(
        project_of(random_net(seed, channels=4), tmp_path, TARGET, settings), tmp_path
    )


def residual_blocks(skip):
    """Two in a row, whose sums are larger than what they skip."""
    net = Net((1, 8, 6, 6))
    net.conv(8)
    if skip in ("relu", "pool"):
        net.add("Relu")
    if skip == "pool":
        net.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    for _ in range(2):
        source = other = net.last
        branch = net.add("Conv", 3 * net.weights(8, 8, 1, 1), net.weights(8))
        if skip == "projection":
            other = net.node("Conv", source, net.weights(8, 8, 3, 3), pads=[1, 1, 1, 1])
        net.node("Add", other, branch)
    net.add("Relu")
    return net


@pytest.mark.parametrize("settings", [{}, {"weight_bits": 4, "refine": True}], ids=str)
@pytest.mark.parametrize("skip", ["signed", "relu", "pool", "projection"])
def test_a_residual_is_exported_in_the_form_that_is_predicted(tmp_path, skip, settings):
    project = project_of(residual_blocks(skip), tmp_path, TARGET, settings)
    _, hand_off, reopened = assert_round_trip(project, tmp_path)
    residuals = [site for site in sites_of(reopened.candidate) if site.kind is NpuKind.PWCONVRES]
    assert [site.layer.span for site in residuals] == [(-512, 511)] * 2
    for site in residuals:
        verdict = reopened.verdicts[site.layer.head]
        assert (verdict.placement, verdict.warnings) == (Placement.ACCELERATOR, ())
    assert not hand_off.warnings


@pytest.mark.parametrize("skip", ["signed", "relu", "pool", "projection"])
def test_the_residual_form_leaves_room_for_the_sum(skip):
    assert fidelity(residual_blocks(skip), SCHEMES["mcu"]) > 20


def test_a_sum_of_three_is_no_residual(tmp_path):
    net = Net((1, 4, 6, 6))
    branch = net.conv(4, 1)
    net.node("Sum", branch, "x", branch)
    assert_round_trip(project_of(net, tmp_path, TARGET), tmp_path)


def test_a_time_series_gets_a_fourth_axis(tmp_path):
    net = Net((1, 4, 20))
    net.conv(4, 5, strides=[2], auto_pad="SAME_LOWER")
    skip = net.add("Relu")
    net.conv(4, 1)
    net.add("Add", skip)
    net.add("MaxPool", kernel_shape=[2], strides=[2])
    net.add("ConvTranspose", net.weights(4, 4, 3), strides=[2], auto_pad="SAME_UPPER")
    net.add("GlobalAveragePool")
    assert_round_trip(project_of(net, tmp_path, TARGET), tmp_path)


def test_a_residual_whose_grids_cannot_meet_is_warned_about(tmp_path):
    net = Net((1, 4, 6, 6))
    net.add("AveragePool", kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1)
    net.conv(4, 1)
    net.add("Add", "x", name="sum")
    _, hand_off, _ = handed_over(project_of(net, tmp_path, TARGET), tmp_path)
    assert ["sum of 'sum' rescales" in warning for warning in hand_off.warnings] == [True]


def regression():
    net = Net((1, 16))
    net.dense(16)
    net.add("Relu")
    net.dense(1)
    return net


def test_a_dense_network_is_spelled_as_tis_guide_does(tmp_path):
    _, hand_off, vendor = handed_over(project_of(regression(), tmp_path, "f28p55x"), tmp_path)
    graph = onnx.load(vendor / "model.onnx").graph
    rescale = ["Add", "Mul", "Mul", "Floor", "Clip"]
    assert [node.op_type for node in graph.node] == [*rescale, *["MatMul", *rescale] * 2, "Mul"]
    assert max(len(tensor.dims) for tensor in graph.initializer) == 2
    config = yaml.safe_load((vendor / "modelmaker.yaml").read_text("utf-8"))
    assert config["common"]["task_type"] == "generic_timeseries_regression"
    assert config["common"]["target_device"] == "F28P55"
    assert (config["training"]["quantization"], config["training"]["output_int"]) == (2, False)
    assert not hand_off.warnings


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({}, "type=hard output_int=false"),
        ({"type": "soft", "skip_normalize": 1}, "type=soft skip_normalize=true output_int=false"),
    ],
)
def test_modelmaker_and_tvmc_get_the_same_target(tmp_path, settings, flags):
    _, hand_off, _ = handed_over(project_of(regression(), tmp_path, "am13e2", settings), tmp_path)
    config = yaml.safe_load(hand_off.files["modelmaker.yaml"])
    assert config["compilation"]["target"] == f"c, ti-npu {flags}"
    assert f"--target=c, ti-npu {flags}" in hand_off.build.commands[0]


def test_a_fixed_model_reopens_with_its_channel_copies_folded(tmp_path):
    net = Net((1, 1))
    net.dense(64)
    net.add("Relu")
    net.dense(64)
    net.add("Relu")
    net.dense(1)
    project = project_of(net, tmp_path, "f28p55x")
    models.export_model(fixed_at_any_cost(project), tmp_path / "fixed.onnx", silent)
    _, _, reopened = assert_round_trip(replace(project, model=tmp_path / "fixed.onnx"), tmp_path)
    copies = {n.op: v.placement for n, v in reopened.verdicts.items() if n.op in ("Pad", "Slice")}
    assert copies == {"Pad": Placement.FOLDED, "Slice": Placement.FOLDED}


def test_integer_output_is_warned_about_for_a_regression_only(tmp_path):
    net = regression()
    project = project_of(net, tmp_path, TARGET, {"output_int": True})
    pipeline, hand_off, vendor = handed_over(project, tmp_path)
    assert ["regression" in warning for warning in hand_off.warnings] == [True]
    feed, scale = {"x": net.rows(1)}, hand_off.expectation.output_scales[net.last]
    steps = OnnxSession(hand_off.files["model.onnx"])(feed)[net.last]
    assert steps == np.rint(steps)
    assert steps * scale == Emulator(pipeline.program)(feed)[net.last]
    assert f": {scale}" in (vendor / "README.md").read_text("utf-8")

    net.dense(4)
    project = project_of(net, tmp_path, TARGET, {"output_int": True})
    assert not handed_over(project, tmp_path)[1].warnings


@pytest.mark.parametrize("name", ["sine_tinpu_w8", "sine_conv_tinpu_w8"])
def test_tis_own_regression_exports_keep_their_nodes(corpus, tmp_path, name):
    project = Project(corpus / f"tinpu/{name}.onnx", TARGET)
    _, hand_off, vendor = handed_over(project, tmp_path)
    before, after = (onnx.load(path).graph.node for path in (project.model, vendor / "model.onnx"))
    assert [n.name for n in after] == [n.name for n in before if n.op_type != "Constant"]
    assert not hand_off.warnings
    assert handed_over(project.with_settings({"output_int": True}), tmp_path)[1].warnings


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell and such a file name")
def test_the_readmes_command_is_the_builds_whatever_the_names(tmp_path):
    net = regression()
    net.nodes[-1].output[0] = net.last = HOSTILE
    project = project_of(net, tmp_path, "f28p55x", {"output_int": True})
    renamed = project.model.rename(tmp_path / f"{HOSTILE.replace('/', '')}.onnx")
    _, hand_off, vendor = handed_over(replace(project, model=renamed), tmp_path)
    config = yaml.safe_load((vendor / "modelmaker.yaml").read_text("ascii"))
    assert config["common"]["run_name"] == "a_b_c_touch_x_d_e"

    readme = (vendor / "README.md").read_text("ascii")
    assert json.dumps(HOSTILE) in readme
    (line,) = (line for line in readme.splitlines() if line.startswith("    tvmc"))
    script = f'C2000_CG_ROOT=/ti; tvmc() {{ printf "%s\\n" "$@"; }}; {line}'
    found = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout
    (command,) = hand_off.build.commands
    assert found.splitlines() == [word.replace("${C2000_CG_ROOT}", "/ti") for word in command[1:]]
