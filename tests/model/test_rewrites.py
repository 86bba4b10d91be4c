"""Every rewrite, against onnxruntime running the model as it was written."""

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from npu_workbench.compiler.fixes.entries import Fix, apply
from npu_workbench.model.onnx.writer import float_session, to_onnx
from npu_workbench.model.operators import window_of
from npu_workbench.targets.catalog import TARGETS
from tests.support.nets import Net

OPSETS = (7, 10, 11, 13, 18)
quick = settings(max_examples=60)


def rewritten(net, *entries, tolerance=1e-5):
    """The net after these fixes, proved valid and equal; None if one does not apply."""
    opened = net.graph()
    network = opened.pruned()
    for entry in entries:
        fix = Fix.parse(entry if ":" in entry else f"{entry}:{net.last}")
        network, outcome = apply(fix, opened, network)
        if not outcome.excerpts:
            return None
    onnx.checker.check_model(to_onnx(network), full_check=True)
    assert network.opsets == opened.opsets
    assert {node.origins for node in network.nodes} == {n.origins for n in opened.pruned().nodes}
    feeds = {t.name: net.random.normal(size=t.shape).astype(t.dtype) for t in opened.inputs}
    expected, found = net.in_onnxruntime()(feeds)[net.last], float_session(network)(feeds)[net.last]
    np.testing.assert_allclose(found, expected, atol=tolerance, rtol=tolerance, strict=True)
    return network


def ops(network):
    return [node.op for node in network.nodes]


def windows(network, op):
    return [str(window_of(node)) for node in network.nodes if node.op == op]


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def test_a_name_means_one_rewrite():
    rewrites = {rewrite for target in TARGETS for rewrite in target.placer.fixes}
    assert len({rewrite.name for rewrite in rewrites}) == len(rewrites)


@pytest.mark.parametrize(
    ("kernel", "stride", "pad", "cascade"),
    [
        (5, 1, 2, ["3×3 s1"] * 2),
        (13, 1, 6, ["3×3 s1"] * 6),
        (4, 2, 1, ["3×3 s1", "2×2 s2"]),
        (4, 4, 0, ["2×2 s2"] * 2),
        (3, 3, 0, ["1×3 s1,3", "3×1 s3,1"]),
    ],
)
def test_a_large_max_pool_becomes_the_shortest_cascade(kernel, stride, pad, cascade):
    net = Net((1, 2, 15, 16))
    net.add("MaxPool", kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[pad] * 4)
    assert windows(rewritten(net, "max-pool-cascade"), "MaxPool") == cascade


@quick
@pytest.mark.parametrize(
    ("op", "rewrite"),
    [
        ("MaxPool", "max-pool-cascade"),
        ("MaxPool", "max-pools-of-4"),
        ("AveragePool", "average-as-conv"),
        ("AveragePool", "average-as-matmul"),
    ],
)
@given(pairs(9, 14), st.integers(3, 9), st.integers(1, 4), pairs(0, 2), pairs(0, 1))
def test_any_pool_keeps_its_results(op, rewrite, plane, kernel, stride, pads, modes):
    net = Net((1, 2, *plane))
    extra = {"count_include_pad": modes[1]} if op == "AveragePool" else {}
    window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [*pads, *pads[::-1]]}
    # onnx and onnxruntime disagree on a last window that starts in the padding.
    net.add(op, **window, **extra, ceil_mode=modes[0] if stride < 3 and kernel > 3 else 0)
    assume(rewritten(net, rewrite))


def test_averages_cascade_only_where_windows_tile():
    tiling, overlapping = Net((1, 2, 17, 19)), Net((1, 2, 17, 19))
    tiling.add("AveragePool", kernel_shape=[8, 8], strides=[8, 8])
    overlapping.add("AveragePool", kernel_shape=[8, 8], strides=[4, 4])
    assert windows(rewritten(tiling, "average-cascade"), "AveragePool") == ["2×2 s2"] * 3
    assert rewritten(overlapping, "average-cascade") is None


@pytest.mark.parametrize("opset", OPSETS)
def test_a_pool_over_a_large_plane_becomes_a_product(opset):
    net = Net((2, 3, 40, 50), opset)
    net.add("AveragePool", kernel_shape=[40, 50])
    assert "MatMul" in ops(rewritten(net, "global-pool", "global-average-as-matmul"))


@quick
@pytest.mark.parametrize(
    "rewrite",
    [
        "crop-kernel",
        "stride-as-pool",
        "odd-kernel",
        "square-kernel",
        "split-kernel",
        "conv-stride-2",
        "conv-stride-1",
    ],
)
@given(st.data(), st.sampled_from(OPSETS), st.sampled_from([1, 2]))
def test_any_convolution_keeps_its_results(rewrite, data, opset, group):
    kernel = data.draw(pairs(1, 16 if rewrite == "split-kernel" else 7))
    strides = data.draw(st.sampled_from([(1, 1), (2, 2), (2, 1), (3, 3), (4, 4), (4, 2), (6, 6)]))
    dilations, before, after = (data.draw(pairs(*ends)) for ends in ((1, 2), (0, 5), (0, 5)))
    least = (np.array(kernel) - 1) * dilations + 1 - before - after
    plane = np.maximum(least, 1) + data.draw(pairs(0, 6))
    net = Net((1, 2, *plane.tolist()), opset)
    conv = net.conv(4, kernel, group, strides=strides, dilations=dilations, pads=before + after)
    net.add("Relu")
    assume(rewritten(net, f"{rewrite}:{conv}"))


@pytest.mark.parametrize(
    ("rewrite", "plane", "kernel", "attributes", "expected"),
    [
        ("odd-kernel", (20, 20), (6, 6), {"strides": [2, 2], "pads": [2] * 4}, ["7×7 s2"]),
        ("odd-kernel", (9, 9), (1, 4), {"auto_pad": "SAME_UPPER"}, ["1×5 s1"]),
        (
            "split-kernel",
            (49, 10),
            (10, 4),
            {"strides": [2, 2], "pads": [4, 1, 5, 1]},
            ["5×5 s2"] * 2,
        ),
        ("crop-kernel", (4, 4), (3, 3), {"dilations": [6, 6], "pads": [6] * 4}, ["1×1 s1"]),
        (
            "conv-stride-2",
            (20, 20),
            (7, 7),
            {"strides": [4, 4], "auto_pad": "SAME_LOWER"},
            ["7×7 s2"],
        ),
    ],
)
def test_kernels_take_the_form_that_was_asked_for(rewrite, plane, kernel, attributes, expected):
    net = Net((1, 3, *plane))
    net.conv(4, kernel, **attributes)
    assert windows(rewritten(net, rewrite), "Conv") == expected


@pytest.mark.parametrize(
    ("rewrite", "kernel", "attributes", "expected"),
    [
        ("fill-dilation", 3, {"dilations": [2, 3], "strides": [2, 2], "pads": [2] * 4}, "5×7 s2"),
        ("subsample-first", 1, {"strides": [2, 3]}, "1×1 s1"),
    ],
)
def test_dilation_and_stride_leave_a_convolution(rewrite, kernel, attributes, expected):
    net = Net((1, 4, 10, 11))
    net.conv(6, kernel, 2, **attributes)
    assert windows(rewritten(net, rewrite), "Conv") == [expected]


@pytest.mark.parametrize("group", [1, 2, 4])
def test_a_transposed_convolution_at_stride_1_is_a_plain_one(group):
    net = Net((1, 4, 6, 7))
    constants = net.weights(4, 3, 3, 2), net.weights(3 * group)
    net.add("ConvTranspose", *constants, group=group, dilations=[2, 1], pads=[4, 1, 1, 0])
    assert ops(rewritten(net, "transposed-as-conv")) == ["Conv"]


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose", "MaxPool"])
def test_a_line_becomes_a_plane(op):
    net = Net((1, 4, 12))
    weights = [] if op == "MaxPool" else [net.weights(4, 4, 3)]
    head = net.add(op, *weights, kernel_shape=[3], strides=[2], pads=[1, 0])
    net.add("Mul", net.weights(4, 1))
    assert windows(rewritten(net, f"line-as-plane:{head}"), op) == ["1×3 s1,2"]


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("op", "rewrite", "attributes", "new_axis"),
    [
        ("Softmax", "softmax-on-width", {}, 3),
        ("ArgMax", "arg-on-channels", {"keepdims": 0}, 1),
        ("Concat", "concat-on-height", {}, 2),
    ],
)
def test_an_axis_moves(op, rewrite, attributes, new_axis, axis, opset):
    net = Net((2, 3, 4, 5, 2), opset)
    net.add(op, *([net.weights(2, 3, 4, 5, 2), "x"] * (op == "Concat")), axis=axis, **attributes)
    (moved,) = (node for node in rewritten(net, rewrite).nodes if node.op == op)
    assert (moved.argument("axis"), moved.name) == (new_axis, f"{op.lower()}0")


@pytest.mark.parametrize("opset", [7, 13, 18])
@pytest.mark.parametrize(("axes", "keepdims"), [([1], 0), ([1, 2], 1), ([0, 2, 3], 0), ([], 0)])
@pytest.mark.parametrize(
    ("op", "rewrite"),
    [
        ("ReduceMax", "extreme-on-height"),
        ("ReduceMean", "sum-on-width"),
        ("ReduceSum", "sum-on-width"),
        ("ReduceL2", "expand-norm"),
    ],
)
def test_reductions_over_any_axes(op, rewrite, axes, keepdims, opset):
    net = Net((2, 3, 4, 5), opset)
    if axes and opset >= (13 if op == "ReduceSum" else 18):
        net.add(op, axes, keepdims=keepdims)
    else:
        net.add(op, keepdims=keepdims, **({"axes": axes} if axes else {}))
    assert rewritten(net, rewrite)


@quick
@given(
    st.lists(
        st.tuples(*[st.integers(-9, 9)] * 2, st.sampled_from([1, 2, 3, -1, -2])),
        min_size=2,
        max_size=2,
    )
)
def test_any_slice_keeps_its_results(picks):
    starts, ends, steps = map(list, zip(*picks, strict=True))
    net = Net((1, 2, 7, 8))
    net.add("Slice", starts, ends, [-1, 2], steps)
    network = rewritten(net, "slice-each-axis")
    assume(network)
    assert all(len(n.argument("axes")) == 1 for n in network.nodes if n.op == "Slice")
    assert all(not n.argument("steps") for n in network.nodes if n.op == "Slice")


@pytest.mark.parametrize("indices", [2, [-1, 0], [[1, 2], [0, 0]]])
def test_any_gather_takes_rows(indices):
    net = Net((2, 3, 4))
    net.add("Gather", indices, axis=1)
    (gather,) = (node for node in rewritten(net, "gather-rows").nodes if node.op == "Gather")
    assert (gather.argument("axis"), gather.inputs[1].rank) == (0, 1)


def test_slices_in_an_old_opset_and_as_a_pool():
    old, focus = Net((1, 2, 7, 8), opset=9), Net((1, 2, 7, 8))
    old.add("Slice", starts=[0, 1, 2], ends=[1, 2, -1])
    focus.add("Slice", [1, 0], [2**62, 2**62], [2, 3], [2, 2])
    assert ops(rewritten(old, "slice-each-axis")) == ["Slice", "Slice"]
    assert ops(rewritten(focus, "slice-as-pool")) == ["Slice", "MaxPool"]


@pytest.mark.parametrize("opset", [7, 13])
@pytest.mark.parametrize("bias", [(), (1,), (5,), (1, 5), (3, 1), (3, 5)])
@pytest.mark.parametrize("transposed", [0, 1])
def test_gemm_becomes_plain(transposed, bias, opset):
    net = Net((4, 3) if transposed else (3, 4), opset)
    weights = net.weights(5, 4) if transposed else net.weights(4, 5)
    net.add(
        "Gemm",
        weights,
        net.weights(*bias),
        alpha=0.5,
        beta=3.0,
        transA=transposed,
        transB=transposed,
    )
    for node in rewritten(net, "plain-gemm").nodes:
        assert node.op != "Gemm" or (not node.attributes and node.inputs[2].shape == (5,))


@pytest.mark.parametrize(("form", "gate"), [("none", "Erf"), ("tanh", "Tanh")])
def test_gelu_is_written_out(form, gate):
    net = Net((1, 200), opset=20)
    net.add("Gelu", approximate=form)
    assert gate in ops(rewritten(net, "expand-gelu"))


@pytest.mark.parametrize("op", ["Sum", "Max", "Mean"])
def test_many_operands_are_chained(op):
    net = Net((1, 6))
    net.add(op, net.input("y", (1, 6)), net.weights(6))
    assert {len(node.inputs) for node in rewritten(net, "chain-operands").nodes} == {2}


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", ["align_corners", "half_pixel", "asymmetric"])
@pytest.mark.parametrize("size", [[np.float32([1, 1, 1.5, 3])], ["", [1, 2, 11, 4]]])
def test_any_resize_becomes_two_products(mode, coordinates, size):
    net = Net((1, 2, 5, 6))
    net.add("Resize", "", *size, mode=mode, coordinate_transformation_mode=coordinates)
    assert ops(rewritten(net, "resize-as-matmul")).count("MatMul") == 2


@pytest.mark.parametrize("opset", [7, 9, 10])
def test_old_forms_of_resize(opset):
    net, scales = Net((1, 2, 5, 6), opset), np.float32([1, 1, 3, 2])
    if opset == 7:
        net.add("Upsample", scales=scales.tolist(), mode="linear")
    else:
        net.add("Upsample" if opset == 9 else "Resize", scales, mode="linear")
    assert ops(rewritten(net, "resize-as-matmul")).count("MatMul") == 2


@pytest.mark.parametrize("opset", OPSETS)
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_dense_layers_become_convolutions_with_nothing_between_them(order, opset):
    net = Net((1, 3), opset)
    heads = [net.dense(6, alpha=2.0, beta=0.5)]
    net.add("BatchNormalization", *(np.abs(net.weights(6)) for _ in range(4)))
    hidden = net.add("Relu")
    heads.append(net.add("MatMul", net.weights(6, 2)))
    net.add("Div", net.weights(1, 2))
    fixes = [
        f"{name}:{head}" for head in heads[order] for name in ("dense-as-conv", "pad-channels")
    ]
    network = rewritten(net, *fixes)
    assert (
        " ".join(ops(network)) == "Reshape Pad Conv BatchNormalization Relu Conv Div Slice Reshape"
    )
    assert network.tensors[hidden].shape == (1, 8, 1, 1)


def test_channels_stay_padded_through_a_residual_block():
    net = Net((1, 1, 12, 12))
    heads = [net.conv(6), net.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])]
    heads += [net.conv(6, group=6, pads=[1] * 4), net.conv(6, 1), net.add("Add", heads[1])]
    heads += [net.add("ConvTranspose", net.weights(6, 3, 2, 2)), net.add("GlobalAveragePool")]
    network = rewritten(net, *(f"pad-channels:{head}" for head in heads))
    assert [node.op for node in network.nodes if node.is_adapter] == ["Slice"]


def test_a_quantized_layer_is_left_alone():
    net = Net((1, 4))
    weights = net.node("DequantizeLinear", np.ones((4, 4), np.int8), 0.1)
    net.node("MatMul", "x", weights)
    assert rewritten(net, "dense-as-conv") is None
