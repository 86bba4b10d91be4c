import pytest
from msgspec.structs import replace

from npu_workbench.api.vendor import read_results
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.project.project import Project
from npu_workbench.project.sources import open_source
from tests.support.fixes import fixed_at_any_cost
from tests.support.nets import Net
from tests.support.vendor_results import mcu_header, mcu_log

A, S, F = "accelerator", "software", "fallback"
AS_PREDICTED = ("add", "clip", "FCONV", "MAXPOOL", "GCONV", "AVGPOOL", "reshape", "FC")
PORTS = ((1, 1, 32, 1), (1, 3))


@pytest.fixture
def classifier(tmp_path):
    net = Net((1, 1, 32, 1))
    net.conv(8, (3, 1), name="first")
    net.add("Relu")
    net.add("MaxPool", kernel_shape=[2, 1], strides=[2, 1])
    net.conv(16, (3, 1), name="second")
    net.add("Relu", name="act")
    net.add("GlobalAveragePool")
    net.add("Flatten")
    net.dense(3)
    return Project(net.save(tmp_path), "mspm0g5187")


@pytest.fixture
def read(tmp_path):
    def read(project, *texts):
        paths = [tmp_path / f"result{number}" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        return read_results(replace(project, results=tuple(paths)), silent)

    return read


def placements(found):
    return [each and each.placement for each in found.nodes]


def problems(found):
    return " ".join(problem.text for problem in found.problems)


def test_a_report_that_agrees(classifier, read):
    found = read(classifier, mcu_log(*AS_PREDICTED), mcu_header(*PORTS))
    assert placements(found) == [A, A, A, A, A, A, None, A]
    assert (found.disagreements, found.problems) == ((), ())
    assert (found.facts["Code"], found.facts["RO Data"]) == ("900 bytes", "2100 bytes")


def test_an_offloaded_dense_layer_is_software_on_the_c28x(classifier, read):
    found = read(replace(classifier, target="f28p55x"), mcu_log(*AS_PREDICTED))
    assert (placements(found)[-1], found.disagreements) == (S, ())
    assert "words" in found.facts["Units"]


def test_a_warning_goes_to_the_layer_with_its_sizes(classifier, read):
    warnings = (
        "GCONV layer NOT offloaded to TI-NPU",
        "GCONV layer config: 8-bit input [15, 1, 8], 8-bit output [13, 1, 16], strides [1, 1]",
        "The weights could overflow the accumulator.",
    )
    operators = ("qnn.conv2d", "MAXPOOL", "qnn.conv2d", "nn.bias_add", "AVGPOOL", "FC")
    found = read(classifier, mcu_log(*operators, warnings=warnings))
    reasons = {each.name: each.reason for each in found.disagreements}
    assert reasons == {"first": "", "relu1": "", "second": warnings[2], "act": warnings[2]}
    before_reports = "".join(f"WARNING:ti_mcu_nnc: {each}\n" for each in warnings)
    assert placements(read(classifier, before_reports))[:4] == [None, None, None, F]


@pytest.mark.parametrize("softmax", [("exp", "sum", "divide"), ("nn.softmax",)])
def test_the_sum_of_a_softmax_is_no_pool(tmp_path, read, softmax):
    net = Net((1, 4, 8, 1))
    net.add("GlobalAveragePool")
    net.add("Softmax", axis=1)
    project = Project(net.save(tmp_path), "am13e2")
    assert placements(read(project, mcu_log("AVGPOOL", *softmax))) == [A, F]
    assert placements(read(project, mcu_log("sum", *softmax))) == [F, F]


def test_a_report_that_is_cut_short(classifier, read):
    with pytest.raises(InputError, match="ends in the middle"):
        read(classifier, mcu_log(*AS_PREDICTED).partition("AVGPOOL")[0])


def test_branches_come_in_the_order_of_their_use(tmp_path, read):
    net = Net((1, 4, 8, 1))
    early = net.conv(4, (3, 1))
    net.last = "x"
    late = net.conv(4, (3, 1))
    net.node("Concat", late, early, axis=1)
    found = read(Project(net.save(tmp_path), "am13e2"), mcu_log("GCONV", "qnn.conv2d"))
    assert placements(found) == [F, A, F]


def test_a_fixed_dense_layer_is_found_as_a_convolution(read):
    project = open_source("example:sine", "f28p55x").with_settings({"fixes": ()})
    project = fixed_at_any_cost(project)
    found = read(project, mcu_log("PWCONV", "qnn.conv2d", "PWCONV"))
    assert placements(found) == [A, A, F, F, A]


def test_an_export_of_ti_s_wrapper(corpus, read):
    project = Project(corpus / "tinpu/cnn1d_tinpu_w8.onnx", "f28p55x")
    found = read(project, mcu_log("GCONV", "MAXPOOL", "GCONV", "DWCONV", "PWCONV", "AVGPOOL", "FC"))
    assert found.disagreements == ()
    assert placements(found).count(A) > 30


@pytest.mark.parametrize(
    "text",
    [mcu_header(*PORTS, mode="TI_NPU_SOFT", module="MY_NET"), "--target=c, ti-npu type=soft\n"],
)
def test_a_silent_soft_build_fails(classifier, read, text):
    found = read(classifier, text)
    assert found.has_failed
    assert "quantization: 2" in problems(found)
    assert {each.measured for each in found.disagreements} == {S}
    asked = read(classifier.with_settings({"type": "soft"}), text)
    assert (asked.problems, asked.disagreements) == ((), ())


def test_a_hard_header_proves_nothing(classifier, read):
    found = read(classifier, mcu_header(*PORTS))
    assert set(found.nodes) == {None}
    assert "nothing shows that any layer is on the NPU" in problems(found)


def test_a_regression_header_with_integer_output_fails(classifier, read):
    sine, header = open_source("example:sine", None), mcu_header((1, 1), (1, 1), "int8")
    assert "regression" in read(sine, header).problems[0].text
    assert read(sine, header).has_failed
    assert not read(sine, mcu_header((1, 1), (1, 1))).has_failed
    asked = read(sine.with_settings({"output_int": True}), header)
    assert "regression" in problems(asked)
    assert not asked.has_failed
    assert "regression" not in problems(read(classifier, mcu_header(*PORTS, "int8")))


def test_a_folder_without_the_library_fails(classifier, tmp_path):
    (tmp_path / "tvmgen_default.h").write_text(mcu_header(*PORTS))
    project = replace(classifier, results=(tmp_path,))
    assert "final binary is missing" in problems(read_results(project, silent))
    (tmp_path / "mod.a").write_text("stand-in")
    assert not read_results(project, silent).has_failed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (mcu_log("FC", "FC"), "convolutions is 0, and the model's is 2"),
        (mcu_log("PWCONV", "GCONV", "FC"), "PWCONV where the model has the FCONV 'first'"),
        (mcu_header((1, 1, 64, 1), (1, 3)), "it takes float32 1×1×64×1"),
        (mcu_header(PORTS[0], (1, 4)), "it returns float32 1×4"),
    ],
)
def test_results_of_another_model_are_refused(classifier, read, text, cause):
    with pytest.raises(InputError, match=f"another model.*{cause}"):
        read(classifier, text)
