import shutil
import tomllib

import pytest
from msgspec.structs import replace

from npu_workbench.base.errors import InputError
from npu_workbench.project.document import Document
from npu_workbench.project.file import load_project, save_project
from npu_workbench.project.project import Project, Stimulus, Waveform, parse_shape
from npu_workbench.project.sources import open_source

WEIGHTS = "advanced_options:params_16bit_names_list"


def project_in(folder):
    return Project(
        folder / "nets" / "мой model.onnx",
        "am67a",
        calibration=folder / "data.npy",
        shapes={"input:0": (1, 3)},
        stimulus=Stimulus(Waveform.SQUARE, high=3.3),
    ).with_settings({"accuracy_level": "0", WEIGHTS: 'a "b", c'})


def test_a_project_moves_with_its_folder(tmp_path):
    save_project(project_in(tmp_path / "old"), tmp_path / "old" / "p.npuproj")
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert load_project(tmp_path / "new" / "p.npuproj") == project_in(tmp_path / "new")


def test_a_saved_example_does_not_depend_on_where_the_program_is_installed(tmp_path):
    example = open_source("example:sine", None)
    save_project(example, path := tmp_path / "p.npuproj")
    assert tomllib.loads(path.read_text("utf-8"))["model"] == "example:sine/sine.onnx"
    assert load_project(path) == example


def test_a_project_typed_on_windows(tmp_path):
    text = "format = 2\r\nmodel = 'nets\\m.onnx'\r\ntarget = 'J722S'\r\n[settings]\r\n"
    (tmp_path / "p.npuproj").write_bytes(f"{text}'{WEIGHTS}' = 'a, b'".encode("utf-8-sig"))
    assert load_project(tmp_path / "p.npuproj") == Project(
        tmp_path / "nets" / "m.onnx", "am67a", settings={WEIGHTS: ("a", "b")}
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no format number"),
        ("format = '1'\nmodel = ''\ntarget = 'am67a'", "path in quotes"),
        ("format = 99", "format 99.*Upgrade"),
        ("format = 1\nmodel = ", "not a valid project"),
        ("format = 1\nmodel = 3\ntarget = 'am67a'", "path in quotes"),
        ("format = 1\nmodel = 'm'\ntarget = 'am67a'\ncalibraton = 'x'", "calibraton"),
        ("format = 1\nmodel = 'm'\ntarget = 'am76a'", "Did you mean 'am6"),
        ("format = 1\nmodel = 'm'\ntarget = 'am67a'\nsettings.accuracy_level = 7", "cannot be '7'"),
    ],
)
def test_a_bad_project_gets_its_cause(tmp_path, text, cause):
    (tmp_path / "p.npuproj").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_project(tmp_path / "p.npuproj")


def test_a_key_without_its_prefix_is_offered_whole(tmp_path):
    with pytest.raises(InputError, match="mean 'advanced_options:calibration_frames'"):
        project_in(tmp_path).with_settings({"calibration_frames": 5})


@pytest.mark.parametrize("text", ["1,3,8", "1x3x8", "[1, 3, 8]", " 1 × 3 × 8 "])
def test_shapes_as_people_type_them(text):
    assert parse_shape(text) == (1, 3, 8)


def test_undo_returns_to_the_saved_state_and_an_edit_ends_redo(tmp_path):
    first = project_in(tmp_path)
    document = Document(first)
    document.edit(replace(first, target="f28p55x"))
    assert document.is_modified
    document.undo()
    assert (document.project, document.is_modified, document.can_redo) == (first, False, True)
    document.edit(first.with_settings({"accuracy_level": 1}))
    assert not document.can_redo
