"""Over real pseudo-terminals and loopback sockets."""

import errno
import os
import socket
import threading
from contextlib import closing

import numpy as np
import pytest
import serial
from serial import rfc2217
from serial.tools.list_ports_common import ListPortInfo

from npu_workbench.base.errors import InputError
from npu_workbench.live import link as link_module
from npu_workbench.live import ports
from npu_workbench.live.link import detected, open_link
from npu_workbench.live.signals import State
from npu_workbench.project.connections import PortConnection
from tests.support import dap_board
from tests.support.boards import INPUT, Server, Terminal, columns, description, read_until, sample


@pytest.fixture
def terminal(tmp_path):
    if os.name != "posix":
        pytest.skip("needs a pseudo-terminal")
    with closing(Terminal(tmp_path)) as board:
        yield board


@pytest.fixture
def server():
    with closing(Server()) as board:
        yield board


@pytest.fixture(params=["terminal", "server"])
def board(request):
    return request.getfixturevalue(request.param)


def connect(board, protocol, baud=2_343_750):
    link = open_link(board.port, baud, protocol)
    if isinstance(board, Server):
        board.accept()
    read_until(link, lambda _: link.has_connected)
    link.read(0.06)
    return closing(link)


def reaches(link, state):
    return read_until(link, lambda health: health.state is state)[-1].health


def test_a_megabyte_arrives_whole_though_nobody_reads_meanwhile(board):
    with connect(board, "workbench") as link:
        stream = description() + b"".join(map(sample, range(33_000)))
        board.write(stream)
        blocks = read_until(link, lambda health: health.samples == 33_000)
    assert columns(*blocks)["x"] == list(range(33_000))
    assert blocks[-1].health.received_bytes == len(stream) > 1e6
    assert blocks[-1].health.state is State.STREAMING


def test_the_console_works_both_ways(board):
    with connect(board, "text") as link:
        link.send("go")
        assert board.read() == b"go\n"
        board.write(b"Going.\nv:1\n")
        blocks = read_until(link, lambda health: health.samples)
    assert [line for block in blocks for line in block.lines] == ["Going."]


def test_the_worked_dap_exchange_over_a_wire(board):
    heard = []

    def answer():
        while heard[-2:] != [dap_board.START, dap_board.STOP]:
            heard.append(board.read())
            board.write(dict(dap_board.EXCHANGE)[heard[-1]])

    with connect(board, "dap") as link:
        (firmware := threading.Thread(target=answer, daemon=True)).start()
        blocks = read_until(link, lambda health: health.samples)
    firmware.join(60)
    assert list(dict.fromkeys(heard[1:])) == [request for request, _ in dap_board.EXCHANGE]
    assert columns(*blocks) == {"Vibx": [100], "Viby": [-98], "Vibz": [256_000]}


def test_what_a_server_says_at_once_is_kept(server):
    with closing(open_link(server.port, protocol="text")) as link:
        server.accept()
        server.write(b"a\n1\n2\n")
        server.hang_up()
        assert columns(*read_until(link, lambda health: health.samples == 2)) == {"a": [1, 2]}


def test_an_unplugged_board_is_picked_up_again(terminal):
    with connect(terminal, "workbench") as link:
        terminal.write(description(70, 70) + sample(70))
        blocks = read_until(link, lambda health: health.samples)
        terminal.close()
        assert "resumes" in reaches(link, State.DISCONNECTED).advice
        terminal.plug_in()
        reaches(link, State.CONNECTING)
        terminal.write(description() + sample(0))
        blocks += read_until(link, lambda health: health.samples == 2)
    assert columns(*blocks)["x"] == [70, None, 0]
    assert (np.diff(np.concatenate([t.times for b in blocks for t in b.traces])) > 0).all()


@pytest.mark.parametrize("protocol", ["workbench", "text", "dap"])
def test_a_wrong_baud_rate_is_suspected(terminal, protocol):
    with connect(terminal, protocol, 9600) as link:
        terminal.write(np.random.default_rng(0).bytes(3000))
        health = reaches(link, State.GARBLED)
    assert "baud rate 9600" in health.advice
    assert health.samples == 0


def test_a_long_frame_on_a_slow_line_is_not_taken_for_noise(server, monkeypatch):
    monkeypatch.setattr(link_module, "_GARBLED_SECONDS", -1)
    start = description(signals=[("image", "", INPUT, 3000)]) + sample(0, np.ones(3000))
    rest = sample(1, np.ones(3000))[:-1]
    with connect(server, "workbench") as link:
        server.write(start)
        read_until(link, lambda health: health.samples)
        server.write(rest)
        blocks = read_until(link, lambda health: health.received_bytes == len(start + rest))
    assert blocks[-1].health.state is not State.GARBLED


def test_silence_says_what_to_check(server, monkeypatch):
    monkeypatch.setattr(link_module, "_SILENT_SECONDS", 0.1)
    with connect(server, "text") as link:
        assert "prints lines of numbers" in reaches(link, State.SILENT).advice


def test_a_busy_port_is_taken_once_it_is_free(terminal):
    other = serial.Serial(terminal.port, exclusive=True)
    with other, closing(open_link(terminal.port)) as link:
        assert "is busy" in reaches(link, State.DISCONNECTED).advice
        other.close()
        read_until(link, lambda _: link.has_connected)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:serial.rfc2217")
def test_a_terminal_server_is_told_the_baud_rate(server):
    uart = serial.serial_for_url("loop://")

    def serve():
        server.accept()
        manager = rfc2217.PortManager(uart, server)
        while data := server.read():
            if b"\n" in b"".join(manager.filter(data)):
                server.write(b"v:1\n")

    threading.Thread(target=serve, daemon=True).start()
    with closing(open_link(server.port.replace("socket", "rfc2217"), 57_600, "text")) as link:
        read_until(link, lambda _: link.has_connected)
        link.send("go")
        assert columns(*read_until(link, lambda health: health.samples)) == {"v": [1]}
    assert uart.baudrate == 57_600


@pytest.mark.skipif(os.name != "posix", reason="a path is no port on Windows")
@pytest.mark.parametrize(("name", "advice"), [("gone", "no port"), ("notes", "not a serial port")])
def test_what_is_no_port_is_named_and_left_alone(tmp_path, name, advice):
    (tmp_path / "notes").write_text("mine")
    with closing(open_link(str(tmp_path / name))) as link:
        assert advice in reaches(link, State.DISCONNECTED).advice
    assert (tmp_path / "notes").read_text("utf-8") == "mine"


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (serial.SerialException(errno.EACCES, "could not open port"), "dialout"),
        (serial.SerialException("could not open port 'COM3': PermissionError(13, ...)"), "busy"),
        (serial.SerialException("could not open port 'COM3': FileNotFoundError(2)"), "no port"),
    ],
)
def test_refusals_that_cannot_be_staged_here(error, advice):
    assert advice in ports.why_not_open("COM3", error)


@pytest.mark.parametrize(
    "port",
    ["spy://{board}?file={log}", "SPY://{board}?file={log}", "alt://{board}?class=Serial", " "],
)
def test_urls_that_write_files_or_load_code_are_refused(terminal, tmp_path, port):
    with pytest.raises(InputError, match="socket://"):
        open_link(port.format(board=terminal.port, log=tmp_path / "log"))
    assert not (tmp_path / "log").exists()


def test_usb_ports_are_listed_first_with_their_descriptions(monkeypatch):
    plain, usb = (ListPortInfo(name, skip_link_detection=True) for name in ("COM1", "COM7"))
    usb.vid, usb.description = 0x0451, "XDS110 UART"
    monkeypatch.setattr(ports, "comports", lambda: [plain, usb])
    assert ports.list_ports() == [
        ports.SerialPort("COM7", "XDS110 UART"),
        ports.SerialPort("COM1", ""),
    ]


def test_bytes_of_another_protocol_are_recognised(server):
    with connect(server, "workbench") as link:
        server.write(b"x:1,y:2\n" * 50)
        assert "read as 'text'" in reaches(link, State.GARBLED).advice


def test_the_baud_rate_and_the_protocol_are_detected(terminal):
    """The board's end sends noise unless the port is set to its rate."""
    import termios

    noise, is_done = np.random.default_rng(0), threading.Event()

    def speak():
        while not is_done.wait(0.02):
            is_right = termios.tcgetattr(terminal.master)[4] == termios.B38400
            terminal.write(b"12.5,3\n" * 20 if is_right else noise.bytes(140))

    (board := threading.Thread(target=speak)).start()
    try:
        found = detected(PortConnection(terminal.port), lambda _: None)
    finally:
        is_done.set()
        board.join()
    assert (found.protocol, found.baud) == ("text", 38_400)


def test_each_datagram_is_a_line_and_its_sender_is_answered():
    with socket.socket(type=socket.SOCK_DGRAM) as board:
        with socket.socket(type=socket.SOCK_DGRAM) as spare:
            spare.bind(("127.0.0.1", 0))
            address = spare.getsockname()
        with closing(open_link(f"udp://127.0.0.1:{address[1]}", protocol="text")) as link:
            link.wait_until_open()
            for datagram in (b"v=1", b"v=2"):
                board.sendto(datagram, address)
            assert columns(*read_until(link, lambda health: health.samples == 2)) == {"v": [1, 2]}
            link.send("go")
            board.settimeout(60)
            assert board.recv(100) == b"go\n"
