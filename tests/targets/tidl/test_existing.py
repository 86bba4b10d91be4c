"""A user's own configuration for TI's tools, imported as settings."""

import pytest

from npu_workbench.api.vendor import import_settings
from npu_workbench.base.errors import InputError
from npu_workbench.project.file import load_project
from npu_workbench.project.project import Project
from tests.targets.tidl.test_handoff import FRAMES, WIDE_OUTPUTS, classifier, hand_over

WANTED = {"accuracy_level": 1, FRAMES: 5, WIDE_OUTPUTS: ("relu_out", "second_out")}
CONFIG = f"""
compile_options:
  accuracy_level: 1
  {FRAMES}: 20
  artifacts_folder: out
models:
  other: {{path: other.onnx, compile_options: {{tensor_bits: 16}}}}
  ours:
    path: ..\\models\\model.onnx
    compile_options:
      {FRAMES}: 5
      {WIDE_OUTPUTS}: relu_out second_out
"""
PARAM = """
session:
  runtime_options:
    accuracy_level: 1
    deny_list: ''
    advanced_options:
      calibration_frames: '5'
      mixed_precision_factor: -1
      params_16bit_names_list: null
      output_feature_16bit_names_list: relu_out, second_out
"""
JSON = f'{{\n\t"accuracy_level": 1, "{FRAMES}": 5, "{WIDE_OUTPUTS}": ["relu_out", "second_out"]}}'
SCRIPT = f"""
raise SystemExit("This must never run.")
frames = 5
options = dict(accuracy_level=1, tidl_tools_path=os.environ["TIDL_TOOLS_PATH"])
options.update({{"{FRAMES}": frames}})
options["{WIDE_OUTPUTS}"] = "relu_out,second_out"
"""


@pytest.fixture
def project(tmp_path):
    return Project(classifier().save(tmp_path), "am67a")


def imported(project, name, text, encoding="utf-8"):
    (path := project.model.with_name(name)).write_bytes(text.encode(encoding))
    return import_settings(project, path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yaml", CONFIG),
        ("param.yaml", PARAM),
        ("options.json", JSON),
        ("compile.py", SCRIPT),
    ],
)
def test_each_form_gives_the_same_settings(project, name, text, encoding):
    assert imported(project, name, text.replace("\n", "\r\n"), encoding).settings == WANTED


def test_our_own_configuration_comes_back_the_same(project, tmp_path, cli):
    settings = {"disable_onnx_optimizer": True, "debug_level": 1, WIDE_OUTPUTS: "first"}
    _, config, vendor = hand_over(classifier(), tmp_path, settings)
    arguments = (project.model, vendor / "config.yaml", "--target", "am67a")
    assert "debug_level" in cli("import-settings", *arguments, "-o", tmp_path / "p.npuproj").stdout
    assert (
        hand_over(classifier(), tmp_path, load_project(tmp_path / "p.npuproj").settings)[1]
        == config
    )


def test_an_unknown_key_is_named(project):
    with pytest.warns(UserWarning, match="unknown here: platform"):
        assert imported(project, "a.yaml", "tensor_bits: 16\nplatform: J7").settings == {
            "tensor_bits": 16
        }


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "Dear diary", "none of TIDL's compile options"),
        ("a.yaml", "tensor_bits: [", "Cannot import a.yaml"),
        ("a.yaml", "tensor_bits: 32", "TI's float mode"),
        ("a.yaml", "deny_list:layer_name: frist", "Did you mean 'first'"),
        ("a.yaml", "models: {a: {}, b: {}}", "none is model.onnx"),
        pytest.param("a.yaml", "#" * 2**20 + "\n", "over 1 MiB", id="large"),
        ("a.py", "a = {'tensor_bits': 8}\nb = {'tensor_bits': 16}", "several values"),
        ("a.py", "a = {'tensor_bits': bits()}", "computed in line 1"),
    ],
)
def test_what_cannot_be_imported_says_why(project, name, text, cause):
    with pytest.raises(InputError, match=cause):
        imported(project, name, text)
