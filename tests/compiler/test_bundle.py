import json

import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Stage
from npu_workbench.compiler.bundle import writer
from npu_workbench.compiler.bundle.folder import recover_folder
from npu_workbench.compiler.bundle.manifest import read_bundle
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.sources import open_source


def compile_sine(folder, target="f28p55x"):
    return writer.compile_bundle(Pipeline(open_source("example:sine", target)), folder)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.fixture
def bundle(tmp_path):
    return compile_sine(tmp_path / "out" / "bundle").bundle


def test_compiling_again_gives_the_same_bytes(bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("NPU_WORKBENCH_CACHE", str(tmp_path / "another cache"))
    assert contents(compile_sine(tmp_path / "again").bundle) == contents(bundle)


def test_the_users_own_files_survive_a_new_compile(bundle):
    (bundle / "notes").mkdir()
    (bundle / "notes" / "review.txt").write_text("keep me")
    compile_sine(bundle, "am67a")
    assert read_bundle(bundle).manifest.target == "am67a"
    assert (bundle / "notes" / "review.txt").read_text("utf-8") == "keep me"


@pytest.mark.parametrize("name", ["thesis.txt", "manifest.json"])
def test_a_folder_that_is_no_bundle_is_left_alone(tmp_path, name):
    (folder := tmp_path / "documents").mkdir()
    (folder / name).write_text('{"name": "mine"}')
    before = contents(folder)
    with pytest.raises(InputError, match="left as it is"):
        compile_sine(folder)
    assert contents(folder) == before


def test_a_full_disk_leaves_the_previous_bundle(bundle, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    before = contents(bundle.parent)
    monkeypatch.setattr(writer, "save_record", fail)
    with pytest.raises(InputError, match="No space left"):
        compile_sine(bundle, "am67a")
    assert contents(bundle.parent) == before


def test_cancelling_at_any_late_stage_leaves_the_previous_bundle(bundle):
    before = contents(bundle.parent)
    project = open_source("example:sine", "f28p55x").with_settings({"generate_c": "never"})
    for stage in (Stage.GENERATE, Stage.HAND_OFF, Stage.CHECK, Stage.BUNDLE):

        def cancel(step, stage=stage):
            if step.stage is stage:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            writer.compile_bundle(Pipeline(project, cancel), bundle)
        assert contents(bundle.parent) == before


def test_a_writer_killed_between_its_renames_loses_nothing(bundle):
    before = contents(bundle)
    bundle.rename(bundle.with_name(".bundle.previous"))
    bundle.with_name(".bundle.partial").mkdir()
    recover_folder(bundle)
    assert list(bundle.parent.iterdir()) == [bundle]
    assert contents(bundle) == before


def test_a_changed_program_is_noticed(bundle):
    (bundle / "program.zip").write_bytes((bundle / "program.zip").read_bytes()[:-1])
    with pytest.raises(InputError, match="not the file that its manifest lists"):
        read_bundle(bundle)


def test_a_newer_format_asks_for_an_upgrade(bundle):
    (bundle / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        read_bundle(bundle)
