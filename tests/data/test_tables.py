import numpy as np
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers.tables import read_table

CLEAN = "time,x,y\n0,1.5,-2\n1,1234.25,4\n2,0.125,6\n"
VALUES = [[1.5, -2], [1234.25, 4], [0.125, 6]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(folder, text, **steps):
    (folder / "log.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(folder / "log.csv", Preprocessing(**steps))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("1234", "1.234"),
        CLEAN.replace("1234.25", '"1,234.25"').replace("-", "−"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "\ufeff" + CLEAN,
        "# " + CLEAN + "# end\n",
        "Motor 3, run 2\n\n" + CLEAN,
        "sep=;\nMotor 3;;\nRate;100;\n;;\n" + EUROPEAN,
        CLEAN.replace("y\n", "y\ns,g,g\n"),
        CLEAN.replace("y\n", "y\n[s],[g],[g]\n"),
        CLEAN.replace("y\n", "y\n,-,-\n"),
        CLEAN.replace("time", ""),
        CLEAN.replace("time", "Time (s)"),
        CLEAN.replace("\n2,", "\ntime,x,y\n2,"),
        'x,y\n"1,5",-2\n"1234,25",4\n"0,125",6',
    ],
)
def test_tables_as_people_save_them_read_alike(tmp_path, text):
    table = read(tmp_path, text)
    assert (table.names, table.values.tolist()) == (("x", "y"), VALUES)


def test_without_a_header_no_row_is_lost(tmp_path):
    for title in ("", "Motor 3\n"):
        assert read(tmp_path, f"{title}1.5,-2\n1234.25,4\n0.125,6").values.tolist() == VALUES
    assert read(tmp_path, "0,1,2\n3,4,5\n6,7,8").values[0].tolist() == [0, 1, 2]


def test_the_numbered_header_of_pandas_is_no_sample(tmp_path):
    assert read(tmp_path, "0,1,2\n0.5,1.5,2.5\n").values.tolist() == [[0.5, 1.5, 2.5]]
    assert read(tmp_path, ",0,1\n0,5,6\n1,7,8\n").values.tolist() == [[5, 6], [7, 8]]


def test_columns_by_name_or_number_in_the_order_given(tmp_path):
    np.testing.assert_array_equal(
        read(tmp_path, CLEAN, columns=("Y", "2")).values.T[::-1].T, VALUES
    )
    with pytest.raises(InputError, match="Did you mean 'time'"):
        read(tmp_path, CLEAN, columns=("tim",))


@pytest.mark.parametrize(
    ("text", "with_comma"),
    [("x;y\n1,250;2\n", [[1.25, 2]]), ("x;y\n1.250;2\n", [[1250, 2]]), ("x\n0,5\n", [[0.5]])],
)
def test_an_ambiguous_mark_is_never_guessed(tmp_path, text, with_comma):
    with pytest.raises(InputError, match="decimal=comma or decimal=point"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal="comma").values.tolist() == with_comma


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1.5", ""), "line 2: 'x' is empty"),
        (CLEAN.replace("1.5,-2", "n/a,n/a"), "line 2: 'x' holds 'n/a'"),
        (CLEAN.replace("0.125", "NaN"), "line 4: 'x' holds NaN or infinity"),
        (CLEAN.replace("0.125", "1e999"), "line 4: 'x' holds NaN or infinity"),
        (CLEAN.replace("1.5", "1,5"), "line 2 has 4 cells"),
        (CLEAN.replace(".", ","), "line 2 has 4 cells"),
        (EUROPEAN.replace("0,125", "0.125"), "line 4.*decimal comma"),
        ("x,y\n1 g,2\n3 g,4\n", "line 2: 'x' holds '1 g'"),
        (CLEAN + "Total,1235.875,8\n", "line 5 is a summary"),
        (bytes(range(256)), "is not text"),
        ("time,x,y\n", "no rows of numbers"),
        ("", "no rows of numbers"),
    ],
)
def test_a_bad_table_gets_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_dead_channel_is_reported(tmp_path):
    assert read(tmp_path, "x,y\n1,5\n2,5\n").notices == ("Columns that never change: y.",)
