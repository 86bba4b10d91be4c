"""The description of a user's own binary frames. It is data, and runs no code."""

from itertools import groupby
from typing import Annotated, Literal

from msgspec import Meta, Struct

MOST_FIELDS = 128
LONGEST_FRAME = 8192
"""Bytes."""
FieldType = Literal[
    "uint8", "int8", "uint16", "int16", "uint24", "int24", "uint32", "int32", "uint64", "int64",
    "float16", "float32", "float64",
]  # fmt: skip
FieldRole = Literal["value", "sample", "counter", "time", "length", "checksum", "ignored"]
ByteOrder = Literal["little", "big"]
Framing = Literal["sync", "cobs", "slip"]
LengthMeaning = Literal["samples", "sample bytes", "payload", "rest", "frame"]
Checksum = Literal[
    "sum8", "negated sum8", "xor8", "crc8", "crc8-maxim", "crc8-j1850", "crc8-dvb",
    "sum16", "fletcher8", "fletcher16", "crc16-ccitt-false", "crc16-xmodem", "crc16-kermit",
    "crc16-x25", "crc16-mcrf4xx", "crc16-modbus", "crc16-arc",
    "sum32", "crc32", "crc32c", "crc32-mpeg2", "crc32-bzip2",
]  # fmt: skip
_Finite = Annotated[float, Meta(ge=-1e30, le=1e30)]
_Text = Annotated[str, Meta(max_length=128)]


class FrameField(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: _Text
    type: FieldType
    role: FieldRole = "value"
    """A value comes once in a frame. The fields of a sample stand together, and repeat."""
    byte_order: ByteOrder = "little"
    scale: _Finite = 1.0
    """Of a time, the seconds in one tick."""
    offset: _Finite = 0.0
    unit: _Text = ""

    @property
    def size(self) -> int:
        return int(self.type.lstrip("uintfloa")) // 8


class FrameLayout(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    framing: Framing = "sync"
    sync: Annotated[str, Meta(pattern=r"^([0-9A-Fa-f]{2} ?){0,8}\Z")] = ""
    """The bytes that come before the fields, in hexadecimal."""
    fields: Annotated[tuple[FrameField, ...], Meta(max_length=MOST_FIELDS)] = ()
    samples: Annotated[int, Meta(ge=0, le=LONGEST_FRAME)] = 1
    """In each frame. With 0, as many as its length allows."""
    planar: bool = False
    """Whether all values of one sample field come before those of the next."""
    length_counts: LengthMeaning = "samples"
    """The payload lies between the length and the checksum. The rest is all behind the length."""
    counter_step: Annotated[int, Meta(ge=1, le=2**31)] = 1
    checksum: Checksum = "crc16-ccitt-false"
    checked_from: Annotated[int, Meta(ge=0, le=LONGEST_FRAME)] = 0
    """The first byte that the checksum covers. It ends where its own field begins."""
    draft: bool = False
    """The framing, the sync bytes and the checksum are still to be found in the stream."""

    def field(self, role: FieldRole) -> FrameField | None:
        return next((field for field in self.fields if field.role == role), None)

    @property
    def flaw(self) -> str:
        """Why no frame can be read with it, if none can."""
        roles = [field.role for field in self.fields]
        if not {"value", "sample"} & set(roles):
            return "Describe the frames: paste their C struct, or add a field with a value."
        if [role for role, _ in groupby(roles)].count("sample") > 1:
            return "The fields of a sample must stand together."
        for role in ("counter", "time", "length", "checksum"):
            if roles.count(role) > 1:
                return f"Only one field can be the {role}."
            if role != "time" and (field := self.field(role)) and "float" in field.type:
                return f"The {role} must be a whole number."
        varies = not self.samples and "sample" in roles and self.framing == "sync"
        if varies and not self.draft and "length" not in roles[: roles.index("sample")]:
            return "Frames of varying size need a length before their samples."
        sizes = (f.size * (self.samples if f.role == "sample" else 1) for f in self.fields)
        if sum(sizes) > LONGEST_FRAME:
            return f"A frame may have {LONGEST_FRAME:,} bytes at most."
        return ""
