"""Tables, notices and progress bars for a terminal."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from typing import Any

import click
import msgspec

from npu_workbench.base.progress import Step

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
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Shown on standard error, and only when that is a terminal."""
    from tqdm import tqdm  # late, as the window starts through this module too

    with tqdm(total=1.0, disable=None, leave=False, bar_format="{l_bar}{bar}|") as bar:

        def show(title: str, share: float) -> None:
            bar.set_description(title, refresh=False)
            bar.update(share - bar.n)

        yield show


@contextmanager
def stage_progress() -> Iterator[Callable[[Step], None]]:
    with progress_bar() as show:
        yield lambda step: show(step.stage, step.share)


def echo_json(record: object, enc_hook: Callable[[Any], object] | None = None) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(record, enc_hook=enc_hook)).decode())
