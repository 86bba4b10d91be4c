import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError
from npu_workbench.compiler import checks
from npu_workbench.compiler.bundle.manifest import read_manifest
from npu_workbench.compiler.bundle.writer import compile_bundle
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Status
from npu_workbench.compiler.stages import code
from npu_workbench.compiler.stages.handoff import HAND_OFF
from npu_workbench.project.project import Project
from npu_workbench.project.sources import open_source
from npu_workbench.settings.options import Choice, Count, Flag
from npu_workbench.targets.catalog import TARGETS
from npu_workbench.targets.vendor.handoff import MODEL, Baseline, Build, Expectation, HandOff
from tests.codegen.toolchains import require
from tests.support.nets import Net
from tests.support.projects import project_of


@pytest.fixture
def net():
    net = Net((1, 4, 24, 24))
    net.conv(4, name="stem")
    net.add("Relu")
    net.conv(4, 1, name="head")
    return net


@pytest.fixture
def compiled(tmp_path):
    """Compiles a project, and returns its checks by title."""

    def run(project):
        return {c.title: c for c in compile_bundle(Pipeline(project), tmp_path / "b").checks}

    return run


@pytest.fixture
def no_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))


def test_the_c_is_built_and_listed_with_its_hashes(compiled, tmp_path):
    require("gcc")
    found = compiled(open_source("example:sine", "f28p55x").with_settings({"c_module": "sine"}))
    assert found[checks.C_CODE].status is Status.PASSED
    assert found[checks.LATENCY].status is Status.ESTIMATED
    assert "median error 21 %" in found[checks.LATENCY].detail
    manifest = read_manifest(tmp_path / "b")
    assert manifest.checks == tuple(found.values())
    assert {"c/sine_nn.c", "c/sine_selftest.c", "c/CMakeLists.txt"} <= manifest.files.keys()
    assert all(file_digest(tmp_path / "b" / name) == h for name, h in manifest.files.items())


def test_c_that_differs_from_the_emulator_fails(compiled, net, tmp_path, monkeypatch):
    require("gcc")
    project = project_of(net, tmp_path, "cortex-m4")
    assert compiled(project)[checks.C_CODE].status is Status.PASSED

    def one_value_off(program, emulator=code.Emulator):
        def run(feed):
            outputs = {name: array.copy() for name, array in emulator(program)(feed).items()}
            outputs[program.outputs[0]].flat[-1] += 1
            return outputs

        return run

    monkeypatch.setattr(code, "Emulator", one_value_off)
    assert compiled(project)[checks.C_CODE].status is Status.FAILED


def test_c_that_does_not_build_fails_with_the_compilers_words(cli, tmp_path, monkeypatch):
    require("gcc")
    monkeypatch.setenv("CFLAGS", "-include absent.h")
    result = cli("compile", "example:sine", "--target", "cortex-m4", "-o", tmp_path / "b", status=1)
    assert "absent.h" in result.stdout
    assert (tmp_path / "b" / "c" / "model_nn.c").is_file()


@pytest.mark.usefixtures("no_compiler")
class TestWithoutCompiler:
    def test_the_c_is_written_but_not_run(self, cli, tmp_path):
        result = cli("compile", "example:sine", "-o", tmp_path / "b")
        assert f"not run    {checks.C_CODE}" in result.stdout
        assert (tmp_path / "b" / "c" / "model_nn.c").is_file()

    def test_an_uncovered_op_is_named_and_the_rest_is_written(self, compiled, net, tmp_path):
        net.add("Hardmax", name="local */ norm")
        check = compiled(project_of(net, tmp_path, "f28p55x"))[checks.C_CODE]
        assert (check.status, check.origins) == (Status.WARNING, (3,))
        assert "'local */ norm'" in check.detail
        assert (tmp_path / "b" / "program.zip").is_file()
        assert not (tmp_path / "b" / "c").exists()

    def test_a_renamed_module_leaves_no_old_files(self, compiled, tmp_path):
        for name in ("first", "second"):
            compiled(open_source("example:sine", "cortex-m4").with_settings({"c_module": name}))
        assert not list((tmp_path / "b").rglob("first*"))

    @pytest.mark.parametrize(
        ("kib", "status"),
        [(0, Status.NOT_RUN), (3, Status.FAILED), (5, Status.WARNING), (64, Status.PASSED)],
    )
    def test_ram_is_held_to_its_limit(self, compiled, net, tmp_path, kib, status):
        check = compiled(project_of(net, tmp_path, "cortex-m4", {"ram_kib": kib}))[checks.RAM]
        assert check.status is status
        assert check.origins

    def test_too_little_flash_exits_with_1(self, cli, tmp_path):
        cli("compile", "example:sine", "--set", "flash_kib=1", "-o", tmp_path / "b", status=1)
        manifest = json.loads((tmp_path / "b" / "manifest.json").read_text(encoding="utf-8"))
        assert manifest["budgets"]["memory"]["flash"]["available"] == 512
        failed = [check["title"] for check in manifest["checks"] if check["status"] == "failed"]
        assert failed == [checks.FLASH]

    def test_tools_that_do_not_go_with_the_sdk_fail(self, compiled):
        project = open_source("example:sine", "am67a").with_settings({"accuracy_level": 0})
        assert checks.PAIRING not in compiled(project)
        sdks = [sdk for sdk in project.chip.vendor.toolchain.sdk.choices if sdk]
        newest, oldest = (compiled(project.with_settings({"sdk": f(sdks)})) for f in (max, min))
        assert newest[checks.PAIRING].status is Status.PASSED
        assert oldest[checks.PAIRING].status is Status.FAILED

    def test_a_hand_off_is_run_and_held_to_its_baseline(self, compiled, net, tmp_path, monkeypatch):
        project = project_of(net, tmp_path, "cortex-m4")
        model, chip = project.model.read_bytes(), project.chip

        def check_with(hand_off):
            monkeypatch.setattr(
                Project, "chip", replace(chip, vendor=replace(chip.vendor, hand_off=hand_off))
            )
            return compiled(project)[HAND_OFF]

        def float_model_against(baseline):
            return lambda _: HandOff({MODEL: model}, (), Expectation(baseline), Build((), {}, ""))

        def refuse(_):
            raise InputError("'stem' has no form there.")

        assert check_with(float_model_against(Baseline.FLOAT)).status is Status.PASSED
        assert (tmp_path / "b" / "vendor" / MODEL).read_bytes() == model
        assert check_with(float_model_against(Baseline.EMULATOR)).status is Status.FAILED
        assert "'stem'" in check_with(refuse).detail
        assert not (tmp_path / "b" / "vendor").exists()

    def test_a_bundle_never_replaces_what_its_project_reads(self, compiled, tmp_path):
        compiled(project := open_source("example:sine", "cortex-m4"))
        with pytest.raises(InputError, match="which the project reads"):
            compiled(Project(project.model, "cortex-m4", calibration=tmp_path / "b" / "c"))
        np.save(tmp_path / "b" / "mine.npy", np.load(project.calibration))
        compiled(Project(project.model, "cortex-m4", calibration=tmp_path / "b" / "mine.npy"))
        assert (tmp_path / "b" / "mine.npy").is_file()


def another_value(option):
    match option:
        case Flag():
            return not option.default
        case Count():
            return option.most
        case Choice():
            return next(choice for choice in option.choices if choice != option.default)
    return next(each for each in ("other", "0.5", "other.prototxt") if is_taken(option, each))


def is_taken(option, text):
    with suppress(InputError):
        return bool(option.parse(text))


@pytest.mark.parametrize("target", {t.family: t for t in TARGETS}.values(), ids=lambda t: t.name)
def test_output_settings_leave_the_program_and_its_key_alone(target):
    project = open_source("example:sine", target.name)
    changes = {o.key: another_value(o) for o in target.options if o.affects_output}
    assert changes.keys() >= {"sdk", "c_module", "fps"} & project.effective_settings.keys()
    plain, changed = Pipeline(project), Pipeline(project.with_settings(changes))
    assert changed.program_key == plain.program_key
    assert changed.scheme == plain.scheme
    assert changed.inspection.verdicts == plain.inspection.verdicts
    if "refine" in project.effective_settings:
        refine = {"refine": not project.effective_settings["refine"]}
        assert Pipeline(project.with_settings(refine)).program_key != plain.program_key
