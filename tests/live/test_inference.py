import csv
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

import npu_workbench as nw
from npu_workbench.live.alignment import Aligner
from npu_workbench.live.inference import windows
from npu_workbench.live.inference.matching import Likeness, matched
from npu_workbench.live.signals import Channel, State, Trace, joined
from npu_workbench.project.monitor import Derived, Monitoring
from tests.support.boards import Server, columns, read_until
from tests.support.nets import Net

WINDOW, HOP = 8, 3
ROWS = (np.random.default_rng(0).normal(size=(200, 3)) * [1, 2, 3]).round(3)


def write_table(path, rows, header="ax,ay,az"):
    np.savetxt(path, rows, "%.3f", ",", header=header, comments="")
    return path


@pytest.fixture
def project(tmp_path):
    """Windows that overlap, and state, so that any slip shows in every later output."""
    net = Net((1, 3, WINDOW))
    net.add("Flatten")
    net.dense(2)
    net.add("Add", net.input("h", (1, 2)))
    net.add("Relu", name="y")
    net.add("Mul", 0.5, name="next")
    settings = {"hop": HOP, "feedback": "h=next_out", "sample_rate": 100, "refine": False}
    data = write_table(tmp_path / "data.csv", ROWS)
    return nw.open(net.save(tmp_path, "y_out", "next_out"), "cortex-m4", data, settings=settings)


@pytest.fixture
def outputs_of(project, tmp_path):
    nw.compile(project, tmp_path / "bundle")
    return lambda rows: nw.run(tmp_path / "bundle", write_table(tmp_path / "in.csv", rows))["y_out"]


def printed(rows, form="az:{2},ax:{0},ay:{1}\n"):
    return "".join(form.format(*row) for row in rows).encode()


def watch(project, text, samples, **options):
    with (
        closing(Server()) as board,
        nw.connect(board.port, project, protocol="text", **options) as stream,
    ):
        board.accept()
        board.write(text)
        return joined(read_until(stream, lambda health: health.samples == samples))


@pytest.mark.parametrize(
    ("form", "lines"),
    [
        ("az:{2},ax:{0},ay:{1}\n", 1),
        (">AY:{1}\n>AZ:{2}\n>AX:{0}\n", 3),
        ("I (5) m: ay={1} ax={0} v=7 az={2}\n", 1),
    ],
)
def test_a_printed_stream_is_recorded_with_the_outputs_that_run_gives(
    project, outputs_of, tmp_path, form, lines
):
    watch(project, printed(ROWS, form), 200 * lines, record=tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    inferred = [index for index, row in enumerate(rows) if row.get("y_out[0] (emulator)")]
    found = [[rows[at][f"y_out[{n}] (emulator)"] for n in (0, 1)] for at in inferred]
    np.testing.assert_array_equal(np.array(found, np.float32), outputs_of(ROWS))
    assert inferred == list(range(WINDOW * lines - 1, 200 * lines, HOP * lines))


def test_a_gap_restarts_the_window_and_the_state(project, outputs_of):
    block = watch(project, printed(ROWS[:50]) + b"az:1,\xff\n" + printed(ROWS[50:]), 200)
    before, after = (outputs_of(part)[:, 0].tolist() for part in (ROWS[:50], ROWS[50:]))
    assert columns(block)["y_out[0] (emulator)"] == [*before, None, *after]


def test_other_names_wait_to_be_assigned_and_may_be_derived(project, outputs_of):
    text = printed(ROWS * [1, 1, 0.5], "p={0} q={1} half={2}\n")
    health = watch(project, text, 200).health
    assert (health.inferred, health.feed.channels) == (0, ())
    assert "it takes ax, ay, az, and the stream has p, q, half" in health.notices[0]

    monitor = Monitoring(derived=(Derived("r", "scale", ("half",), 2.0),))
    block = watch(replace(project, monitor=monitor), text, 200, channels=["p", "q", "r"])
    np.testing.assert_array_equal(block.series("y_out[1] (emulator)")[1], outputs_of(ROWS)[:, 1])


def test_a_slow_computer_skips_windows_and_keeps_every_sample(project, monkeypatch):
    monkeypatch.setattr(windows, "_PATIENT_SECONDS", 0)
    block = watch(project, printed(ROWS), 200)
    assert block.health.state is State.LATE
    assert block.health.skipped == 65 - block.health.inferred > 0
    assert columns(block)["ax"] == ROWS[:, 0].tolist()


def test_a_recording_goes_through_the_model_and_its_old_outputs_stay_apart(project, tmp_path):
    live = watch(project, printed(ROWS), 200, record=tmp_path / "out.csv")
    with nw.connect(tmp_path / "out.csv", project) as stream:
        again = columns(stream.read(60))
    name = "y_out[0] (emulator)"
    assert again[name] == columns(live)[name] == pytest.approx(again[f"{name} (recorded)"])
    with pytest.raises(nw.InputError, match="is an input"):
        nw.connect(tmp_path / "out.csv", record=tmp_path / "out.csv")


def test_a_stream_in_another_unit_is_pointed_out(project):
    assert watch(project, printed(ROWS), 200).health.feed.departures == ()
    health = watch(project, printed(ROWS * [1, 9.81, 1]), 200).health
    (departure,) = health.feed.departures
    assert (departure.channel, departure.expected) == ("ay", (ROWS[:, 1].min(), ROWS[:, 1].max()))
    assert "range of 'ay'" in health.notices[0]


@pytest.mark.parametrize(
    ("rate", "gain", "remarks"),
    [
        (100, 1, []),
        (104, 1, []),
        (50, 1, ["50.0 Hz, calibrated at 100 Hz"]),
        (100, 1e-3, ["calibrated on"]),
    ],
)
def test_another_rate_and_a_faint_signal_are_pointed_out(rate, gain, remarks):
    likeness = Likeness(["x"], 100, ROWS[:, :1].reshape(-1, 20, 1))
    for piece in range(40):
        likeness.add(
            (10 * piece + np.arange(10)) / rate, gain * ROWS[5 * piece :][:10, :1].repeat(2, 0)[:10]
        )
    found = [each.remark for each in likeness.findings()[0]]
    assert len(found) == len(remarks)
    assert all(part in remark for part, remark in zip(remarks, found, strict=True))


def test_names_match_whatever_their_case_and_unit_unless_that_is_ambiguous():
    assert matched(["ax (g)", "ay [g]"], ["AY", "t", "AX"]) == ("AX", "AY")
    assert matched(["a[0]", "a[1]"], ["a[1]", "a[0]"]) == ("a[0]", "a[1]")
    assert matched(["x"], ["X (raw)", "X (g)"]) == ()


def test_a_slower_channel_is_held_and_rows_keep_their_phase_over_a_gap():
    def rows(aligner, text):
        points = [(word[0], float(word[1:])) for word in text.split()]
        traces = (
            Trace((Channel(n),), np.array([t]), np.array([[v]])) for t, (n, v) in enumerate(points)
        )
        found = np.concatenate([aligner.rows([trace])[1] for trace in traces])
        return found[np.isfinite(found).all(axis=1)].tolist()

    assert rows(Aligner("ab"), "a1 b7 a2 a3 b8 a4 a5") == [[1, 7], [2, 7], [3, 8], [4, 8]]
    assert rows(Aligner("ab"), "a1 b1 anan b2 a3 b3") == [[1, 1], [3, 3]]


def test_takes_are_collected_in_the_models_order_and_some_held_out(project, tmp_path):
    with closing(Server()) as board, nw.connect(board.port, project, protocol="text") as stream:
        board.accept()
        takes = []
        for start in range(0, 200, 50):
            stamps = enumerate(ROWS[start : start + 50], start)
            form = ">az:{3}:{2}\n>ax:{3}:{0}\n>ay:{3}:{1}\n"
            board.write(printed(([*row, 10 * at] for at, row in stamps), form))
            takes.append(stream.collect("wave", 0.485, tmp_path / "set"))
    assert [take.files[0].relative_to(tmp_path / "set").as_posix() for take in takes[2:]] == [
        "calibration/wave/take-0003.csv",
        "evaluation/wave/take-0004.csv",
    ]
    header, *lines = takes[0].files[0].read_text("utf-8").splitlines()
    assert header == "ax,ay,az"
    np.testing.assert_allclose(np.loadtxt(lines, delimiter=","), ROWS[:49], rtol=1e-6)


def test_rows_without_names_feed_a_model_of_arrays_despite_a_banner(tmp_path):
    net = Net((1, 3, 5))
    net.add("Flatten")
    net.dense(1, name="y")
    windows = (np.add(ROWS, [0, 0, 50])).reshape(40, 5, 3).transpose(0, 2, 1).astype("f4")
    project = nw.open(net.save(tmp_path), "cortex-m4", windows)
    text = b"Sample rate: 100 Hz\n" + printed(np.add(ROWS, [0, 0, 50]), "{},{},{}\n")
    block = watch(project, text, 201)
    expected = [net.in_onnxruntime()({"x": window[None]})["y_out"].item() for window in windows]
    assert block.series("y_out (float)")[1] == pytest.approx(expected, abs=1e-4)
    assert (block.health.feed.departures, block.lines) == ((), ("Sample rate: 100 Hz",))
