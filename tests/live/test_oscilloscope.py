import numpy as np
import pytest

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.backlog import Backlog
from npu_workbench.live.derived import Deriver
from npu_workbench.live.scope import history
from npu_workbench.live.scope.history import Series, SignalHistory
from npu_workbench.live.scope.measurements import RollingEnvelope, envelope, measure, spectrum
from npu_workbench.live.scope.summary import Stopwatch
from npu_workbench.live.scope.taker import Taker
from npu_workbench.live.scope.triggers import firings
from npu_workbench.live.signals import (
    Block,
    Channel,
    Health,
    Origin,
    Role,
    State,
    Timings,
    Trace,
    joined,
    winner_channel,
)
from npu_workbench.live.sources.emulator import EmulatedSource
from npu_workbench.live.sources.generator import convert
from npu_workbench.project.monitor import MISMATCH, Converter, Derived, Trigger
from npu_workbench.project.project import Project
from tests.support.boards import columns

TIMES = np.arange(8192) / 1024
SINE = Series(Channel("x"), TIMES, 2 * np.sin(2 * np.pi * 50 * TIMES))


def block(first, count):
    times = np.arange(first, first + count, dtype=float)
    trace = Trace((Channel("x"),), times, times[:, None])
    return Block(Health(State.STREAMING, samples=first + count), (trace,))


def test_a_sine_is_measured():
    found, (hertz, levels) = measure(SINE), spectrum(SINE)
    assert (found.most, found.rms, found.frequency) == pytest.approx((2, 2**0.5, 50), rel=1e-3)
    assert (hertz[levels.argmax()], levels.max()) == pytest.approx((50, 6.02), abs=0.01)


def test_thinning_out_loses_no_peak_and_no_gap():
    values = np.zeros(len(TIMES))
    values[[1234, 4000, 7001]] = 9, np.nan, -4
    times, drawn = envelope(Series(Channel("x"), TIMES, values), 0.1)
    assert len(drawn) < 200
    assert (np.nanmin(drawn), np.nanmax(drawn)) == (-4, 9)
    assert times[np.isnan(drawn)] == pytest.approx([TIMES[4000]], abs=0.1)


def test_the_history_is_bounded_and_never_changes_a_past(monkeypatch):
    monkeypatch.setattr(history, "MOST_BYTES", 12 * 5000)
    kept = SignalHistory()
    kept.add(block(0, 700))
    early = kept.past
    for first in range(700, 70_000, 700):
        kept.add(block(first, 700))
    values = kept.past.series["x"].values
    assert 2500 <= len(values) <= 5001
    assert values.tolist() == list(range(70_000 - len(values), 70_000))
    assert early.series["x"].values.tolist() == list(range(700))


def test_what_a_slow_window_misses_is_counted_and_leaves_a_gap():
    backlog = Backlog()
    for first in range(0, 3_000_000, 100_000):
        backlog.add(block(first, 100_000))
    (trace,) = backlog.take().traces
    assert np.isnan(trace.values[0, 0])
    assert trace.values[1, 0] == backlog.dropped == 3_000_000 - len(trace.times) + 1


@pytest.mark.parametrize(("users", "targets", "misses"), [(0, None, 1), (0, 2.5, 2), (1.5, 2.5, 3)])
def test_the_deadline_is_the_users_or_the_targets_or_the_period(users, targets, misses):
    watch, seconds = Stopwatch(), np.array([[1.0, 1], [1, 3], [1, 5]])
    watch.add(Timings(("sample", "infer"), seconds, "", deadline=5), users, targets)
    assert watch.times.misses == misses


def test_a_converter_rounds_to_its_levels_and_says_when_it_clips():
    levels, clips = convert(Converter(2, 4.0), np.array([0.4, 1.6, 9]), np.random.default_rng(0))
    assert (levels.tolist(), clips) == ([0, 2, 3], True)


def test_a_recurrent_model_carries_its_state_through_a_sound_file(corpus):
    import onnxruntime
    import soundfile

    model, speech = corpus / "models/silero_vad_if.onnx", corpus / "data/audio/speech.wav"
    project = Project(model, "am67a", speech, shapes={"input": (1, 576), "state": (2, 1, 128)})
    settings = {"hop": 512, "feedback": "state=stateN", "constants": "sr=16000"}
    source = EmulatedSource(Pipeline(project.with_settings(settings), lambda _: None))
    found = columns(source.advance(60))

    session, sound = onnxruntime.InferenceSession(model), soundfile.read(speech, dtype="float32")[0]
    state, expected = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, 60 * 512, 512):
        feed = {"input": sound[None, start : start + 576], "state": state, "sr": np.array(16000)}
        output, state = session.run(None, feed)
        expected.append(output.item())
    assert max(expected) > 0.9
    np.testing.assert_allclose(found["output (float)"], expected, atol=1e-3)
    assert source.feeder.rate == 16000 / 512


def test_a_rolling_envelope_keeps_every_peak_and_shows_new_samples():
    times = np.arange(300_000) / 100_000
    values = np.zeros(len(times), np.float32)
    values[[20_000, 120_001, 219_000]] = 1, -2, 3
    rolling = RollingEnvelope()
    for count, peaks in ((110_000, [1]), (125_000, [-2]), (218_000, [-2]), (219_500, [-2, 3])):
        series, end = Series(Channel("x"), times[:count], values[:count]), times[count - 1]
        instants, drawn = rolling(series, end - 1, end, 1e-3)
        assert drawn[drawn != 0].tolist() == peaks
        assert len(instants) < 2200
        assert (np.diff(instants) >= 0).all()


def test_a_mismatch_is_a_boards_residual_or_classes_that_disagree():
    history, times = SignalHistory(), np.arange(6.0)
    channels = (
        winner_channel("y", Origin.EMULATOR),
        winner_channel("y", Origin.FLOAT),
        Channel("y (residual)", role=Role.RESIDUAL),
        Channel("y (error)", role=Role.RESIDUAL, origin=Origin.EMULATOR),
    )
    values = [
        [0, 0, 1, 1, np.nan, 1],
        [0, 0, 0, 1, np.nan, 1],
        [0, 0, 0, 0, np.nan, 1e-6],
        [0.1] * 6,
    ]
    history.add(Block(Health(State.STREAMING), (Trace(channels, times, np.transpose(values)),)))
    assert firings(history.past, Trigger(MISMATCH), 0, 9).tolist() == [2, 5]


def test_a_take_at_the_trigger_has_its_pre_roll_and_its_length():
    history, taker, takes = SignalHistory(), Taker(1.0, 0, Trigger("x", 0.5, pre_roll=25)), []
    for times in np.split(np.arange(1000) / 100, 50):
        knocks = np.isin(times, [2.0, 2.5, 7.0])[:, None]
        history.add(Block(Health(State.STREAMING), (Trace((Channel("x"),), times, knocks),)))
        takes += filter(None, [taker.follow(history.past)])
    found = [take.series["x"] for take in takes]
    assert [(each.times[0], len(each.times)) for each in found] == [(1.75, 100), (6.75, 100)]


def test_a_derived_filter_has_its_cutoff_whatever_the_blocks():
    times = np.arange(4000) / 2000
    wanted = [Derived(kind, kind, ("x",), cutoff=10) for kind in ("low-pass", "high-pass")]
    derive = Deriver([*wanted, Derived("rest", "difference", ("x", "low-pass"))])
    traces = (
        Trace((Channel("x"),), t, np.sin(20 * np.pi * t)[:, None]) for t in np.split(times, 40)
    )
    whole = joined([derive(Block(Health(State.STREAMING), (trace,))) for trace in traces])
    for name in ("low-pass", "high-pass", "rest"):
        assert whole.series(name)[1][2000:].max() == pytest.approx(0.5**0.5, rel=0.02)
