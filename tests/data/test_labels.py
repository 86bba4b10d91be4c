import numpy as np
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers.files import read_samples
from npu_workbench.model.graph import Tensor

PORTS = [Tensor("x", "float32", (1, 2))]


def folder_of(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.full(2, number, "<f4").tofile(folder / name)
    return folder


def read(path, **steps):
    return read_samples(path, PORTS, Preprocessing(**steps))


def test_class_folders_take_turns_except_for_a_run(tmp_path):
    folder_of(tmp_path, "cat/1.bin", "cat/2.bin", "dog/1.bin")
    samples = read(tmp_path)
    assert (samples.rows["x"][:, 0].tolist(), samples.truth.tolist()) == ([0, 2, 1], [0, 1, 0])
    assert samples.classes == ("cat", "dog")
    assert read(tmp_path, classes=("ant", "dog", "cat")).truth.tolist() == [2, 1, 2]
    assert read_samples(tmp_path, PORTS, is_labelled=False).rows["x"][:, 0].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match=r"'dog'.*mean 'dogs'"):
        read(tmp_path, classes=("cat", "dogs"))


def test_numbered_folders_are_their_own_index(tmp_path):
    assert read(folder_of(tmp_path, "10/a.bin", "7/a.bin")).truth.tolist() == [7, 10]


@pytest.mark.parametrize("place", ["labels.csv", "set/labels.csv", "set_labels.tsv"])
@pytest.mark.parametrize(
    "text",
    [
        "file,label\nb.bin,5\na.bin,3\n",
        "b.bin,5\na.bin,3",
        "\ufeffMy labels;\r\n\r\nClass;Name\r\n3,0;A.BIN\r\n;\r\n5,0;b.bin\r\n",
        "image\tkind\nset\\a.bin\t3\nother\\a.bin\t9\nset\\b.bin\t5\n",
        "id,label\na,3\nb,5\n",
        "label\n3\n5\n",
        "3\n5\n",
    ],
)
def test_label_tables_as_people_save_them(tmp_path, place, text):
    folder_of(tmp_path / "set", "a.bin", "b.bin")
    (tmp_path / place).write_bytes(text.encode())
    assert read(tmp_path / "set").truth.tolist() == [3, 5]


def test_labels_beside_two_folders_go_only_to_the_one_that_they_list(tmp_path):
    (tmp_path / "labels.csv").write_text("file,label\na.bin,3\nb.bin,5\n")
    samples = read(folder_of(tmp_path / "calibration", "a.bin"))
    assert samples.truth is None
    assert "lists b.bin, which calibration lacks" in samples.notices[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.bin,3\n", "no label for b.bin"),
        ("a.bin,3\nb.bin,\n", "line 2 has no label"),
        ("a.bin,3\nb.bin,4\na.bin,5\n", "line 3 gives a.bin a second label"),
        ("file,age,size\na.bin,3,1\nb.bin,4,1\n", "label_column must choose"),
        ("a.bin,3\nb.bin,about 4\n", "'about 4' among numbers"),
        ("a.bin,Idle\nb.bin,idle\n", "'Idle' and 'idle'"),
        ("1\n2\n3\n", "3 labels, and .* 2 samples"),
    ],
)
def test_bad_labels_get_their_cause(tmp_path, text, cause):
    (folder_of(tmp_path, "a.bin", "b.bin") / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(tmp_path)


def test_an_array_of_labels(tmp_path):
    np.save(tmp_path / "x.npy", np.eye(2))
    np.save(tmp_path / "y.npy", ["on", "off"])
    assert read(tmp_path / "x.npy", labels="y.npy").truth.tolist() == [1, 0]
