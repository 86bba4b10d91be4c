"""Fix all on the eNPU: nothing stays blocked, and onnxruntime gives what it gave before."""

from collections import Counter

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_workbench.api import models
from npu_workbench.base.progress import silent
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.fixes.entries import Fix, apply
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.project.project import Project
from tests.support.nets import Net
from tests.support.projects import project_of, sqnr

SHAPE = (1, 4, 6, 6)


def blocked(project):
    return [node for node, v in Pipeline(project).verdicts.items() if v.placement == "blocked"]


def fixed(project):
    return project.with_settings({"fixes": models.fix_all(project, silent).setting})


def in_five_axes(*steps):
    def build(net):
        net.add("Reshape", [1, 2, 2, 6, 6])
        for step in steps:
            step(net)
        net.add("Reshape", [1, -1])

    return build


def cache_update(*block):
    def build(net):
        places = np.stack(np.meshgrid(*block, indexing="ij"), -1)
        starts, ends = [each[0] for each in block], [each[-1] + 1 for each in block]
        update = net.node("Neg", net.node("Slice", "x", starts, ends))
        net.node("ScatterND", "x", places, update)

    return build


def attention(net):
    net.node("MatMul", "x", net.node("Transpose", "x", perm=[0, 1, 3, 2]))


BLOCKED = {
    "split": lambda net: net.node("Sub", *net.add("Split", [2, 2], axis=1, outputs=2)),
    "square": lambda net: net.add("Pow", 2.0),
    "cube": lambda net: net.add("Pow", 3.0),
    "inverse root": lambda net: (net.add("Exp"), net.add("Pow", -0.5)),
    "reciprocal": lambda net: (net.add("Exp"), net.add("Reciprocal")),
    "hard sigmoid": lambda net: net.add("HardSigmoid", alpha=1 / 6),
    "abs": lambda net: net.add("Abs"),
    "norm": lambda net: net.add("ReduceL2", axes=[1]),
    "layer norm": lambda net: net.add("LayerNormalization", net.weights(6), net.weights(6)),
    "nearest": lambda net: net.add("Resize", "", [1.0, 1.0, 2.0, 2.0]),
    "nearest, uneven": lambda net: net.add("Resize", "", "", [1, 4, 9, 4]),
    "halving": lambda net: net.add("Resize", "", [1.0, 1.0, 0.5, 0.5], mode="linear"),
    "aligned corners": lambda net: net.add(
        "Resize",
        "",
        "",
        [1, 4, 11, 9],
        mode="linear",
        coordinate_transformation_mode="align_corners",
    ),
    "ceil mode": lambda net: net.add("MaxPool", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
    "reflection": lambda net: net.add("Pad", [0, 0, 1, 2, 0, 0, 2, 1], mode="reflect"),
    "one index": lambda net: net.add("Gather", -1, axis=2),
    "idle expand": lambda net: net.add("Expand", SHAPE),
    "expand": lambda net: (net.add("ReduceMax", axes=[1, 3]), net.add("Expand", [3, 1, 5])),
    "tile": lambda net: net.add("Tile", [1, 2, 1, 3]),
    "rows of a cache": cache_update([0], range(4), range(2, 4), range(6)),
    "corner of a cache": cache_update([0], range(1, 3), range(3), range(4, 6)),
    "batched weights": lambda net: net.add("MatMul", net.weights(6, 5)),
    "attention heads": attention,
    "unfold": lambda net: (net.add("Gather", [[0, 1], [2, 4]], axis=2), net.add("Flatten")),
    "squeeze": lambda net: (net.add("Unsqueeze", [1]), net.add("Relu"), net.add("Squeeze", [1])),
    "broadcast": in_five_axes(lambda net: net.add("Mul", net.weights(2, 1, 1, 6))),
    "softmax": in_five_axes(lambda net: net.add("Softmax", axis=2)),
    "mean": in_five_axes(lambda net: net.add("ReduceMean", axes=[1, 4])),
    "product": in_five_axes(lambda net: net.add("MatMul", net.weights(6, 3))),
    "slice and join": in_five_axes(
        lambda net: net.add("Concat", net.node("Slice", net.last, [4], [0], [3], [-2]), axis=3)
    ),
}


@pytest.mark.parametrize("form", BLOCKED)
def test_fix_all_unblocks_it(form, tmp_path):
    net = Net(SHAPE)
    BLOCKED[form](net)
    project = project_of(net, tmp_path, "enpu-v6")
    assert blocked(project)
    project = fixed(project)
    models.export_model(project, tmp_path / "fixed.onnx", silent)
    assert not blocked(Project(tmp_path / "fixed.onnx", "enpu-v6"))

    sample = {"x": np.load(project.calibration)[:1]}
    expected = net.in_onnxruntime()(sample)[net.last]
    found = OnnxSession((tmp_path / "fixed.onnx").read_bytes())(sample)[net.last]
    np.testing.assert_allclose(found, expected, atol=1e-5, rtol=1e-5, strict=True)
    wide = Pipeline(project.with_settings({"activation_bits": 16})).program
    assert sqnr(expected, Emulator(wide)(sample)[net.last]) > 25


def test_erf_has_a_close_fix_that_fix_all_leaves_to_the_user(tmp_path):
    net = Net(SHAPE)
    net.add("Erf")
    project = project_of(net, tmp_path, "enpu-v6")
    assert blocked(fixed(project))
    project = project.with_settings({"fixes": f"erf-as-tanh:{net.last}"})
    models.export_model(project, tmp_path / "fixed.onnx", silent)
    assert not blocked(project)
    sample = {"x": np.linspace(-4, 4, 144, dtype=np.float32).reshape(SHAPE)}
    found = OnnxSession((tmp_path / "fixed.onnx").read_bytes())(sample)[net.last]
    np.testing.assert_allclose(found, net.in_onnxruntime()(sample)[net.last], atol=4e-4)


@settings(max_examples=40)
@given(st.lists(st.integers(1, 3), min_size=5, max_size=6), st.randoms())
def test_any_transpose_is_done_in_four_axes(shape, random):
    net = Net((1, int(np.prod(shape))))
    net.add("Reshape", shape)
    turned = net.add("Transpose", perm=random.sample(range(len(shape)), len(shape)))
    net.add("Reshape", [1, -1])
    network, _ = apply(Fix.parse(f"in-four-axes:{turned}"), net.graph(), net.graph().pruned())
    assert max(tensor.rank for tensor in network.tensors.values()) <= 4
    sample = {"x": net.rows(1)}
    np.testing.assert_array_equal(
        float_session(network)(sample)[net.last], net.in_onnxruntime()(sample)[net.last]
    )


@pytest.mark.parametrize("places", [[[0, 0], [0, 2]], [[0, 1], [0, 0]]])
def test_a_scatter_that_is_no_block_stays(places, tmp_path):
    net = Net((1, 3))
    net.add("ScatterND", places, net.input("update", (2,)))
    assert not models.offer_fixes(Project(net.save(tmp_path), "enpu-v6"), silent)


def test_yolov8_compiles_once_fixed(corpus, cli, tmp_path):
    model = corpus / "models/yolov8n_320.onnx"
    assert len(blocked(Project(model, "enpu-v6"))) == 10
    cli("fix", model, "--target", "enpu-v6", "-o", tmp_path / "fixed.onnx")
    cli("check", tmp_path / "fixed.onnx", "--target", "enpu-v6")
    assert onnx.load(tmp_path / "fixed.onnx").metadata_props == onnx.load(model).metadata_props


def test_gtcrn_stays_blocked_only_where_its_caches_enter_and_leave(corpus):
    project = Project(corpus / "models/gtcrn_gru_raw.onnx", "enpu-v6")
    fixing = models.fix_all(project, silent)
    assert fixing.difference < 1e-5
    pipeline = Pipeline(project.with_settings({"fixes": fixing.setting}))
    left = {node: v for node, v in pipeline.verdicts.items() if v.placement == "blocked"}
    assert Counter(node.op for node in left) == {"Reshape": 6, "ScatterND": 2, "Gather": 1}
    assert all("enpu.batch" in {reason.rule for reason in v.reasons} for v in left.values())
