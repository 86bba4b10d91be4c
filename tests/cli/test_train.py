"""`train` from the command line to the bundle, the project file and real models."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.project.file import load_project
from npu_workbench.tuning import training
from tests.support.classifiers import keyword_spotter
from tests.support.nets import Net
from tests.support.projects import sqnr

torch = pytest.importorskip("torch")


@pytest.fixture
def train(cli, tmp_path):
    """Trains a small classifier, with 2-bit weights, on data.npy."""
    net = Net((1, 8))
    net.dense(16)
    net.add("Relu")
    net.dense(3)
    model = net.save(tmp_path)
    np.save(tmp_path / "data.npy", net.rows(60))

    def run(*more, status=0):
        source = (model, "--target", "f28p55x", "--calibration", tmp_path / "data.npy")
        rest = ("--set", "weight_bits=2", "--epochs", 6, "-o", tmp_path / "bundle", *more)
        return cli("train", *source, *rest, status=status)

    return run


def outputs(cli, bundle, data):
    cli("run", bundle, "--input", data, "-o", bundle.parent / "out.npz")
    with np.load(bundle.parent / "out.npz") as results:
        return next(iter(results.values()))


def test_a_seed_repeats_its_result(train, tmp_path):
    def program(seed):
        assert "C builds and equals the emulator" in train("--seed", seed).stdout
        return (tmp_path / "bundle" / "program.zip").read_bytes()

    assert program(1) == program(1) != program(2)


def test_saved_weights_score_as_in_training(train, tmp_path_factory, tmp_path):
    train("--save", tmp_path / "tuned.npuproj")
    moved = shutil.move(tmp_path, tmp_path_factory.mktemp("elsewhere"))
    pipeline = Pipeline(load_project(Path(moved) / "tuned.npuproj"))
    history = pipeline.tuning.history
    assert not pipeline.tuning.stale
    assert history.best.validation_loss < history.epochs[0].validation_loss

    torch.manual_seed(history.settings.seed)
    held_out = torch.randperm(len(taught := pipeline.data.taught))[
        : history.validation_samples
    ].tolist()
    feeds = [taught.feed(index, pipeline.network.inputs) for index in held_out]
    engines = (float_session(pipeline.network), Emulator(pipeline.program))
    results = ([next(iter(engine(feed).values())) for feed in feeds] for engine in engines)
    assert sqnr(*results) == pytest.approx(history.best.score, abs=1e-9)


def test_weights_go_stale_with_their_inputs_and_come_back(train, tmp_path):
    train("--save", tmp_path / "tuned.npuproj")
    project = load_project(tmp_path / "tuned.npuproj")

    def changed(variant):
        return Pipeline(variant).tuning.stale.partition("since: ")[2].partition(".")[0]

    wider = project.with_settings({"weight_bits": 4})
    assert changed(wider) == "weight_bits"
    assert {op.weight_bits for op in Pipeline(wider).program.ops[1:-1]} == {4}
    assert any("stale" in notice for notice in Pipeline(wider).quantization.notices)
    assert changed(replace(project, target="cortex-m4")) == "the target"
    assert changed(project.with_settings({"output_int": True})) == ""
    np.save(tmp_path / "data.npy", np.load(tmp_path / "data.npy")[1:])
    assert changed(project) == "the calibration data"


def test_labels_win_where_the_float_model_is_wrong(train, cli, tmp_path):
    np.save(tmp_path / "truth.npy", truth := (np.load(tmp_path / "data.npy")[:, 0] > 0).astype(int))
    np.savez(scored := tmp_path / "scored.npz", x=np.load(tmp_path / "data.npy"), labels=truth)
    taught = ("--labels", tmp_path / "truth.npy", "--evaluation", scored)
    train(*taught, "--epochs", 15, "--learning-rate", 0.05)
    found = outputs(cli, tmp_path / "bundle", tmp_path / "data.npy").argmax(axis=1)
    train()
    untaught = outputs(cli, tmp_path / "bundle", tmp_path / "data.npy").argmax(axis=1)
    assert np.mean(found == truth) > np.mean(untaught == truth) + 0.15


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.zeros(59), "59 labels"),
        (np.full(60, 3), "classes 0 to 2"),
        (np.full((60, 2), 0.5), "neither classes nor targets"),
    ],
)
def test_labels_that_do_not_fit_are_refused(train, tmp_path, labels, cause):
    np.save(tmp_path / "truth.npy", labels)
    assert cause in train("--labels", tmp_path / "truth.npy", status=2).stderr


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (("--epochs", 0), "epochs cannot be 0"),
        (("--learning-rate", "nan"), "learning_rate cannot be nan"),
        (("--calibration", "random"), "needs real samples"),
        (("--save", "model.onnx"), "must end in .npuproj"),
        (("--labels", "missing.csv"), "Cannot read missing.csv"),
    ],
)
def test_bad_requests_are_refused(train, more, cause):
    assert cause in train(*more, status=2).stderr


def test_without_pytorch_the_message_says_how_to_install_it(train, monkeypatch):
    monkeypatch.setattr(training, "has_torch", lambda: False)
    assert 'pip install "torch' in train(status=2).stderr


def test_the_methods_stand_side_by_side(train):
    lines = train("--methods").stdout.splitlines()[2:9]
    names = [tuple(line.split()[:2]) for line in lines[1:]]
    methods = ("Plain", "Refine", "Fine-tuned")
    assert names == [(target, each) for target in ("cortex-m4", "f28p55x") for each in methods]
    plain, _, tuned = (float(line.split()[2]) for line in lines[4:])
    assert tuned > plain


@pytest.fixture
def tuned(cli, corpus, tmp_path):
    """A corpus model's outputs on some data, after training on other data."""

    def run(model, taught, unseen, bits):
        np.savez(tmp_path / "taught.npz", **taught)
        np.save(tmp_path / "unseen.npy", unseen)
        source = (corpus / model, "--target", "f28p55x", "--set", f"weight_bits={bits}")
        cli("train", *source, "--calibration", tmp_path / "taught.npz", "-o", tmp_path / "bundle")
        return outputs(cli, tmp_path / "bundle", tmp_path / "unseen.npy")

    return run


def test_the_sine(tuned):
    x = np.random.default_rng(0).uniform(0, 2 * np.pi, (1000, 1))
    unseen = np.linspace(0, 2 * np.pi, 500)[:, None]
    found = tuned("tinpu/sine_float.onnx", {"x": x, "targets": np.sin(x)}, unseen, bits=8)
    assert np.abs(found - np.sin(unseen)).mean() <= 0.009


def test_the_1d_cnn_with_2_bit_weights(tuned, corpus):
    with np.load(corpus / "tinpu" / "cnn1d_float.npz") as data:
        x, labels, in_float = data["inputs"], data["targets"], data["outputs"]
    first, second = slice(48), slice(48, None)
    found = np.concatenate(
        [
            tuned("tinpu/cnn1d_float.onnx", {"x": x[seen], "labels": labels[seen]}, x[unseen], 2)
            for seen, unseen in ((second, first), (first, second))
        ]
    )
    assert np.sum(found.argmax(axis=1) == labels.ravel()) >= 94
    assert sqnr(in_float, found) >= 14


def test_keywords_with_4_bit_weights(tuned, corpus):
    taught = {"x": np.load(corpus / "data" / "kws" / "calibration.npy")}
    with np.load(corpus / "data" / "kws" / "evaluation.npz") as data:
        found = tuned("models/tiny_kws_float.onnx", taught, data["x"], bits=4)
        assert np.mean(found.argmax(axis=1) == data["labels"]) >= 0.89
    assert sqnr(keyword_spotter(corpus).expected, found) >= 17.5
