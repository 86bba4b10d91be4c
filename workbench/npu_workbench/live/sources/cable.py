"""A virtual board's cable: a script that joins a loopback socket to the firmware's pipes.

The firmware runs while something is connected. Standard input takes "plug" and "unplug", and
its end is the end of everything here, so nothing outlives a parent that was killed. The script
imports nothing from the workbench, and so starts at once.
"""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress

from npu_workbench.base.installation import NO_CONSOLE

LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 0.05
_CHUNK_BYTES = 2**16


class Cable:
    def __init__(self, command: list[str], folder: str) -> None:
        self._command, self._folder = command, folder
        self._socket = _bound(0)
        self.port: int = self._socket.getsockname()[1]
        self._is_plugged = threading.Event()
        self._server: threading.Thread | None = None

    def plug_in(self) -> None:
        if not self._server:
            self._socket.listen()
            self._is_plugged.set()
            self._server = threading.Thread(target=self._serve)
            self._server.start()

    def unplug(self) -> None:
        """The port stays reserved, and refuses connections."""
        if self._server:
            self._is_plugged.clear()
            self._server.join()
            self._socket.close()
            self._server, self._socket = None, _bound(self.port)

    def _serve(self) -> None:
        while self._is_plugged.is_set():
            if select.select([self._socket], [], [], _POLL_SECONDS)[0]:
                with suppress(OSError), self._socket.accept()[0] as connection:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    self._power(connection)

    def _power(self, connection: socket.socket) -> None:
        pipe, has_ended = subprocess.PIPE, threading.Event()
        firmware = subprocess.Popen(
            self._command, stdin=pipe, stdout=pipe, cwd=self._folder, creationflags=NO_CONSOLE
        )

        def to_host() -> None:
            assert firmware.stdout
            with suppress(OSError), firmware.stdout as output:
                while data := os.read(output.fileno(), _CHUNK_BYTES):
                    connection.sendall(data)
            has_ended.set()

        def to_board() -> None:
            assert firmware.stdin
            with suppress(OSError), firmware.stdin as wire:
                while data := connection.recv(_CHUNK_BYTES):
                    wire.write(data)
                    wire.flush()
            has_ended.set()

        for carry in (to_host, to_board):
            threading.Thread(target=carry, daemon=True).start()
        while self._is_plugged.is_set() and not has_ended.wait(_POLL_SECONDS):
            pass
        firmware.kill()
        firmware.wait()
        connection.shutdown(socket.SHUT_RDWR)


def _bound(port: int) -> socket.socket:
    bound = socket.socket()
    if os.name == "posix":  # On Windows this would let others take the port, and is not needed.
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    bound.bind((LOOPBACK, port))
    return bound


def main(folder: str, *command: str) -> None:
    """Prints the port, and again after each order that it has carried out."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the parent's to handle.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    cable = Cable(list(command), folder)
    try:
        for order in sys.stdin:
            cable.plug_in() if order.strip() == "plug" else cable.unplug()
            print(cable.port, flush=True)
    finally:
        cable.unplug()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
