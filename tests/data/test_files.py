import numpy as np
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.data.outputs import write_outputs
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers import tensors
from npu_workbench.data.readers.files import read_samples
from npu_workbench.data.rows import LazyRows
from npu_workbench.model.graph import Tensor

IMAGE = Tensor("image", "float32", (1, 3, 4, 1))
COUNT = Tensor("count", "uint8", (1,))
ROWS = np.arange(24).reshape(2, 3, 4, 1)


def read(folder, arrays, ports=(IMAGE,)):
    if isinstance(arrays, dict):
        np.savez(path := folder / "data.npz", **arrays)
    else:
        np.save(path := folder / "data.npy", arrays)
    return read_samples(path, ports)


@pytest.mark.parametrize(
    "arrays",
    [
        ROWS.astype(np.uint8),
        ROWS.astype(">f8"),
        np.asfortranarray(ROWS),
        ROWS[:, None],
        ROWS[..., 0],
        {"image": ROWS, "x": 0 * ROWS},
        {"inputs": ROWS, "outputs": np.zeros(2)},
        {"arr_0": ROWS, "labels": np.zeros(2)},
    ],
)
def test_the_forms_that_people_save_read_alike(tmp_path, arrays):
    feed = read(tmp_path, arrays).feed(1, [IMAGE])["image"]
    np.testing.assert_array_equal(feed, ROWS[1:].astype(np.float32), strict=True)


def test_a_lone_sample_needs_no_row_axis(tmp_path):
    assert len(read(tmp_path, ROWS[0])) == 1


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        (np.zeros((2, 5)), "has shape 2×5, but input 'image' needs N×3×4×1"),
        (np.zeros((2, 4, 3)), "channels first or last"),
        (ROWS[:0], "no samples"),
        (np.where(ROWS == 20, np.nan, ROWS), "sample 1 .* NaN"),
        (ROWS * 1e300, "values that float32 cannot"),
        (ROWS.astype(complex), "not real numbers"),
        (np.array([{}]), "pickled"),
        ({"a": ROWS, "b": ROWS}, "no array for input 'image'"),
        ({"x": ROWS, "labels": np.zeros(3)}, "2 for 'image', 3 for 'labels'"),
    ],
)
def test_data_that_does_not_fit_gets_its_cause(tmp_path, arrays, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, arrays)


def test_integer_inputs_are_never_rounded_or_wrapped(tmp_path):
    with pytest.raises(InputError, match=r"sample 1 for input 'count'.*uint8"):
        read(tmp_path, {"image": ROWS, "count": np.array([3, 256])}, [IMAGE, COUNT])


@pytest.mark.parametrize("arrays", [ROWS, {"x": ROWS}])
def test_truncated_files(tmp_path, arrays):
    read(tmp_path, arrays)
    (path,) = tmp_path.glob("data.*")
    whole = path.read_bytes()
    for length in range(0, len(whole), 13):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"truncated|empty"):
            read_samples(path, [IMAGE])


def test_outputs_keep_any_name(tmp_path):
    result = dict.fromkeys(["file", "dense/BiasAdd:0"], np.ones((1, 3)))
    write_outputs(tmp_path / "out.npz", [result, result])
    with np.load(tmp_path / "out.npz") as written:
        assert {name: written[name].shape for name in written} == dict.fromkeys(result, (2, 3))


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_large_array_is_read_a_row_at_a_time(tmp_path, monkeypatch, save):
    monkeypatch.setattr(tensors, "KEPT_BYTES", 8)
    save(tmp_path / "data", ROWS)
    rows = read_samples(next(tmp_path.glob("data.*")), [IMAGE]).rows["image"]
    assert isinstance(rows, LazyRows)
    assert (rows.shape, rows.dtype) == (ROWS.shape, ROWS.dtype)
    for key in (-1, slice(1, None), [1, 0], (None, 1), (slice(None), 2), (1, 2)):
        np.testing.assert_array_equal(rows[key], ROWS[key], strict=True)


def test_raw_tensors(tmp_path):
    ROWS.astype("<i2").tofile(path := tmp_path / "data.bin")
    samples = read_samples(path, [IMAGE], Preprocessing(raw_type="int16"))
    np.testing.assert_array_equal(samples.rows["image"], ROWS)
    with pytest.raises(InputError, match=r"48 bytes.*no multiple of the 96.*raw_type"):
        read_samples(path, [IMAGE], Preprocessing(raw_type="float64"))


def test_several_inputs_from_a_folder_or_from_one_table(tmp_path):
    ports = [Tensor("gyro:0", "float32", (1, 2)), COUNT]
    np.save(tmp_path / "gyro_0.npy", [[1, 2], [3, 4]])
    (tmp_path / "count.csv").write_text("5\n6\n")
    (tmp_path / "both.csv").write_text("count,gyro:0 x,gyro:0 y\n5,1,2\n6,3,4\n")
    for path in (tmp_path, tmp_path / "both.csv"):
        feed = read_samples(path, ports).feed(1, ports)
        assert {name: row.tolist() for name, row in feed.items()} == {
            "gyro:0": [[3, 4]],
            "count": [6],
        }


def test_constant_data_is_reported(tmp_path):
    assert read(tmp_path, ROWS).notices == ()
    assert "every value is 7" in read(tmp_path, 0 * ROWS + 7).notices[0]
    assert "all 2 samples are the same" in read(tmp_path, ROWS[[0, 0]]).notices[0]
