"""Two versions of a model whose exporter numbers its nodes."""

import json

import numpy as np
import pytest

import npu_workbench as nw
from npu_workbench.compare import runs
from tests.support.nets import Net

RANDOM = np.random.default_rng(0)
WEIGHTS = [RANDOM.normal(size=(64, 64)) for _ in range(4)]


@pytest.fixture
def changes(cli, tmp_path):
    def between(*versions):
        paths = []
        for number, weights in enumerate(versions):
            net = Net([1, 64])
            for at, matrix in enumerate(weights):
                net.add("MatMul", matrix, name=f"MatMul_{2 * at}")
                net.add("Relu", name=f"Relu_{2 * at + 1}")
            (folder := tmp_path / str(number)).mkdir()
            paths.append(net.save(folder))
        return json.loads(cli("compare", *paths, "--target", "am67a", "--json").stdout)["changes"]

    return between


def test_an_inserted_layer_shifts_no_pairing_and_weights_say_how_far_they_moved(changes):
    first, second, third, new = WEIGHTS
    moved = third + 0.1 * RANDOM.normal(size=third.shape)
    found = changes([first, second, third], [first, new, second, moved])
    assert [each["before"] for each in found] == [4, None, None]
    assert sorted(each["op_type"] for each in found[1:]) == ["MatMul", "Relu"]
    assert 2 in [each["after"] for each in found[1:]]
    (difference,) = found[0]["differences"]
    exact = np.linalg.norm(moved - third) / np.linalg.norm(third)
    assert (found[0]["after"], difference["aspect"]) == (6, "weights")
    assert difference["share"] == pytest.approx(exact, rel=0.1)


def test_one_changed_weight_is_seen(changes):
    edited = WEIGHTS[1].copy()
    edited[40, 7] += 1
    assert [each["name"] for each in changes(WEIGHTS[:2], [WEIGHTS[0], edited])] == ["MatMul_2"]


def test_an_error_in_one_run_costs_only_its_row(monkeypatch):
    def budgets(pipeline, usual=runs.budgets_of):
        return 1 / 0 if pipeline.project.target == "am67a" else usual(pipeline)

    monkeypatch.setattr(runs, "budgets_of", budgets)
    rows = nw.compare(nw.open("example:sine"), targets=["am67a", "f28p55x"]).rows
    assert [row.result for row in rows] == ["failed", "fits"]
