"""Nothing of the user's is overwritten: not an input, not an edited file, not a newer save."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from npu_workbench.api.models import compile_into
from npu_workbench.base.disk import file_digest
from npu_workbench.base.progress import Stage, Step
from npu_workbench.cli.source import project_saver
from npu_workbench.compiler.bundle.manifest import read_bundle
from npu_workbench.data.outputs import write_outputs
from npu_workbench.project.file import load_project
from npu_workbench.project.project import Project
from tests.support.nets import linear

SOURCE = "model.onnx --target f28p55x --calibration data"
PORT = Path("b/firmware/f28p55x/port.c")


@pytest.fixture(autouse=True)
def inputs(here):
    random = np.random.default_rng(0)
    linear([1, 4], random.normal(size=(4, 3))).save(here)
    Path("data").mkdir()
    np.savez("data/a.npz", x=random.normal(size=(32, 4)))
    np.savetxt("table.csv", random.normal(size=(32, 4)), "%.3f", ",")
    Path("table_labels.csv").write_text("label\n" + "0\n" * 32)
    Path("p.npuproj").write_text(
        'format = 2\nmodel = "model.onnx"\ntarget = "cortex-m4"\ncalibration = "table.csv"\n'
    )


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_edits_and_added_folders_survive_a_compile(typed):
    typed(f"compile {SOURCE} -o b")
    edited = PORT.read_bytes() + b"/* my ADC */\n"
    PORT.write_bytes(edited)
    Path("b/.git/refs/tags").mkdir(parents=True)
    for _ in range(2):
        assert (
            "Your edit of firmware/f28p55x/port.c is kept" in typed(f"compile {SOURCE} -o b").stderr
        )
        assert PORT.read_bytes() == edited
        assert Path("b/.git/refs/tags").is_dir()


def test_an_edit_of_a_file_that_is_generated_otherwise_is_kept_beside_it(typed):
    typed(f"compile {SOURCE} -o b")
    for bits, text in ((4, "/* first */"), (8, "/* second */")):
        Path("b/vendor/model.onnx").write_text(text)
        result = typed(f"compile {SOURCE} --set weight_bits={bits} -o b")
        assert "vendor/model.onnx is generated anew" in result.stderr
    assert [path.read_text() for path in sorted(Path("b/vendor").glob("*.edited*"))] == [
        "/* first */",
        "/* second */",
    ]
    assert (
        file_digest(Path("b/vendor/model.onnx"))
        == read_bundle(Path("b")).manifest.files["vendor/model.onnx"]
    )


@pytest.mark.parametrize(
    "command",
    [
        "compare p.npuproj --target cortex-m4,enpu-v6 --csv table.csv",
        "compare p.npuproj --csv table_labels.csv",
        "compare p.npuproj --csv p.npuproj",
        "monitor p.npuproj --seconds 1 --record table.csv",
        "run b --input data -o data/a.npz",
        "run b --input data -o data/out.npz",
        "run b --input table.csv -o b/program.zip",
        f"compile {SOURCE} -o data/b",
        f"screenshot {SOURCE} -o data/graph.png",
        f"fix {SOURCE} -o missing/../model.onnx",
    ],
)
def test_no_output_replaces_or_joins_an_input(typed, command):
    typed(f"compile {SOURCE} --set generate_c=never -o b")
    before = contents()
    assert "input" in (message := typed(command, status=2).stderr) or "read as data" in message
    assert contents() == before


def test_a_bundle_that_was_moved_into_the_data_is_not_read_as_data(typed, evaluated):
    typed("compile model.onnx --target am67a --calibration data -o b")
    Path("b").rename("data/b")
    assert evaluated("--calibration data --evaluation data")["samples"] == 32


def test_compiles_that_write_at_the_same_moment_leave_a_whole_bundle(here):
    together = threading.Barrier(2)

    def wait_for_the_other(step):
        if step == Step(Stage.BUNDLE, 0.0):
            together.wait(60)

    def compile_for(target):
        project = Project(here / "model.onnx", target, here / "data")
        compile_into(project.with_settings({"generate_c": "never"}), here / "b", wait_for_the_other)

    for _ in range(5):
        with ThreadPoolExecutor() as pool:
            list(pool.map(compile_for, ["am67a", "enpu-v6"]))
        files = read_bundle(here / "b").manifest.files
        found = {p.relative_to("b").as_posix(): file_digest(p) for p in contents("b")}
        assert found.keys() - files.keys() == {"manifest.json"}
        assert files.items() <= found.items()
    assert not list(here.glob(".*"))


def test_stale_weights_neither_pass_nor_replace_a_fine_tuned_bundle(typed):
    typed(f"train {SOURCE} --epochs 1 --set generate_c=never -o b --save tuned.npuproj")
    before = contents("b")
    np.savez("data/b.npz", x=np.ones((1, 4)))
    assert "stale" in typed("compile tuned.npuproj -o b", status=2).stderr
    assert contents("b") == before
    for command in ("compile tuned.npuproj -o other", "evaluate tuned.npuproj"):
        assert "failed     The fine-tuned weights are in use" in typed(command, status=1).stdout


def test_a_project_that_changed_during_a_long_command_is_not_saved_over():
    path = Path("p.npuproj")
    save, project = project_saver(path), load_project(path)
    path.write_text(text := path.read_text() + "# reviewed\n")
    assert load_project(save(project)) == project
    assert path.read_text() == text


def test_outputs_are_written_as_they_come():
    tracemalloc.start()
    write_outputs(Path("out.npz"), ({"y": np.full((1, 2**17), n), "n": n} for n in range(32)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with np.load("out.npz") as outputs:
        assert peak < outputs["y"].nbytes / 4
        assert outputs["y"][:, -1].tolist() == outputs["n"].tolist() == list(range(32))
