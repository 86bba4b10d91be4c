"""The folder for edgeai-tidl-tools, and its script against a stand-in for TI's provider."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import yaml

from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.samples import spread
from npu_workbench.project.project import Project
from tests.support import tidl_provider
from tests.support.handoffs import HOSTILE, handed_over
from tests.support.nets import Net
from tests.support.projects import project_of, sqnr

FRAMES, ITERATIONS, PREQUANTIZED, WIDE_WEIGHTS, WIDE_OUTPUTS = (
    f"advanced_options:{key}"
    for key in (
        *("calibration_frames", "calibration_iterations", "prequantized_model"),
        *("params_16bit_names_list", "output_feature_16bit_names_list"),
    )
)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="TI's tools need Linux")


def classifier(**options):
    net = Net(("batch", 3, 8, 8), **options)
    net.conv(4, name="first")
    net.add("Relu", name="relu")
    net.conv(4, name="second")
    net.add("Flatten", name="flatten")
    net.dense(5, name="dense")
    net.add("Softmax", axis=-1, name="softmax")
    return net


def hand_over(net, folder, settings=None, target="am67a"):
    settings = {FRAMES: 3, ITERATIONS: 1} | (settings or {})
    _, hand_off, vendor = handed_over(project_of(net, folder, target, settings), folder)
    return hand_off, yaml.safe_load((vendor / "config.yaml").read_text("ascii")), vendor


def run_script(vendor, **environment):
    site = vendor.parent / "site"
    site.mkdir(exist_ok=True)
    shutil.copy(tidl_provider.__file__, site / "onnxruntime.py")
    environment = {"PYTHONPATH": str(site), "TIDL_TOOLS_PATH": str(site)} | environment
    command = [sys.executable, vendor / "compile.py"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_the_configuration_holds_only_tis_keys_as_ti_spells_them(tmp_path):
    settings = {
        "sdk": "11.02.01.03",
        "cut_outputs": "dense_out",
        "deny_list:layer_type": "Tanh,Pad",
    }
    hand_off, config, _ = hand_over(classifier(), tmp_path, settings)
    flags = {"activation_clipping": 1, "weight_clipping": 1, "bias_calibration": 1}
    zeros = ("quantization_scale_type", "channel_wise_quantization", "bias_clipping")
    advanced = flags | dict.fromkeys((*zeros, "add_data_convert_ops"), 0)
    assert config["compile_options"] == {
        "tensor_bits": 8,
        "accuracy_level": 1,
        "max_num_subgraphs": 16,
        FRAMES: 3,
        ITERATIONS: 1,
        PREQUANTIZED: 0,
        "deny_list:layer_type": "Tanh,Pad",
        **{f"advanced_options:{key}": value for key, value in advanced.items()},
    }
    assert not any(isinstance(value, bool) for value in config["compile_options"].values())
    inputs = [name for name in hand_off.files if name.startswith("inputs/")]
    assert config["models"] == {
        "model": {"path": "model.onnx", "runtime": "onnxrt", "inputs": inputs}
    }
    assert (len(inputs), hand_off.warnings) == (3, ())


def test_too_few_samples_lower_the_number_of_frames(tmp_path):
    hand_off, config, _ = hand_over(classifier(), tmp_path, {FRAMES: 20})
    assert config["compile_options"][FRAMES] == len(config["models"]["model"]["inputs"]) == 8
    assert ["lowered to 8" in warning for warning in hand_off.warnings] == [True]


@pytest.mark.parametrize(("tools", "opset"), [("11_00_06_00", 19), ("11_02_16_00", 21)])
def test_the_model_is_float32_with_all_shapes_within_the_tags_limits(tmp_path, tools, opset):
    net = classifier(opset=22, dtype="float16")
    net.add("Gelu")
    hand_off, _, vendor = hand_over(net, tmp_path, {"tools": tools})
    model = onnx.load(vendor / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert model.opset_import[0].version == opset
    assert model.ir_version <= {19: 9, 21: 10}[opset]
    values = {
        each.name: each.type.tensor_type for each in (*model.graph.value_info, *model.graph.output)
    }
    for tensor in (values[node.output[0]] for node in model.graph.node):
        assert tensor.elem_type == onnx.TensorProto.FLOAT
        assert all(size.dim_value for size in tensor.shape.dim)
    x = net.rows(1)
    found = OnnxSession(hand_off.files["model.onnx"])({"x": x.astype(np.float32)})
    assert sqnr(net.in_onnxruntime()({"x": x})[net.last], found[net.last]) > 50


@pytest.mark.parametrize(("denied", "fused"), [("", "relu_out"), ("relu", "first_out")])
def test_16_bit_lists_name_what_a_layer_writes_after_fusion(tmp_path, denied, fused):
    settings = {WIDE_WEIGHTS: "first,dense", WIDE_OUTPUTS: "first_out"}
    _, config, _ = hand_over(classifier(), tmp_path, settings | {"deny_list:layer_name": denied})
    assert config["compile_options"][WIDE_WEIGHTS] == f"{fused},dense_out"
    assert config["compile_options"][WIDE_OUTPUTS] == fused


@pytest.mark.parametrize("listed", ["", "first,relu,second,flatten,dense,softmax"])
def test_refined_weights_go_as_a_qdq_model_that_meets_tidls_rules(tmp_path, listed):
    settings = {"refine": True, "allow_list:layer_name": listed}
    _, config, vendor = hand_over(classifier(), tmp_path, settings)
    assert config["compile_options"][PREQUANTIZED] == 1
    reopened = Project(vendor / "model.onnx", "am67a").with_settings(config["compile_options"])
    inspection = Pipeline(reopened).inspection
    assert "QuantizeLinear" in {node.op_type for node in inspection.nodes}
    assert [v for v in inspection.verdicts if v.reasons or v.warnings] == []
    assert inspection.subgraphs == 1


def test_a_quantized_model_needs_no_data(corpus, tmp_path):
    project = Project(corpus / "models/tiny_kws_int8qdq.onnx", "am67a")
    assert PREQUANTIZED in handed_over(project, tmp_path)[1].warnings[0]
    _, hand_off, vendor = handed_over(project.with_settings({PREQUANTIZED: 1}), tmp_path)
    assert not hand_off.warnings
    with np.load(vendor / "inputs/000.npz") as frame:
        assert [values.dtype for values in frame.values()] == [np.int8]


def test_a_name_that_tidl_would_split_is_changed_in_the_model_too(tmp_path):
    net = classifier()
    net.nodes[1].output[0] = net.nodes[2].input[0] = HOSTILE
    net.nodes[4].name = "the head"
    settings = {WIDE_OUTPUTS: "first", "deny_list:layer_name": "the head"}
    hand_off, config, vendor = hand_over(net, tmp_path, settings)
    nodes, options = onnx.load(vendor / "model.onnx").graph.node, config["compile_options"]
    assert options[WIDE_OUTPUTS] == nodes[1].output[0] == nodes[2].input[0] == "a_b_c_touch_x_d_e"
    assert options["deny_list:layer_name"] == nodes[4].name == "the_head"
    assert len(hand_off.warnings) == 2


@on_linux
def test_the_script_feeds_exactly_the_calibration_frames(tmp_path):
    net = Net((1, 4))
    net.add("Sub", net.input(HOSTILE, (1, 4)))
    rows = {HOSTILE: net.rows(), "x": net.rows()}
    np.savez(tmp_path / "data.npz", **rows)
    model = net.save(tmp_path, name=f"{HOSTILE.replace('/', '')}.onnx")
    project = Project(model, "tda4vm", calibration=tmp_path / "data.npz")
    settings = {FRAMES: 2, "tools": "11_00_06_00", "advanced_options:max_num_subgraph_nodes": 50}
    _, _, vendor = handed_over(project.with_settings(settings), tmp_path)

    result = run_script(vendor)
    assert result.returncode == 0, result.stderr
    seen = json.loads((vendor / "artifacts/subgraph_0_tidl_net.bin").read_bytes())
    assert seen["frames"] == [
        {name: [rows[name][i].tolist()] for name in rows} for i in spread(8, 2)
    ]
    assert (seen["soc"], seen["options"]["advanced_options:max_num_subgraph_nodes"]) == (
        "am68pa",
        50,
    )
    assert "empty folder" in run_script(vendor).stderr


@on_linux
@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"STAND_IN_FAILS": "1"}, "no network binary"),
        ({"SOC": "J721E"}, "this model is for J722S"),
        ({"TIDL_TOOLS_PATH": ""}, "Set TIDL_TOOLS_PATH"),
        ({"PYTHONPATH": ""}, "has no TIDLCompilationProvider"),
    ],
)
def test_the_script_says_why_it_fails(tmp_path, environment, message):
    result = run_script(hand_over(classifier(), tmp_path)[2], **environment)
    assert result.returncode == 1
    assert message in result.stderr
