"""Steps as people write them: frames(256), spectrum(power), log(10, base=10)."""

import ast
from collections.abc import Iterable

import msgspec
from msgspec.structs import fields

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.data.features.steps import STEPS, Fir, Statistics, Step
from npu_workbench.data.preprocessing import number_in

MOST_STEPS = 32
_LONGEST_TEXT = 50_000
_NAMES = {kind: name for name, kind in STEPS.items()}
_LISTS = (Fir, Statistics)
"""All their arguments make one field."""


def steps_in(text: str) -> tuple[Step, ...]:
    """They are parted by commas or lines. The text is only parsed, never run."""
    if len(text) > _LONGEST_TEXT:
        raise InputError(f"The steps of features take over {_LONGEST_TEXT:,} characters.")
    lines = (line.strip().removesuffix(",") for line in text.lower().splitlines())
    try:
        listed = ast.parse(f"({', '.join(filter(None, lines))},)", mode="eval").body
        if not isinstance(listed, ast.Tuple):
            raise SyntaxError
        steps = tuple(map(_step, listed.elts[: MOST_STEPS + 1]))
    except (SyntaxError, RecursionError, MemoryError):
        raise InputError(
            f"features cannot be '{text[:80]}'. Give a preset, or steps with commas between them, "
            "such as frames(256), spectrum, log."
        ) from None
    if len(steps) > MOST_STEPS:
        raise InputError(f"features has over {MOST_STEPS} steps, which is the limit.")
    return steps


def steps_text(steps: Iterable[Step], separator: str = ", ") -> str:
    return separator.join(map(step_text, steps))


def step_text(step: Step) -> str:
    """The first argument goes without its name, and defaults are left out."""
    arguments: list[str] = []
    for place, field in enumerate(fields(step)):
        value = getattr(step, field.name)
        if isinstance(value, tuple):
            arguments += map(_value_text, value)
        elif value != field.default or (place == 0 and isinstance(value, str)):
            arguments.append(f"{field.name}=" * bool(place) + _value_text(value))
    name = _NAMES[type(step)]
    return f"{name}({', '.join(arguments)})" if arguments else name


def _value_text(value: object) -> str:
    return str(value).removesuffix(".0")


def _step(node: ast.expr) -> Step:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    if not isinstance(call.func, ast.Name):
        raise SyntaxError
    if (kind := STEPS.get(call.func.id)) is None:
        raise unknown_name("step of features", call.func.id, STEPS)
    names, given = kind.__struct_fields__, list(map(_value, call.args))
    if kind in _LISTS:
        given = [given]
    arguments = dict(zip(names, given, strict=False))
    arguments |= {str(keyword.arg): _value(keyword.value) for keyword in call.keywords}
    takes = f"{call.func.id} takes {', '.join(names) or 'no arguments'}"
    if len(arguments) != len(given) + len(call.keywords):
        raise InputError(f"In features, {ast.unparse(node)[:80]} has too many arguments: {takes}.")
    try:
        return msgspec.convert(arguments, kind)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`", "").replace("- at $.", "for ")
        raise InputError(f"In features, {ast.unparse(node)[:80]}: {cause}. {takes}.") from None


def _value(node: ast.expr) -> object:
    """A word, a number or a quotient."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Constant):
        return node.value
    try:
        return number_in(ast.unparse(node))
    except ValueError:
        raise SyntaxError from None
