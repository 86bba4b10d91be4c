"""TI's stock firmware, as far as a host can tell."""

import json

VIBRATION = (
    b'{"name":"Vibration","type":7,"dataFormat":3, "columns": 3, "sampleRate": 4000, '
    b'"sequenceNumbers":true, "labels":["Vibx", "Viby", "Vibz"]}'
)
STOP = bytes.fromhex("ED 09 00 9E")
START = bytes.fromhex("ED 08 00 9E")
# The replies of the F28P55x capture firmware's protocol code, run against a simulated UART.
EXCHANGE = [
    (bytes.fromhex(request), bytes.fromhex(reply))
    for request, reply in [
        ("ED 01 00 9E", "ED 01 0B 01 0F 05 04 66 32 38 70 35 35 78 9E"),
        ("ED 02 00 9E", f"ED 02 80 8B 01 00 {VIBRATION.hex()} 9E"),
        ("ED 0E 00 9E", "ED 0E 0A 01 00 06 73 61 6D 70 6C 65 73 9E"),
        ("ED 0A 00 9E", "ED 0A 0D 01 00 01 69 6E 66 65 72 65 6E 63 65 41 9E"),
        ("ED 0D 05 00 00 00 04 00 9E", "ED 0D 01 00 9E"),
        ("ED 0C 01 00 9E", "ED 0C 05 00 00 00 04 00 9E"),
        ("ED 03 03 01 00 00 9E", "ED 03 00 9E"),
        ("ED 08 00 9E", "ED 08 00 9E ED 11 0E 20 01 00 00 00 64 FF FF FF 9E 00 03 E8 00 9E"),
        ("ED 09 00 9E", "ED 09 00 9E"),
    ]
]


def frame(code, payload=b""):
    size = len(payload)
    if size >= 128:
        length = (0x8000 + size).to_bytes(2) if size < 16384 else (0xC00000 + size).to_bytes(3)
    else:
        length = bytes([size])
    return bytes([0xED, code]) + length + payload + b"\x9e"


def listed(code, *items):
    items = [json.dumps(item).encode() if isinstance(item, dict) else item for item in items]
    frames = [frame(code, bytes([len(items), index]) + item) for index, item in enumerate(items)]
    return b"".join(frames) or frame(code, b"\0")


def vibration(counter, x=None):
    values = (counter if x is None else x, -98, 256_000)
    samples = b"".join(value.to_bytes(4, signed=True) for value in values)
    return frame(0x11, (0x2000 + counter % 8192).to_bytes(2) + samples)


def replies(changes=()):
    """By command code. A start is acknowledged, and the data is left to the test."""
    return {request[1]: reply for request, reply in EXCHANGE} | {8: START} | dict(changes)
