import pickle

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from npu_workbench.api import models
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.fixes import search
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.rewrites.pools import GlobalAverageAsProduct
from npu_workbench.project.project import Project
from npu_workbench.project.sources import open_source
from tests.support.fixes import fixed_at_any_cost
from tests.support.nets import Net
from tests.support.projects import project_of, sqnr


def fixed(project):
    return project.with_settings({"fixes": models.fix_all(project, silent).setting})


def placements(project):
    return [verdict.placement for verdict in models.inspect(project, silent).verdicts]


def ports(path):
    graph = onnx.load(path).graph
    return [(p.name, p.type.tensor_type.elem_type) for p in (*graph.input, *graph.output)]


def assert_same_outputs(original, exported, shape, tolerance=1e-4):
    onnx.checker.check_model(exported, full_check=True)
    sample = np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32)
    old, new = (
        OnnxSession(path.read_bytes()).by_position([sample]) for path in (original, exported)
    )
    np.testing.assert_allclose(new[0], old[0], atol=tolerance, strict=True)


@pytest.fixture
def pooled():
    net = Net((1, 4, 40, 40))
    net.conv(8, pads=[1] * 4)
    net.add("MaxPool", kernel_shape=[5, 5], pads=[2] * 4)
    net.add("GlobalAveragePool")
    return net


REFUSED_BY_TIDL = {
    "large max pool": lambda net: net.add("MaxPool", kernel_shape=[9, 9], pads=[4] * 4),
    "large global average": lambda net: net.add("GlobalAveragePool"),
    "global max": lambda net: net.add("GlobalMaxPool"),
    "large average": lambda net: net.add("AveragePool", kernel_shape=[5, 5]),
    "padded average": lambda net: net.add("AveragePool", kernel_shape=[9, 9], pads=[4] * 4),
    "whole average": lambda net: net.add("AveragePool", kernel_shape=[36, 36]),
    "softmax": lambda net: net.add("Softmax", axis=1),
    "argmax": lambda net: net.add("ArgMax", axis=3, keepdims=0),
    "concat": lambda net: net.add("Concat", net.last, axis=0),
    "maximum": lambda net: net.add("ReduceMax", axes=[1]),
    "mean of two axes": lambda net: net.add("ReduceMean", axes=[1, 3]),
    "norm": lambda net: net.add("ReduceL2", axes=[1, 2]),
    "even kernel": lambda net: net.conv(4, 6, strides=[2, 2], pads=[2] * 4),
    "oversized kernel": lambda net: net.conv(4, 11, strides=[4, 4]),
    "over-padded kernel": lambda net: net.conv(4, 3, dilations=[40, 40], pads=[40] * 4),
    "large stride": lambda net: net.conv(4, 7, strides=[4, 4], pads=[3] * 4),
    "unequal strides": lambda net: net.conv(4, 3, strides=[2, 1]),
    "slice of two axes": lambda net: net.add("Slice", [1, 2], [9, 9], [2, 3]),
    "strided slice": lambda net: net.add("Slice", [0, 1], [99, 99], [2, 3], [2, 2]),
    "strided channels": lambda net: net.add("Slice", [3], [-9], [1], [-2]),
    "resize": lambda net: net.add("Resize", "", "", [1, 4, 50, 45], mode="linear"),
    "three operands": lambda net: net.add("Sum", "x", "x"),
    "gather": lambda net: net.add("Gather", [[5, 1], [0, 7]], axis=3),
    "transposed at stride 1": lambda net: net.add("ConvTranspose", net.weights(4, 4, 3, 3)),
    "dilated and strided": lambda net: net.conv(4, 3, dilations=[2, 2], strides=[2, 2]),
    "gemm": lambda net: (net.add("Flatten"), net.dense(5, alpha=0.5, beta=2.0)),
}


@pytest.mark.parametrize("form", REFUSED_BY_TIDL)
def test_fix_all_offloads_and_the_result_compiles(form, tmp_path):
    net = Net((1, 4, 36, 36))
    net.conv(4, 1)
    REFUSED_BY_TIDL[form](net)
    project = project_of(net, tmp_path, "am67a")
    assert placements(project)[-1] == "fallback"

    project = fixed(project)
    assert set(placements(project)) == {"accelerator"}
    models.export_model(project, tmp_path / "fixed.onnx", silent)
    assert_same_outputs(project.model, tmp_path / "fixed.onnx", (1, 4, 36, 36))

    program, sample = Pipeline(project).program, {"x": np.load(project.calibration)[:1]}
    assert {o for op in program.ops for o in op.origins} == set(range(len(net.nodes)))
    expected, found = net.in_onnxruntime()(sample), Emulator(program)(sample)
    assert sqnr(expected[net.last], found[net.last]) > 10


def test_the_sine_network_ends_on_the_npu_under_its_own_names():
    project = open_source("example:sine", "f28p55x").with_settings({"fixes": ""})
    assert "accelerator" not in placements(project)
    pipeline = Pipeline(fixed_at_any_cost(project))
    inspection = pipeline.inspection
    assert [v.placement for v in inspection.verdicts] == ["accelerator"] * 5
    assert inspection.subgraphs == 1
    layers = [layer for layer in inspection.layers if layer.weight_bits]
    assert [layer.origins for layer in layers] == [(0, 1), (2, 3), (4,)]
    for layer in layers:
        assert layer.name.startswith(inspection.nodes[layer.origins[-1]].outputs[0].name)
    assert {layer.origins for layer in layers} <= {op.origins for op in pipeline.program.ops}


@pytest.mark.parametrize(
    ("model", "target", "shape"),
    [
        ("models/mobilenetv1_025", "am67a", (1, 224, 224, 3)),
        ("models/tiny_kws_float", "am67a", (1, 49, 10, 1)),
        ("models/tiny_resnet8_float", "am67a", (1, 32, 32, 3)),
    ],
)
def test_real_models_end_fully_offloaded(corpus, cli, tmp_path, model, target, shape):
    original, exported = corpus / f"{model}.onnx", tmp_path / "fixed.onnx"
    cli("fix", original, "--target", target, "-o", exported)
    inspection = models.inspect(Project(exported, target), silent)
    assert {v.placement for v in inspection.verdicts} <= {"accelerator", "folded"}
    assert inspection.subgraphs == 1
    assert ports(exported) == ports(original)
    assert_same_outputs(original, exported, shape)


def test_a_quantized_model_gets_only_the_fixes_that_need_no_new_scale(tmp_path):
    net, grid = Net((1, 4, 6, 6)), (0.05, np.int8(0))
    net.add("QuantizeLinear", *grid)
    real = net.add("DequantizeLinear", *grid)
    ends = [net.node("Pow", real, power, name=f"power{power:.0f}") for power in (2.0, 3.0)]
    fixing = models.fix_all(Project(net.save(tmp_path, *ends), "enpu-v6"), silent)
    assert fixing.setting == ("power-as-mul:power2_out",)


def perceptron(tmp_path, *widths):
    net = Net((1, widths[0]))
    for width in widths[1:]:
        net.dense(width)
        net.add("Relu")
    return project_of(net, tmp_path, "f28p55x")


def seconds(project):
    return models.estimate_budgets(project, silent).latency.seconds


def test_a_slower_fix_is_shown_with_its_cost_and_left_out(tmp_path):
    project = perceptron(tmp_path, 3, 32, 12, 4, 1)
    offers = models.offer_fixes(project, silent)
    assert [(offer.is_exact, offer.is_recommended) for offer in offers] == [(True, False)] * 4
    assert models.fix_all(project, silent).setting == ()
    for offer in offers:
        added = seconds(project.with_settings({"fixes": offer.entries})) - seconds(project)
        assert -offer.cost.saving == pytest.approx(added)
    # A fourth input channel, of zeros, for each of 32 outputs.
    assert (offers[0].cost.macs, offers[0].cost.weight_bytes) == (32, 32)


def test_the_cost_counts_the_crossings_that_a_fix_spares(pooled, tmp_path):
    pooled.add("Relu")
    project = project_of(pooled, tmp_path, "am67a")
    offers = models.offer_fixes(project, silent)
    assert len(offers) == 2
    for offer in offers:
        saved = seconds(project) - seconds(project.with_settings({"fixes": offer.entries}))
        assert offer.cost.saving == pytest.approx(saved)


def test_fix_all_takes_the_layers_that_gain_time(tmp_path):
    project = perceptron(tmp_path, 4, 64, 64, 4)
    assert placements(fixed(project))[::2] == ["software", "accelerator", "software"]
    assert seconds(fixed(project)) < min(seconds(project), seconds(fixed_at_any_cost(project)))


@pytest.mark.parametrize(("side", "is_worth_it"), [(2, False), (4, True)])
def test_fixes_must_together_pay_for_starting_the_accelerator(side, is_worth_it, tmp_path):
    """At a side of 4, no layer does so alone."""
    net = Net((1, 6, side, side))
    for _ in range(6):
        net.conv(6, 1)
        net.add("Relu")
    project = project_of(net, tmp_path, "am13e2")
    assert "accelerator" not in placements(project)
    assert (seconds(fixed_at_any_cost(project)) < seconds(project)) == is_worth_it
    assert {offer.is_recommended for offer in models.offer_fixes(project, silent)} == {is_worth_it}
    assert bool(models.fix_all(project, silent).setting) == is_worth_it


def test_a_retired_fix_in_a_stored_project_is_passed_over(pooled, tmp_path):
    project = project_of(pooled, tmp_path, "am67a", {"fixes": "slice-in-four-axes:conv0_out"})
    assert models.inspect(project, silent).notices == ()


@pytest.mark.parametrize(
    "window",
    [{"kernel": 1, "strides": [2, 2]}, {"dilations": [2, 2]}, {"strides": [3, 3]}, {"kernel": 1}],
)
def test_fixes_bring_convolutions_onto_the_npu(window, tmp_path):
    net = Net((1, 6, 12, 12))
    net.conv(10, **window)
    net.add("Relu")
    net.add("MaxPool", kernel_shape=[2, 2])
    project = project_of(net, tmp_path, "f28p55x")
    assert placements(project) == ["fallback"] * 3
    project = fixed_at_any_cost(project)
    assert placements(project) == ["accelerator"] * 3
    sample = {"x": np.load(project.calibration)[:1]}
    found = Emulator(Pipeline(project).program)(sample)
    assert sqnr(net.in_onnxruntime()(sample)[net.last], found[net.last]) > 20


def test_one_offer_is_applied_and_checked(pooled, tmp_path):
    project = project_of(pooled, tmp_path, "am67a")
    offers = pickle.loads(pickle.dumps(models.offer_fixes(project, silent)))
    assert [(offer.origins, offer.is_exact) for offer in offers] == [((1,), True), ((2,), True)]
    fixing = models.apply_fix(project, offers[1], silent)
    assert fixing.setting == ("global-average-as-matmul:globalaveragepool2_out",)
    assert 0 < fixing.checks[0].difference < 1e-5
    assert 0 < fixing.difference < 1e-5
    project = project.with_settings({"fixes": fixing.setting})
    assert placements(project) == ["accelerator", "fallback", "accelerator"]
    assert [offer.entries for offer in models.offer_fixes(project, silent)] == [offers[0].entries]


@pytest.mark.parametrize("target", ["am67a", "f28p55x"])
def test_a_nodes_neighbours_give_the_same_fixes_as_the_whole_network(target, tmp_path, monkeypatch):
    net = Net((1, 8, 16, 16))
    for _ in range(3):
        for channels in (8, 6, 8, 8):
            net.add("Conv", net.weights(channels, net.shape()[1], 1, 1))
            net.add("Relu")
        net.add("MaxPool", kernel_shape=(5, 5), pads=[2] * 4)
    project = project_of(net, tmp_path, target)
    offers, fixes = models.offer_fixes(project, silent), models.fix_all(project, silent).setting
    assert len(offers) >= 3
    monkeypatch.setattr(search, "_MOST_PLACED", 0)
    monkeypatch.setattr(search, "_NEIGHBOURS", 10)
    assert models.offer_fixes(project, silent) == offers
    assert models.fix_all(project, silent).setting == fixes


def test_a_rewrite_that_does_not_help_is_not_offered(tmp_path):
    net = Net((1, 6, 8, 8))
    net.add("MaxPool", kernel_shape=[2, 2])
    assert models.offer_fixes(project_of(net, tmp_path, "am67a"), silent) == ()


@pytest.mark.parametrize(
    "denial",
    [{"deny_list:layer_type": "GlobalAveragePool"}, {"deny_list:layer_name": "globalaveragepool2"}],
)
def test_a_denied_node_stays_on_the_cpu(pooled, tmp_path, denial):
    project = fixed(project_of(pooled, tmp_path, "am67a", denial))
    assert placements(project) == ["accelerator", "accelerator", "fallback"]


def test_an_inexact_fix_is_offered_but_never_applied_unasked(tmp_path):
    net = Net((1, 16, 64, 64), opset=20)
    net.add("Gelu", approximate="tanh")
    project = project_of(net, tmp_path, "am67a")
    exact, inexact = models.offer_fixes(project, silent)
    assert models.fix_all(project, silent).setting == exact.entries
    (check,) = models.apply_fix(project, inexact, silent).checks
    assert not inexact.is_exact
    assert not check.fix.is_exact
    assert 1e-4 < check.difference < 5e-4


def test_a_wrong_rewrite_is_caught_by_its_check(pooled, tmp_path, monkeypatch):
    project = project_of(pooled, tmp_path, "am67a")
    offer = models.offer_fixes(project, silent)[1]
    monkeypatch.setattr(
        GlobalAverageAsProduct,
        "replace",
        lambda _, node, edit: edit.add("MaxPool", node.inputs[0], kernel_shape=(40, 40)),
    )
    with pytest.raises(InputError, match="should be exact"):
        models.apply_fix(project, offer, silent)
    assert offer.entries[0] not in models.fix_all(project, silent).setting


def test_a_model_that_cannot_run_is_fixed_from_excerpts(pooled, tmp_path):
    pooled.add("Decode", domain="my.ops")
    fixing = models.fix_all(project_of(pooled, tmp_path, "am67a"), silent)
    assert (len(fixing.checks), fixing.difference) == (2, None)


def test_fixes_outlast_the_target_and_change_the_cache_key(pooled, tmp_path):
    plain = project_of(pooled, tmp_path, "am67a")
    here, there = Pipeline(fixed(plain)), Pipeline(replace(fixed(plain), target="f28p55x"))
    assert [node.op for node in there.network.nodes].count("MaxPool") == 2
    assert here.prepared.key == there.prepared.key != Pipeline(plain).prepared.key


def test_a_fix_that_has_lost_its_node_is_reported(pooled, tmp_path):
    entries = "max-pool-cascade:maxpool_out,max-pool-cascade:conv0_out"
    inspection = models.inspect(project_of(pooled, tmp_path, "am67a", {"fixes": entries}), silent)
    assert "Did you mean 'maxpool1_out'?" in inspection.notices[0]
    assert "does not have the form" in inspection.notices[1]
    assert [fix.origins for fix in inspection.fixes] == [(), ()]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [("maxpool-cascade:x", "Did you mean 'max-pool-cascade'"), ("all", "REWRITE:TENSOR")],
)
def test_a_mistyped_fix_is_an_error(pooled, tmp_path, entry, cause):
    with pytest.raises(InputError, match=cause):
        models.inspect(project_of(pooled, tmp_path, "am67a", {"fixes": entry}), silent)


def test_export_keeps_metadata_and_spares_the_users_files(pooled, cli, tmp_path):
    model, path, weights = pooled.model(), tmp_path / "m.onnx", tmp_path / "weights.bin"
    onnx.helper.set_model_props(model, {"names": "cat, dog"})
    onnx.save(model, path, save_as_external_data=True, location=weights.name)
    before = path.read_bytes(), weights.read_bytes()
    for taken in (path, weights, tmp_path / "sub" / ".." / "m.onnx", tmp_path / "p.npuproj"):
        assert "never" in cli("fix", path, "--target", "am67a", "-o", taken, status=2).output
    assert "folder" in cli("fix", path, "--target", "am67a", "-o", tmp_path, status=2).output
    assert (path.read_bytes(), weights.read_bytes()) == before
    cli("fix", path, "--target", "am67a", "-o", tmp_path / "fixed.onnx")
    assert onnx.load(tmp_path / "fixed.onnx").metadata_props == model.metadata_props


def test_check_mentions_the_fixes(pooled, cli, tmp_path):
    result = cli("check", pooled.save(tmp_path), "--target", "am67a")
    assert "fix: MaxPool 'maxpool1': Use a cascade" in result.stdout
