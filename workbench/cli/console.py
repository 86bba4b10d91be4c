"""Tables, notices and progress bars for a terminal."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click
from tqdm import tqdm

from npu_workbench.compiler.results import Step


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
    with tqdm(total=1.0, disable=None, leave=False, bar_format="{l_bar}{bar}|") as bar:

        def show(title: str, share: float) -> None:
            bar.set_description(title, refresh=False)
            bar.update(share - bar.n)

        yield show


@contextmanager
def stage_progress() -> Iterator[Callable[[Step], None]]:
    with progress_bar() as show:
        yield lambda step: show(step.stage, step.share)
