"""The float kernels against onnxruntime, on the models as they were written."""

import numpy as np
import pytest

from npu_workbench.codegen.host import CEngine, CFailure, run_self_test
from npu_workbench.codegen.layers.expressions import APPROXIMATE
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import GoldenVector, generate_c
from npu_workbench.model.layers import fuse
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.precision import plan_precision
from tests.codegen.programs import with_vectors
from tests.support.nets import Net
from tests.support.schemes import SCHEMES

pytestmark = pytest.mark.usefixtures("sanitized")


def in_float(net, outputs):
    """Every layer as a float op, as in a quantized model that has left them so."""
    graph = net.graph(*outputs).pruned()
    builder = Builder(graph, {}, plan_precision([], SCHEMES["cpu"]), frozenset())
    for layer in fuse(graph):
        builder.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=False)
    return builder.finish()


def assert_follows_onnxruntime(net, outputs, x=None):
    feed = {"x": net.rows(1) if x is None else x}
    expected, found = net.in_onnxruntime(*outputs)(feed), CEngine(in_float(net, outputs))(feed)
    for name in outputs:
        np.testing.assert_allclose(
            found[name], expected[name], 2e-5, 2e-6, err_msg=name, strict=True
        )


def test_functions_of_one_value():
    net = Net((1, 40), opset=20)
    unary = APPROXIMATE.keys() - {"Div", "Pow"} | {
        "Neg",
        "Abs",
        "Sign",
        "Relu",
        "Floor",
        "Ceil",
        "Round",
    }
    outputs = [net.node(op, "x") for op in sorted(unary)]
    outputs += [net.node("Gelu", "x", approximate="tanh"), net.node("Clip", "x", -0.5, 1.0)]
    outputs += [net.node("HardSigmoid", "x", alpha=0.3), net.node("LeakyRelu", "x", alpha=2.0)]
    assert_follows_onnxruntime(net, outputs, np.float32([np.arange(-20, 20) / 4]))


def test_broadcasts_comparisons_and_casts():
    net = Net((1, 3, 4))
    other, positive = net.weights(3, 1), net.node("Greater", "x", 0.0)
    pairs = ("Add", "Sub", "Mul", "Div", "Min", "Max", "Sum", "PRelu", "Less", "GreaterOrEqual")
    outputs = [net.node(op, "x", other) for op in pairs]
    outputs += [net.node(op, positive, other > 0) for op in ("And", "Or", "Xor", "Equal")]
    outputs += [
        net.node("Where", net.node("Not", positive), "x", -np.inf),
        net.node("Pow", net.node("Abs", "x"), "x"),
        net.node("Cast", positive, to=1),
        net.node("Div", whole := net.node("Cast", net.node("Mul", "x", 9.0), to=7), 2),
        net.node("Mod", whole, 4),
        net.node("Mod", whole, 4, fmod=1),
        net.node("Mod", "x", other, fmod=1),
        net.node("Cast", net.node("Relu", "x"), to=9),
        net.node("Expand", "x", [2, 3, 4]),
    ]
    assert_follows_onnxruntime(net, outputs)


def test_reductions_and_rankings():
    net = Net((1, 3, 4, 5))
    names = ("Mean", "Prod", "L1", "L2", "SumSquare", "Max", "Min", "LogSumExp")
    outputs = [net.node(f"Reduce{name}", "x", axes=[1, 3], keepdims=0) for name in names]
    outputs += [net.node("ReduceLogSum", net.node("Abs", "x"), keepdims=0)]
    ties = net.node("Round", "x")
    outputs += [
        net.node("ReduceSum", "x", [-2]),
        net.node("GlobalAveragePool", "x"),
        net.node("ArgMax", ties, axis=2),
        net.node("ArgMin", ties, axis=-1, keepdims=0, select_last_index=1),
        *net.node("TopK", ties, [2], axis=2, outputs=2),
        *net.node("TopK", "x", [5], largest=0, outputs=2),
        net.node("CumSum", "x", 1),
        net.node("CumSum", "x", -1, reverse=1, exclusive=1),
        net.node("Softmax", "x", axis=1),
        net.node("LogSoftmax", "x"),
        net.node("LRN", "x", size=3, alpha=0.5),
    ]
    assert_follows_onnxruntime(net, outputs)


def test_movement():
    net = Net((1, 3, 4, 5))
    outputs = [
        net.node("Transpose", "x", perm=[2, 0, 3, 1]),
        net.node("Slice", "x", [-1, 1], [-99, 9], [3, 1], [-2, 1]),
        *net.node("Split", "x", [1, 3], axis=-2, outputs=2),
        net.node("Concat", "x", net.weights(1, 3, 1, 5), "x", axis=2),
        net.node("Gather", "x", [[0, -1], [2, 2]], axis=2),
        net.node("Gather", [10, 20, 30], net.node("ArgMax", "x", axis=1)),
        net.node("Flatten", "x", axis=2),
        net.node("Tile", "x", [2, 1, 1, 3]),
        net.node("GatherElements", "x", best := net.node("ArgMax", "x", axis=2), axis=2),
        net.node("GatherND", "x", [[0, -1], [0, 1]]),
        net.node("GatherND", net.weights(4, 4, 2), net.node("Slice", best, [0], [2], [3])),
        net.node("ScatterND", "x", [[0, 2, 1], [0, 0, -1]], net.weights(2, 5)),
    ]
    assert_follows_onnxruntime(net, outputs)


def test_layers_with_weights():
    net = Net((1, 4, 3, 4, 5))
    outputs = [net.conv(6, (2, 3, 2), group=2, pads=[1, 0, 1, 0, 1, 1], strides=[1, 2, 2])]
    outputs += [
        net.node("LayerNormalization", "x", net.weights(4, 5), net.weights(5), axis=-2),
        net.node("InstanceNormalization", "x", net.weights(4), net.weights(4)),
        net.node("LpNormalization", "x", axis=1),
        net.node("MatMul", "x", net.weights(3, 5, 2)),
        net.node("MatMul", "x", net.weights(5)),
        net.node("MatMul", net.weights(4), "x"),
    ]
    net.node("Reshape", "x", [20, 12])
    net.add("Gemm", net.weights(7, 20), net.weights(7), transA=1, transB=1, alpha=0.5, beta=2.0)
    assert_follows_onnxruntime(net, [*outputs, net.add("Relu")])


def test_the_self_test_allows_for_float_rounding_but_not_for_a_fault():
    net = Net((1, 6))
    net.dense(8)
    net.add("LogSoftmax")
    net.dense(3)
    program, (vector, _) = with_vectors(net, SCHEMES["cpu"])
    assert "within float rounding" in run_self_test(
        generate_c(program, COptions(), golden=[vector])
    )
    wrong = GoldenVector(vector.inputs, {name: 1.2 * v for name, v in vector.outputs.items()})
    with pytest.raises(CFailure, match="FAILED"):
        run_self_test(generate_c(program, COptions(), golden=[wrong]))


def test_a_float_kernel_counts_in_the_arena():
    def arena(op):
        net = Net((1, 1000))
        net.add("Tanh")
        net.add(op)
        net.add("Tanh")
        return generate_c(with_vectors(net, SCHEMES["cpu"])[0], COptions()).memory.arena.bytes

    assert arena("LogSoftmax") >= 8000 > 3000 >= arena("Sigmoid")
