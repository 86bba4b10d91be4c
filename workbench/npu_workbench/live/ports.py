"""Serial ports and sockets: listing them, opening one, and saying plainly why that failed."""

import errno
import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import serial
from serial.tools.list_ports import comports

from npu_workbench.base.errors import InputError
from npu_workbench.project.connections import USUAL_BAUD as USUAL_BAUD

COMMON_BAUDS = (
    9600, 19_200, 38_400, 57_600, USUAL_BAUD, 230_400, 460_800, 921_600,
    1_000_000, 2_000_000, 2_343_750, 3_000_000,
)  # fmt: skip
FASTEST_BAUD = 2**31 - 1

# pyserial has more, but spy:// writes a file and the others import a class or a module by name.
_NETWORK_SCHEMES = ("socket", "rfc2217", "udp")
_WINDOWS_BUFFER_BYTES = 2**20
_WRITE_SECONDS = 1.0
_DATAGRAM_BUFFER_BYTES = 2**22


@dataclass(frozen=True)
class SerialPort:
    name: str
    description: str


def list_ports() -> list[SerialPort]:
    """USB ports first, as that is where boards are."""
    found = sorted(comports(), key=lambda port: (port.vid is None, port))
    return [SerialPort(p.device, "" if p.description == "n/a" else p.description) for p in found]


def is_url(port: str) -> bool:
    return "://" in port


def check_port(port: str, baud: int) -> None:
    """Refuse what no retry could open."""
    if not 0 < baud <= FASTEST_BAUD:
        raise InputError(f"{baud} is not a baud rate. Give one such as {USUAL_BAUD}.")
    if not port or not port.isprintable():
        raise InputError("Name a port, such as COM3, /dev/ttyACM0 or socket://localhost:5000.")
    if not is_url(port):
        return
    try:
        parts = urlsplit(port)
        is_usable = parts.scheme in _NETWORK_SCHEMES and parts.hostname and parts.port
    except ValueError:
        is_usable = False
    if not is_usable:
        raise InputError(
            f"'{port}' cannot be used. A URL must be socket://HOST:PORT, rfc2217://HOST:PORT or "
            "udp://ADDRESS:PORT, with an address of this computer to listen on."
        )


def is_datagrams(port: str) -> bool:
    return port.lower().startswith("udp://")


class DatagramPort:
    """Listens on an address of this computer, and answers whoever sent last."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        family = socket.AF_INET6 if ":" in str(parts.hostname) else socket.AF_INET
        self._sender: object = None
        with ExitStack() as on_failure:
            self._socket = on_failure.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _DATAGRAM_BUFFER_BYTES)
            self._socket.setblocking(False)
            self._socket.bind((parts.hostname, parts.port))
            on_failure.pop_all()

    def read(self, size: int) -> bytes:
        """One datagram. Windows reports here that an earlier answer found nobody."""
        with suppress(BlockingIOError, ConnectionResetError):
            data, self._sender = self._socket.recvfrom(size)
            return data
        return b""

    def write(self, data: bytes) -> None:
        if isinstance(self._sender, tuple):
            self._socket.sendto(data, self._sender)

    def close(self) -> None:
        self._socket.close()


OpenPort = serial.SerialBase | DatagramPort


def open_port(name: str, baud: int) -> OpenPort:
    """Its reads never wait."""
    if is_datagrams(name):
        return DatagramPort(name)
    port = serial.serial_for_url(name, baud, timeout=0, exclusive=True, do_not_open=True)
    if not name.lower().startswith("rfc2217:"):  # which refuses to have one
        port.write_timeout = _WRITE_SECONDS
    if is_url(name):
        # Opening would throw away what the other end says first, such as a header.
        port.reset_input_buffer = lambda: None  # type: ignore[method-assign]
    port.open()
    if hasattr(port, "set_buffer_size"):
        port.set_buffer_size(rx_size=_WINDOWS_BUFFER_BYTES)
    return port


def why_not_open(name: str, error: Exception) -> str:
    """pyserial keeps the error number on POSIX. On Windows it is only in the text."""
    text, number = str(error), getattr(error, "errno", None)
    if is_datagrams(name):
        return (
            f"Cannot listen on {name}: {text.rpartition('] ')[2]}. Give an address of this "
            "computer, or 0.0.0.0 for all of them, and a free port."
        )
    if is_url(name):
        return f"Cannot connect to {name}: {text.rpartition(': ')[2]}. Is its server running?"
    if number == errno.ENOENT or "FileNotFoundError" in text:
        return f"There is no port {name}. Plug the board in, or choose another port."
    if number in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in text:
        return f"{name} is busy. Close the terminal or debugger that has it open."
    if number in (errno.EACCES, errno.EPERM):
        return (
            f"You have no permission to open {name}. On Linux, join the group that owns it "
            "(usually dialout) and log in again."
        )
    if isinstance(error, ValueError):
        return f"{name} does not take this baud rate: {text}."
    if number == errno.EISDIR or "Could not configure port" in text:
        return f"{name} is not a serial port."
    return f"Cannot open {name}: {text}."
