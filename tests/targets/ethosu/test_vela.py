"""The Ethos-U targets, with the real Vela."""

import ast
import csv
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("ethosu.vela")

import npu_workbench as npu
from npu_workbench.base.errors import InputError, TargetUnavailable
from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Status
from npu_workbench.targets import ethosu
from npu_workbench.targets.ethosu import vela
from tests.support.nets import Net
from tests.support.tflite import Lite, grid, in_litert, interpreter_of

U55 = "ethos-u55-128"


def cnn():
    net = Net((1, 3, 32))
    net.conv(8, pads=[1, 1], name='first "]]> é')
    net.add("Relu")
    net.add("GlobalAveragePool")
    net.add("Flatten")
    net.dense(4, name="head")
    return net


def summary_by_hand(model, folder):
    command = [sys.executable, "-m", "ethosu.vela", model, f"--accelerator-config={U55}"]
    subprocess.run([*command, f"--output-dir={folder}"], check=True, capture_output=True)
    return next(csv.DictReader(next(folder.glob("*_summary_*.csv")).read_text().splitlines()))


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder, net = tmp_path_factory.mktemp("ethos"), cnn()
    return npu.compile(npu.open(net.save(folder), U55, net.rows(32)), folder / "bundle"), folder


def test_an_onnx_model_runs_wholly_on_the_npu_and_passes_its_checks(compiled):
    result, _ = compiled
    assert result.passes
    assert (result.inspection.basis, result.inspection.subgraphs) == ("measured", 1)
    placements = [verdict.placement for verdict in result.inspection.verdicts]
    assert placements == ["accelerator"] * 3 + ["folded", "accelerator"]


def test_the_budgets_are_those_of_vela_run_by_hand(compiled):
    result, folder = compiled
    summary = summary_by_hand(folder / "bundle/vendor/model.tflite", folder / "by hand")
    budgets = result.compilation.budgets
    assert budgets.latency.seconds * 500e6 == pytest.approx(int(summary["cycles_total"]))
    assert budgets.memory.ram.used == 1024 * float(summary["sram_memory_used"])
    assert budgets.memory.flash.used == 1024 * float(summary["off_chip_flash_memory_used"])
    assert [layer.origins for layer in budgets.latency.layers] == [(0, 1), (2,), (4,)]
    assert budgets.latency.layers[-1].name == "head"


def test_the_c_array_is_the_compiled_model_and_states_the_arena(compiled):
    result, folder = compiled
    vendor = folder / "bundle/vendor"
    numbers = re.search(r"= \{(.*)\}", (vendor / "model_vela.c").read_text(), re.S)[1]
    assert bytes(ast.literal_eval(f"[{numbers}]")) == (vendor / "model_vela.tflite").read_bytes()
    arena = result.compilation.budgets.memory.ram.used
    assert f"MODEL_VELA_ARENA_SIZE {arena}u" in (vendor / "model_vela.h").read_text()


def test_the_handed_over_file_gives_the_bundles_answers(compiled):
    _, folder = compiled
    rows = cnn().rows(4)
    (expected,) = npu.run(folder / "bundle", rows).values()
    interpreter = interpreter_of((folder / "bundle/vendor/model.tflite").read_bytes())
    ports = interpreter.get_input_details()[0], interpreter.get_output_details()[0]
    (scale, zero), (step, middle) = (port["quantization"] for port in ports)
    for row, answer in zip(np.rint(rows / scale + zero).clip(-128, 127), expected, strict=True):
        (found,) = in_litert(interpreter, row).values()
        np.testing.assert_allclose((found[0].astype(int) - middle) * step, answer, atol=2 * step)


def test_velas_reason_is_on_the_node_that_it_is_about_without_any_data(tmp_path):
    net = Net((1, 3, 6, 6))
    net.conv(4)
    net.add("Resize", "", [1.0, 1.0, 3.0, 3.0], mode="nearest", name="by three")
    net.conv(4)
    result = npu.check(npu.open(net.save(tmp_path), U55))
    assert [node.placement for node in result.nodes] == ["accelerator", "fallback", "accelerator"]
    (reason,) = result.nodes[1].reasons
    assert "RESIZE_NEAREST_NEIGHBOR" in reason.message
    assert "2x/4x/8x" in reason.full_limit
    assert result.subgraphs == 2


def test_an_operator_without_a_form_is_blocked_and_the_rest_is_placed(tmp_path):
    net = Net((1, 3, 6, 6))
    net.conv(4)
    net.add("Sin", name="wave")
    net.conv(4)
    result = npu.compile(npu.open(net.save(tmp_path), U55, net.rows()), tmp_path / "bundle")
    placements = [verdict.placement for verdict in result.inspection.verdicts]
    assert placements == ["accelerator", "blocked", "accelerator"]
    assert "no form for the Sin 'wave'" in result.text
    assert not result.passes


def test_a_float_file_is_quantized_before_vela_sees_it(tmp_path):
    net = Lite((1, 8, 8, 3))
    net.conv(3, 4)
    rows = np.random.default_rng(0).normal(size=(16, 8, 8, 3))
    budgets = budgets_of(Pipeline(npu.open(net.save(tmp_path), "ethos-u85-256", rows)))
    assert budgets.latency.seconds > 0
    assert "Ethos_U85_SYS_DRAM_Mid with Dedicated_Sram_384KB" in budgets.latency.notes[0]


def test_a_model_that_vela_leaves_to_the_cpu_is_no_success(tmp_path):
    net = Lite((1, 8))
    net.add("QUANTIZE", dtype="int8", scales=grid(0.1))
    net.add("DEQUANTIZE", dtype="float32")
    result = npu.compile(npu.open(net.save(tmp_path), U55), tmp_path / "bundle")
    (failure,) = (check for check in result.compilation.checks if check.status is Status.FAILED)
    assert "nothing runs on the NPU" in failure.detail
    assert result.compilation.budgets.latency is None


def test_vela_is_ended_when_its_job_is_stopped(tmp_path, monkeypatch):
    started, popen = [], subprocess.Popen

    def watched(*arguments, **options):
        started.append(popen(*arguments, **options))
        return started[-1]

    def stop(_):
        if started:
            raise KeyboardInterrupt

    monkeypatch.setattr(vela.subprocess, "Popen", watched)
    project = npu.open(cnn().save(tmp_path), "ethos-u55-32")
    with pytest.raises(KeyboardInterrupt):
        npu.check(project, progress=stop)
    assert started[0].returncode not in (None, 0)


def test_a_mode_that_needs_dram_is_refused_on_a_system_without_any(tmp_path):
    settings = {"system_config": "Ethos_U65_Embedded"}
    project = npu.open(cnn().save(tmp_path), "ethos-u65-256", settings=settings)
    assert not project.conflicts
    with pytest.raises(InputError, match="keeps tensors in DRAM, and Ethos_U65_Embedded has none"):
        npu.check(project.with_settings({"memory_mode": "Dedicated_Sram"}))


def test_without_vela_the_message_has_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr(vela, "find_spec", lambda _: None)
    with pytest.raises(TargetUnavailable, match="pip install"):
        npu.check(npu.open(cnn().save(tmp_path), U55))


def test_the_package_imports_only_the_plug_in_interface():
    sources = [path.read_text("utf-8") for path in Path(ethosu.__file__).parent.glob("*.py")]
    modules = set(re.findall(r"(?:from|import) (npu_workbench[\w.]*)", "\n".join(sources)))
    assert {m for m in modules if not m.startswith(ethosu.__name__)} == {"npu_workbench.plugin"}


def test_movenets_cpu_operators_and_costs_are_velas(corpus):
    pipeline = Pipeline(npu.open(corpus / "tflite/movenet_lightning_int8.tflite", U55))
    pairs = zip(pipeline.inspection.nodes, pipeline.inspection.verdicts, strict=True)
    said = {n.name: v.reasons[0].message for n, v in pairs if v.placement == "fallback"}
    assert (len(said), pipeline.inspection.subgraphs) == (29, 13)
    assert "ARG_MAX to the CPU. Axis is 1" in said["ArgMax_1"]
    assert "Float32 (Sqrt_1)" in said["tfl.quantize3"]
    budgets = budgets_of(pipeline)
    assert budgets.latency.seconds * 500e6 == pytest.approx(10_358_503)
    assert budgets.latency.text.startswith("≥")
    assert budgets.memory.ram.used == 1084.25 * 1024


def upsampling(net):
    net.add("Resize", "", [1.0, 1.0, 2.0, 2.0], mode="linear")


def spelled_gelu(net):
    x = net.last
    net.add("Div", np.float32(2**0.5))
    net.add("Erf")
    net.node("Mul", x, net.add("Add", np.float32(1)))
    net.add("Mul", np.float32(0.5))


@pytest.mark.parametrize("middle", [upsampling, spelled_gelu])
def test_what_tflite_has_in_a_form_of_its_own_reaches_the_npu(middle, tmp_path):
    net = Net((1, 3, 8, 8))
    net.conv(8)
    middle(net)
    net.conv(4)
    result = npu.compile(npu.open(net.save(tmp_path), U55, net.rows(32)), tmp_path / "bundle")
    assert result.passes
    assert not any(verdict.placement.is_refusal for verdict in result.inspection.verdicts)
