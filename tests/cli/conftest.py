import json

import numpy as np
import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Commands are typed as in a terminal, in a folder of their own."""
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def typed(cli, here):
    return lambda line, status=0: cli(*line.split(), status=status)


@pytest.fixture
def evaluated(typed):
    """The JSON of `evaluate` for model.onnx, with each metric's quantized value under its key."""

    def evaluate(options, status=0):
        line = f"evaluate model.onnx --target cortex-m4 --no-layers --json {options}"
        record = json.loads(typed(line, status).stdout)
        return record | {each["key"]: each["quantized"] for each in reversed(record["metrics"])}

    return evaluate


@pytest.fixture
def answers(typed):
    """The first output of the bundle b."""

    def run(data):
        typed(f"run b --input {data} -o out.npz")
        with np.load("out.npz") as outputs:
            return next(iter(outputs.values()))

    return run
