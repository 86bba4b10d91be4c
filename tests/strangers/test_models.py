"""A model reads nothing outside its folder, and a small file cannot ask for much."""

import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from npu_workbench.base.errors import InputError
from npu_workbench.model.onnx import inference
from npu_workbench.model.onnx.file import DEEPEST_NESTING, read_model
from npu_workbench.model.onnx.reader import read_graph
from tests.support.nets import Net


@pytest.fixture
def net():
    net = Net((1, 4))
    net.add("Relu")
    return net


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The model has a folder of its own. A private file lies in the current folder."""
    (tmp_path / "private.bin").write_bytes(b"mine" * 4)
    (path := tmp_path / "download" / "m.onnx").parent.mkdir()
    monkeypatch.chdir(tmp_path)

    def opened(model):
        path.write_bytes(model.SerializeToString())
        return read_graph(read_model(path).proto, {}).graph

    return opened


def external(location, name="w"):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[4])
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    return tensor


def branch(nodes=(), stored=(), result="x"):
    return helper.make_graph(nodes, "branch", [], [onnx.ValueInfoProto(name=result)], stored)


def function(name, *nodes):
    return helper.make_function("own", name, ["x"], ["y"], nodes, [helper.make_opsetid("", 17)])


def call(name, source="x", result="y"):
    return helper.make_node(name, [source], [result], domain="own")


@pytest.mark.parametrize(
    "location",
    ["../private.bin", "..\\private.bin", "{}/private.bin", "link.bin", "up/private.bin"],
)
def test_weights_never_come_from_outside_the_folder(net, opened, tmp_path, location):
    (tmp_path / "download" / "link.bin").symlink_to(tmp_path / "private.bin")
    (tmp_path / "download" / "up").symlink_to(tmp_path)
    net.constants.append(external(location.format(tmp_path)))
    with pytest.raises(InputError, match="keeps its weights in"):
        opened(net.model())


def test_weights_in_odd_places_are_not_left_for_onnxruntime_to_find(net, opened):
    in_function = net.model()
    body = branch(stored=[external("private.bin")], result="w")
    choice = helper.make_node("If", ["x"], ["y"], then_branch=body, else_branch=body)
    in_function.functions.append(function("f", choice))
    places = numpy_helper.from_array(np.arange(4))
    net.node(
        "Constant", sparse_value=helper.make_sparse_tensor(external("private.bin"), places, [4])
    )
    for model in (in_function, net.model()):
        with pytest.raises(InputError, match=r"keeps its weights in private\.bin"):
            opened(model)


def test_a_running_model_cannot_read_the_current_folder(net, opened):
    """A bundle's float layers are models too, and are never opened as files."""
    net.constants.append(external("private.bin"))
    net.add("Add", "w")
    with pytest.raises(InputError, match=r"private\.bin"):
        net.in_onnxruntime()


def test_one_file_cannot_be_read_over_and_over(net, opened, tmp_path):
    (tmp_path / "download" / "w.bin").write_bytes(bytes(2**20))
    net.constants += [external("w.bin", f"w{number}") for number in range(5000)]
    with pytest.raises(InputError, match="over 4 GiB"):
        opened(net.model())


def test_a_huge_file_is_not_read(tmp_path):
    (path := tmp_path / "m.onnx").touch()
    os.truncate(path, 2**31 + 1)
    with pytest.raises(InputError, match="limit for a model"):
        read_model(path)


def test_nesting_has_a_limit(net, opened):
    def nested(depth):
        model = net.model()
        model.graph.initializer.append(numpy_helper.from_array(np.array(True), "yes"))
        graph = model.graph
        for level in range(depth):
            node = graph.node.add(op_type="If", input=["yes"], output=[f"y{level}"])
            node.attribute.append(helper.make_attribute("else_branch", branch()))
            node.attribute.append(helper.make_attribute("then_branch", branch()))
            graph = node.attribute[-1].g
        return model

    assert opened(nested(DEEPEST_NESTING)).nodes[-1].bodies
    for depth in (DEEPEST_NESTING + 1, 40):
        with pytest.raises(InputError, match="over 24 deep"):
            opened(nested(depth))


def test_functions_count_as_they_would_be_inlined(net, opened):
    model = net.model()
    for level in range(21):
        inner = f"f{level + 1}"
        model.functions.append(function(f"f{level}", call(inner, "x", "t"), call(inner, "t")))
    with pytest.raises(InputError, match="over 1,000,000 nodes"):
        opened(model)
    model = net.model()
    model.functions.append(function("again", call("again")))
    with pytest.raises(InputError, match="deep"):
        opened(model)


def test_a_vendors_binary_in_a_model_reaches_no_library(net, opened):
    context = helper.make_node("EPContext", ["x"], ["y"], domain="com.microsoft")
    net.node("If", True, then_branch=branch([context], result="y"), else_branch=branch())
    with pytest.raises(InputError, match="compiled already"):
        opened(net.model())


@pytest.mark.parametrize(("shape", "cause"), [((2**20, 2**20), "elements"), ((1,) * 70, "axes")])
def test_a_tensor_has_limits(shape, cause):
    with pytest.raises(InputError, match=f"{cause}, and the limit is"):
        Net(shape).graph()


def test_folded_constants_share_one_limit(net):
    for _ in range(3):
        net.node("ConstantOfShape", [2**27])
    with pytest.raises(InputError, match=r"constantofshape3.*come to over 268,435,456 elements"):
        net.graph()


def test_constants_are_counted_before_they_are_computed(net, monkeypatch):
    monkeypatch.setattr(inference, "_FOLDED_ON_TRUST", 0)
    net.node("ConstantOfShape", [5000])
    for _ in range(3):
        net.add("Add", 1.0)
    assert set(net.graph().outputs[0].contents) == {3}
    monkeypatch.setattr(inference, "MOST_FOLDED", 15_000)
    monkeypatch.setattr(inference, "float_session", None)
    with pytest.raises(InputError, match="which is the limit"):
        net.graph()


def test_stored_weights_may_be_folded_whatever_their_size(net, monkeypatch):
    monkeypatch.setattr(inference, "MOST_FOLDED", 0)
    net.node("Cast", np.ones((40, 4), np.float16), to=TensorProto.FLOAT)
    net.add("Transpose")
    assert net.graph().outputs[0].is_constant


def test_a_long_computation_is_left_for_the_run(net):
    large, small = (net.node("ConstantOfShape", [side, side]) for side in (8192, 512))
    graph = net.graph(net.node("MatMul", large, large), net.node("MatMul", small, small))
    assert [tensor.is_constant for tensor in graph.outputs] == [False, True]


def test_a_declared_shape_is_not_believed_when_folding(net):
    """With nine scales, the result's size is not inferred."""
    net.node("Resize", np.ones((1,) * 9), "", np.full(9, 4.0))
    model = net.model()
    model.graph.output[0].type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, [1] * 9))
    assert not read_graph(model, {}).graph.outputs[0].is_constant


def test_a_division_that_traps_is_not_folded(net):
    net.node("Div", np.int32([-(2**31)]), np.int32([-1]))
    assert not net.graph().outputs[0].is_constant


def test_text_is_not_multiplied(net):
    net.node("Tile", np.array(["long" * 100], object), [1000])
    assert not net.graph().outputs[0].is_constant


def test_a_name_cannot_steer_the_terminal(net, tmp_path):
    name = "\x1b]0;title\x07\x9b2J"
    net.add("Erf", name=name)
    command = [sys.executable, "-m", "npu_workbench", "check", net.save(tmp_path), "--target"]
    text, as_json = (
        subprocess.run([*command, "f28p55x", *more], capture_output=True).stdout.decode()
        for more in ([], ["--json"])
    )
    assert "\\u001b]0;title\x07\\u009b2J" in text
    assert not {"\x1b", "\x9b"} & set(text + as_json)
    assert json.loads(as_json)["nodes"][1]["name"] == name
