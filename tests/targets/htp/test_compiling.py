"""From ONNX to a context binary, and onto Qualcomm's emulator."""

import json

import numpy as np
import onnx
import pytest

from npu_workbench.compiler.vendor.emulator import VENDOR_EMULATOR
from tests.support.nets import Net
from tests.support.projects import sqnr

NO_C = ("--set", "generate_c=never")


def compiled(cli, bundle, *arguments, status=0):
    cli("compile", *arguments, *NO_C, "-o", bundle, status=status)
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    return manifest, {check["title"]: check for check in manifest["checks"]}


def results(cli, bundle, data, engine):
    cli("run", bundle, "--input", data, "-o", bundle.parent / "out.npz", "--engine", engine)
    with np.load(bundle.parent / "out.npz") as outputs:
        return next(iter(outputs.values()))


def operators(bundle):
    return [node.op_type for node in onnx.load(bundle / "vendor/model_ctx.onnx").graph.node]


def test_the_keyword_model_runs_on_the_htp_and_agrees_with_our_emulator(corpus, tmp_path, cli):
    bundle, data = tmp_path / "bundle", corpus / "data/kws"
    source = (corpus / "models/tiny_kws_float.onnx", "--target", "htp-sm8650")
    manifest, checks = compiled(cli, bundle, *source, "--calibration", data / "calibration.npy")
    placement = manifest["placement"]
    convolutions = [node["placement"] for node in placement["nodes"] if node["op_type"] == "Conv"]
    assert (placement["basis"], convolutions) == ("measured", ["accelerator"] * 9)
    assert operators(bundle) == ["QuantizeLinear", "EPContext"]
    assert (bundle / "vendor/model_ctx_qnn.bin").stat().st_size > manifest["budgets"][
        "weight_bytes"
    ]
    assert checks[VENDOR_EMULATOR]["status"] == "passed"

    ours, theirs = (
        results(cli, bundle, data / "evaluation.npz", e) for e in ("emulator", "vendor")
    )
    assert len(ours) == 500
    assert (ours != theirs).any()
    assert (ours.argmax(axis=1) == theirs.argmax(axis=1)).mean() >= 0.97


def test_refine_and_16_bits_reach_the_compiler_around_a_fallback(tmp_path, cli):
    net, bundle, data = Net((1, 4, 6, 6)), tmp_path / "my bündle", tmp_path / "data.npy"
    net.conv(8)
    net.add("Relu")
    net.conv(8, kernel=1)
    net.add("Erf")
    net.conv(4)
    np.save(data, net.rows())
    source = (net.save(tmp_path), "--target", "htp-sm8550", "--calibration", data)
    _, checks = compiled(cli, bundle, *source, "--set", "refine=1", "--set", "activation_bits=16")
    assert {check["status"] for check in checks.values()} == {"passed", "not run"}
    assert (operators(bundle).count("EPContext"), operators(bundle).count("Erf")) == (2, 1)
    # Far above what 8-bit activations, or weights other than Refine's, would leave.
    assert sqnr(results(cli, bundle, data, "emulator"), results(cli, bundle, data, "vendor")) > 55

    (bundle / "vendor/model_ctx_qnn.bin").write_bytes(b"other")
    arguments = ("run", bundle, "--input", data, "-o", tmp_path / "x.npz", "--engine", "vendor")
    assert "not the file that its manifest lists" in cli(*arguments, status=2).output


def test_a_dense_layer_with_one_input_compiles_and_is_scored_on_the_vendors_emulator(cli):
    def mean_error(engine):
        source = ("example:sine", "--target", "htp-sm8850", "--set", "compile_seconds=30")
        printed = cli("evaluate", *source, "--engine", engine, "--no-layers", "--json").stdout
        return next(m["quantized"] for m in json.loads(printed)["metrics"] if m["key"] == "mae")

    ours, theirs = mean_error("emulator"), mean_error("vendor")
    assert theirs != ours
    assert theirs == pytest.approx(ours, rel=0.2)


def test_a_model_from_tensorflow_lite_keeps_its_scales_and_runs_whole(corpus, tmp_path, cli):
    source = (corpus / "models/tiny_kws_int8qdq.onnx", "--target", "htp-sm8750")
    manifest, checks = compiled(cli, tmp_path / "bundle", *source)
    assert {n["placement"] for n in manifest["placement"]["nodes"]} == {"accelerator", "folded"}
    assert operators(tmp_path / "bundle").count("EPContext") == 1
    assert checks[VENDOR_EMULATOR]["status"] == "passed"


def test_a_model_of_which_the_htp_takes_nothing_fails_the_check(tmp_path, cli):
    net = Net((1, 4))
    net.add("Erf")
    source = (net.save(tmp_path), "--target", "htp-sm8650", "--calibration", "random")
    _, checks = compiled(cli, tmp_path / "bundle", *source, status=1)
    assert any("No node runs on the HTP" in check["detail"] for check in checks.values())


def test_other_targets_have_no_vendor_engine(cli):
    assert "htp-sm8650" in cli("evaluate", "example:sine", "--engine", "vendor", status=2).output
