"""The folder for edgeai-tidl-tools."""

import numpy as np
import onnx
import pytest
import yaml
from msgspec.structs import replace

from npu_workbench.base.errors import InputError
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.project.project import Project
from npu_workbench.targets.tidl.handoff import model as tidl_model
from npu_workbench.targets.tidl.handoff.checks import QDQ_RULES, REPORTS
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


def findings(hand_off):
    return {finding.subject: finding for finding in hand_off.findings}


def test_the_float_route_lies_beside_refines_with_both_accuracies(tmp_path):
    project = project_of(classifier(), tmp_path, "am67a")
    pipeline, hand_off, vendor = handed_over(project, tmp_path)
    options = yaml.safe_load((vendor / "config-float.yaml").read_text())["compile_options"]
    assert (options[PREQUANTIZED], options["accuracy_level"]) == (0, 2)
    assert "QuantizeLinear" not in {
        n.op_type for n in onnx.load(vendor / "model-float.onnx").graph.node
    }
    scores = [
        each.accuracy.metrics[0] for each in (Pipeline(project.with_settings(options)), pipeline)
    ]
    finding, readme = findings(hand_off)[QDQ_RULES], (vendor / "README.md").read_text()
    assert finding.passes
    assert all(
        f"{score.quantized_text}" in text for score in scores for text in (finding.text, readme)
    )


def test_what_has_no_scales_is_denied_in_case_tidl_would_take_it(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(4, name="small")
    net.add("Softplus", name="uncertain")
    net.add("LRN", size=3)
    net.conv(4)
    net.conv(4)
    hand_off, config, _ = hand_over(net, tmp_path, {"refine": True, "max_num_subgraphs": 1})
    assert config["compile_options"]["deny_list:layer_name"] == "small,uncertain"
    assert findings(hand_off)[QDQ_RULES].passes


def test_an_old_softmax_stays_on_the_cpu_in_the_newer_opset_of_the_quantizers(tmp_path):
    net = Net((1, 4, 8, 8), opset=11)
    net.conv(4)
    net.add("Softmax", name="it")
    net.nodes[-1].name = ""
    hand_off, config, vendor = hand_over(net, tmp_path, {"refine": True})
    (softmax,) = (n for n in onnx.load(vendor / "model.onnx").graph.node if n.op_type == "Softmax")
    assert config["compile_options"]["deny_list:layer_name"] == softmax.name
    assert findings(hand_off)[QDQ_RULES].passes


def test_quantizers_that_make_subgraphs_of_their_own_are_a_warning(tmp_path):
    net = Net((1, 4, 8, 8))
    pools = [net.add("MaxPool", kernel_shape=[5, 5], pads=[2] * 4) for _ in range(3)]
    net.node("Concat", *pools, axis=1)
    finding = findings(hand_over(net, tmp_path, {"refine": True})[0])[QDQ_RULES]
    assert finding.passes is None
    assert "subgraphs, not 1" in finding.text


def test_a_model_of_ours_that_breaks_a_rule_fails_its_check(tmp_path, monkeypatch):
    monkeypatch.setattr(tidl_model, "probability_grids", lambda *_: {})
    finding = findings(hand_over(classifier(), tmp_path, {"refine": True})[0])[QDQ_RULES]
    assert finding.passes is False
    assert "Softmax 'softmax': 'softmax_out' has no scale" in finding.text


@pytest.mark.parametrize(
    ("target", "tools", "outcomes"),
    [
        ("am62a", "11_01_06_00", [None]),
        ("am62a", "11_02_17_00", [False]),
        ("am67a", "11_02_17_00", []),
    ],
)
def test_what_is_reported_not_to_run_does_not_pass(tmp_path, target, tools, outcomes):
    net = classifier()
    net.add("Sigmoid")
    hand_off = hand_over(net, tmp_path, {"tools": tools}, target)[0]
    assert [each.passes for each in hand_off.findings if each.subject == REPORTS] == outcomes


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"advanced_options:num_cores": 3}, "from 1 to 2"),
        ({"advanced_options:mixed_precision_factor": "1,2"}, "with a decimal point"),
        ({"object_detection:meta_layers_names_list": "key.pem"}, "a .prototxt file"),
        ({"advanced_options:high_resolution_optimization": 1, WIDE_OUTPUTS: "first"}, "together"),
    ],
)
def test_options_that_ti_refuses_are_refused_here(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        hand_over(classifier(), tmp_path, settings)


def test_an_option_that_is_not_emulated_says_so_and_may_select_tis_method(tmp_path):
    project = project_of(classifier(), tmp_path, "am67a")
    project = project.with_settings({"advanced_options:mixed_precision_factor": 1.2})
    assert not project.effective_settings["refine"]
    (notice,) = (n for n in Pipeline(project).inspection.notices if "mixed_precision_factor" in n)
    assert "the emulated accuracy does not follow" in notice


@pytest.mark.parametrize("wider", [{WIDE_OUTPUTS: "first"}, {"tensor_bits": 16}])
def test_refine_with_16_bits_goes_as_a_float_model_that_tidl_calibrates_alike(tmp_path, wider):
    project = project_of(classifier(), tmp_path, "am67a", {"refine": True} | wider)
    pipeline, _, vendor = handed_over(project, tmp_path)
    options = yaml.safe_load((vendor / "config.yaml").read_text())["compile_options"]
    assert (options[PREQUANTIZED], options["accuracy_level"]) == (0, 2)
    operators = {node.op_type for node in onnx.load(vendor / "model.onnx").graph.node}
    assert "QuantizeLinear" not in operators
    reopened = Pipeline(
        replace(project, model=vendor / "model.onnx", settings={}).with_settings(options)
    )
    assert reopened.inspection.subgraphs == 1
    assert reopened.program.weight_bytes == pipeline.program.weight_bytes
    (feed, *_), name = pipeline.scored.feeds(pipeline.network.inputs), pipeline.program.outputs[0]
    ours, theirs = (Emulator(each.program)(feed)[name] for each in (pipeline, reopened))
    np.testing.assert_allclose(theirs, ours, atol=0.01)
