"""Tables, notices and progress bars for a terminal."""

import re
from collections.abc import Callable, Sequence
from io import TextIOWrapper
from typing import Any

import click
import msgspec

from npu_workbench.api.results import Result
from npu_workbench.base.wording import table_text

# All but colours, which vendors' logs have, and the step up between two progress bars.
_TERMINAL_COMMAND = re.compile(r"\x1b(?!\[[0-9;]*m|\[A)|[\x80-\x9f]")


def keep_as_text(stream: TextIOWrapper) -> None:
    """A name in a file could otherwise steer the terminal, and even fill the clipboard."""
    write = stream.write

    def write_text(text: str) -> int:
        return write(_TERMINAL_COMMAND.sub(lambda found: f"\\u{ord(found[0]):04x}", text))

    stream.write = write_text  # type: ignore[method-assign]


def notify(*notices: str) -> None:
    for notice in notices:
        click.echo(f"Note: {notice}", err=True)


def echo_table(rows: Sequence[Sequence[str]]) -> None:
    click.echo(table_text(rows))


def echo_json(record: object, enc_hook: Callable[[Any], object] | None = None) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(record, enc_hook=enc_hook)).decode())


def conclude(result: Result, record: object = None) -> None:
    """Print a result, or else its record as JSON, and exit with 1 unless it passes."""
    notify(*result.notices)
    if record is None:
        click.echo(result.text)
    else:
        echo_json(record, enc_hook=lambda array: array.tolist())
    if not result.passes:
        raise click.exceptions.Exit(1)
