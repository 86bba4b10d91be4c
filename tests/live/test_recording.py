import csv

import numpy as np
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.data.readers.files import read_samples
from npu_workbench.live.recording import Recorder, channels_file
from npu_workbench.live.signals import Block, Channel, Health, Role, State, Trace
from npu_workbench.live.sources.replay import Replay, read_stretch
from npu_workbench.live.takes import save_labelled
from npu_workbench.program.program import Buffer
from tests.support.boards import columns, read_until


def trace(names, times, values, **traits):
    channels = tuple(Channel(name, **traits) for name in names)
    return Trace(channels, np.array(times, float), np.reshape(values, (len(times), -1)) * 1.0)


def record(path, *blocks):
    recorder = Recorder(path)
    for traces in blocks:
        recorder.write(Block(Health(State.STREAMING), tuple(traces)))
    return path


def replayed(path):
    return read_until(Replay(path, speed=1e6), lambda health: health.state is State.ENDED)


def test_late_channels_shared_times_and_gaps(tmp_path):
    first = [trace("a", [0, 1, 1], [1, np.nan, 3])]
    second = [trace("a", [2], [4]), trace("bc", [2, 3], [5, 6, 7, 8])]
    with record(tmp_path / "r.csv", first, second).open() as file:
        header, *rows = csv.reader(file)
    assert header == ["time", "a", "b", "c"]
    assert [float(row[0]) for row in rows] == [0, 1, 1, 2, 3]
    assert [",".join(row[1:]) for row in rows] == [
        *("1.0,,", "nan,,", "3.0,,", "4.0,5.0,6.0", ",7.0,8.0")
    ]


@pytest.mark.parametrize("has_description", [True, False])
def test_a_replay_gives_back_every_bit(tmp_path, has_description):
    values = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32) ** 9
    values[7] = np.nan
    fast = trace("xy", np.arange(300) / 100, values, unit="V", role=Role.INPUT)
    path = record(tmp_path / "r.csv", [fast, trace("z", [0.005, 2.5], [1, 2])])
    if not has_description:
        channels_file(path).unlink()
    blocks = replayed(path)
    found = [each for block in blocks for each in block.traces if len(each.channels) == 2]
    np.testing.assert_array_equal(np.vstack([t.values for t in found]).astype(np.float32), values)
    assert np.hstack([each.times for each in found]) == pytest.approx(fast.times)
    assert (found[0].channels == fast.channels) == has_description
    assert columns(*blocks)["z"] == [1, 2]


def test_names_stay_text(tmp_path):
    names = ["=1+1", "-a", "@b", "'c", 'd,"e"', "f;=g()", "time", "µ\nV"]
    path = record(tmp_path / "r.csv", [trace(names, [0], range(8))], [trace(["+z"], [1], [9])])
    with path.open(encoding="utf-8", newline="") as file:
        header = next(csv.reader(file))
    assert header[:5] == ["time", "'=1+1", "'-a", "'@b", "''c"]
    assert list(columns(*replayed(path))) == [*names[:6], "time (2)", "µ\nV", "+z"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufefftime;a\r\n10,0;1,5\r\n\r\n10,5;2\r\n",
        "Bench 3\nTime (s)\ta\n10\t1.5\n10.5\t2",
        "a,note,time\n1.5,fan on,10\n2,,10.5\n",
    ],
)
def test_a_recording_that_a_spreadsheet_saved_replays(tmp_path, text):
    (tmp_path / "r.csv").write_bytes(text.encode())
    blocks = replayed(tmp_path / "r.csv")
    assert columns(*blocks) == {"a": [1.5, 2]}
    assert blocks[-1].traces[0].times[-1] == 0.5


def test_a_torn_line_is_left_out_and_named(tmp_path):
    (tmp_path / "r.csv").write_text("time,a\n0,1\n1,2e")
    blocks = replayed(tmp_path / "r.csv")
    assert columns(*blocks) == {"a": [1]}
    assert "line 3" in blocks[-1].health.notices[0]


def test_a_damaged_row_is_a_gap_in_a_stretch_and_is_named(tmp_path):
    (tmp_path / "r.csv").write_text("time,a\n0,1\n1,2\n2,#REF!\n3,4\n")
    warnings = []
    stretch = read_stretch(tmp_path / "r.csv", warn=warnings.append)
    np.testing.assert_array_equal(stretch.values.ravel(), [1, 2, np.nan, 4])
    assert ["line 4" in warning for warning in warnings] == [True]


@pytest.mark.parametrize(("text", "message"), [("a,b\n1,2\n", "no header"), ("time\n", "no samp")])
def test_what_is_no_recording_is_refused(tmp_path, text, message):
    (tmp_path / "r.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        Replay(tmp_path / "r.csv")


def test_stretches_become_labelled_data_whose_windows_span_no_gap(tmp_path):
    values = np.arange(30.0)
    values[6] = np.nan
    signal = trace("x", range(30), values, role=Role.INPUT)
    path = record(tmp_path / "r.csv", [signal, trace("y", [3.5], [0])])
    save_labelled(read_stretch(path, 0, 11), "idle", tmp_path / "set")
    save_labelled(read_stretch(path, 20, 23), "fault", tmp_path / "set")
    samples = read_samples(tmp_path / "set", [Buffer("x", "x", "float32", (1, 4))])
    found = zip(np.asarray(samples.rows["x"]).tolist(), samples.truth, strict=True)
    assert sorted((row, samples.classes[index]) for row, index in found) == [
        ([0, 1, 2, 3], "idle"),
        ([7, 8, 9, 10], "idle"),
        ([20, 21, 22, 23], "fault"),
    ]


@pytest.mark.parametrize("label", ["", "..", "../up", "a/b", "NUL", "dot."])
def test_a_label_must_make_a_folder(tmp_path, label):
    with pytest.raises(InputError, match="cannot be a label"):
        save_labelled(trace("x", [0], [1]), label, tmp_path / "set")


def test_a_recording_that_a_spreadsheet_saved_in_its_code_page_keeps_its_names(tmp_path):
    (tmp_path / "saved.csv").write_bytes("time,T in °C\r\n0,21.5\r\n1,22\r\n".encode("cp1252"))
    trace = read_stretch(tmp_path / "saved.csv")
    assert (trace.channels[0].name, trace.values.tolist()) == ("T in °C", [[21.5], [22]])
