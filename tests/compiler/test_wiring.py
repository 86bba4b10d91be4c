"""State and the sample rate are found from the model, where the data does not feed them."""

import numpy as np
import pytest
import soundfile
from onnx import helper

import npu_workbench as nw
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.model.roles import likely_state
from tests.support.bodies import branch
from tests.support.nets import Net


def lstm(net):
    """Its state comes out in the other order than it goes in, under names that say nothing."""
    state = [net.input(name, (1, 1, 4)) for name in ("a", "b")]
    weights = net.weights(1, 16, 3), net.weights(1, 16, 4)
    y, h, c = net.add("LSTM", *weights, "", "", *state, hidden_size=4, outputs=3)
    return (y, c, h), {"a": h, "b": c}


def cell(net):
    h, c = (net.input(name, (1, 1, 3)) for name in ("a", "b"))
    gate = net.node("Sigmoid", net.node("Add", "x", h))
    memory = net.node("Add", net.node("Mul", c, gate), net.node("Tanh", gate))
    hidden = net.node("Mul", gate, net.node("Tanh", memory))
    return (memory, hidden), {"a": hidden, "b": memory}


def namesake(net):
    return (net.add("Add", net.input("h_in", (1, 1, 3)), name="h"),), {"h_in": "h_out"}


def second_operand(net):
    return (net.add("Mul", net.input("mask", (1, 1, 3))),), {}


def unrelated_output(net):
    product = net.add("Mul", net.input("gain", (1, 1, 1)))
    return (product, net.node("ReduceMax", "x")), {}


@pytest.mark.parametrize("build", [lstm, cell, namesake, second_operand, unrelated_output])
def test_state_is_told_from_the_graph(build):
    net = Net((1, 1, 3))
    outputs, wires = build(net)
    assert likely_state(net.graph(*outputs)) == wires


def test_the_signal_need_not_be_the_first_input():
    net = Net((1, 4))
    state = net.node("Add", "x", net.node("ReduceMax", net.input("signal", (1, 9))), name="next_x")
    assert likely_state(net.graph(state)) == {"x": state}


@pytest.fixture
def running_sum(tmp_path):
    net = Net((1, 1))
    net.add("Add", net.input("total_in", (1, 1)), name="total")
    return net.save(tmp_path)


def test_found_state_is_carried_by_the_bundle(running_sum, tmp_path):
    steps = np.ones((8, 1), np.float32)
    result = nw.compile(nw.open(running_sum, "cortex-m4", calibration=steps), tmp_path / "b")
    assert any("'total_in' is taken as state" in notice for notice in result.notices)
    np.testing.assert_allclose(nw.run(result, steps)["total_out"].ravel(), range(1, 9), atol=0.1)


def test_data_that_feeds_the_state_is_taken_as_it_is(running_sum, tmp_path):
    np.savez(tmp_path / "both.npz", x=np.ones((4, 1)), total_in=np.arange(4.0)[:, None])
    pipeline = Pipeline(nw.open(running_sum, "cortex-m4", calibration=tmp_path / "both.npz"))
    assert pipeline.program.state == ()


@pytest.fixture
def two_rates(tmp_path):
    """Negates a window of any length at 16 kHz, and rectifies it at any other rate."""
    net = Net(("batch", "samples"))
    is_wide = net.node("Equal", net.input("sr", (), "int64"), 16_000)
    ways = [branch(helper.make_node(op, ["x"], ["y"])) for op in ("Neg", "Relu")]
    net.node("If", is_wide, then_branch=ways[0], else_branch=ways[1])

    def pipeline(rate, **settings):
        soundfile.write(tmp_path / "a.wav", np.linspace(-0.5, 0.5, 400), rate)
        settings |= {"window": 8}
        data = tmp_path / "a.wav"
        return Pipeline(
            nw.open(net.save(tmp_path), "cortex-m4", calibration=data, settings=settings)
        )

    return pipeline


@pytest.mark.parametrize(
    ("rate", "settings", "op"),
    [
        (16_000, {}, "Neg"),
        (8_000, {}, "Relu"),
        (16_000, {"constants": "sr=8000"}, "Relu"),
    ],
)
def test_the_sample_rate_chooses_the_branch(two_rates, rate, settings, op):
    pipeline = two_rates(rate, **settings)
    assert [node.op for node in pipeline.network.nodes] == [op]
    assert [(port.name, port.shape) for port in pipeline.program.input_buffers] == [("x", (1, 8))]


def test_each_branch_has_its_own_cache_key(two_rates):
    assert two_rates(16_000).prepared.key != two_rates(8_000).prepared.key


def test_a_rate_that_the_model_has_no_branch_for_is_asked_about(two_rates):
    with pytest.raises(nw.InputError, match=r"44,100 Hz.*16,000 Hz"):
        len(two_rates(44_100).calibration)


@pytest.mark.parametrize("is_calibrated_on_the_start", [True, False])
def test_silero_needs_only_its_window_and_hop(corpus, tmp_path, is_calibrated_on_the_start):
    model = corpus / "models/silero_vad_if.onnx"
    audio, rate = soundfile.read(corpus / "data/audio/speech.wav", dtype="float32")
    seen, scored = np.split(audio, 2)[:: 1 if is_calibrated_on_the_start else -1]
    for name, part in (("seen", seen), ("scored", scored)):
        soundfile.write(tmp_path / f"{name}.wav", part, rate, "FLOAT")
    settings = {"window": 576, "hop": 512}
    project = nw.open(model, "cortex-m4", calibration=tmp_path / "seen.wav", settings=settings)
    bundle = nw.compile(project, tmp_path / "bundle")
    assert bundle.passes
    found = nw.run(bundle, tmp_path / "scored.wav", engine="c")["output"].ravel()

    session, state, expected = OnnxSession(model.read_bytes()), np.zeros((2, 1, 128), "f4"), []
    for start in range(0, len(scored) - 575, 512):
        feed = {"input": scored[None, start : start + 576], "state": state, "sr": np.array(rate)}
        voice, state = session(feed).values()
        expected.append(voice.item())
    assert np.mean((found > 0.5) == (np.array(expected) > 0.5)) >= 0.97
