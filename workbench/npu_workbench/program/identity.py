"""The hash by which a board says which program it runs."""

import hashlib
import json

import msgspec

from npu_workbench.arrays import Array
from npu_workbench.program.program import Program

_DIGITS = 16


def program_hash(program: Program) -> str:
    """Equal for a program that is fresh and one that was read back, where 1 may have become 1.0."""
    fields = json.loads(msgspec.json.encode(program, enc_hook=_digest), parse_int=float)
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:_DIGITS]


def _digest(array: Array) -> str:
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()
