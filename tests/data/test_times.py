"""A table's time column gives its sample rate, and shows its gaps."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import Profile
from tests.data.test_signals import read
from tests.support.nets import Net

ROWS = np.arange(4000)
SECONDS = ROWS / 2000
RANDOM = np.random.default_rng(0)
NEAR_MIDNIGHT = [datetime(2024, 3, 31, 23, 59, 59) + timedelta(seconds=s) for s in SECONDS]


def table(folder, header, times, name="log.csv"):
    """Its signal is the number of the row."""
    lines = [f"{time},{row}" for row, time in enumerate(times)]
    (folder / name).write_text("\n".join([header, *lines]), encoding="utf-8")
    return folder / name


def dates(form):
    return [f"{moment:{form}}" for moment in NEAR_MIDNIGHT]


CLOCKS = {
    "seconds": ("time,x", SECONDS),
    "rounded seconds": ("t,x", SECONDS.round(3)),
    "milliseconds": ("Time [ms],x", ROWS / 2),
    "whole milliseconds": ("timestamp_ms,x", ROWS // 2),
    "microseconds": ("time (µs),x", 17 + ROWS * 500),
    "Arduino": ("micros,x", 10**9 + ROWS * 500 + RANDOM.integers(0, 3, 4000) * 4),
    "row of units": ("Time,x\nus,g", ROWS * 500),
    "Unix seconds": ("timestamp,x", 1.7e9 + SECONDS),
    "Unix nanoseconds": ("timestamp,x", 17 * 10**17 + ROWS * 500_000),
    "ISO dates": ("datetime,x", dates("%Y-%m-%dT%H:%M:%S.%f+02:00")),
    "local dates": ("Timestamp,x", dates("%d/%m/%Y %I:%M:%S.%f %p")),
    "date and time": ("date,time,x", dates("%Y-%m-%d,%H:%M:%S.%f")),
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_every_way_to_write_2_khz(tmp_path, clock):
    samples = read(table(tmp_path, *CLOCKS[clock]), (1, 100))
    assert samples.readings["x"].profile.sample_rate == 2000
    assert (len(samples), samples.notices) == (40, ())


@pytest.mark.parametrize("rate", [0.1, 31.25, 416, 11_025])
def test_a_rate_keeps_the_digits_that_it_has(tmp_path, rate):
    path = table(tmp_path, "time_s,x", (ROWS / rate).round(6))
    assert read(path, (1, 100)).readings["x"].profile.sample_rate == rate


@pytest.mark.parametrize(
    ("times", "notice"),
    [
        (ROWS * 10, "does not say its unit"),
        (45_365.4 + ROWS / 86_400, "does not say its unit"),
        ([*SECONDS[:900], "n/a", *SECONDS[901:]], "holds 'n/a'"),
        (ROWS[::-1], "does not run forward"),
    ],
)
def test_a_rate_is_not_guessed(tmp_path, times, notice):
    samples = read(table(tmp_path, "timestamp,x", times), (1, 100))
    assert (len(samples), samples.readings["x"].profile.sample_rate) == (40, 0)
    assert notice in samples.notices[0]


def test_no_window_spans_a_gap_and_state_starts_afresh_there(tmp_path):
    times = np.concatenate([SECONDS[:250], SECONDS[251:400], 60 + SECONDS[:50], SECONDS[:120]])
    samples = read(path := table(tmp_path, "time,x", times), (1, 100))
    assert np.asarray(samples.rows["x"])[:, 0].tolist() == [0, 100, 250, 449]
    assert (samples.starts, samples.readings["x"].profile.sample_rate) == ({0, 2, 3}, 2000)
    assert "3 gaps in time. The first is after 250 rows" in samples.notices[0]
    with pytest.raises(InputError, match="at most 250 steps between the gaps"):
        read(path, (1, 300))
    assert len(read(path, (1, 100), time_column="none")) == 5


LATENESS = {
    "even": RANDOM.uniform(0, 0.8, 4000),
    "rare": 0.9 * (ROWS % 37 == 5),
    "bursts": (15 - ROWS % 16) * 0.98,
}


@pytest.mark.parametrize("kind", LATENESS)
def test_jitter_is_told_from_a_gap(tmp_path, kind):
    times = (ROWS + LATENESS[kind] + 100 * (ROWS >= 2048)) / 100
    samples = read(table(tmp_path, "time_s,x", times), (1, 100))
    assert samples.readings["x"].profile.sample_rate == pytest.approx(100, rel=0.005)
    gaps, jitter = samples.notices
    assert "1 gap in time. The first is after 2,048 rows" in gaps
    assert "vary by" in jitter


def test_a_table_at_another_rate_is_refused_unless_the_setting_says(tmp_path):
    path = table(tmp_path, "time,x", SECONDS)
    with pytest.raises(InputError, match=r"2000 Hz by its column 'time'.*other data at 1000"):
        read(path, (1, 100), like=Profile(1000))
    assert "sample_rate of 1000 Hz" in read(path, (1, 100), sample_rate=1000).notices[0]


def test_the_rate_reaches_the_c_and_the_firmware(cli, tmp_path):
    net = Net((1, 40))
    net.dense(2)
    model, data = net.save(tmp_path), table(tmp_path, "time,x", SECONDS)
    cli("compile", model, "--target", "cortex-m4", "--calibration", data, "-o", tmp_path / "b")
    assert "MODEL_SAMPLE_RATE 2000 " in (tmp_path / "b/c/model_features.h").read_text()
    assert "NETWORK_RATE 50.0f" in (tmp_path / "b/firmware/network.h").read_text()
