import numpy as np
import pytest

import npu_workbench
from npu_workbench.predictor.signal import SignalPredictor


def test_pieces_give_the_outputs_of_run_and_a_smoothed_decision(tmp_path):
    project = npu_workbench.open("example:motor-fault", settings={"hop": 50, "smoothing": 5})
    npu_workbench.compile(project, tmp_path / "b")
    files = [project.evaluation / name / "vibration.csv" for name in ("bearing", "healthy")]
    bearing, healthy = (np.loadtxt(file, delimiter=",", skiprows=1) for file in files)
    predictor = SignalPredictor(tmp_path / "b")
    found = [
        each for piece in np.split(bearing, [1, 1, 130, 999]) for each in predictor.push(piece)
    ]
    ((name, expected),) = npu_workbench.run(tmp_path / "b", files[0]).items()
    np.testing.assert_array_equal(np.concatenate([each.outputs[name] for each in found]), expected)
    assert ({each.decision for each in found}, predictor.sample_rate) == ({3}, 1000)

    decisions = [each.decision for row in healthy[:600] for each in predictor.push(row)]
    assert (decisions[:2], decisions[-1]) == ([3, 3], 0)
    predictor.restart()
    (first,) = predictor.push(bearing[:128])
    assert (first.last, first.decision) == (127, 3)
    with pytest.raises(npu_workbench.InputError, match="not time × 3"):
        predictor.push(bearing.T)
