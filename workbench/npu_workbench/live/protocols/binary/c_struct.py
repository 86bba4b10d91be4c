"""A pasted C struct as a draft of its frames. The text is parsed, and never run."""

import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

from msgspec.structs import replace
from pycparser import CParser, c_ast
from pycparser.c_parser import ParseError

from npu_workbench.base.errors import InputError
from npu_workbench.live.protocols.binary.fitting import SYNC_NAME
from npu_workbench.project.frames import (
    LONGEST_FRAME,
    MOST_FIELDS,
    FieldRole,
    FieldType,
    FrameField,
    FrameLayout,
)

LONGEST_SOURCE = 2**17
"""Characters."""
_MOST_AXES = 4
"""An array of up to this many numbers is a channel each. A longer one holds samples."""
_INTEGERS: dict[str, FieldType] = {
    "uint8": "uint8", "int8": "int8", "uint16": "uint16", "int16": "int16",
    "uint32": "uint32", "int32": "int32", "uint64": "uint64", "int64": "int64",
}  # fmt: skip
_TYPES: dict[str, FieldType] = {
    **{f"{name}_t": kind for name, kind in _INTEGERS.items()},
    **{name.replace("uint", "u").replace("int", "s"): kind for name, kind in _INTEGERS.items()},
    "float32_t": "float32", "float64_t": "float64", "float16_t": "float16",
    "bool": "uint8", "byte": "uint8",
}  # fmt: skip
_BUILT_IN: dict[str, FieldType] = {
    "char": "int8", "short": "int16", "": "int32", "long": "int32", "long long": "int64",
    "float": "float32", "double": "float64", "_Bool": "uint8",
}  # fmt: skip
"""As on a 32-bit microcontroller."""
_ROLES: dict[FieldRole, str] = {
    "checksum": r".*(crc|checksum|chksum|cksum|csum).*|fcs|chk|check|sum|xor",
    "length": r"(.*_)?(len|length|size)|n|(n|num)_?samples",
    "counter": r"(.*_)?(seq|sequence|counter|cnt|count|idx|index)(_?(no|num|id))?|frame_?id",
    "time": r"(t|ts|time|timestamp|ticks?|uptime)_?[mu]s|millis|micros",
    "ignored": r"_*(reserved|rsvd|pad|padding|unused|spare)_?\d*|eof|etx|footer|tail|end",
}
_SYNC = re.compile(
    r"(\w*_)?(sync|magic|sof|stx|preamble|start|head|header|hdr)"
    r"(_?(bytes?|word|marker|value|number|hi|lo))?_?\d?(\[\d+\])?",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)[ \t]+(\S.*)$", re.MULTILINE)
_PACKED = re.compile(r"\b_*(?:packed|PACKED)(?:_STRUCT|__)?\b|#\s*pragma\s+pack\s*\([^)]*\b1\s*\)")
_EXTENSIONS = re.compile(
    r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)|\b_*(?:packed|PACKED)\b|^[ \t]*#.*$",
    re.MULTILINE,
)
_STRUCT_START = re.compile(r"(?:\btypedef\s+)?\b(?:struct|enum)\b\s*\w*\s*\{|\btypedef\b[\w\s]+;")
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv,
}  # fmt: skip


@dataclass(frozen=True)
class _Member:
    """A number, or a whole struct, with the sizes of the array that it makes."""

    name: str
    content: "FieldType | tuple[_Member, ...]"
    sizes: tuple[int, ...] = ()
    """0 where the size is left open."""

    @cached_property
    def alignment(self) -> int:
        if isinstance(self.content, tuple):
            return max(member.alignment for member in self.content)
        return FrameField("", self.content).size


def layout_of_struct(source: str) -> FrameLayout:
    """Of the last struct in the text, which may use the types and the #defines before it."""
    if len(source) > LONGEST_SOURCE:
        raise InputError(f"The text is over {LONGEST_SOURCE:,} characters. Paste only the struct.")
    source = _COMMENT.sub(" ", source.replace("\r", "").replace("\\\n", " "))
    defines = dict(_DEFINE.findall(source))
    try:
        members = _Declarations(defines).last_struct(source)
        flat = _Flattener(is_packed=bool(_PACKED.search(source)))
        flat.add_struct(members, "", "value")
    except RecursionError:
        raise InputError("The struct is nested too deeply, or a #define names itself.") from None
    layout = FrameLayout(
        fields=_with_roles(flat.fields, flat.samples == 0),
        samples=1 if flat.samples is None else flat.samples,
        planar=flat.is_planar,
        draft=True,
    )
    if layout.flaw:
        raise InputError(layout.flaw)
    return _with_sync(layout, defines)


class _Declarations:
    def __init__(self, defines: dict[str, str]) -> None:
        self._defines = defines
        self._numbers: dict[str, int] = {}
        self._known: dict[str, _Member] = {name: _Member("", t) for name, t in _TYPES.items()}
        self._last: tuple[_Member, ...] = ()

    def last_struct(self, source: str) -> tuple[_Member, ...]:
        text = _EXTENSIONS.sub(" ", source.replace("__PACKED_STRUCT", "struct"))
        for declaration in _declarations_in(text):
            for node in self._parsed(declaration):
                member = self._member(node.name or "", node.type)
                if isinstance(node, c_ast.Typedef):
                    self._known[node.name] = member
        if not self._last:
            raise InputError("The text holds no struct.")
        return self._last

    def _parsed(self, text: str) -> list[Any]:
        names = [name for name in self._known if name.isidentifier()]
        prelude = "".join(f"typedef int {name};" for name in names)
        try:
            return list(CParser().parse(f"{prelude}\n#line 1\n{text}").ext[len(names) :])
        except ParseError as error:
            raise InputError(
                f"The struct cannot be read: {str(error).rpartition(': ')[2]!r} is not expected. "
                "Paste the types that it uses along with it."
            ) from error

    def _member(self, name: str, node: Any) -> _Member:
        match node:
            case c_ast.TypeDecl():
                return self._member(name, node.type)
            case c_ast.ArrayDecl():
                inner = self._member(name, node.type)
                size = self._number(node.dim) if node.dim else 0
                if not 0 <= size <= LONGEST_FRAME:
                    raise InputError(f"'{name}' cannot have {size:,} elements.")
                return _Member(name, inner.content, (size, *inner.sizes))
            case c_ast.Struct() if node.decls:
                if any(each.bitsize for each in node.decls):
                    raise InputError(
                        "Bit fields are laid out as each compiler likes. Use whole bytes."
                    )
                members = tuple(self._member(each.name or "", each.type) for each in node.decls)
                self._last, self._known[f"struct {node.name}"] = members, _Member("", members)
                return _Member(name, members)
            case c_ast.Struct() if known := self._known.get(f"struct {node.name}"):
                return _Member(name, known.content)
            case c_ast.Enum():
                return _Member(name, "int32")
            case c_ast.IdentifierType() if known := self._known.get(node.names[0]):
                return _Member(name, known.content, known.sizes)
            case c_ast.IdentifierType():
                words = " ".join(w for w in node.names if w not in ("signed", "unsigned", "int"))
                if kind := _BUILT_IN.get(words):
                    return _Member(
                        name, _INTEGERS.get(f"u{kind}", kind) if "unsigned" in node.names else kind
                    )
        raise InputError(f"'{name}' is not a number, an array or a known struct.")

    def _number(self, node: Any) -> int:
        match node:
            case c_ast.Constant() if (number := _literal(node.value)) is not None:
                return number
            case c_ast.ID() if node.name in self._defines:
                if node.name not in self._numbers:
                    definition, *_ = self._parsed(f"int size = {self._defines[node.name]};")
                    self._numbers[node.name] = self._number(definition.init)
                return self._numbers[node.name]
            case c_ast.BinaryOp() if node.op in _OPERATORS and (right := self._number(node.right)):
                return min(_OPERATORS[node.op](self._number(node.left), right), 2**32)
        named = f" Paste the #define of {node.name} too." if isinstance(node, c_ast.ID) else ""
        raise InputError(f"The size of an array is not a plain number.{named}")


def _declarations_in(text: str) -> Iterator[str]:
    """Only those of types, so that the functions around them need not be understood."""
    at = 0
    while found := _STRUCT_START.search(text, at):
        depth, at = 0, len(text)
        for mark in re.compile("[{};]").finditer(text, found.start()):
            depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
            if mark[0] == ";" and not depth:
                at = mark.end()
                break
        yield text[found.start() : at].rstrip().removesuffix(";") + ";"


def _literal(text: str) -> int | None:
    try:
        return int(text.strip("() \t").rstrip("uUlL"), 0)
    except ValueError:
        return None


class _Flattener:
    def __init__(self, is_packed: bool) -> None:
        self.fields: list[FrameField] = []
        self.samples: int | None = None
        self.is_planar = False
        self._is_packed, self._size = is_packed, 0

    def add_struct(self, members: tuple[_Member, ...], prefix: str, role: FieldRole) -> None:
        for member in members:
            self._align(member.alignment, role)
            self._add(member, prefix + member.name, role)
        if self.samples != 0 or role == "sample":
            self._align(max(member.alignment for member in members), role)

    def _add(self, member: _Member, name: str, role: FieldRole) -> None:
        content, sizes = member.content, member.sizes
        if not sizes and isinstance(content, tuple):
            self.add_struct(content, f"{name}." if name else "", role)
        elif not sizes and isinstance(content, str):
            self._append(FrameField(name, content, role))
        elif role != "sample" and _holds_samples(member):
            self._add_samples(_Member(name, content, sizes[1:]), sizes[0])
        elif not sizes[0]:
            raise InputError(f"'{member.name}' lies within a sample, and so needs a size.")
        else:
            for index in range(sizes[0]):
                self._add(_Member(member.name, content, sizes[1:]), f"{name}[{index}]", role)

    def _add_samples(self, element: _Member, count: int) -> None:
        """Arrays of numbers side by side are one channel each."""
        before, start = len(self.fields), self._size
        is_struct = isinstance(element.content, tuple) and not element.sizes
        self._add(element, "" if is_struct else element.name, "sample")
        if self.samples is not None:
            is_first_plane = [f.role for f in self.fields[:before]].count("sample") == 1
            is_plane = len(self.fields) == before + 1 and (self.is_planar or is_first_plane)
            if count != self.samples or not is_plane:
                raise InputError("Long arrays must stand side by side, and be of one length.")
            self.is_planar = True
        self.samples, self._size = count, start + (self._size - start) * count

    def _align(self, alignment: int, role: FieldRole) -> None:
        for _ in range(0 if self._is_packed else -self._size % alignment):
            self._append(FrameField("padding", "uint8", role))

    def _append(self, field: FrameField) -> None:
        if len(self.fields) == MOST_FIELDS:
            raise InputError(f"The struct has over {MOST_FIELDS} fields, which is the limit.")
        self.fields.append(field)
        self._size += field.size


def _holds_samples(member: _Member) -> bool:
    count, *inner = member.sizes
    if re.fullmatch(_ROLES["ignored"], member.name, re.IGNORECASE) or _SYNC.fullmatch(member.name):
        return False
    is_of_rows = isinstance(member.content, tuple) or 1 < prod(inner) <= _MOST_AXES
    return count == 0 or count > _MOST_AXES or is_of_rows


def _with_roles(fields: list[FrameField], varies: bool) -> tuple[FrameField, ...]:
    """By their names. The first of each role gets it."""
    found: list[FrameField] = []
    for field in fields:
        name = re.sub(r".*\.|\[\d+\]", "", field.name)
        roles = (role for role, names in _ROLES.items() if re.fullmatch(names, name, re.IGNORECASE))
        role = next(roles, "value")
        if varies and name.lower() == "count":
            role = "length"
        is_taken = role != "ignored" and any(each.role == role for each in found)
        if field.role == "value" and not is_taken and (role == "time" or "int" in field.type):
            tick = 1e-3 if name.lower().endswith(("ms", "millis")) else 1e-6
            field = replace(field, role=role, scale=tick if role == "time" else 1.0)
        found.append(field)
    return tuple(found)


def _with_sync(layout: FrameLayout, defines: dict[str, str]) -> FrameLayout:
    """Leading fields that are named like sync bytes are those, with any value that is defined."""
    fields = list(layout.fields)
    is_sync = [
        f.role == "value" and bool(_SYNC.fullmatch(f.name.rpartition(".")[2])) for f in fields
    ]
    count = [*is_sync, False].index(False)
    size = sum(field.size for field in fields[:count])
    if not 0 < size <= 8 or count == len(fields):
        return layout
    values = [_literal(text) for name, text in defines.items() if _SYNC.fullmatch(name)]
    if count == len(values) == 1 and values[0] is not None and 0 <= values[0] < 256**size:
        sync = values[0].to_bytes(size, "little").hex(" ").upper()
        return replace(layout, sync=sync, fields=tuple(fields[1:]))
    fields[:count] = [replace(field, name=SYNC_NAME, role="ignored") for field in fields[:count]]
    return replace(layout, fields=tuple(fields))
