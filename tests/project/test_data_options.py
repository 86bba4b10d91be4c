from dataclasses import fields

import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.data.kinds import RANDOM, DataKind
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.project.data_options import DATA_OPTIONS, groups_for, preprocessing_of
from npu_workbench.project.file import load_project, save_project
from npu_workbench.project.project import Project
from npu_workbench.targets.catalog import TARGETS


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "m.onnx", "am67a", RANDOM, tmp_path / "random")


def test_each_step_has_an_option_whose_key_no_target_uses():
    assert {*DATA_OPTIONS, "like"} == {field.name for field in fields(Preprocessing)}
    assert preprocessing_of({}) == Preprocessing()
    assert not DATA_OPTIONS.keys() & {each.key for target in TARGETS for each in target.options}


def test_preprocessing_and_the_choice_of_random_data_are_saved(project, tmp_path):
    changes = {"mean": "1, 1, 2.5", "scale": "1/255", "mel_low": "20", "feedback": "h:0 = h:1"}
    save_project(project.with_settings(changes), tmp_path / "p.npuproj")
    loaded = load_project(tmp_path / "p.npuproj")
    assert loaded == project.with_settings(changes)
    assert loaded.preprocessing == Preprocessing(
        mean=("1", "1", "2.5"), scale=("1/255",), mel_low=20, feedback=("h:0=h:1",)
    )


def test_values_as_toml_spells_them(project):
    steps = project.with_settings({"mean": [1, 2.5], "scale": 2, "constants": {"sr": 8}})
    assert steps.settings == {"mean": ("1", "2.5"), "scale": ("2",), "constants": ("sr=8",)}


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("scale", "1/0", "numbers or quotients"),
        ("mean", "nan", "numbers or quotients"),
        ("crop_fraction", "0,875", "with a decimal point"),
        ("feedback", "state", "INPUT=OUTPUT"),
        ("constants", "a=1,a=2", "once for each input"),
        ("windw", "1", "Did you mean 'window'"),
    ],
)
def test_a_bad_setting_gets_its_cause(project, key, value, cause):
    with pytest.raises(InputError, match=cause):
        project.with_settings({key: value})


def test_a_panel_is_told_what_applies():
    keys = {option.key for group in groups_for([DataKind.AUDIO]) for option in group.options}
    assert {"hop", "mean", "feedback"} <= keys
    assert not {"resize", "raw_type"} & keys
