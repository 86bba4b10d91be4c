"""The score is that of the program as it will run, and a ruined model fails."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from tests.support.nets import Net, linear
from tests.support.projects import sqnr

TYPE = "advanced_options:quantization_scale_type"


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def rows(here, random):
    linear([1, 8], random.normal(size=(8, 3))).save(here)
    np.save("data.npy", rows := random.normal(size=(50, 8)).astype(np.float32))
    return rows


def failure(result):
    return re.search(r"failed +Quantizing keeps the accuracy\n +(.*)", result.stdout)[1]


def test_a_fifth_of_the_calibration_data_is_kept_from_the_quantizer_and_scored(here, rows):
    pipeline = Pipeline(Project(here / "model.onnx", "cortex-m4", here / "data.npy"))
    assert (pipeline.accuracy.basis, pipeline.accuracy.is_held_out) == ("10 held-out samples", True)
    assert pipeline.statistics.peaks["x"] < 5

    rows[pipeline.data.held_out[3]] = 1000
    np.save("data.npy", rows)
    spoilt = Pipeline(pipeline.project)
    assert spoilt.statistics.peaks["x"] < 5
    assert spoilt.accuracy.metrics[-1].quantized > 100


def test_samples_are_held_out_or_not_by_their_content(evaluated, rows, random):
    np.savez("same.npz", x=rows[::-1].astype(np.float64), labels=np.zeros(50, int))
    np.save("half.npy", np.concatenate([rows[:25], random.normal(size=(25, 8))]))
    np.save("other.npy", random.normal(size=(50, 8)))
    found = [
        evaluated(f"--calibration data.npy --evaluation {name}")
        for name in ("same.npz", "half.npy", "other.npy")
    ]
    assert [each["is_held_out"] for each in found] == [False, False, True]


@pytest.mark.parametrize("method", ["", "--target am67a --set accuracy_level=2"])
def test_a_method_that_takes_some_samples_takes_them_from_all_over(evaluated, rows, random, method):
    sizes = np.linspace(0.05, 1, 1200)[:, None]
    np.save("sorted.npy", random.choice([-1, 1], (1200, 8)) * sizes)
    np.save("loud.npy", random.uniform(-0.9, 0.9, (50, 8)))
    assert evaluated(f"--calibration sorted.npy --evaluation loud.npy {method}")["sqnr"] > 30


@pytest.mark.parametrize(("target", "pattern"), [("am67a", "*.npz"), ("enpu-v6", "*.raw")])
def test_the_hand_off_gets_samples_from_all_over(typed, rows, target, pattern):
    np.save("ramp.npy", np.linspace(0, 1, 1000)[:, None] * np.ones(8))
    typed(f"compile model.onnx --target {target} --calibration ramp.npy -o b")
    last = sorted(Path("b/vendor/inputs").glob(pattern))[-1]
    assert (np.load(last)["arr_0"] if target == "am67a" else np.fromfile(last, "<f4")).min() > 0.9


@pytest.fixture
def filtered(here, random):
    """A slow filter, whose state is too coarse for the small steps that it takes."""
    net = Net([1, 1])
    kept = net.node("Mul", net.input("h", [1, 1]), np.array([0.99]))
    net.node("Add", kept, net.node("Mul", "x", np.array([0.01])), name="state")
    net.add("MatMul", np.array([[2.0]]), name="y")
    net.save(here, "y_out", "state_out")
    signals = [np.repeat(random.uniform(-1, 1, 6), 200) for _ in range(2)]
    for name, signal in zip(("calibration", "evaluation"), signals, strict=True):
        np.savetxt(f"{name}.csv", signal, "%.4f", header="x", comments="")
    weights = 0.02 * 0.99 ** np.arange(1200)
    return [np.convolve(signal.round(4), weights)[:1200, None] for signal in signals]


STATEFUL = "--calibration calibration.csv --set feedback=h=state_out"


def test_state_is_scored_in_closed_loop_as_run_carries_it(typed, evaluated, answers, filtered):
    typed(f"compile model.onnx --target cortex-m4 {STATEFUL} --evaluation evaluation.csv -o b")
    as_run = sqnr(filtered[1], answers("evaluation.csv"))
    assert as_run < 65  # One step alone, from the right state, is far better.
    found = evaluated(f"{STATEFUL} --evaluation evaluation.csv")
    assert found["sqnr"] == pytest.approx(as_run, abs=0.01)
    line = f"validate model.onnx --target cortex-m4 {STATEFUL} --evaluation evaluation.csv"
    on_board = json.loads(typed(f"{line} --virtual host --json").stdout)
    assert on_board["accuracy"][0]["quantized"] == pytest.approx(as_run, abs=0.01)


def test_held_out_samples_get_the_state_of_the_whole_run(typed, evaluated, answers, filtered):
    typed(f"compile model.onnx --target cortex-m4 {STATEFUL} -o b")
    as_run = sqnr(filtered[0], answers("calibration.csv"))
    assert evaluated(STATEFUL)["sqnr"] == pytest.approx(as_run, abs=0.5)


@pytest.fixture(params=["last", "turned", "nested"])
def detector(request, here):
    """Boxes in pixels and scores from 0 to 1, in one output."""
    net = Net([1, 4, 6, 6])
    net.conv(4, 1)
    boxes = net.add("Mul", np.array(300.0), name="boxes")
    net.last = "x"
    net.conv(3, 1)
    scores = net.add("Sigmoid", name="scores")
    net.node("Concat", boxes, scores, axis=1, name="join")
    if request.param != "last":
        net.add("Reshape", np.array([1, 7, 36]))
    if request.param == "nested":
        net.add("Concat", net.last, axis=2, name="outer")
    if request.param != "last":
        net.add("Transpose", perm=(0, 2, 1))
    net.save(here)
    np.save("data.npy", net.rows(20))


def test_tidl_keeps_the_decode_tail_in_float(typed, detector):
    typed("compile model.onnx --target am67a --calibration data.npy -o b")
    assert "join" in Path("b/vendor/config.yaml").read_text()


@pytest.mark.parametrize("target", ["enpu-v6", "am67a --set quantize_tail=true"])
def test_scores_that_drown_beside_boxes_fail_and_the_advised_cut_cures_it(typed, detector, target):
    source = f"model.onnx --target {target} --calibration data.npy"
    detail = failure(typed(f"compile {source} -o b", status=1))
    assert re.search(r"'scores_out' keeps an SQNR of .* Concat '(join|outer)'", detail)
    cut = re.search(r"cut_outputs=[\w,]+", detail)[0]
    assert cut == "cut_outputs=boxes_out,conv2_out"
    assert failure(typed(f"evaluate {source}", status=1)) == detail
    worst = json.loads(typed(f"evaluate {source} --json", status=1).stdout)["layers"][0]
    assert worst["op_type"] == "Concat"
    typed(f"compile {source} --set {cut} -o b")


def test_a_small_quantity_beside_a_large_one_fails(typed, here, random):
    linear([1, 4], random.normal(size=(4, 2)) * (1000, 1)).save(here)
    np.save("data.npy", random.normal(size=(100, 4)))
    result = typed("compile model.onnx --target cortex-m4 --calibration data.npy -o b", status=1)
    assert "'y_out[1]' keeps an SQNR" in failure(result)


@pytest.fixture
def ruined(here, random):
    """One huge channel leaves the others no weights, where they all share a scale."""
    net = Net([1, 8])
    sizes = np.array([400, *[1] * 7])
    net.add("MatMul", np.diag(sizes).astype(float), name="lopsided")
    net.add("Relu")
    net.add("MatMul", random.normal(size=(8, 4)) / sizes[:, None])
    net.save(here)
    np.save("data.npy", net.rows(100))
    return "model.onnx --target enpu-v6 --calibration data.npy"


def test_a_ruined_model_fails_everywhere_with_the_layer_and_the_next_step(typed, ruined):
    typed(f"compile {ruined} -o b")
    plain = f"{ruined} --set refine=false"
    detail = failure(typed(f"compile {plain} -o b", status=1))
    assert "MatMul 'lopsided' is most to blame" in detail
    assert "Try refine=true" in detail
    typed(f"evaluate {plain} --no-layers", status=1)
    assert "Too much" in typed(f"report {plain} -o report.json", status=1).stdout
    table = typed(f"compare {ruined} --vary refine=true,false --no-layers", status=1).stdout
    assert re.search(r"refine=true .* fits\n.*refine=false .* loses accuracy", table)


@pytest.mark.parametrize(("refine", "limit", "status"), [("false", -20, 0), ("true", 90, 1)])
def test_a_projects_limits_take_the_place_of_the_bounds(typed, ruined, refine, limit, status):
    Path("p.npuproj").write_text(
        'format = 2\nmodel = "model.onnx"\ntarget = "enpu-v6"\ncalibration = "data.npy"\n'
        f"settings = {{ refine = {refine} }}\nlimits = {{ sqnr = {limit} }}\n"
    )
    for command in ("compile p.npuproj -o b", "evaluate p.npuproj", "report p.npuproj -o r.json"):
        typed(command, status)
    typed(f"evaluate {ruined} --set refine={refine} --limit sqnr={limit}", status)


@pytest.mark.parametrize(
    ("target", "settings", "refines", "scale_type"),
    [
        ("am67a", {}, True, 4),
        ("tda4vm", {}, True, 0),
        ("am67a", {TYPE: 0}, True, 0),
        ("am67a", {"refine": False}, False, 0),
        ("am67a", {"accuracy_level": 1}, False, 0),
        ("am67a", {"advanced_options:calibration_frames": 20, TYPE: 4}, False, 4),
        ("am67a", {"advanced_options:params_16bit_names_list": "y_out"}, False, 0),
        ("am67a", {"tensor_bits": 16}, False, 0),
        ("am67a", {"accuracy_level": 2, "refine": True}, True, 4),
        ("am67a", {"accuracy_level": ""}, True, 4),
    ],
)
def test_refine_is_the_method_until_a_vendors_setting_is_given(
    target, settings, refines, scale_type
):
    project = Project(Path("model.onnx"), target).with_settings(settings)
    assert not project.conflicts
    assert project.chip.numerics.scheme(project.settings).calibration.refines == refines
    assert project.effective_settings[TYPE] == scale_type


@pytest.mark.parametrize("target", ["cortex-m4", "am67a", "enpu-v6", "f28p55x"])
@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_ceil_mode_adds_no_window_that_starts_beyond_the_input(cli, here, answers, pool, target):
    net = Net([1, 2, 8, 9])
    net.add(pool, kernel_shape=(3, 3), strides=(3, 3), pads=(1, 1, 1, 1), ceil_mode=1)
    net.conv(3, 1)
    net.save(here)
    np.save("data.npy", rows := net.rows())
    status = int(target == "enpu-v6")  # Its tools refuse ceil_mode.
    result = cli(
        "compile",
        "model.onnx",
        "--target",
        target,
        "--calibration",
        "data.npy",
        "-o",
        "b",
        status=status,
    )
    assert result.stdout.count("\nfailed") == status
    expected = [net.in_onnxruntime()({"x": row[None]})[net.last][0] for row in rows]
    assert np.shape(expected) == (8, 3, 3, 4)
    assert sqnr(expected, answers("data.npy")) > 25


def test_a_dilated_pool_with_automatic_padding_has_the_size_that_onnx_defines(typed, here, answers):
    net = Net([1, 1, 6], opset=19)
    net.add("AveragePool", kernel_shape=(3,), dilations=(2,), strides=(2,), auto_pad="SAME_LOWER")
    net.save(here)
    np.save("data.npy", np.arange(6.0).reshape(1, 1, 6))
    typed("compile model.onnx --target am67a --calibration data.npy -o b")
    np.testing.assert_allclose(answers("data.npy").ravel(), [1, 2, 3], atol=0.05)


def test_a_gemm_of_a_vector_gets_a_verdict(typed, here):
    net = Net([5], opset=29)
    net.add("Gemm", net.weights(7, 5), net.weights(7), transB=1)
    net.save(here)
    assert len(json.loads(typed("check model.onnx --target am67a --json").stdout)["nodes"]) == 1
