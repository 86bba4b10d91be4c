"""The public functions, against the command line and against onnxruntime."""

import dataclasses
import json
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

import npu_workbench as nw
from npu_workbench.base.runtime import OnnxSession
from npu_workbench_resources import EXAMPLES

MODEL = EXAMPLES / "sine" / "sine.onnx"
ANGLES = np.random.default_rng(0).uniform(0, 2 * np.pi, (100, 1))
GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "scripts.md"


@pytest.fixture
def project():
    return nw.open(MODEL, target="f28p55x", calibration=ANGLES)


@pytest.fixture
def source(tmp_path):
    np.save(tmp_path / "angles.npy", ANGLES)
    return MODEL, "--target", "f28p55x", "--calibration", tmp_path / "angles.npy"


def python(code, folder):
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, encoding="utf-8")


def test_importing_brings_nothing_heavy(tmp_path):
    modules = python("import sys, npu_workbench; print(*sys.modules)", tmp_path).split()
    assert not {"onnx", "onnxruntime", "PySide6", "numpy"} & set(modules)


def test_packages_do_not_hide_the_functions_of_their_name():
    from npu_workbench.compare import plan
    from npu_workbench.report import text

    assert plan.__name__ == "npu_workbench.compare.plan"
    assert text.__name__ == "npu_workbench.report.text"
    for name in set(nw.__all__) - {"__version__"}:
        assert callable(getattr(nw, name))
        assert getattr(nw, name).__doc__ or name == "Project"


def test_the_guide_runs_outside_the_checkout(tmp_path):
    (tmp_path / "sine.onnx").write_bytes(MODEL.read_bytes())
    script = re.search(r"```python\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)[1]
    printed = python(script, tmp_path)
    assert "MACs offloaded" in printed
    assert float(printed.split()[-1]) < 0.1
    assert (tmp_path / "sine.pdf").read_bytes().startswith(b"%PDF")
    assert np.load(nw.open(tmp_path / "sine.npuproj").calibration).shape == (200, 1)


def test_check_has_the_fields_of_the_command(project, source, cli):
    result = nw.check(project)
    printed = json.loads(cli("check", *source, "--json").stdout)
    assert json.loads(msgspec.json.encode(result.nodes)) == printed["nodes"]
    assert result.subgraphs == printed["subgraphs"]
    assert repr(result).startswith(cli("check", *source).stdout.rstrip())
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.fixes = ()


def test_arrays_give_the_numbers_of_the_command(project, source, cli, tmp_path):
    printed = json.loads(cli("evaluate", *source, "--json").stdout)["metrics"]
    scores = nw.evaluate(project, layers=False)
    assert [m.quantized for m in scores.metrics] == [m["quantized"] for m in printed]

    bundle = nw.compile(project, tmp_path / "script")
    cli("compile", *source, "-o", tmp_path / "command")
    cli("run", tmp_path / "command", "--input", source[-1], "-o", tmp_path / "out.npz")
    outputs = nw.run(bundle, ANGLES)
    np.testing.assert_array_equal(
        outputs["sine"], np.load(tmp_path / "out.npz")["sine"], strict=True
    )
    in_float = OnnxSession(MODEL.read_bytes())({"angle": ANGLES[:1].astype(np.float32)})["sine"]
    assert abs(outputs["sine"][0] - in_float).max() < 0.1


def test_named_arrays_bring_the_truth_and_limits_are_judged(project):
    scored = nw.open(project, evaluation={"x": ANGLES[:30] / 2, "targets": np.sin(ANGLES[:30] / 2)})
    assert nw.evaluate(scored, layers=False).metric("mae").float_model < 0.02
    assert nw.evaluate(scored, {"sqnr": 10}, layers=False).passes
    assert not nw.evaluate(scored, {"sqnr": 90}, layers=False).passes


def test_a_result_stands_for_its_project(tmp_path):
    fixed = nw.fix(nw.open("example:segmenter"), tmp_path / "fixed.onnx")
    assert nw.check(fixed).offloaded_mac_share > fixed.before.offloaded_share
    assert nw.check(nw.open(fixed.path, "am67a")).subgraphs == fixed.after.subgraphs


def test_compare_runs_every_combination_and_reports_progress(project):
    steps = []
    result = nw.compare(
        project, targets=["f28p55x", "am67a"], vary={"refine": [True, False]}, progress=steps.append
    )
    assert [row.contender.target for row in result.rows] == ["f28p55x"] * 2 + ["am67a"] * 2
    assert "refine=false" in str(result)
    assert "Quantize" in {step.stage for step in steps}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: nw.open("missing.onnx", "am67a"), "no such file"),
        (lambda _: nw.open(MODEL, "am67"), "Did you mean 'am67a'"),
        (lambda _: nw.open(MODEL, "am67a", settings={"refien": True}), "Did you mean 'refine'"),
        (lambda _: nw.open(MODEL, "am67a", shapes={"angle": (0, 1)}), "not a shape"),
        (lambda _: nw.open(MODEL, "am67a", calibration=(ANGLES, ANGLES[:, 0])), "makes no array"),
        (lambda _: nw.open(MODEL, "am67a", calibration=iter(ANGLES)), "not an array"),
        (lambda _: nw.open(ANGLES), "must be a path"),
        (lambda _: nw.check(str(MODEL)), "takes a project"),
        (lambda p: nw.evaluate(nw.open(p, calibration=np.zeros((9, 5)))), "angle"),
        (lambda p: nw.evaluate(p, {"snr": 3}), "Did you mean 'sqnr'"),
        (lambda p: nw.evaluate(p, engine="gpu"), "no engine"),
        (lambda p: nw.train(p, epochs=0), "epochs cannot be 0"),
        (lambda p: nw.save(p, MODEL), "must end in .npuproj"),
        (lambda _: nw.run("nowhere", ANGLES), "not a bundle"),
    ],
)
def test_bad_input_names_its_cause(project, call, cause):
    with pytest.raises(nw.InputError, match=cause):
        call(project)
