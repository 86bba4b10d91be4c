"""What one printed line says: a row of numbers, or named values."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

NUMBER = r"[-+]?(?:(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]++)?|(?i:nan|inf))"

_LEVEL = r"(?i:inf|info|dbg|debug|wrn|warn|warning|err|error|trace|verbose|log)"
_CLOCK = r"(?:\d{4}-\d\d-\d\d[ T])?\d\d?:\d\d:\d\d(?:[.,]\d++){0,2}+Z?"
_PREFIXES = (
    r"[EWIDV] \([\d:.]++\) ",  # ESP-IDF
    r"\[ *+\d++\]\[[EWIDV]\]\[[^\]]*+\] (?:\w++\(\): )?",  # Arduino on an ESP32
    rf"\[{_CLOCK}\]|{_CLOCK}(?: ->| -)? ",
    rf"<{_LEVEL}>|{_LEVEL}(?:: (?![-+.\d])| - )",
    r"\[ *+[A-Za-z_][\w./ -]*+(?:(?<=\.c):\d++|(?<=\.cpp):\d++)?\](?! *+[:=])",
    r"\[ *+\d++(?:\.\d++)?(?: ?m?s)?\] ++(?![\[(] *+[-+.\d]++[\])])",  # The time since a reset.
)
_LOG_PREFIX = re.compile(rf"(?:(?:{'|'.join(_PREFIXES)}) *+)++(?=.)")

_BETWEEN = r"(?:[ \t]*+[,;|][ \t]*+|[ \t]++)"
_BARE_ROW = re.compile(rf"{NUMBER}(?:{_BETWEEN}{NUMBER})*+[,;]?")
_WRAPPING = re.compile(r"^/\*|\*/$|^\$|[()\[\]{}<>]")
_USUAL_UNIT = (
    r"(?:°[CF]?|deg ?[CF]?|\*[CF]|%(?:RH)?|[CFK]|dB[mA]?|dps|rpm|RPM|ppm|ppb|lu?x|[mk]?bar|psi|LSB"
    r"|rad|[Oo]hms?|[numµμckhM]?(?:Hz|Pa|Ah|Wh|[VAWgGTNmsΩ]))(?:/s(?:\^?2|²)?|/h)?"
)
_ANY_UNIT = r"(?:[^\W\d]|[°%])(?:[^\W\d]|[/°%·]|\^\d){0,9}+"
_CELL = re.compile(rf"({NUMBER})(?: ?({_USUAL_UNIT}))?(?:{_BETWEEN}|$)")
_GAP = r"[\s,;|()\[\]{}<>]*+"
_NAME = re.compile(rf"{_GAP}([^,;:=|\t]++)[:=]")
_VALUE = re.compile(
    rf"{_GAP}(0[xX][0-9a-fA-F]{{1,16}}+|{NUMBER})"
    # Before a space, a word may as well begin the next name, unless it is a usual unit.
    rf"(?: ?({_USUAL_UNIT})(?! *+[:=])| ?({_ANY_UNIT})(?= *+(?:[,;|\t)\]}}]|$))|({_ANY_UNIT}))?"
    r"(?=[\s,;|)\]}>]|$)"
)
_WORD_VALUE = re.compile(r"[^\W\d][\w.-]*+(?=\s(?! *+[:=])|[,;|]|$)| [^\W\d][\w .-]*+(?=[,;|\t]|$)")
_ENDS_IN_CLOCK = re.compile(r"(?<!\S)\d++:\d")
_END = re.compile(rf"{_GAP}$")


class NamedValue(NamedTuple):
    value: float
    unit: str = ""
    name: str = ""
    group: str = ""
    """A word that stands before several names, as a log's tag does."""


def without_log_prefix(line: str) -> str:
    prefix = _LOG_PREFIX.match(line)
    return line[prefix.end() :] if prefix else line


def row_in(line: str) -> tuple[list[float], list[str]] | None:
    """The numbers of a line that has nothing else but brackets and units, and those units."""
    if _BARE_ROW.fullmatch(line):
        cells = line.replace(",", " ").replace(";", " ").replace("|", " ").split()
        return list(map(float, cells)), [""] * len(cells)
    line, at = _WRAPPING.sub(" ", line).strip(), 0
    values, units = [], []
    while cell := _CELL.match(line, at):
        values.append(float(cell[1]))
        units.append(cell[2] or "")
        at = cell.end()
    return (values, units) if values and at == len(line) else None


def named_in(line: str) -> tuple[list[NamedValue], bool]:
    """The values of a line of names and values, and whether it says more than these."""
    if line.startswith(('{"', '{ "')):
        try:
            leaves = list(_leaves(json.loads(line.rstrip(","), parse_int=float), ""))
        except (ValueError, RecursionError):
            return [], True
        numbers = [
            NamedValue(float(v), "", name) for name, v in leaves if isinstance(v, float | bool)
        ]
        return numbers, len(numbers) < len(leaves)
    return _pairs_in(line)


def _leaves(value: object, name: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _leaves(each, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _leaves(each, f"{name}[{index}]")
    else:
        yield name, value


def _pairs_in(line: str) -> tuple[list[NamedValue], bool]:
    readings: list[NamedValue] = []
    at, group, subject, has_words = 0, "", "", False
    while not _END.match(line, at):
        named = _NAME.match(line, at)
        if named is None or _ENDS_IN_CLOCK.search(line, named.start(1), named.end() + 1):
            return [], True
        name, at, values = named[1].strip(" \"'"), named.end(), []
        while value := _VALUE.match(line, at):
            values.append(value)
            at = value.end()
        name = _reopened(name)
        if not values and (word := _WORD_VALUE.match(line, at)):
            at, has_words = word.end(), True
        elif not values:
            group = name
        # In "Rotation X: 1, Y: 2", the second is Rotation Y.
        if len(name) == 1:
            name = subject + name
        else:
            subject = name[:-1] if name[-2:].casefold() == " x" else ""
        for index, value in enumerate(values):
            text, unit = value[1], value[2] or value[3] or value[4] or ""
            number = float(int(text, 16)) if text[1:2] in ("x", "X") else float(text)
            readings.append(
                NamedValue(number, unit, f"{name}[{index}]" if values[1:] else name, group)
            )
    return readings, has_words or not readings


def _reopened(name: str) -> str:
    """Its opening bracket was taken for part of the gap before it."""
    lost = (pair[0] for pair in ("()", "[]") if name.count(pair[1]) > name.count(pair[0]))
    return "".join(lost) + name
