"""Types, names, numbers and comments as C spells them. Users' text gets into C only from here."""

import re
import textwrap
from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

_LONGEST_NAME = 32
_LONGEST_REMARK = 160
_ROW_WIDTH = 96


@dataclass(frozen=True)
class CType:
    name: str
    tag: str
    """Tells the variants of a kernel apart."""
    bytes: int
    words: int
    """Its size where the smallest addressable unit has 16 bits."""


# The C28x has no int8_t. Its int_least8_t has 16 bits, so no code may rely on wrapping.
C_TYPES = {
    "bool": CType("uint_least8_t", "u8", 1, 1),
    "int8": CType("int_least8_t", "s8", 1, 1),
    "uint8": CType("uint_least8_t", "u8", 1, 1),
    "int16": CType("int16_t", "s16", 2, 1),
    "uint16": CType("uint16_t", "u16", 2, 1),
    "int32": CType("int32_t", "s32", 4, 2),
    "int64": CType("int64_t", "s64", 8, 4),
    "float32": CType("float", "f32", 4, 2),
}


def identifier(text: str, taken: Container[str] = ()) -> str:
    """The end of a C name. It needs a prefix, as it may be a keyword or start with a digit."""
    stem = "_".join(re.findall(r"[a-z0-9]+", text.lower())) or "unnamed"
    if len(stem) > _LONGEST_NAME:
        # The end of a path says most. Keep it from the start of a word, if one starts there.
        stem = stem[-_LONGEST_NAME - 1 :].partition("_")[2] or stem[-_LONGEST_NAME:]
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def remark(text: str) -> str:
    """ASCII that cannot end a comment, open one, form a trigraph or continue a line."""
    shown = text if len(text) <= _LONGEST_REMARK else f"{text[:_LONGEST_REMARK]}..."
    return re.sub(r"[^ -~]|[*?\\]", lambda found: f"<U+{ord(found[0]):04X}>", shown)


def string_literal(text: str) -> str:
    """UTF-8, with octal escapes for all that could end the string or form a trigraph."""
    data = text.encode(errors="replace")
    escaped = re.sub(rb'[^ -~]|["?\\]', lambda found: b"\\%03o" % found[0][0], data)
    return f'"{escaped.decode()}"'


def literal(value: object) -> str:
    """A tuple is a struct. A float has the fewest digits that give back the same float32."""
    if isinstance(value, tuple):
        return f"{{{', '.join(map(literal, value))}}}"
    if isinstance(value, float | np.floating):
        text = str(np.float32(value))
        return {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}.get(text, f"{text}f")
    return "INT64_MIN" if value == -(2**63) else str(int(value) if type(value) is bool else value)


def initializer(values: Iterable[object]) -> str:
    """The indented lines between an array's braces."""
    return _rows((f"{literal(value)}," for value in values), "    ")


def folded(line: str) -> str:
    """A call or a signature. One too long for a function's body has its arguments below it."""
    indent, (head, bracket, rest) = line[: -len(line.lstrip())], line.partition("(")
    if len(line) <= _ROW_WIDTH or not re.fullmatch(r"[\w ]*\w", head):
        return line
    # ARENA(type, offset) stays in one piece.
    arguments = re.split(r"(?<=,) (?!\d+\))", rest)
    return f"{head}{bracket}\n{_rows(arguments, f'{indent}    ')}"


def _rows(items: Iterable[str], indent: str) -> str:
    glued = " ".join(item.replace(" ", "~") for item in items)
    rows = textwrap.wrap(glued, _ROW_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n".join(indent + row for row in rows).replace("~", " ")


def plus(expression: str, number: int) -> str:
    return f"{expression} {'-' if number < 0 else '+'} {abs(number)}" if number else expression
