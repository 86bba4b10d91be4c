"""Serve one model to Netron, on loopback."""

import re
from pathlib import Path
from tempfile import gettempdir
from uuid import uuid4

import netron  # type: ignore[import-untyped]

_LOOPBACK = "127.0.0.1"


def serve(model: bytes, name: str) -> str:
    """Returns the page's address. Netron holds one model a process, so the last one stops."""
    netron.stop()
    # Netron also serves the folder that the file is in, and puts the name in its page unescaped.
    nowhere = Path(gettempdir(), uuid4().hex, re.sub(r"[^\w.-]", "_", name, flags=re.ASCII))
    host, port = netron.serve(str(nowhere), bytearray(model), (_LOOPBACK, 0), browse=False)
    return f"http://{host}:{port}"
