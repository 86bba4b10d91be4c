import numpy as np
import onnx
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.model.inputs import ShapesNeeded, fix_input_shapes
from npu_workbench.model.layers import Kind, fuse
from npu_workbench.model.onnx.file import read_model
from npu_workbench.model.onnx.reader import read_graph
from tests.support.nets import Net


@pytest.fixture
def net():
    net = Net((1, 3, 8, 8))
    net.conv(16)
    net.add("Relu")
    return net


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"just some notes\n", "not an ONNX model"),
        (b"\x89PNG\r\n\x1a\n", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_file_that_is_no_model_gets_its_cause(tmp_path, content, cause):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_model(tmp_path / "m.onnx")


def test_every_truncation_is_called_one(net, tmp_path):
    whole = net.model().SerializeToString()
    for length in (
        *range(1, 60),
        *range(60, len(whole) - 8, 97),
        *range(len(whole) - 8, len(whole)),
    ):
        (tmp_path / "m.onnx").write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read_model(tmp_path / "m.onnx")


def test_external_weights_count_towards_the_hash_and_are_missed_by_name(net, tmp_path):
    path, weights = tmp_path / "m.onnx", tmp_path / "weights.bin"
    onnx.save(net.model(), path, save_as_external_data=True, location=weights.name)
    before = read_model(path).digest
    weights.write_bytes(bytes(weights.stat().st_size))
    assert read_model(path).digest != before
    weights.unlink()
    with pytest.raises(InputError, match=r"keeps its weights in weights\.bin"):
        read_model(path)


def test_shape_arithmetic_folds_away():
    net = Net(("batch", 3, 4))
    net.add("Shape")
    net.add("Gather", [0])
    net.add("Concat", [-1], axis=0)
    net.node("Reshape", "x", net.last)
    reading = read_graph(net.model(), {})
    assert [(n.op, n.output.shape) for n in reading.graph.pruned().nodes] == [("Reshape", (1, 12))]
    assert reading.notices == ("Input 'x' has a symbolic first dimension; using 1.",)


def test_nodes_out_of_order_keep_their_place_in_the_file(net):
    net.nodes.reverse()
    assert [(n.op, n.origins) for n in net.graph().nodes] == [("Conv", (1,)), ("Relu", (0,))]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda net: net.add("Add", "ghost"), "reads 'ghost', which nothing"),
        (lambda net: net.add("Add", "add2_out"), "cycle"),
        (lambda net: net.add("Relu", name="conv0"), "Two nodes write"),
        (lambda net: net.add("Add", np.ones(5)), "Add node 'add2'"),
        (lambda net: net.conv(4, strides=[0, 1]), "must be positive"),
        (
            lambda net: net.add("Conv", net.weights(4, 16, 1, 1), group=0.5),
            "group has the wrong type",
        ),
        (lambda net: net.conv(4, auto_pad="é"), "auto_pad is not one of"),
        (lambda net: net.add("Transpose", perm=[1]), "perm has 1 axes"),
        (lambda net: net.add("QuantizeLinear", 0.1, np.int8([])), "one scale"),
        (lambda net: (net.add("Own", domain="own"), net.add("Add")), "input 1 is missing"),
        (
            lambda net: net.add("ConvTranspose", net.weights(16, 4, 2, 2), output_shape=[3, 99]),
            "window does not fit",
        ),
        (lambda net: setattr(net, "opset", 0), "no opset 0"),
        (lambda net: net.add("Conv", net.weights(4, 5, 1, 1)), "take 5 channels"),
        (lambda net: net.node("ConstantOfShape", [2**20, 2**20]), "the limit is 2,147,483,647"),
    ],
)
def test_a_broken_graph_is_refused_by_name(net, damage, cause):
    damage(net)
    with pytest.raises(InputError, match=cause):
        net.graph()


def test_a_symbol_is_shared_between_inputs():
    declared = {"a": ("n", "t"), "b": (2, "n", "t")}
    assert fix_input_shapes(declared, {"a": (4, 9)}).fixed == {"a": (4, 9), "b": (2, 4, 9)}
    with pytest.raises(ShapesNeeded, match="--shape a=1,t"):
        fix_input_shapes(declared, {})
    with pytest.raises(InputError, match="cannot be 3×4×9"):
        fix_input_shapes(declared, {"b": (3, 4, 9)})


def test_scaling_folds_into_a_convolution_only_before_its_activation():
    net = Net((1, 3, 8, 8))
    net.conv(4)
    for op, *constants in [("Add", net.weights(4, 1, 1)), ("Relu",), ("Mul", 2.0)]:
        net.add(op, *constants)
    layers = [(layer.kind, layer.origins) for layer in fuse(net.graph())]
    assert layers == [(Kind.CONV, (0, 1, 2)), (Kind.SCALE, (3,))]


@pytest.mark.parametrize(("size", "scale"), [(5, 1.4), (10, 0.7), (3, 2.5)])
def test_a_resize_has_the_size_that_it_runs_with(size, scale):
    net = Net((1, 1, size, size))
    net.add("Resize", "", [1.0, 1.0, scale, scale])
    assert net.shape() == net.in_onnxruntime()({"x": net.rows(1)})[net.last].shape
