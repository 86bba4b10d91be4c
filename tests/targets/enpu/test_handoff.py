"""The folder for Qualcomm's tools. Its encodings are read here as Qualcomm defines them."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from npu_workbench.engines.emulator import Emulator
from npu_workbench.program import ops
from npu_workbench.project.project import Project
from npu_workbench.targets.enpu.encodings import Encodings
from tests.support.handoffs import HOSTILE, handed_over
from tests.support.nets import Net
from tests.support.projects import project_of


def network():
    net = Net((1, 3, 8, 8))
    net.conv(4)
    net.add("Mul", net.weights(4, 1, 1))
    net.add("Relu")
    net.add("Flatten")
    net.dense(6)
    net.nodes[-1].output[0] = net.last = HOSTILE
    return net


def read(path):
    return json.loads(path.read_text("ascii"))


def on_grid(values, entry):
    steps = np.rint(values / entry["scale"]) - entry["offset"]
    return (steps.clip(0, 2 ** entry["bitwidth"] - 1) + entry["offset"]) * entry["scale"]


def simulate(model, encodings, x):
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values["x"] = on_grid(x, *encodings["x"])
    for node in model.graph.node:
        (result,) = ReferenceEvaluator(node).run(None, {name: values[name] for name in node.input})
        (name,) = node.output
        values[name] = on_grid(result, *encodings[name]) if name in encodings else result
    return values[model.graph.output[0].name]


@pytest.mark.parametrize("settings", [{}, {"refine": True}, {"activation_bits": 16}], ids=str)
def test_the_model_and_its_encodings_give_the_emulators_results(tmp_path, settings):
    net = network()
    pipeline, _, vendor = handed_over(project_of(net, tmp_path, "enpu-v6", settings), tmp_path)
    program, model = pipeline.program, onnx.load(vendor / "model.onnx")
    encodings = read(vendor / "encodings-0.6.1.json")

    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    found = [stored[name] / each["scale"] for name, (each,) in encodings["param_encodings"].items()]
    conv, dense = (op.weights for op in program.ops if isinstance(op, ops.Weighted))
    for steps, weights in zip(found, (conv, dense.T), strict=True):
        np.testing.assert_allclose(steps, weights, atol=1e-3)

    x, step = net.rows(1), program.integer_form(HOSTILE).grid.scale
    simulated = simulate(model, encodings["activation_encodings"], x)
    np.testing.assert_allclose(simulated, Emulator(program)({"x": x})[HOSTILE], atol=1.01 * step)


def test_both_versions_spell_qualcomms_examples():
    symmetric, asymmetric = (
        ops.Encoding(0.00552061, 0, 8, True),
        ops.Encoding(0.00902, 200, 8, False),
    )
    encodings = Encodings({"s": symmetric, "a": asymmetric}, {})
    assert encodings.version_0_6_1()["activation_encodings"]["s"] == [
        {"bitwidth": 8, "dtype": "int", "is_symmetric": "True", "scale": 0.00552061, "offset": -128}
        | {"min": pytest.approx(-0.70663813), "max": pytest.approx(0.70111752)}
    ]
    assert encodings.version_1_0_0()["activation_encodings"][1] == {
        "name": "a",
        "enc_type": "PER_TENSOR",
        "dtype": "INT",
        "bw": 8,
        "is_sym": False,
        "scale": [0.00902],
        "offset": [-200],
    }


def test_settings_reach_the_configuration_and_the_commands(tmp_path):
    net = network()
    net.add("Softmax")
    settings = {"fps": 25, "ftrt_ratio": 50, "core_selection": 2, "activation_bits": 16}
    _, hand_off, vendor = handed_over(project_of(net, tmp_path, "enpu-v5", settings), tmp_path)
    lpai = read(vendor / read(vendor / "config.json")["backend_extensions"]["config_file_path"])
    assert lpai["lpai_backend"]["enable_hw_ver"] == "v5"
    assert lpai["lpai_graph"]["execute"] == {
        "fps": 25,
        "ftrt_ratio": 50,
        "client_type": "real_time",
        "affinity": "soft",
        "core_selection": 2,
    }
    entries = read(vendor / "encodings-1.0.0.json")["activation_encodings"]
    assert [each["scale"] for each in entries if each["name"] == net.last] == [[2**-16]]
    readme = (vendor / "README.md").read_text("ascii")
    assert "--act_bitwidth 16" in readme
    assert "encodings-0.6.1.json --enable_enpu_ver v5" in readme
    words = {word for command in hand_off.build.commands for word in command}
    assert {"model.onnx", "encodings-1.0.0.json", "input_list.txt"} <= words & hand_off.files.keys()
    assert not hand_off.warnings


@pytest.mark.parametrize(("name", "prefixes"), [("y", ["x:=", "y:="]), (HOSTILE, ["", ""])])
def test_the_input_list_names_only_what_it_can(tmp_path, name, prefixes):
    net = Net((1, 4))
    net.add("Sub", net.input(name, (1, 4)))
    rows = {"x": net.rows(3), name: net.rows(3)}
    np.savez(tmp_path / "data.npz", **rows)
    project = Project(net.save(tmp_path), "enpu-v6", calibration=tmp_path / "data.npz")
    _, _, vendor = handed_over(project, tmp_path)
    lines = (vendor / "input_list.txt").read_text("ascii").splitlines()
    assert len(lines) == 3
    for word, prefix, values in zip(lines[2].split(), prefixes, rows.values(), strict=True):
        assert word.startswith(f"{prefix}inputs/")
        assert np.array_equal(np.fromfile(vendor / word.removeprefix(prefix), "<f4"), values[2])


def test_a_quantized_model_keeps_its_own_scales(corpus, tmp_path):
    project = Project(corpus / "models/tiny_kws_int8qdq.onnx", "enpu-v6")
    _, hand_off, vendor = handed_over(project, tmp_path)
    assert not [name for name in hand_off.files if "encodings" in name]
    assert "encodings-" not in (vendor / "README.md").read_text("utf-8")


def test_a_blocked_node_is_named(tmp_path):
    net = Net((1, 4))
    net.add("Erf", name="odd")
    assert "'odd'" in handed_over(project_of(net, tmp_path, "enpu-v6"), tmp_path)[1].warnings[0]
