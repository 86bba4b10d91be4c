import json
import re
import shutil

import pytest
from msgspec.structs import replace

from npu_workbench.api import models
from npu_workbench.api.vendor import read_results
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.file import load_project, save_project
from npu_workbench.project.project import Project
from npu_workbench.targets.vendor import readback
from tests.support.nets import Net
from tests.support.projects import project_of
from tests.support.vendor_results import cycle_table, tidl_log, vision_net, write_artifacts

POOL = {"pool": "Kernel size (5x5) with stride (1x1) is not supported"}
A, F = "accelerator", "fallback"
# In each subgraph: the input, its conversion, the layers, the output's conversion, the output.
FIRST = {1: 2_000, 2: 1_250_000, 3: 3_000}
SECOND = {1: 1_000, 2: 40_000, 3: 9_000, 4: 5_000}


class Compiled:
    def __init__(self, folder, net=None, refused=POOL):
        self.project = Project((net or vision_net()).save(folder), "am67a")
        self.folder, self.artifacts, self.log = folder, folder / "artifacts", folder / "build.log"
        self.log.write_text(write_artifacts(self.project.model, self.artifacts, refused))

    def read(self, *paths):
        return read_results(replace(self.project, results=paths or (self.artifacts,)), silent)

    def file(self, name, text, encoding="utf-8"):
        (self.folder / name).write_bytes(text.encode(encoding))
        return self.folder / name


@pytest.fixture
def compiled(tmp_path):
    return Compiled(tmp_path)


def placements(found):
    return [each and each.placement for each in found.nodes]


def problems(found):
    return " ".join(problem.text for problem in found.problems)


def test_artifacts_place_every_node_of_the_file(compiled):
    found = compiled.read()
    assert placements(found) == [A, A, A, F, A, A]  # onnxruntime has merged the second away
    assert [each.subgraph for each in found.nodes] == [0, 0, 0, None, 1, 1]
    assert found.nodes[3].reason == POOL["pool"]
    assert (found.subgraphs, found.disagreements, found.problems) == (2, (), ())


def test_disagreements_in_both_directions(tmp_path):
    found = Compiled(tmp_path, refused={"stem": "No room"}).read()
    assert [(d.name, d.predicted, d.measured) for d in found.disagreements] == [
        ("stem", A, F),
        ("norm", A, F),
        ("pool", F, A),
    ]
    assert found.disagreements[0].reason == "No room"
    assert found.disagreements[2].reason.startswith("The prediction had")
    assert "subgraphs is 1, and 2 was predicted" in problems(found)


def test_a_supported_node_outside_every_subgraph_is_on_arm(compiled):
    (compiled.artifacts / "allowedNode.txt").write_text("1\n2\n0\n1\n")
    found = compiled.read()
    assert placements(found) == [A, A, A, F, F, F]
    assert "left out of every subgraph" in found.nodes[4].reason


def test_artifacts_as_deployed_have_no_tempdir(compiled):
    shutil.rmtree(compiled.artifacts / "tempDir")
    assert placements(compiled.read()) == [A, A, A, F, A, A]
    assert compiled.read(compiled.artifacts, compiled.log).nodes[3].reason == POOL["pool"]


@pytest.mark.parametrize("name", ["", "a b: é", "7"])
def test_nodes_with_odd_names_or_none(tmp_path, name):
    net = vision_net()
    for node in net.nodes:
        node.name = name and name + node.name
    refused = {net.nodes[3].name or "pool_out": "Too wide"}
    compiled = Compiled(tmp_path, net, refused)
    for path in (compiled.artifacts, compiled.log):
        assert placements(compiled.read(path)) == [A, A, A, F, A, A]
        assert compiled.read(path).nodes[3].reason == "Too wide"


def test_nodes_that_onnxruntime_renames(tmp_path):
    net = Net((1, 16))
    net.add("MatMul", net.weights(16, 8))
    net.add("Add", net.weights(8))
    net.add("Relu")
    assert placements(Compiled(tmp_path, net, {}).read()) == [A, A, A]


def test_the_parts_of_a_fix_lead_back_to_their_node(compiled, tmp_path):
    fixes = "max-pool-cascade:pool_out"
    compiled.project = compiled.project.with_settings({"fixes": fixes})
    assert "fix" in problems(compiled.read())  # these are from before it
    models.export_model(compiled.project, tmp_path / "fixed.onnx", silent)
    write_artifacts(tmp_path / "fixed.onnx", tmp_path / "fixed", {})
    table = compiled.file("cycles.csv", cycle_table(dict.fromkeys(range(1, 8), 1000)))
    found = compiled.read(tmp_path / "fixed", table)
    assert (placements(found), found.problems) == ([A] * 6, ())
    assert [each.origins for each in found.times] == [(), (0, 1, 2), (3,), (3,), (4,), (5,), ()]


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("")])
def test_a_missing_final_binary_fails(compiled, damage, cli):
    damage(compiled.artifacts / "subgraph_1_tidl_net.bin")
    arguments = (compiled.project.model, compiled.artifacts, "--target", "am67a")
    printed = cli("read-back", *arguments, status=1).stdout
    assert "final binary is missing" in printed
    assert "subgraph_1_tidl_net.bin" in printed


def test_a_log_alone(compiled):
    found = compiled.read(compiled.log)
    assert placements(found) == [A, A, A, F, A, A]
    assert found.facts["Nodes offloaded"] == "4 of 5"
    assert "Import the artifacts folder too" in problems(found)


def test_a_log_says_nothing_of_nodes_that_it_cannot_place(compiled):
    log = tidl_log(2, 3, 1, [("MaxPool", "pool", "No")], tools="11_00_06_00")
    found = compiled.read(compiled.file("other.txt", log))
    assert placements(found) == [None, None, None, F, None, None]
    assert "The compiler was 11_00_06_00" in problems(found)


def test_a_log_of_a_failed_compile(compiled):
    found = compiled.read(compiled.file("x.log", "[TIDL Import]  ERROR: Out of memory\n"))
    assert found.has_failed
    assert "Out of memory" in problems(found)


@pytest.mark.parametrize(
    "line",
    [
        "[TIDL Import] [PARSER] ERROR: Unable to read the initializer",
        "[TIDL Import] [QUANTIZATION] ERROR: Failed to run the calibration pass",
        "[TIDL Import]  FATAL ERROR: Aborting",
        "==== Subgraph Compiled with   0 Warnings and   2 Errors ====",
        "*     Network compiler returned with error or didn't executed      *",
        "*            It is not expected to work on target/EVM              *",
        "TIDL Compute Import Failed",
        "TIDL_RT_OVX: ERROR: Verifying TIDL graph ... Failed !!!",
        "[TIDL Import]  WARNING: System command failed with return code : 256.",
        " 0.31s:  VX_ZONE_ERROR:[ownContextSendCmd:885] Command ack message returned Error",
    ],
)
def test_a_fatal_line_fails_a_compile_that_looks_whole(compiled, line):
    compiled.log.write_text(f"{compiled.log.read_text()}\x1b[31m{line}\x1b[0m\n")
    (problem,) = compiled.read(compiled.folder).problems
    assert problem.is_fatal
    assert " ".join(line.strip(" *").split()) in problem.text


def test_lines_that_only_look_fatal_do_not_fail_it(compiled):
    lines = (
        "==== Subgraph Compiled with  10 Warnings and   0 Errors ====",
        " 0.0s:  VX_ZONE_ERROR:Enabled",
        "[TIDL Import] [PARSER] WARNING: No ERROR is expected of this",
    )
    compiled.log.write_text(compiled.log.read_text() + "\n".join(lines))
    assert compiled.read(compiled.folder).problems == ()


def test_the_scripts_log_inside_the_builds_is_no_second_log(compiled):
    (compiled.artifacts / "compile.log").write_text(compiled.log.read_text())
    compiled.log.write_text(f"$ python3 compile.py\n{compiled.log.read_text()}Compiled\n")
    assert compiled.read(compiled.folder).problems == ()


@pytest.mark.parametrize("accepted", ["", "INFORMATION: [TIDL_ResizeLayer] Any ratio is split"])
def test_reasons_from_before_10_00(compiled, accepted):
    path = compiled.artifacts / "tempDir" / "graphvizInfo.txt"
    old = re.sub(r"\[PARSER\] SUPPORTED.*", accepted, path.read_text())
    path.write_text(old.replace("[PARSER] UNSUPPORTED: Allowlisting", "ALLOWLISTING"))
    (compiled.artifacts / "allowedNode.txt").write_text("1\n2\n0\n1\n")
    found = compiled.read()
    assert found.nodes[3].reason == POOL["pool"]
    assert "left out of every subgraph" in found.nodes[4].reason


def test_cycles_from_the_console_of_the_remote_cores(tmp_path):
    compiled = Compiled(tmp_path, vision_net(pool=3), {})
    tables = [
        cycle_table({1: 5, 2: cycles, 3: 5, 4: 5, 5: 5}).splitlines() for cycles in (100, 300)
    ]
    lines = [
        f"[{core:<6}] 1851913.287814 s: {line}"
        for pair in zip(*tables, strict=True)
        for core, line in zip(("C7x_1", "C7x_2", "MCU2_0"), (*pair, "7, 7, idle"), strict=True)
    ]
    found = compiled.read(compiled.artifacts, compiled.file("console.txt", "\r\n".join(lines)))
    assert [each.cycles for each in found.times] == [5, 200, 5, 5, 5]


def test_cycles_refit_the_estimate_and_a_later_widening_still_costs_time(tmp_path):
    project = project_of(vision_net(pool=3), tmp_path, "am67a")
    write_artifacts(project.model, tmp_path / "artifacts", {})
    (tmp_path / "perf.csv").write_text(cycle_table(dict.fromkeys(range(1, 7), 500_000)))
    project = replace(project, results=(tmp_path / "artifacts", tmp_path / "perf.csv"))
    latency = budgets_of(Pipeline(project)).latency
    assert (latency.is_refitted, latency.seconds) == (True, pytest.approx(3e-3))
    wide = project.with_settings({"advanced_options:params_16bit_names_list": "stem"})
    assert budgets_of(Pipeline(wide)).latency.layers[0].seconds > latency.layers[0].seconds


def test_real_artifacts_of_release_09_00(corpus, tmp_path):
    """They come without their model, so a chain with its tensors' names stands in for it."""
    artifacts = shutil.copytree(corpus / "vendor/tidl-09_00-am62a-midas", tmp_path / "artifacts")
    info = (artifacts / "983_tidl_net.bin.layer_info.txt").read_text().splitlines()
    tensors = [name for name in (line.split()[2] for line in info) if name.isdigit()]
    net = Net((1, 4))
    net.last = net.input("input.1", (1, 4))
    for tensor in tensors:
        net.add("Tanh")
        net.last = net.nodes[-1].output[0] = tensor
    project = Project(net.save(tmp_path), "am62a", results=(artifacts,))
    assert "has no '983_tidl_net.bin'" in problems(read_results(project, silent))

    for binary in ("983_tidl_net.bin", "983_tidl_io_1.bin"):
        (artifacts / binary).write_text("stand-in")
    (artifacts / "perf.csv").write_text(cycle_table(dict.fromkeys(range(1, 139), 1000)))
    found = read_results(project, silent)
    assert (found.subgraphs, set(placements(found)), found.problems) == (1, {A}, ())
    assert [each.origins for each in found.times if each.origins] == [(n,) for n in range(136)]


def test_cycles_reach_the_nodes_of_each_layer(compiled):
    first = compiled.file("tidl_trace_subgraph_0_perf.csv", cycle_table(FIRST))
    second = compiled.file("tidl_trace_subgraph_1_perf.csv", cycle_table(SECOND))
    found = compiled.read(compiled.artifacts, second, first)
    timed = {each.origins: each.cycles for each in found.times if each.origins}
    assert timed == {(0, 1, 2): 1_250_000, (4,): 40_000, (5,): 9_000}
    assert found.seconds == pytest.approx(1.31e-3)
    assert found.problems == ()
    assert "no cycles for subgraph_1" in problems(compiled.read(compiled.artifacts, first))


def test_a_console_with_several_runs_gives_the_median(tmp_path):
    compiled = Compiled(tmp_path, vision_net(pool=3), {})
    runs = [cycle_table({1: 5, 2: cycles, 3: 5, 4: 5, 5: 5}) for cycles in (900, 100, 120)]
    found = compiled.read(compiled.artifacts, compiled.file("console.txt", "frame 1\n".join(runs)))
    assert found.times[1].cycles == 120


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "Layer;Layer Cycles\r\n1;2.000\r\n2;1.250.000\r\n3;3.000\r\n;\r\nTotal;1.255.000\r\n",
            "utf-8-sig",
        ),
        ('Board 7\n\n"Layer","Layer Cycles"\n1,"2,000"\n\n2,"1,250,000"\n3,3000.0\n', "utf-8"),
        ("Layer Cycles\tLayer\r\n2 000\t1\r\n1.25E+06\t2\r\n3000,00\t3\r\n", "utf-16"),
        ('" Layer"," Layer Cycles"\n" 1"," 2000"\n" 2"," 1250000"\n" 3"," 3000"\n', "utf-8"),
        ("Größe\rlayer,layer cycles,,\r1,2000,,\r2,1250000,,\r3,3000,,\r", "cp1252"),
    ],
)
def test_cycles_through_a_spreadsheet(compiled, text, encoding):
    found = compiled.read(compiled.artifacts, compiled.file("subgraph_0.csv", text, encoding))
    assert [each.cycles for each in found.times] == list(FIRST.values())


def test_everything_saved_on_windows(compiled):
    clean = compiled.read(compiled.folder)
    for path in [compiled.log, *compiled.artifacts.rglob("*.txt")]:
        encoding = "utf-16" if path == compiled.log else "utf-8-sig"
        path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert compiled.read(compiled.folder) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (cycle_table(FIRST | {40: 1}), "another model.*layer 40"),
        (cycle_table({1: 5}), "another model.*layer 2, which is a convolution"),
        (cycle_table(FIRST), "fit several subgraphs"),
        ("Layer,Layer Cycles\n1,#####\n", "line 2: cannot read '#####' as cycles"),
        ("Layer,Layer Cycles\n1,5\n#REF!,70\n", "line 3: cannot read '#REF!' as layer"),
        ("Layer,Layer Cycles\n", "no layers"),
        (tidl_log(4, 1, 2, [("LRN", "n", "No")]), "another model.*'n'"),
        (tidl_log(120, 0, 1, []), "another model.*120 nodes"),
        ("Dear diary", "holds no results"),
    ],
)
def test_files_that_do_not_fit_are_refused(compiled, text, cause):
    with pytest.raises(InputError, match=cause):
        compiled.read(compiled.artifacts, compiled.file("other.txt", text))


def test_artifacts_of_a_related_model_are_refused(compiled, tmp_path):
    longer, artifacts = vision_net(), tmp_path / "longer"
    longer.conv(4, name="extra")
    write_artifacts(longer.save(tmp_path, name="longer.onnx"), artifacts, POOL)
    with pytest.raises(InputError, match=r"another model.*has 'extra'"):
        compiled.read(artifacts)
    with pytest.raises(InputError, match="more than one artifacts folder"):
        compiled.read(tmp_path)
    shutil.rmtree(artifacts / "tempDir")
    with pytest.raises(InputError, match=r"another model.*'extra_out'"):
        compiled.read(artifacts)
    compiled.project = Project(tmp_path / "longer.onnx", "am67a")
    with pytest.raises(InputError, match=r"another model.*lacks 'extra'"):
        compiled.read()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("allowedNode.txt", "2\n2\n0\n", "cut short"),
        ("allowedNode.txt", "1\n1\n99\n", "two builds"),
        ("tempDir/graphvizInfo.txt", "5\n", "as many nodes"),
    ],
)
def test_damaged_artifacts(compiled, name, text, cause):
    (compiled.artifacts / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        compiled.read()


def test_cycles_need_the_artifacts(compiled):
    with pytest.raises(InputError, match="Import the artifacts folder first"):
        compiled.read(compiled.file("perf.csv", cycle_table(FIRST)))


def test_limits(compiled, monkeypatch):
    with compiled.log.open("ab") as log:
        log.truncate(readback.LARGEST_FILE + 1)
    with pytest.raises(InputError, match="over 64 MiB"):
        compiled.read(compiled.log)
    monkeypatch.setattr(readback, "MOST_ENTRIES", 5)
    with pytest.raises(InputError, match="over 5 files"):
        compiled.read()


def test_a_project_keeps_its_results(compiled, cli, tmp_path):
    project = replace(compiled.project, results=(compiled.artifacts,))
    assert project.recipe == compiled.project.recipe
    save_project(project, tmp_path / "p.npuproj")
    assert load_project(tmp_path / "p.npuproj") == project
    record = json.loads(cli("read-back", tmp_path / "p.npuproj", "--json").stdout)
    assert (record["basis"], record["nodes"][3]["placement"]) == ("measured", F)


@pytest.mark.parametrize("model", ["mnist_cntk", "ultraface_rfb320", "tiny_resnet8_int8qdq"])
def test_real_models_after_the_real_optimizer(corpus, tmp_path, model):
    project = Project(corpus / "models" / f"{model}.onnx", "am67a")
    models.export_model(project, tmp_path / "model.onnx", silent)
    write_artifacts(tmp_path / "model.onnx", tmp_path / "artifacts", {})
    found = read_results(replace(project, results=(tmp_path / "artifacts",)), silent)
    nodes = zip(models.inspect(project, silent).nodes, placements(found), strict=True)
    assert {placement for node, placement in nodes if node.macs} == {A}
