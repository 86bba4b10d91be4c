import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from npu_workbench.base.errors import InputError
from npu_workbench.data import kinds
from npu_workbench.data.readers import tensors
from npu_workbench.data.readers.files import read_samples
from npu_workbench.model.graph import Tensor
from npu_workbench.project.file import load_project, save_project
from npu_workbench.project.sources import open_source

PORTS = [Tensor("x", "float32", (1, 2), True)]
HEAD = 'format = 1\ntarget = "f28p55x"\n'
SINE = 'model = "example:sine/sine.onnx"\n'


@pytest.fixture
def project(tmp_path):
    def project(text):
        (path := tmp_path / "a.npuproj").write_text(HEAD + text)
        return path

    return project


def test_a_table_may_not_be_too_wide(tmp_path):
    (path := tmp_path / "wide.csv").write_text("1," * 200_000 + "1")
    with pytest.raises(InputError, match="line 1 has over 200,000 columns"):
        read_samples(path, PORTS)


@pytest.mark.parametrize(
    "text",
    [
        'model = "a\\u0000"',
        SINE + "results = " + "[" * 5000,
        SINE + "shapes.x = [" + "9" * 5000 + "]",
        SINE + 'tools = "/bin/sh"',
        SINE + "a . 'b'." * 50_000 + "c = 1",
    ],
    ids=["null", "nested", "digits", "tool", "dotted"],
)
def test_a_project_that_is_not_valid(project, text):
    with pytest.raises(InputError, match="not a valid project"):
        load_project(project(text))


@pytest.mark.parametrize(
    "text",
    [
        r"model = '\\localhost\nets\a.onnx'",
        "model = 'example://localhost/nets/a.onnx'",
        r"model = '\\?\UNC\localhost\nets\a.onnx'",
        SINE + "settings.labels = '//localhost/nets/labels.csv'",
    ],
)
def test_a_project_cannot_name_another_computer(project, text, monkeypatch):
    path, looked_at, resolve = project(text), [], Path.resolve
    monkeypatch.setattr(Path, "resolve", lambda each: looked_at.append(each) or resolve(each))
    with pytest.raises(InputError, match="another computer"):
        load_project(path)
    assert "localhost" not in str(looked_at)


def test_a_share_that_the_user_chose_stays_allowed(project, tmp_path):
    labels = {"labels": "//localhost/Nets/labels.csv"}
    save_project(open_source("example:sine", None).with_settings(labels), tmp_path / "b.npuproj")
    assert load_project(tmp_path / "b.npuproj").settings["labels"] == labels["labels"]
    with pytest.raises(InputError, match="another computer"):
        load_project(project(SINE + "settings.labels = '//localhost/other/labels.csv'"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize("name", ["a.onnx", "a.npy", "a.csv", "a.wav", "a.bin", "a.npuweights"])
def test_a_pipe_is_not_waited_for(cli, project, tmp_path, name):
    os.mkfifo(tmp_path / name)
    key = {".onnx": "model", ".npuweights": "trained"}.get(Path(name).suffix, "calibration")
    keys = {"model": "example:sine/sine.onnx", "calibration": "random", key: name}
    path = project("".join(f'{key} = "{value}"\n' for key, value in keys.items()))
    assert "a device or a pipe" in cli("evaluate", path, status=2).output


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_no_pickle_is_loaded(tmp_path):
    objects = np.array([MakesFolder(tmp_path / "ran")] * 2)
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "b.npz", x=np.zeros((2, 2)), labels=objects)
    (tmp_path / "c.npy").write_bytes(pickle.dumps(objects))
    for name in ("a.npy", "b.npz", "c.npy"):
        with pytest.raises(InputError, match="never loaded"):
            read_samples(tmp_path / name, PORTS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_an_npz_that_would_unpack_without_bound(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "a.npz", "w", method) as archive:
        archive.writestr("x.npy", bytes(1000))
    with pytest.raises(InputError, match="another method than Deflate"):
        read_samples(tmp_path / "a.npz", PORTS)


def test_labels_have_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tensors, "LARGEST_LABELS", 1000)
    for labels in (np.zeros((2, 1000)), np.zeros((10**12, 0))):
        np.savez(tmp_path / "a.npz", x=np.zeros((2, 2)), labels=labels)
        with pytest.raises(InputError, match=r"The labels in a\.npz are over"):
            read_samples(tmp_path / "a.npz", PORTS)


def test_links_cannot_make_countless_empty_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "MOST_FILES", 200)
    for level in range(30):
        (tmp_path / str(level)).mkdir()
        for name in "ab":
            (tmp_path / str(level) / name).symlink_to(tmp_path / str(level + 1))
    with pytest.raises(InputError, match="over 200 files and folders"):
        kinds.data_files(tmp_path / "0")


def test_a_small_picture_file_with_very_many_pixels(tmp_path):
    Image.new("1", (8001, 8000)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="over 64 million pixels"):
        read_samples(tmp_path / "a.png", [Tensor("x", "float32", (1, 3, 4, 4), True)])


def test_an_accent_is_one_label_however_it_is_stored(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,label\n1,2,caf\xe9\n3,4,bar\n5,6,cafe\u0301\n", "utf-8")
    samples = read_samples(tmp_path / "a.csv", PORTS)
    assert (samples.truth.tolist(), samples.classes) == ([1, 0, 1], ("bar", "caf\xe9"))
