"""How a long computation says where it is. It may be stopped by an exception at any report."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Tick = Callable[[float], None]
"""Receives the share of the work that is done, from 0 to 1."""


def silent(_: object) -> None:
    """Drop a report."""


def ticking(items: Sequence[Item], tick: Tick) -> Iterator[Item]:
    for done, item in enumerate(items):
        tick(done / len(items))
        yield item
