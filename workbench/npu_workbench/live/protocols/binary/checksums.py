"""The checksums that firmware commonly uses, each with its size in bytes."""

from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from operator import xor

import anycrc

from npu_workbench.project.frames import Checksum


def _fletcher(modulus: int) -> Callable[[bytes], int]:
    return lambda data: sum(accumulate(data)) % modulus << 8 | sum(data) % modulus


def _crc(name: str) -> Callable[[bytes], int]:
    """By its name in the catalogue of CRC algorithms."""
    calculate: Callable[[bytes], int] = anycrc.Model(name).calc
    return calculate


CHECKSUMS: dict[Checksum, tuple[int, Callable[[bytes], int]]] = {
    "sum8": (1, lambda data: sum(data) % 2**8),
    "negated sum8": (1, lambda data: -sum(data) % 2**8),
    "xor8": (1, lambda data: reduce(xor, data, 0)),
    "crc8": (1, _crc("CRC8-SMBUS")),
    "crc8-maxim": (1, _crc("CRC8-MAXIM-DOW")),
    "crc8-j1850": (1, _crc("CRC8-SAE-J1850")),
    "crc8-dvb": (1, _crc("CRC8-DVB-S2")),
    "sum16": (2, lambda data: sum(data) % 2**16),
    "fletcher8": (2, _fletcher(256)),
    "fletcher16": (2, _fletcher(255)),
    "crc16-ccitt-false": (2, _crc("CRC16-IBM-3740")),
    "crc16-xmodem": (2, _crc("CRC16-XMODEM")),
    "crc16-kermit": (2, _crc("CRC16-KERMIT")),
    "crc16-x25": (2, _crc("CRC16-IBM-SDLC")),
    "crc16-mcrf4xx": (2, _crc("CRC16-MCRF4XX")),
    "crc16-modbus": (2, _crc("CRC16-MODBUS")),
    "crc16-arc": (2, _crc("CRC16-ARC")),
    "sum32": (4, sum),
    "crc32": (4, _crc("CRC32-ISO-HDLC")),
    "crc32c": (4, _crc("CRC32-ISCSI")),
    "crc32-mpeg2": (4, _crc("CRC32-MPEG-2")),
    "crc32-bzip2": (4, _crc("CRC32-BZIP2")),
}
