"""Whoever sends a bundle also writes its hashes, so they prove nothing here."""

import io
import json
import zipfile

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.base.archive import load_record, save_record
from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.stages.weights import FORMAT, Basis, Trained
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.program.validity import check_program
from npu_workbench.project.sources import open_source
from npu_workbench.quantize.training.records import Epoch, History, TrainingSettings
from tests.codegen.programs import every_layer
from tests.support.projects import program_of
from tests.support.random_nets import random_net
from tests.support.schemes import SCHEMES

HISTORY = History(TrainingSettings(), "the labels", "SQNR", "dB", 8, 2, (Epoch(0, 1.0, 1.0, 30.0),))


@pytest.fixture(scope="module")
def program():
    return every_layer(SCHEMES["cpu"])[0]


@pytest.fixture
def bundle(cli, tmp_path):
    cli("compile", "example:sine", "-o", tmp_path / "bundle")
    return tmp_path / "bundle"


def vouch_for(bundle):
    manifest = json.loads((bundle / "manifest.json").read_bytes())
    manifest["files"] = {name: file_digest(bundle / name) for name in manifest["files"]}
    (bundle / "manifest.json").write_text(json.dumps(manifest))


def run_in_c(cli, bundle, status=0):
    result = bundle.parent / "out.npz"
    return cli("run", bundle, "--input", "random", "-o", result, "--engine", "c", status=status)


def with_op(program, kind, change):
    op = next(op for op in program.ops if type(op) is kind)
    changed = replace(op, **change(op))
    return replace(program, ops=tuple(changed if each is op else each for each in program.ops))


def test_the_c_in_a_bundle_is_never_built(cli, bundle):
    sources = [*bundle.rglob("*.c"), *bundle.rglob("*.h")]
    assert sources
    for source in sources:
        source.write_text("#error The bundle's own C was built.\n")
    vouch_for(bundle)
    run_in_c(cli, bundle)


def test_text_in_place_of_a_number_never_gets_into_c(cli, bundle):
    sound = load_record(bundle / "program.zip", Program)
    text = np.array(["0; extern void exit(int); exit(42)"])
    save_record(bundle / "program.zip", with_op(sound, ops.Quantize, lambda _: {"offset": text}))
    vouch_for(bundle)
    assert "does not hold plain numbers" in run_in_c(cli, bundle, status=2).output


def test_a_bundles_program_is_checked_before_it_runs(cli, bundle):
    sound = load_record(bundle / "program.zip", Program)
    wider = with_op(sound, ops.Dense, lambda op: {"weights": np.tile(op.weights, 999)})
    save_record(bundle / "program.zip", wider)
    vouch_for(bundle)
    assert "weights do not fit" in run_in_c(cli, bundle, status=2).output


@pytest.mark.parametrize(
    ("kind", "change", "cause"),
    [
        (ops.Pad, lambda op: {"before": (0, 0, -900, 1), "after": (0, 0, 900, 0)}, "negative"),
        (ops.Pad, lambda op: {"before": (0, 0, 900, 1)}, "wrong shape"),
        (ops.Take, lambda op: {"indices": op.indices + 900}, "outside its input"),
        (ops.Lookup, lambda op: {"table": op.table[:2]}, "wrong size"),
        (ops.Softmax, lambda op: {"coarse": op.coarse[:1]}, "too short"),
        (ops.Concat, lambda op: {"inputs": op.inputs * 2}, "wrong shape"),
        (ops.Conv, lambda op: {"weights": op.weights[:1]}, "wrong shape"),
        (ops.Conv, lambda op: {"requantize": replace(op.requantize, high=999)}, "do not fit"),
        (ops.Reshape, lambda op: {"inputs": ("ghost",)}, "nothing has written"),
    ],
)
def test_an_op_cannot_reach_outside_its_buffers(program, kind, change, cause):
    with pytest.raises(InputError, match=cause):
        check_program(with_op(program, kind, change), "program.zip")


@pytest.mark.parametrize(("seed", "scheme"), list(enumerate(SCHEMES)))
def test_what_the_quantizer_makes_is_sound(seed, scheme):
    net = random_net(seed, depth=8)
    check_program(program_of(net, SCHEMES[scheme], net.rows(2)), "program.zip")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda op: {"weights": op.weights[:1]}, "wrong shape"),
        (lambda op: {"origins": (900,)}, "not those of the model"),
    ],
)
def test_trained_weights_are_checked_as_a_bundle_is(tmp_path, change, cause):
    pipeline = Pipeline(project := open_source("example:sine", None))
    basis = Basis.of(project, pipeline.prepared, pipeline.calibration)
    changed = with_op(pipeline.program, ops.Dense, change)
    save_record(path := tmp_path / "a.npuweights", Trained(FORMAT, basis, HISTORY, changed))
    with pytest.raises(InputError, match=cause):
        _ = Pipeline(replace(project, trained=path)).program


def npy(header, content=b""):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"fortran_order": False, **header})
    return file.getvalue() + content


@pytest.mark.parametrize(
    ("record", "array", "method", "cause"),
    [
        (b"[]" + b" " * 2**20, b"", zipfile.ZIP_DEFLATED, "unpacks to over"),
        (b"[]", b"", zipfile.ZIP_BZIP2, "another method"),
        (json.dumps(["a"] * 99), npy({"descr": "u1", "shape": (9999,)}, bytes(9999)), 0, "unpacks"),
        (b'["a"]', npy({"descr": "f8", "shape": (2**50,)}), 0, "damaged"),
        (b'["a"]', npy({"descr": "O", "shape": (1,)}), 0, "allow_pickle=False"),
        (b"[[]]", b"", 0, "damaged"),
    ],
    ids=["packed", "bzip2", "repeated", "claimed", "pickled", "unnamed"],
)
def test_a_small_archive_takes_little_memory(tmp_path, record, array, method, cause):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", method) as archive:
        archive.writestr("record.json", record)
        archive.writestr("a", array)
    with pytest.raises(InputError, match=cause):
        load_record(tmp_path / "a.zip", list[np.ndarray])


@pytest.mark.parametrize("model", [b"\xff" * 9, b""])
def test_a_float_layer_whose_model_is_damaged(cli, bundle, model):
    sound = load_record(bundle / "program.zip", Program)
    layer = ops.Float(sound.inputs, sound.outputs, (0,), "Sin", np.frombuffer(model, np.uint8))
    save_record(bundle / "program.zip", replace(sound, ops=(layer,)))
    vouch_for(bundle)
    cli("run", bundle, "--input", "random", "-o", bundle.parent / "out.npz", status=2)
