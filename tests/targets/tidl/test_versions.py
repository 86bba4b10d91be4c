import onnx
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.project.file import save_project
from npu_workbench.project.project import Project
from npu_workbench.targets.catalog import target_named
from npu_workbench.targets.vendor.toolchain import ModelFacts, Standing
from tests.support.nets import Net
from tests.support.tidl import PLANE, PREQUANTIZED, notices_of, placed, qdq_conv, rules_in

VALIDATED, PATCH_NEEDED, NOT_VALIDATED = Standing


def review(target, model=None, **settings):
    return target_named(target).vendor.toolchain.review(settings, model)


def single(op, *rest, opset=17, **attributes):
    net = Net(PLANE, opset)
    net.add(op, *rest, name="it", **attributes)
    return net


@pytest.mark.parametrize(
    ("target", "aliases", "newest"),
    [
        ("am67a", ["J722S", "TDA4AEN"], "11_02_16_00"),
        ("am62a", ["AM62AX"], "11_01_06_00"),
        ("tda4vm", ["J721E", "AM68PA"], "11_02_16_00"),
        ("am68a", ["J721S2", "TDA4VL"], "11_02_16_00"),
        ("am69a", ["J784S4", "TDA4VH"], "11_02_16_00"),
    ],
)
def test_socs_answer_to_tis_names_and_default_to_the_newest_validated_tools(
    target, aliases, newest
):
    assert {target_named(alias).name for alias in aliases} == {target}
    assert (review(target).tools, review(target).pairing.standing) == (newest, VALIDATED)


def test_only_the_tda4vm_lacks_scale_type_4(tmp_path):
    asymmetric = {"advanced_options:quantization_scale_type": 4}
    assert Project(tmp_path, "am68a").with_settings(asymmetric).settings == asymmetric
    with pytest.raises(InputError, match="no asymmetric"):
        Project(tmp_path, "tda4vm").with_settings(asymmetric)


@pytest.mark.parametrize(
    ("target", "tools", "sdk", "standing", "better"),
    [
        ("am67a", "11_02_16_00", "11.02.01.03", VALIDATED, None),
        ("am67a", "11_02_12_00", "11.02.00.10", VALIDATED, None),
        ("am67a", "11_00_06_00", "11.00.00.08", VALIDATED, None),
        ("am68a", "11_02_04_00", "11.02.00.04", VALIDATED, None),
        ("am62a", "11_01_06_00", "11.01.07.05", VALIDATED, None),
        ("am69a", "10_01_00_02", "10.01.00.05", VALIDATED, None),
        ("tda4vm", "08_05_00_11", "08.05.00.11", VALIDATED, None),
        ("am67a", "11_00_08_00", "11.00.00.08", PATCH_NEEDED, None),
        ("am67a", "11_02_17_00", "", PATCH_NEEDED, None),
        ("am62a", "11_02_17_00", "11.01.07.05", PATCH_NEEDED, None),
        ("am69a", "11_02_17_00", "11.00.00.08", PATCH_NEEDED, None),
        ("am68a", "11_02_17_00", "11.00.00.08", NOT_VALIDATED, "11_00_06_00"),
        ("am67a", "11_02_04_00", "", NOT_VALIDATED, "11_02_12_00"),
        ("am67a", "11_02_04_00", "11.02.00.04", NOT_VALIDATED, "11_02_12_00"),
        ("am67a", "11_02_04_00", "11.02.00.06", NOT_VALIDATED, "11_02_12_00"),
        ("am67a", "11_02_16_00", "11.00.00.08", NOT_VALIDATED, "11_00_06_00"),
        ("am67a", "09_01_00_02", "", NOT_VALIDATED, "09_02_06_00"),
        ("am68a", "11_02_12_00", "", NOT_VALIDATED, "11_02_16_00"),
        ("am68a", "10_01_00_02", "10.01.00.05", NOT_VALIDATED, "10_01_00_02"),
        ("am62a", "11_00_06_00", "", NOT_VALIDATED, "11_01_06_00"),
        ("am62a", "12_00_00_00", "", NOT_VALIDATED, "11_01_06_00"),
    ],
)
def test_pairings(target, tools, sdk, standing, better):
    pairing = review(target, tools=tools, sdk=sdk).pairing
    assert (pairing.standing, pairing.better_tools) == (standing, better)
    assert (better or tools) in pairing.explanation
    assert ("Update the board's firmware" in pairing.explanation) == (standing is PATCH_NEEDED)


def test_a_patch_for_one_edition_says_so():
    assert "ADAS" in review("am69a", tools="11_02_17_00", sdk="11.00.00.08").pairing.explanation
    assert "ADAS" not in review("am69a", tools="11_02_17_00", sdk="11.01.00.03").pairing.explanation


@pytest.mark.parametrize(
    ("tools", "sdk"),
    [
        ("11.00.06.00", "11_00_00_08"),
        (" 11_0_6_0 ", "11.0.0.8"),
        ("11_00", "11.00"),
        ("11.0", "11.0.0"),
    ],
)
def test_versions_are_read_as_people_write_them(tools, sdk):
    found = review("am67a", tools=tools, sdk=sdk)
    assert (found.tools, found.sdk) == ("11_00_06_00", "11.00.00.08")


@pytest.mark.parametrize("settings", [{"tools": "latest"}, {"tools": "12_00"}, {"sdk": "11.02"}])
def test_an_unclear_version_is_an_error_that_lists_the_known_ones(settings):
    with pytest.raises(InputError, match=r"four numbers, such as 11[._]02"):
        review("am67a", **settings)


@pytest.mark.parametrize(
    ("tools", "opset", "ir_version"),
    [
        ("11_00_06_00", 19, 9),
        ("11_01_06_00", 19, 9),
        ("11_02_12_00", 19, 9),
        ("11_02_16_00", 21, 10),
    ],
)
def test_a_model_is_checked_against_the_tags_runtime(tools, opset, ir_version):
    def passes(*versions):
        found = review("am67a", ModelFacts(*versions, True), tools=tools)
        return found.passes, [check.passes for check in found.model_checks]

    assert passes(opset, ir_version) == (True, [True, True])
    assert passes(opset + 1, ir_version) == (False, [False, True])
    assert passes(opset, ir_version + 1) == (False, [True, False])


def test_what_is_not_known_is_not_guessed():
    old = review("am67a", ModelFacts(25, 12, True), tools="09_02_06_00")
    assert {runtime.text for runtime in old.runtimes} == {"–"}
    assert {check.passes for check in old.model_checks} == {None}
    assert "uncertain" in review("am67a", tools="11_02_12_00").runtimes[0].text


@pytest.mark.parametrize(
    ("tools", "line", "is_borrowed"),
    [
        ("10_01_00_02", "11_00", True),
        ("11_00_08_00", "11_00", False),
        ("11_01_06_00", "11_02", True),
        ("11_02_12_00", "11_02", False),
        ("12_00_00_00", "11_02", True),
    ],
)
def test_other_tags_use_the_nearest_lines_rules_and_say_so(tools, line, is_borrowed):
    net, settings = single("Min", 1.0), {"tools": tools}
    assert bool(rules_in(placed(net, settings=settings)["it"])) == (line == "11_00")
    assert (f"uses the rules of {line}" in notices_of(net, settings=settings)) == is_borrowed


def test_a_plain_model_has_no_notices():
    assert notices_of(single("Relu")) == notices_of(qdq_conv(), settings=PREQUANTIZED) == ""


def test_notices_name_what_stands_in_the_way():
    relu = single("Relu")
    assert "11_02_12_00" in notices_of(relu, settings={"tools": "11_02_04_00"})
    assert "opset 21 or lower" in notices_of(single("Relu", opset=22))
    assert "prequantized_model=1" in notices_of(qdq_conv())
    assert "no scales" in notices_of(relu, settings=PREQUANTIZED)


def test_sixteen_bits_are_reported_to_hang_only_on_the_am62a():
    assert "hang" in notices_of(single("Relu"), "am62a", {"tensor_bits": 16})
    assert "hang" not in notices_of(single("Relu"), "am62a")
    assert "hang" not in notices_of(single("Relu"), "am68a", {"tensor_bits": 16})


def test_nodes_out_of_order_are_reported_to_prevent_import():
    net = single("Relu")
    net.add("Tanh")
    net.nodes.reverse()
    assert "before their producers" in notices_of(net)


def test_missing_shape_information_is_reported_to_prevent_import():
    assert any("shape inference" in note for note in review("am67a").notes)


def test_the_command_points_to_the_right_release(cli):
    output = cli("versions", "--target", "AM67A", "--tools", "11_02_04_00", status=1).stdout
    assert output.startswith("TI AM67A, tools 11_02_04_00: not validated\n")
    for fact in ("11_02_12_00", "J722S name", "x86", "Python", "tidlrt", "ONNX Runtime", "TVM"):
        assert fact in output


def test_a_patch_is_no_failure(cli):
    output = cli("versions", "--target", "am67a", "--tools", "11_00_08_00", "--sdk", "11.00").stdout
    assert "SDK 11.00.00.08: patch needed" in output


def test_the_command_needs_a_chip_with_versions(cli):
    assert "--target" in cli("versions", status=2).stderr
    assert "am67a" in cli("versions", "--target", "f28p55x", status=2).stderr


def test_the_command_checks_a_model(cli, tmp_path):
    model = single("Relu").model()
    model.ir_version = 10
    onnx.save(model, tmp_path / "new.onnx")
    arguments = ("versions", tmp_path / "new.onnx", "--target", "am67a")
    assert "That is predicted here" in cli(*arguments).stdout
    assert "IR version 9 or lower" in cli(*arguments, "--tools", "11_01_06_00", status=1).stdout


def test_a_project_remembers_its_tools_and_sdk(cli, tmp_path):
    project = Project(single("LRN", size=3).save(tmp_path), "am67a")
    path = tmp_path / "board.npuproj"
    save_project(project.with_settings({"tools": "11_00", "sdk": "11.00"}), path)
    output = cli("versions", path).stdout
    assert "tools 11_00_06_00, SDK 11.00.00.08: validated" in output
    assert "Here some fall back" in output
    cli("versions", path, "--tools", "11_02_16_00", status=1)
