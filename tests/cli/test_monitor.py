import csv
import json
import re
import threading
from contextlib import closing

import numpy as np
import pytest

from npu_workbench_resources import EXAMPLES
from tests.support.boards import Server
from tests.support.own_firmware import build, output_of


@pytest.fixture
def board():
    """Starts a server that says its piece and then stays silent."""
    with closing(Server()) as server:

        def start(data):
            threading.Thread(target=lambda: (server.accept(), server.write(data))).start()
            return server.port

        yield start


def test_text_is_recorded_and_a_stretch_labelled(cli, board, tmp_path):
    port, path = board(b"Ready.\nv,i\n1,2\n3,4\n"), tmp_path / "out.csv"
    result = cli("monitor", "--port", port, "--protocol", "text", "--seconds", 1, "--record", path)
    with path.open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["v"], row["i"]) for row in rows] == [("1.0", "2.0"), ("3.0", "4.0")]
    assert 0 < float(rows[0]["time"]) < float(rows[1]["time"])
    assert "| Ready." in result.stdout
    cli("label", path, "idle", "--from", rows[1]["time"], "--channel", "i", "-o", tmp_path / "set")
    assert (tmp_path / "set" / "idle" / "stretch-0001.csv").read_text("utf-8") == "i\n4.0\n"


def test_the_wrong_protocol_fails_with_advice(cli, board):
    result = cli("monitor", "--port", board(b"1,2\n" * 100), "--seconds", 1, status=1)
    assert "the protocol" in result.stderr


def test_a_missing_port_spares_an_earlier_recording(cli, tmp_path):
    (tmp_path / "out.csv").write_text("mine")
    result = cli("monitor", "--port", tmp_path / "tty", "--record", tmp_path / "out.csv", status=2)
    assert "There is no port" in result.stderr
    assert (tmp_path / "out.csv").read_text("utf-8") == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("monitor", "Give --port"),
        ("monitor example:sine --seconds nan", "above 0"),
        ("monitor example:sine --protocol dap", "virtual board"),
        ("monitor example:sine --live-preview", "options for dap"),
        ("monitor example:sine --record model.onnx", ".csv"),
        ("monitor --port none --baud 0", "not a baud rate"),
        ("validate example:sine", "either --port or --virtual"),
    ],
)
def test_bad_arguments_are_named(cli, arguments, message):
    assert message in cli(*arguments.split(), status=2).stderr


def test_a_virtual_board_is_compared_recorded_and_labelled(cli, tmp_path):
    path = tmp_path / "out.csv"
    result = cli("monitor", "example:sine", "--seconds", 1.5, "--record", path)
    assert re.search(r"Equal to the emulator +([\d,]+) of \1\n", result.stdout)
    cli("label", path, "ramp", "example:sine", "-o", tmp_path / "set")
    angles = np.load(tmp_path / "set" / "ramp" / "stretch-0001.npz")["angle"]
    assert angles[:2, 0] == pytest.approx([0, 4 * 2 * np.pi / 4096])  # in steps of the ADC


def test_validate_prints_its_record(cli):
    command = ["validate", "example:sine", "--virtual", "host", "--samples", 10]
    result = json.loads(cli(*command, "--json").stdout)
    assert (result["exact_matches"], result["accuracy"][0]["name"]) == (10, "Mean absolute error")
    assert "Latency (timed on this computer, not on a board)" in cli(*command).stdout


def test_a_struct_and_channels_feed_the_model_and_takes_are_collected(cli, board, tmp_path):
    path = EXAMPLES / "motor-fault/evaluation/bearing/vibration.csv"
    stream = output_of(build(tmp_path), np.loadtxt(path, delimiter=",", skiprows=1))
    options = ["example:motor-fault", "--struct", tmp_path / "sensor.c", "--seconds", 1]
    result = cli("monitor", *options, "--port", board(stream))
    assert "Name the channels for x, y, z with --channels" in result.stderr

    options += ["--channels", "ax,ay,az"]
    result = cli("monitor", *options, "--port", board(stream))
    assert re.search(r"s  bearing\n(.*\n)*Inferences +24, and 0 skipped", result.stdout)

    lines = b"".join(b">v:%d:%d\n" % (10 * number, number) for number in range(200))
    options = ["--protocol", "text", "--seconds", 0.495, "-o", tmp_path / "set"]
    cli("collect", "ramp", "--port", board(lines), *options)
    take = np.loadtxt(tmp_path / "set/calibration/ramp/take-0001.csv", skiprows=1)
    assert take.tolist() == list(range(50))
