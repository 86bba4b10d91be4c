import csv
import json

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.project.file import load_project, save_project
from npu_workbench.project.project import Project
from npu_workbench.project.review import Variant
from tests.support.nets import Net


def chain(*steps):
    net = Net((1, 8))
    for step in steps:
        net.dense(step) if isinstance(step, int) else net.add(step)
    return net


@pytest.fixture
def project(tmp_path):
    net = chain(16, "Relu", 4)
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(24, 8)))
    return Project(net.save(tmp_path), "mspm0g5187", calibration=tmp_path / "rows.npy")


@pytest.fixture
def saved(project, tmp_path):
    def save(**fields):
        save_project(replace(project, **fields), tmp_path / "net.npuproj")
        return tmp_path / "net.npuproj"

    return save


@pytest.fixture
def compare(cli):
    return lambda *words, status=0: json.loads(
        cli("compare", *words, "--json", status=status).stdout
    )


def value(run, key):
    return run["figures"][key]["value"]


def findings(run):
    return {each["key"]: each["finding"] for each in run["limits"]}


def test_figures_are_those_of_compile(cli, compare, saved, tmp_path):
    runs = compare(saved(), "--target", "f28p55x,mspm0g5187", "--target", "cortex-m4")["runs"]
    assert [run["name"] for run in runs] == ["f28p55x", "mspm0g5187", "cortex-m4"]
    cli("compile", saved(), "--target", "f28p55x", "-o", tmp_path / "bundle")
    manifest = json.loads((tmp_path / "bundle/manifest.json").read_bytes())
    memory, latency = manifest["budgets"]["memory"], manifest["budgets"]["latency"]
    assert memory["unit"] == "words"
    assert value(runs[0], "ram") == 2 * memory["ram"]["used"]
    assert value(runs[0], "flash") == 2 * memory["flash"]["used"]
    assert value(runs[0], "latency") == pytest.approx(1e3 * latency["seconds"])
    assert value(runs[0], "cpu_latency") == pytest.approx(1e3 * latency["cpu_seconds"])
    assert value(runs[0], "sqnr") == manifest["accuracy"]["metrics"][0]["quantized"]
    bases = [runs[0]["figures"][key]["basis"] for key in ("offload", "sqnr", "ram", "latency")]
    assert bases == ["predicted", "emulated", "estimated", "estimated"]
    untimed = runs[2]["figures"]["latency"]
    assert (untimed["value"], untimed["text"], untimed["basis"]) == (None, "–", None)


def test_a_refused_setting_is_a_row_that_says_why(cli, compare, saved):
    wide, refused, narrow = compare(saved(), "--vary", "weight_bits=8,3,4", status=1)["runs"]
    assert refused["name"] == "mspm0g5187, weight_bits=3"
    assert "weight_bits cannot be '3'" in refused["problems"][0]
    assert value(refused, "sqnr") is None
    assert value(wide, "sqnr") > value(narrow, "sqnr") + 6
    text = cli("compare", saved(), "--vary", "weight_bits=8,3", status=1).stdout
    assert "Run 2: weight_bits cannot be '3'" in text


def test_a_blocked_or_unreadable_model_does_not_end_the_comparison(compare, saved, tmp_path):
    blocked = chain(16, "Erf", 4).save(tmp_path, name="erf.onnx")
    (tmp_path / "torn.onnx").write_bytes(b"no model")
    sources = (saved(target="enpu-v6"), tmp_path / "torn.onnx", blocked)
    runs = compare(*sources, status=1)["runs"]
    assert [run["result"] for run in runs] == ["fits", "failed", "does not fit"]
    assert "torn.onnx" in runs[1]["problems"][0]
    assert runs[2]["problems"][0].startswith("Blocked at erf")


def test_limits_of_the_project_are_replaced_and_lifted(compare, saved):
    ram = value(compare(saved())["runs"][0], "ram")
    source = saved(limits={"ram": ram - 1, "sqnr": 5, "fallbacks": 100})
    (run,) = compare(source, status=1)["runs"]
    assert findings(run) == {"ram": "missed", "sqnr": "met", "fallbacks": "met"}
    assert compare(source, "--limit", f"ram={ram}")["passes"]
    assert compare(source, "--limit", "ram=none")["passes"]
    (run,) = compare(source, "--limit", "ram=1KiB", "--limit", "sqnr=90dB", status=1)["runs"]
    assert findings(run) == {"ram": "met", "sqnr": "missed", "fallbacks": "met"}


@pytest.mark.parametrize(
    ("fields", "words", "why"),
    [
        ({}, ("--limit", "top1=1"), "give only"),
        ({"calibration": None}, ("--limit", "ram=1MB"), "no calibration data"),
        ({}, ("--limit", "sqnr=1", "--calibration", "random"), "random"),
        ({}, ("--limit", "sqnr=1", "--evaluation", "random"), "random"),
        ({"target": "cortex-m4"}, ("--limit", "latency=1s"), "Too few timings"),
    ],
)
def test_a_limit_that_cannot_be_judged_fails(compare, saved, fields, words, why):
    (run,) = compare(saved(**fields), *words, status=1)["runs"]
    assert run["result"] == run["limits"][0]["finding"] == "not judged"
    assert why in run["limits"][0]["message"]


def test_a_project_alone_is_compared_with_its_variants(compare, saved, tmp_path):
    other = chain(32, "Relu", 4).save(tmp_path, name="wide.onnx")
    variants = (Variant(target="am13e2"), Variant(other, settings={"weight_bits": 4}))
    source = saved(variants=variants, limits={"flash": 1e6})
    assert load_project(source).variants == variants
    runs = compare(source)["runs"]
    assert [run["name"] for run in runs] == [
        "model.onnx, mspm0g5187",
        "model.onnx, am13e2",
        "wide.onnx, mspm0g5187, weight_bits=4",
    ]
    assert all(findings(run) == {"flash": "met"} for run in runs)


def test_two_revisions_list_the_layers_that_changed(compare, saved, tmp_path):
    revised = chain(32, "Relu", 4, "Erf").save(tmp_path, name="revised.onnx")
    changes = compare(saved(), revised)["changes"]
    shapes = [d for c in changes for d in c["differences"] if d["aspect"] == "shape"]
    assert [(d["before"][:4], d["after"][:4]) for d in shapes[:2]] == [("1×16", "1×32")] * 2
    assert (changes[-1]["op_type"], changes[-1]["before"], changes[-1]["after"]) == ("Erf", None, 3)


def test_narrower_weights_change_precision_and_error(compare, saved):
    changes = compare(saved(target="f28p55x"), "--vary", "weight_bits=8,4")["changes"]
    assert [change["op_type"] for change in changes] == ["Gemm", "Gemm"]
    found = {d["aspect"]: (d["before"], d["after"]) for d in changes[0]["differences"]}
    assert found["precision"] == ("W8A8", "W4A8")
    assert float(found["error"][0][:-3]) > float(found["error"][1][:-3]) + 6
    assert compare(saved(), saved())["changes"] == []


def test_a_list_is_varied_one_whole_value_at_a_time(compare, saved):
    key = "deny_list:layer_type"
    words = ("--vary", f"{key}=", "--vary", f"{key}=Relu,Erf", "--no-layers")
    runs = compare(saved(target="am67a"), *words)["runs"]
    assert [value(run, "fallbacks") for run in runs] == [0, 1]


def test_names_stay_text_in_a_spreadsheet(cli, saved, tmp_path):
    formula = chain(4).save(tmp_path, name="=1+1.onnx")
    cli("compare", saved(), formula, "--no-layers", "--csv", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert (rows[1]["Model"], rows[1]["Name"]) == ("'=1+1.onnx", "'=1+1.onnx, mspm0g5187")
    assert float(rows[0]["SQNR (dB)"]) > 10
    assert rows[0]["SQNR basis"] == "emulated"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--target", "am67a,am67"), "Did you mean 'am67a'"),
        (("--vary", "refin=0,1"), "Did you mean 'refine'"),
        (("--vary", "refine"), "--vary takes KEY=A,B"),
        (("--vary", "weight_bits=3,5"), "cannot be '5'"),
        (("--limit", "fallback=0"), "Did you mean 'fallbacks'"),
        (("--limit", "ram=nan"), "takes a number, in bytes"),
        (("--layers", "1", "2"), "runs 1 to 1"),
        (("absent.onnx",), "absent.onnx"),
        (("--vary", "ram_kib=" + ",".join(map(str, range(65)))), "65 runs"),
    ],
)
def test_bad_input_is_refused(cli, saved, words, message):
    assert message in cli("compare", saved(), *words, status=2).stderr


def test_a_misspelt_limit_in_a_project_is_refused(cli, saved):
    assert "Did you mean 'sqnr'" in cli("compare", saved(limits={"snr": 3}), status=2).stderr


@pytest.mark.usefixtures("qapp")
def test_a_report_has_the_same_runs(cli, compare, saved, tmp_path):
    variants = (Variant(settings={"weight_bits": 4}), Variant(target="<script>"))
    source = saved(variants=variants)
    runs = compare(source, status=1)["runs"]
    cli("report", source, "-o", tmp_path / "report.json")
    sections = json.loads((tmp_path / "report.json").read_text("utf-8"))["sections"]
    (section,) = (each for each in sections if each["id"] == "comparison")
    blocks = {block.get("title"): block for block in section["blocks"]}
    assert "no target '<script>'" in blocks["Runs"]["rows"][2][-1]
    assert [row[1].get("value") for row in blocks["Cost"]["rows"]] == [
        value(r, "ram") for r in runs
    ]
    points = blocks["Accuracy against cost"]["points"]
    assert [point["y"] for point in points] == [value(run, "sqnr") for run in runs[:2]]
