"""What each release stored opens whole, and gives the numbers that it gave then.

The files in stored/ were written by the release that names their folder. Never write them anew.
"""

import json
import shutil
from math import inf
from pathlib import Path

import numpy as np
import pytest

from npu_workbench.compare.plan import own_contenders
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.live.sources.replay import read_stretch
from npu_workbench.project.file import load_project, save_project
from npu_workbench.report.conditions import conditions_of

STORED = Path(__file__).parent / "stored" / "0.1.0"
EXPECTED = json.loads((STORED / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("name", ["sensor.npuproj", "pictures.npuproj", "refined.npuproj"])
def test_a_project_and_its_variants_score_as_they_did(stored, name, is_saved_again):
    if is_saved_again:
        save_project(load_project(stored / name), stored / name)
    runs = own_contenders(load_project(stored / name))
    for run, expected in zip(runs, EXPECTED[name], strict=True):
        pipeline = Pipeline(run.project)
        result, method = pipeline.quantization, pipeline.scheme.calibration
        found = {metric.key: metric.quantized for metric in result.accuracy.metrics}
        if method.refines and not run.project.trained:
            # Refine has been improved. On so few values, rounding alone moves the figure by 3 dB.
            assert found["sqnr"] > expected["sqnr"] - 3
        elif len(pipeline.data.taught) > (method.frames or inf):
            # The method took the first samples then, and now spreads them.
            assert found["sqnr"] > expected["sqnr"]
        else:
            assert found == pytest.approx(expected, rel=1e-3)


def test_a_project_keeps_its_weights_notes_limits_and_snapshot(stored):
    project = load_project(stored / "sensor.npuproj")
    pipeline = Pipeline(project)
    assert not pipeline.tuning.stale
    assert len(pipeline.tuning.history.epochs) == 6
    assert project.review.title == "Gait sensor"
    assert project.review.notes == "Two-bit weights, für die Übersicht."
    assert project.limits == {"top1": 50, "flash": 4096}
    (snapshot,) = project.review.snapshots
    assert snapshot.picture.read_text(encoding="utf-8").startswith("<svg")
    assert snapshot.conditions == conditions_of(project, pipeline.inspection.digest)


@pytest.mark.parametrize("engine", ["emulator", "reference"])
@pytest.mark.parametrize(
    ("name", "data"), [("sensor.bundle", "evaluation"), ("pictures.bundle", "others")]
)
def test_a_bundle_answers_as_it_did(cli, stored, name, data, engine):
    cli("run", stored / name, "--input", stored / data, "--engine", engine, "-o", stored / "o.npz")
    with np.load(stored / "o.npz") as found:
        assert {key: rows.tolist() for key, rows in found.items()} == EXPECTED[name]


def test_a_recording_gives_the_values_in_its_rows(stored):
    rows = np.loadtxt(stored / "recording.csv", delimiter=",", skiprows=1)
    trace = read_stretch(stored / "recording.csv")
    assert [channel.name for channel in trace.channels] == ["x[0]", "x[1]", "x[2]", "x[3]"]
    np.testing.assert_allclose(trace.times, rows[:, 0])
    np.testing.assert_allclose(trace.values, rows[:, 1:5], rtol=1e-6)
