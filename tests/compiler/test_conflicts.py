"""Settings that a target refuses stop quantizing, and nothing before it."""

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from npu_workbench.base.errors import InputError
from npu_workbench.cli.check import check
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.file import load_project, save_project
from npu_workbench.targets.catalog import TARGETS
from tests.support.nets import Net
from tests.support.projects import project_of

SCALE_TYPE = "advanced_options:quantization_scale_type"
WEIGHTS = "advanced_options:params_16bit_names_list"
PREQUANTIZED = "advanced_options:prequantized_model"


@pytest.fixture
def project(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(4, name="first")
    return project_of(net, tmp_path, "am67a", {"accuracy_level": 0})


@pytest.mark.parametrize(
    ("target", "settings", "cause"),
    [
        ("tda4vm", {SCALE_TYPE: 4}, "no asymmetric quantization"),
        ("am67a", {PREQUANTIZED: True, "tensor_bits": 16}, "8 bits only"),
    ],
)
def test_a_project_in_conflict_opens_and_is_placed(project, tmp_path, target, settings, cause):
    project = replace(project.with_settings(settings), target=target)
    save_project(project, tmp_path / "p.npuproj")
    assert load_project(tmp_path / "p.npuproj") == project
    assert cause in Pipeline(project).inspection.notices[0]
    with pytest.raises(InputError, match=cause):
        _ = Pipeline(project).program
    assert cause in str(CliRunner().invoke(check, [str(tmp_path / "p.npuproj")]).exception)
    (conflict,) = project.conflicts
    for way in conflict.ways_out:
        assert not project.with_settings(way.settings).conflicts


def test_a_value_that_no_target_takes_is_still_an_error(project, tmp_path):
    save_project(replace(project, settings={"tensor_bits": 32}), tmp_path / "p.npuproj")
    with pytest.raises(InputError, match="float mode"):
        load_project(tmp_path / "p.npuproj")


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_what_a_target_recommends_it_also_takes(target):
    for change in target.numerics.recommended:
        assert change.settings.keys() <= {option.key for option in target.options}
        assert not target.conflicts(change.settings)
